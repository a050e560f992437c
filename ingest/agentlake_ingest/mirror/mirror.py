"""Mirrors a whole database, and erases sessions from a mirror."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import File, Notice, Selection, Source, SqliteSchema, Table, Withheld
from agentlake_ingest.commit.files import write_meta
from agentlake_ingest.mirror.catalog import UnreadableError, read_schema
from agentlake_ingest.mirror.files import stamp_files
from agentlake_ingest.mirror.planning import Plan, left_out_notice
from agentlake_ingest.mirror.platforms import session_column
from agentlake_ingest.mirror.rows import open_rows
from agentlake_ingest.mirror.selection import Patterns
from agentlake_ingest.mirror.withholding import FORGOTTEN, RULES_VERSION

#: Each indexed column adds fields to every index of its table.
MAX_CHOSEN_COLUMNS = 32


def stamp_database(path: Path) -> str:
    """Text that differs whenever a mirror of the database may. Take it before reading what it is to stand for."""
    return f"{stamp_files(path)}:rules{RULES_VERSION}"


def mirror_database(
    database: sqlite3.Connection,
    store: Store,
    source: Source,
    previous: Sequence[Table],
    *,
    leave_out: Collection[str],
    forgotten: Collection[str],
    progress: Callable[[str, int], None],
) -> tuple[Source, tuple[Table, ...]]:
    """The source's record and its tables as they now are. New segments have no index yet.

    ``progress`` gets a table's name and the number of its rows just read.
    """
    from agentlake_ingest.mirror.tables import TableMirror

    schema = read_schema(database)
    plan = Plan(database, schema, source.selection, leave_out, forgotten)
    size = int(schema.pragmas["page_count"]) * int(schema.pragmas["page_size"])
    known = {table.name: table for table in previous if table.schema == source.name}
    tables, notices = [], list(plan.notices)
    for reading in plan.readings:
        empty = Table(
            schema=source.name,
            name=reading.name,
            columns=(),
            kind=reading.kind,
            copies_sessions=reading.copies_sessions,
        )
        try:
            with open_rows(database, reading, size) as rows:
                advance = partial(progress, reading.name)
                table = TableMirror(store, empty, reading, rows, known.get(reading.name), advance).run()
        except UnreadableError as error:
            notices.append(left_out_notice(reading.name, str(error)))
            continue
        tables.append(replace(table, indexed=_choose_indexed(table, source.selection, notices)))
        notices += _replacements(table)
    described = replace(
        source,
        platform=plan.platform.name,
        notes=tuple(plan.notes),
        notices=tuple(notices),
        withheld=tuple(plan.withheld),
        schema=_store_schema(store, schema, source.schema),
    )
    return described, tuple(tables)


def _choose_indexed(table: Table, selection: Selection, notices: list[Notice]) -> tuple[str, ...]:
    if selection.index is not None:
        patterns = Patterns(selection.index)
        named = [column for column in table.visible_columns if patterns.column(table.name, column.name)]
        if not patterns.table(table.name):
            others = (column.name for column in named if column.type != "VARCHAR")
            notices += [Notice(place=f"{table.name}.{name}", message="not indexed: it is not text") for name in others]
        return tuple(column.name for column in named if column.type == "VARCHAR")
    long = {name for segment in table.segments for name in segment.long_text}
    chosen = tuple(column.name for column in table.columns if column.name in long and "text" in column.classes)
    if len(chosen) > MAX_CHOSEN_COLUMNS:
        message = f"only the first {MAX_CHOSEN_COLUMNS} of its {len(chosen)} long text columns are indexed"
        notices.append(Notice(place=table.name, message=message))
    return chosen[:MAX_CHOSEN_COLUMNS]


def _replacements(table: Table) -> Iterator[Notice]:
    for column in table.columns:
        if count := sum(segment.replaced.get(column.name, 0) for segment in table.segments):
            yield Notice(place=f"{table.name}.{column.name}", message="invalid UTF-8 replaced by U+FFFD", count=count)


def _store_schema(store: Store, schema: SqliteSchema, known: File | None) -> File:
    data = msgspec.json.encode(schema)
    if known and store.damage(known) is None and store.read(known) == data:
        return known
    return write_meta(store, "schema", ".json", data)


def erase_log_sessions(store: Store, tables: Sequence[Table], session_ids: Collection[str]) -> tuple[Table, ...]:
    """The same tables, without the rows of those sessions. New segments have no index yet."""
    from agentlake_ingest.mirror.segments import without_values

    def erase(table: Table) -> Table:
        column = session_column(table.name, (column.name for column in table.columns))
        if column is None:
            return table
        segments = (without_values(store, table, segment, column, session_ids) for segment in table.segments)
        return replace(table, segments=tuple(filter(None, segments)))

    return tuple(map(erase, tables))


def withhold_session_copies(source: Source, tables: Sequence[Table]) -> tuple[Source, tuple[Table, ...]]:
    """The source without the views and full-text tables that may show a session that is being forgotten."""
    copies = [Withheld(table=table.name, reason=FORGOTTEN) for table in tables if table.copies_sessions]
    kept = tuple(table for table in tables if not table.copies_sessions)
    return replace(source, withheld=(*source.withheld, *copies)), kept
