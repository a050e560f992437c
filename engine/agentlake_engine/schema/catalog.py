"""Says which table a name means."""

from collections.abc import Iterable, Sequence

from agentlake_engine.errors import UnknownTableError, UsageError
from agentlake_engine.schema import hints
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import CORE, Manifest, Table

#: What DuckDB, SQLite and DataFusion call the schema of a bare name.
DEFAULT_SCHEMAS = ("main", "public")


class Catalog:
    def __init__(self, manifest: Manifest, source: str | None = None, *, assume_only_source: bool = False) -> None:
        self.manifest = manifest
        self.tables = [table for table in manifest.tables if not table.internal]
        schemas = sorted({table.schema for table in self.tables} - {CORE})
        databases = {table.schema for table in self.tables if table.kind != "file"} - {CORE}
        self.source = min(databases) if assume_only_source and len(databases) == 1 else None
        if source:
            names = {folded_name(name): name for name in (CORE, *(known.name for known in manifest.sources))}
            if folded_name(source) not in names:
                raise UsageError(
                    f"the store has no source {source!r}",
                    hint=f"Those with tables are: {', '.join(schemas)}." if schemas else "No source has tables.",
                )
            self.source = names[folded_name(source)]

    def resolve(self, schema: str | None, name: str) -> Table:
        """A bare name means the table of the chosen source, else the core table, else the one source's that has it.

        A core table that ``yields`` comes last.
        """
        named = [table for table in self.tables if folded_name(table.name) == folded_name(name)]
        if schema and folded_name(schema) not in DEFAULT_SCHEMAS:
            named = [table for table in named if folded_name(table.schema) == folded_name(schema)]
        else:
            schema = None
            if self.source and (withheld := hints.withheld_table(self.manifest, self.source, name)):
                raise withheld
            named = [table for table in named if table.schema == self.source] or named
            named = [table for table in named if not table.yields] or named
            named = [table for table in named if table.schema == CORE] or named
        if len(named) > 1:
            raise UnknownTableError(
                f"the table name {name} is ambiguous: it could be {' or '.join(t.qualified_name for t in named)}",
                hint="Write it with its source, or choose one with --source.",
            )
        if not named:
            raise hints.withheld_table(self.manifest, schema, name) or hints.unknown_table(schema, name, self.tables)
        return named[0]

    def resolve_path(self, path: Sequence[str]) -> Table:
        return self.resolve(".".join(path[:-1]), path[-1] if path else "")

    def resolve_text(self, text: str) -> Table:
        """For a name given as a string: ``table`` or ``source.table``."""
        if any(folded_name(table.name) == folded_name(text) for table in self.tables):
            return self.resolve(None, text)
        return self.resolve_path([piece.strip('"') for piece in text.split(".", 1)])


def is_new(table: Table) -> bool:
    """Whether the first release had no such table."""
    return table.yields or table.kind == "file"


def new_names(tables: Iterable[Table]) -> set[str]:
    """The folded names of columns that the first release did not have, so that no statement for it relies on them."""
    return {folded_name(column.name) for table in tables if is_new(table) for column in table.visible_columns}
