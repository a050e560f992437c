"""``information_schema`` and ``SHOW TABLES``, answered from the manifest so that nothing internal shows."""

from agentlake_engine.errors import RefusedError, UnknownTableError
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.sql.references import Reference
from agentlake_engine.sql.text import folded_name, select_values

DATABASE = "agentlake"


def describing_query(reference: Reference, catalog: Catalog) -> str | None:
    """The rows of a reference that describes the snapshot, or None if it names an ordinary table."""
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
                    for table in catalog.tables
                ],
            )
        case ["information_schema", "columns"]:
            names = "table_catalog table_schema table_name column_name ordinal_position column_default is_nullable"
            return select_values(
                [*names.split(), "data_type"],
                [
                    (DATABASE, table.schema, table.name, column.name, position, None, "YES", column.type)
                    for table in catalog.tables
                    for position, column in enumerate(table.visible_columns, 1)
                ],
            )
        case ["information_schema", name]:
            raise UnknownTableError(
                f"no such table: information_schema.{name}", hint="There are schemata, tables and columns."
            )
    return None


def _show(reference: Reference, catalog: Catalog) -> str:
    shown = folded_name(reference.node.get("table_name", "")).strip('"')
    if reference.node["show_type"] == "SHOW_FROM":
        schema = folded_name(reference.node.get("schema_name", ""))
        return select_values(["name"], [[t.name] for t in catalog.tables if folded_name(t.schema) == schema])
    if shown == "tables":
        return select_values(["name"], [[table.qualified_name] for table in catalog.tables])
    if shown == "__show_tables_expanded":
        rows = [(t.schema, t.name, ", ".join(c.name for c in t.visible_columns), t.rows) for t in catalog.tables]
        return select_values(["schema", "name", "column_names", "row_count"], rows)
    raise RefusedError(f"SHOW {shown} is not allowed", hint="Use SHOW TABLES, SHOW ALL TABLES or DESCRIBE table.")
