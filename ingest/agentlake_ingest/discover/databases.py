"""Reads a live database, in one transaction: its changed sessions, and its other tables."""

import os
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice, Source
from agentlake_ingest.commit.ledger import Origin
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.reading import mirror_of, open_database, recognise, take_sessions
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.mirror import mirror_database, stamp_database

_LEFT_OUT = "its tables were left out; sync the file by its own path to store them"


def database_stamp(source: Source, file: Path) -> str:
    return f"{stamp_database(file)} {source.name} {source.selection}"


def scan_database(changes: Changes, source: Source, path: bytes, file: Path) -> Source:
    """Only a database that is the whole source has a name, under which its tables can be stored."""
    origin, whole = Origin(database_stamp(source, file), database=True), path == os.fsencode(source.path)
    sessions: tuple[Mapping[str, str], Mapping[str, Feed]] = {}, {}
    with open_database(file, changes.limits) as opened:
        if found := recognise(opened, "database"):
            sessions = take_sessions(changes, source.name, path, origin, found, opened)
        consumed = found.consumed_tables(opened) if found else ()
        if whole and consumed is None:
            source = without_tables(changes, source)
        elif whole and consumed is not None:
            source = _mirror(changes, source, opened.database, consumed)
        elif _has_other_tables(opened.database, consumed):
            origin.notices += (Notice(place="", message=_LEFT_OUT),)
    if whole and (found := recognise(mirror := mirror_of(changes, source), "mirror")):
        sessions = take_sessions(changes, source.name, path, origin, found, mirror)
    changes.record(source.name, path, origin, *sessions)
    return source


def _mirror(changes: Changes, source: Source, database: sqlite3.Connection, consumed: Collection[str]) -> Source:
    draft, copied = changes.draft, Counter[str]()

    def advance(table: str, rows: int) -> None:
        copied[table] += rows
        draft.progress(f"Copying {source.name}.{table}", copied[table], None)

    previous = draft.source_tables(source.name)
    mirrored, tables = mirror_database(
        database, draft.store, source, previous, leave_out=consumed, forgotten=draft.forgotten, progress=advance
    )
    draft.set_source_tables(source.name, tables)
    changes.holdings(source.name).table_notices = mirrored.notices
    return mirrored


def without_tables(changes: Changes, source: Source) -> Source:
    """For a name that stood for a database with tables, and now stands for something else."""
    changes.draft.set_source_tables(source.name, [])
    changes.holdings(source.name).table_notices = ()
    return replace(source, platform=None, notes=(), withheld=(), schema=None)


def has_source_tables(path: Path) -> bool:
    with open_database(path, Limits()) as opened:
        found = recognise(opened, "database")
        return _has_other_tables(opened.database, found.consumed_tables(opened) if found else ())


def _has_other_tables(database: sqlite3.Connection, consumed: Collection[str] | None) -> bool:
    names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    return consumed is not None and any(name not in consumed for (name,) in names)
