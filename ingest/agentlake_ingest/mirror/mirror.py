"""Mirrors a whole database, and erases sessions from a mirror."""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace as changed_to
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import File, Notice, Selection, Source, SqliteSchema, Table, Withheld
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.files import write_meta
from agentlake_ingest.mirror.catalog import UnreadableError, read_schema
from agentlake_ingest.mirror.files import stamp_files
from agentlake_ingest.mirror.following import Follower, key_of
from agentlake_ingest.mirror.planning import Plan, left_out_notice, make_plan
from agentlake_ingest.mirror.platforms import row_ids, session_column
from agentlake_ingest.mirror.reading import EVERYTHING, Range, Reading
from agentlake_ingest.mirror.redacting import redacted_schema, redacted_segment
from agentlake_ingest.mirror.rows import open_rows
from agentlake_ingest.mirror.selection import Patterns
from agentlake_ingest.mirror.withholding import FORGOTTEN, RULES_VERSION

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor

#: Each indexed column adds fields to every index of its table.
MAX_CHOSEN_COLUMNS = 32
_FEW_RANGES = 16


class _Outcome(msgspec.Struct, array_like=True):
    """What a reading last gave: a table in those files, or a fault."""

    files: str = ""
    fault: str = ""
    #: Where its rows last changed, if that was in a few places.
    changed: tuple[Range, ...] = ()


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
    follower: Follower | None = None,
    redactor: "Redactor | None" = None,
) -> tuple[Source, tuple[Table, ...]]:
    """The source's record and its tables as they now are. New segments may have no index yet.

    ``progress`` gets a table's name and the number of its rows just read. Without a ``follower``, every row is read.
    """
    schema, follower = read_schema(database), follower or Follower(database, store)
    plan = make_plan(database, schema, source.selection, leave_out, forgotten, follower)
    source, tables = mirror_plan(database, follower, plan, store, source, previous, progress, redactor)
    schema = redacted_schema(redactor, schema) if redactor else schema
    return replace(source, schema=_store_schema(store, schema, source.schema)), tables


def mirror_plan(
    database: sqlite3.Connection,
    follower: Follower,
    plan: Plan,
    store: Store,
    source: Source,
    previous: Sequence[Table],
    progress: Callable[[str, int], None],
    redactor: "Redactor | None",
) -> tuple[Source, tuple[Table, ...]]:
    (size,) = database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
    known = {table.name: table for table in previous if table.schema == source.name}
    tables, notices = [], list(plan.notices)

    def read(reading: Reading, changed: Sequence[Range], restless: Sequence[Range]) -> Table:
        from agentlake_ingest.mirror.tables import TableMirror

        name, advance = reading.name, partial(progress, reading.name)
        empty = Table(schema=source.name, name=name, columns=(), kind=reading.kind)
        with open_rows(database, reading, size) as rows:
            return TableMirror(store, empty, reading, rows, known.get(name), advance, changed, restless).run()

    for reading in plan.readings:
        reading = changed_to(reading, redactor=redactor) if redactor else reading
        table = _follow(follower, reading, known.get(reading.name), read)
        if isinstance(table, str):
            notices.append(left_out_notice(reading.name, table))
            continue
        indexed = _choose_indexed(table, source.selection, notices)
        tables.append(replace(table, indexed=indexed, copies_sessions=reading.copies_sessions))
        notices += _replacements(table)
    described = replace(
        source,
        platform=plan.platform,
        notes=plan.notes,
        notices=tuple(notices),
        withheld=plan.withheld,
    )
    return described, tuple(tables)


def _follow(
    follower: Follower,
    reading: Reading,
    previous: Table | None,
    read: Callable[[Reading, Sequence[Range], Sequence[Range]], Table],
) -> Table | str:
    """The table as it now is, or why it cannot be read. Only what may have changed is read."""
    changes = [follower.changed(table) for table in reading.inputs or ()]
    last = follower.recall(key := reading.identity, _Outcome)
    # A repair, or forgetting a session, changes a table behind the follower's back.
    if last is None or reading.inputs is None or last.files != _files_of(previous):
        last, changed = _Outcome(), list(EVERYTHING)
    elif not any(changes):
        follower.note(key, last)
        return previous or last.fault
    else:
        changed = list(changes[0] if reading.key else EVERYTHING)
    try:
        table = read(reading, changed, last.changed)
    except UnreadableError as error:
        follower.note(key, _Outcome(fault=str(error)))
        return str(error)
    few = tuple(changed) != EVERYTHING and len(changed) <= _FEW_RANGES
    follower.note(key, _Outcome(_files_of(table), changed=tuple(changed) if few else ()))
    return table


def _files_of(table: Table | None) -> str:
    return key_of([segment.file.path for segment in table.segments]) if table else ""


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


def redact_source(draft: Draft, name: str, redactor: "Redactor") -> None:
    """Its stored tables and schema, whether or not its file is still there."""
    store, source = draft.store, draft.sources[name]
    for table in draft.source_tables(name):
        draft.progress(f"Redacting {table.qualified_name}", 0, None)
        calls = [(store, replace(table, segments=()), segment, redactor) for segment in table.segments]
        size = sum(segment.text_bytes for segment in table.segments)
        draft.put(replace(table, segments=tuple(draft.workers.map(redacted_segment, calls, size))))
    if source.schema and not store.damage(source.schema):
        schema = redacted_schema(redactor, msgspec.json.decode(store.read(source.schema), type=SqliteSchema))
        draft.sources[name] = replace(source, schema=_store_schema(store, schema, source.schema))


def erase_log_sessions(store: Store, tables: Sequence[Table], session_ids: Collection[str]) -> tuple[Table, ...]:
    """The same tables, without the rows of those sessions. New segments have no index yet."""
    from agentlake_ingest.mirror.segments import without_values

    def erase(table: Table) -> Table:
        column = session_column(table.name, (column.name for column in table.columns))
        if column is None:
            return table
        segments = (without_values(store, table, segment, column, row_ids(session_ids)) for segment in table.segments)
        return replace(table, segments=tuple(filter(None, segments)))

    return tuple(map(erase, tables))


def withhold_session_copies(source: Source, tables: Sequence[Table]) -> tuple[Source, tuple[Table, ...]]:
    """The source without the views and full-text tables that may show a session that is being forgotten."""
    copies = [Withheld(table=table.name, reason=FORGOTTEN) for table in tables if table.copies_sessions]
    kept = tuple(table for table in tables if not table.copies_sessions)
    return replace(source, withheld=(*source.withheld, *copies)), kept
