"""Reads a live database, in one transaction: its changed sessions, and its other tables."""

import os
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.store.manifest import Notice, Source
from agentlake_ingest.commit.ledger import Origin
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.formats import SwarmLogs
from agentlake_ingest.formats import DATABASE_FORMATS
from agentlake_ingest.formats.base import DatabaseFormat
from agentlake_ingest.mirror import mirror_database, open_live, stamp_database
from agentlake_ingest.pipeline.feeds import Feed, spool

_LEFT_OUT = "its tables were left out; sync the file by its own path to store them"


def database_stamp(source: Source, path: bytes) -> str:
    return f"{stamp_database(Path(os.fsdecode(path)))} {source.name} {source.selection}"


def scan_database(changes: Changes, source: Source, path: bytes) -> Source:
    """Only a database that is the whole source has a name, under which its tables can be stored."""
    origin = Origin(database_stamp(source, path), database=True)
    fingerprints: dict[str, str] = {}
    feeds: Mapping[str, Feed] = {}
    with _connect(path) as database:
        found = _recognise(database)
        if found:
            origin.format, fingerprints = found.name, found.fingerprints(database)
            changed = changes.changed_among(source.name, path, found.name, fingerprints)
            changes.draft.progress(f"Reading {source.name}", 0, None)
            feeds, origin.notices = spool(found.read(database, changed, changes.limits), changes.draft.scratch())
            for session_id in set(changed) - feeds.keys():
                # Rows that have lost their session.
                del fingerprints[session_id]
        consumed = found.consumed_tables(database) if found else ()
        if path == os.fsencode(source.path):
            source = (
                without_tables(changes, source) if consumed is None else _mirror(changes, source, database, consumed)
            )
        elif _has_other_tables(database, consumed):
            origin.notices += (Notice(place="", message=_LEFT_OUT),)
    if source.platform == SwarmLogs.name and path == os.fsencode(source.path):
        from agentlake_ingest.discover.swarm import log_fingerprints

        origin.format, fingerprints = SwarmLogs.name, log_fingerprints(changes.draft, source.name)
    changes.record(source.name, path, origin, fingerprints, feeds)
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


def database_feeds(changes: Changes, path: bytes, session_ids: Collection[str]) -> Mapping[str, Feed]:
    """Sessions that did not change here, and are needed because another copy of them did."""
    with _connect(path) as database:
        found = _recognise(database)
        events = found.read(database, session_ids, changes.limits) if found else ()
        return spool(events, changes.draft.scratch())[0]


def has_source_tables(path: bytes) -> bool:
    with _connect(path) as database:
        found = _recognise(database)
        return _has_other_tables(database, found.consumed_tables(database) if found else ())


def _connect(path: bytes) -> AbstractContextManager[sqlite3.Connection]:
    """A private copy, where one is needed, holds the database's secrets, and so is made outside the store."""
    return open_live(Path(os.fsdecode(path)), Path(tempfile.gettempdir()))


def _recognise(database: sqlite3.Connection) -> DatabaseFormat | None:
    return next((each for each in DATABASE_FORMATS if each.recognises(database)), None)


def _has_other_tables(database: sqlite3.Connection, consumed: Collection[str] | None) -> bool:
    names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    return consumed is not None and any(name not in consumed for (name,) in names)
