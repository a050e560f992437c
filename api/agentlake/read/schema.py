"""Describes a snapshot's tables without reading their data: columns, traps and examples."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Annotated

from agentlake.config import chosen_source
from agentlake.read import Reader
from agentlake.read.options import About
from agentlake.read.sessions import has_column
from agentlake_engine.schema import declared
from agentlake_engine.schema.catalog import Additions, Catalog
from agentlake_engine.schema.definitions import Checked, Definition
from agentlake_engine.sql.text import folded_name, identifier, literal
from agentlake_engine.store.folder import VIEWS
from agentlake_engine.store.manifest import CORE, Column, Manifest, Source, Table

_KINDS = {"view": "A view of the source, as it was at the last sync.", "helper": "A view that agentlake adds."}


@dataclass(frozen=True)
class Example:
    title: str
    #: In the ``duckdb`` dialect.
    sql: str


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    type: str
    indexed: bool
    note: str
    #: It is there when a query names it, and absent from ``SELECT *``.
    by_name: bool = False


@dataclass(frozen=True)
class TableInfo:
    schema: str
    name: str
    #: As it is written in a query.
    sql_name: str
    kind: str
    #: None for a view of ``views.sql``, which would have to run.
    rows: int | None
    columns: list[ColumnInfo]
    notes: list[str]
    examples: list[Example]


@dataclass(frozen=True)
class MacroInfo:
    name: str
    #: Its name with its parameters.
    signature: str
    #: ``macro`` or ``table macro``.
    kind: str
    note: str


@dataclass(frozen=True)
class Schema:
    tables: list[TableInfo]
    snapshot: str
    macros: list[MacroInfo]
    #: Among them, the faults in ``views.sql``.
    warnings: tuple[str, ...]


def schema(
    lake: Reader,
    table: Annotated[str | None, About("Describe this one in full, with example queries", "TABLE")] = None,
    *,
    source: Annotated[
        str | None, About("Only the tables of this source, or look for the table here first", "NAME")
    ] = None,
) -> Schema:
    """The tables and views, with their columns, indexes, traps and example queries, and the macros."""
    manifest, defined = lake.manifest, lake.definitions()
    catalog = Catalog(manifest, chosen_source(source), additions=_Views(defined))
    tables = describe_tables(manifest) + [_describe_view(each.definition, each.table) for each in defined if each.table]
    warnings = source_warnings(manifest, source) if source else ()
    if table:
        wanted = catalog.resolve_text(table)
        return Schema(
            [t for t in tables if (t.schema, t.name) == (wanted.schema, wanted.name)], manifest.id, [], warnings
        )
    if source:
        return Schema([each for each in tables if each.schema == catalog.source], manifest.id, [], warnings)
    sound = (each.definition for each in defined if not (each.fault or each.table))
    macros = [MacroInfo(each.name, each.signature, each.kind, each.description) for each in sound]
    return Schema(tables, manifest.id, macros, tuple(each.fault.message for each in defined if each.fault))


class _Views(Additions):
    """So that a name means here what it means in a query."""

    def __init__(self, defined: list[Checked]) -> None:
        self._views = {folded_name(each.definition.name): each for each in defined if each.definition.kind == "view"}

    def view(self, name: str) -> Table | None:
        if (found := self._views.get(folded_name(name))) and found.fault:
            raise found.fault
        return found.table if found else None

    def names(self) -> list[str]:
        return [*filter(None, self._views)]


def source_warnings(manifest: Manifest, source: str) -> tuple[str, ...]:
    """A source says where names are looked up, and people take it for a filter."""
    name = next((each.name for each in manifest.sources if folded_name(each.name) == folded_name(source)), None)
    if name is None or any(table.schema == name for table in manifest.tables):
        return ()
    when = "" if has_column(manifest, "sessions", "source_name") else " after the next sync"
    return (
        f"the source {name} has no tables of its own, so choosing it narrows nothing: the core tables hold every"
        f" source's sessions. To keep only its rows, write WHERE source_name = {literal(name)}{when}.",
    )


def examples() -> list[Example]:
    from importlib.resources import files

    text = files("agentlake_data").joinpath("examples.sql").read_text("utf-8")
    return [Example(title, sql) for title, sql in re.findall(r"^-- (.+)\n([^;]+);", text, re.MULTILINE)]


def describe_tables(manifest: Manifest) -> list[TableInfo]:
    worked = examples()
    tables = (declared(table) for table in manifest.tables if not table.internal)
    return [_describe(table, manifest.source(table.schema), worked) for table in tables]


def _describe(table: Table, source: Source | None, worked: list[Example]) -> TableInfo:
    columns = [
        ColumnInfo(column.name, column.type, column.name in table.indexed, _column_note(column), column.by_name)
        for column in table.nameable_columns
    ]
    if table.schema == CORE:
        reads = re.compile(rf"FROM (fts\(')?{table.name}\b")
        fitting = [example for example in worked if reads.search(example.sql)]
        return TableInfo(
            CORE, table.name, table.name, table.kind, table.rows, columns, [table.description, *table.notes], fitting
        )
    notes = [_KINDS[table.kind]] if table.kind in _KINDS else []
    if source:
        notes += [note.text for note in source.notes if note.table == table.name]
        notes += [
            f"{entry.column} is {'partly ' * entry.partly}withheld: {entry.reason}"
            for entry in source.withheld
            if entry.table == table.name
        ]
    name = f"{_written(table.schema)}.{_written(table.name)}"
    fitting = [Example("Some rows", f"SELECT * FROM {name} LIMIT 20")]
    if table.indexed:
        quoted = table.qualified_name.replace("'", "''")
        fitting.append(
            Example("Ranked search", f"SELECT * FROM fts('{quoted}', 'error') ORDER BY _score DESC LIMIT 20")
        )
    return TableInfo(table.schema, table.name, name, table.kind, table.rows, columns, notes, fitting)


def _describe_view(definition: Definition, table: Table) -> TableInfo:
    columns = [ColumnInfo(column.name, column.type, False, "") for column in table.columns]
    notes = [*filter(None, [definition.description]), f"A view, defined on line {definition.line} of {VIEWS}."]
    examples = [Example("Some rows", f"SELECT * FROM {_written(table.name)} LIMIT 20")]
    return TableInfo(CORE, table.name, _written(table.name), "view", None, columns, notes, examples)


def _column_note(column: Column) -> str:
    if len(column.classes) > 1:
        return f"holds {' and '.join(column.classes)} values; the sqlite dialect tells them apart"
    return f"declared {column.declared}" if column.declared else column.description


def _written(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in reserved_words()
    return name if plain else identifier(name)


@cache
def reserved_words() -> frozenset[str]:
    import duckdb

    with duckdb.connect() as database:
        rows = database.execute("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
        return frozenset(name for (name,) in rows.fetchall())
