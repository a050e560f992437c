"""Describes a snapshot without reading its data: its tables with their traps and examples, and its state."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from agentlake_engine.schema import declared
from agentlake_engine.sql.text import identifier
from agentlake_engine.store.manifest import CORE, Column, Manifest, Notice, Source, Table, Withheld

if TYPE_CHECKING:
    from agentlake.lake import Lake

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


@dataclass(frozen=True)
class TableInfo:
    schema: str
    name: str
    #: As it is written in a query.
    sql_name: str
    kind: str
    rows: int
    columns: list[ColumnInfo]
    notes: list[str]
    examples: list[Example]


@dataclass(frozen=True)
class TableStatus:
    name: str
    rows: int
    files: int
    data_bytes: int
    index_bytes: int


@dataclass(frozen=True)
class SourceStatus:
    name: str
    path: str
    kinds: tuple[str, ...]
    platform: str | None
    synced_at: datetime
    error: str | None
    #: What was skipped or replaced.
    notices: tuple[Notice, ...]
    withheld: tuple[Withheld, ...]


@dataclass(frozen=True)
class Status:
    snapshot: str
    format: int
    created_at: datetime
    age_seconds: int
    bytes: int
    sources: list[SourceStatus]
    tables: list[TableStatus]
    forgotten: int


def examples() -> list[Example]:
    text = files("agentlake_data").joinpath("examples.sql").read_text("utf-8")
    return [Example(title, sql) for title, sql in re.findall(r"^-- (.+)\n([^;]+);", text, re.MULTILINE)]


def describe_tables(manifest: Manifest) -> list[TableInfo]:
    worked = examples()
    tables = (declared(table) for table in manifest.tables if not table.internal)
    return [_describe(table, manifest.source(table.schema), worked) for table in tables]


def status(lake: "Lake") -> Status:
    manifest = lake.manifest
    return Status(
        snapshot=manifest.id,
        format=manifest.format,
        created_at=_time(manifest.created_at),
        age_seconds=max(round(time.time() - manifest.created_at / 1e6), 0),
        bytes=sum(file.bytes for file in manifest.files()),
        sources=[_source_status(source, lake.checked_at(source)) for source in manifest.sources],
        tables=[_table_status(table) for table in manifest.tables if not table.internal],
        forgotten=len(manifest.forgotten),
    )


def _describe(table: Table, source: Source | None, worked: list[Example]) -> TableInfo:
    columns = [
        ColumnInfo(column.name, column.type, column.name in table.indexed, _column_note(column))
        for column in table.visible_columns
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


def _column_note(column: Column) -> str:
    if len(column.classes) > 1:
        return f"holds {' and '.join(column.classes)} values; the sqlite dialect tells them apart"
    return f"declared {column.declared}" if column.declared else column.description


def _written(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in _keywords()
    return name if plain else identifier(name)


@cache
def _keywords() -> frozenset[str]:
    import duckdb

    with duckdb.connect() as database:
        rows = database.execute("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
        return frozenset(name for (name,) in rows.fetchall())


def _source_status(source: Source, synced_at: datetime) -> SourceStatus:
    return SourceStatus(
        source.name,
        source.path,
        source.kinds,
        source.platform,
        synced_at,
        source.error,
        source.notices,
        source.withheld,
    )


def _table_status(table: Table) -> TableStatus:
    index_bytes = sum(file.bytes for segment in table.segments if segment.index for file in segment.index.files)
    data_bytes = sum(segment.file.bytes for segment in table.segments)
    return TableStatus(table.qualified_name, table.rows, len(table.segments), data_bytes, index_bytes)


def _time(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / 1e6, UTC)
