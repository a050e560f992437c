"""``information_schema`` and ``SHOW TABLES``, answered from the manifest so that nothing internal shows."""

from agentlake_engine.errors import RefusedError, UnknownTableError
from agentlake_engine.schema.catalog import Catalog, is_addition
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name, select_values
from agentlake_engine.store.manifest import Table

DATABASE = "agentlake"


def describing_query(reference: Reference, catalog: Catalog) -> str | None:
    """The rows of a reference that describes the snapshot or names a view or a frame. None for a stored table."""
    if reference.node["type"] == "SHOW_REF":
        return _show(reference, catalog)
    match [folded_name(name) for name in reference.path]:
        case ["information_schema", "schemata"]:
            schemas = dict.fromkeys(table.schema for table in catalog.tables)
            return select_values(["catalog_name", "schema_name"], [(DATABASE, schema) for schema in schemas])
        case ["information_schema", "tables"]:
            return select_values(
                ["table_catalog", "table_schema", "table_name", "table_type"],
                [
                    (DATABASE, table.schema, table.name, "VIEW" if table.kind in ("view", "helper") else "BASE TABLE")
                    for table in _listed(catalog)
                ],
            )
        case ["information_schema", "columns"]:
            names = "table_catalog table_schema table_name column_name ordinal_position column_default is_nullable"
            return select_values(
                [*names.split(), "data_type"],
                [
                    (DATABASE, table.schema, table.name, column.name, position, None, "YES", column.type)
                    for table in _listed(catalog)
                    for position, column in enumerate(table.visible_columns, 1)
                ],
            )
        case ["information_schema", name]:
            raise UnknownTableError(
                f"no such table: information_schema.{name}", hint="There are schemata, tables and columns."
            )
    table = catalog.resolve_path(reference.path)
    return catalog.additions.query(table) if is_addition(table) else None


def _listed(catalog: Catalog) -> list[Table]:
    return [*catalog.tables, *catalog.additions.listed()]


def _show(reference: Reference, catalog: Catalog) -> str:
    shown = folded_name(reference.node.get("table_name", "")).strip('"')
    if reference.node["show_type"] == "SHOW_FROM":
        schema = folded_name(reference.node.get("schema_name", ""))
        return select_values(["name"], [[t.name] for t in _listed(catalog) if folded_name(t.schema) == schema])
    if shown == "tables":
        return select_values(["name"], [[table.qualified_name] for table in _listed(catalog)])
    if shown == "__show_tables_expanded":
        rows = [
            (t.schema, t.name, ", ".join(c.name for c in t.visible_columns), None if is_addition(t) else t.rows)
            for t in _listed(catalog)
        ]
        return select_values(["schema", "name", "column_names", "row_count"], rows)
    raise RefusedError(f"SHOW {shown} is not allowed", hint="Use SHOW TABLES, SHOW ALL TABLES or DESCRIBE table.")
