"""Says which table a name means."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Literal

from agentlake_engine.errors import UnknownTableError, UsageError
from agentlake_engine.schema import hints
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import CORE, Manifest, Table

#: What DuckDB, SQLite and DataFusion call the schema of a bare name.
DEFAULT_SCHEMAS = ("main", "public")


MacroKind = Literal["scalar", "aggregate", "table"]


class Additions:
    """The user's own views, macros and frames. This base has none. Their tables are in the core schema."""

    #: All of them that compiling may depend on.
    key: Hashable = None

    def frame(self, name: str) -> Table | None:
        return None

    def view(self, name: str) -> Table | None:
        return None

    def query(self, table: Table) -> str:
        """The rows of a frame or a view."""
        raise NotImplementedError

    def names(self) -> list[str]:
        return []

    def listed(self) -> list[Table]:
        """The frames, and the views that have no fault."""
        return []

    def macro_kind(self, name: str) -> MacroKind | None:
        return None

    def expand(self, root: Node, *, views_too: bool) -> set[str]:
        """Writes out the macros that a statement calls, and gives the folded column names in their bodies."""
        return set()


def is_addition(table: Table) -> bool:
    return table.schema == CORE and table.kind != "table"


class Catalog:
    def __init__(
        self,
        manifest: Manifest,
        source: str | None = None,
        *,
        assume_only_source: bool = False,
        additions: Additions | None = None,
    ) -> None:
        self.manifest = manifest
        self.additions = additions or Additions()
        self.tables = [table for table in manifest.tables if not table.internal]
        schemas = sorted({table.schema for table in self.tables} - {CORE})
        databases = {table.schema for table in self.tables if table.kind != "file"} - {CORE}
        self.source = min(databases) if assume_only_source and len(databases) == 1 else None
        if source:
            names = {folded_name(name): name for name in (CORE, *(known.name for known in manifest.sources))}
            if folded_name(source) not in names:
                known = ", ".join(each.name for each in manifest.sources) or "none"
                hint = f"Those with tables are: {', '.join(schemas)}." if schemas else f"Its sources are: {known}."
                raise UsageError(f"the store has no source {source!r}", hint)
            self.source = names[folded_name(source)]

    def resolve(self, schema: str | None, name: str) -> Table:
        """A bare name means the table of the chosen source, else the core table, else the one source's that has it.

        A core table that ``yields`` comes last. A frame comes before them all, and a view after.
        """
        may_be_added = folded_name(schema or CORE) in (CORE, *DEFAULT_SCHEMAS)
        if may_be_added and (frame := self.additions.frame(name)):
            return frame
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
            if may_be_added and (view := self.additions.view(name)):
                return view
            known = [*self.tables, *(Table(schema=CORE, name=each, columns=()) for each in self.additions.names())]
            raise hints.withheld_table(self.manifest, schema, name) or hints.unknown_table(schema, name, known)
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
    return table.yields or table.kind == "file" or is_addition(table)


def new_names(tables: Iterable[Table]) -> set[str]:
    """The folded names of columns that the first release did not have, so that no statement for it relies on them."""
    return {folded_name(column.name) for table in tables if is_new(table) for column in table.visible_columns}
