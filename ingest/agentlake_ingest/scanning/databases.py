"""Reads a live database, in one transaction: its changed sessions, and its other tables."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import Notice, Source
from agentlake_ingest.ledger import Origin
from agentlake_ingest.scanning.changes import Changes
from agentlake_ingest.scanning.formats import SwarmLogs
from agentlake_ingest.sessions.feeds import NO_ROWS, Feed, spool
from agentlake_ingest.sources import DATABASE_FORMATS
from agentlake_ingest.sources.base import DatabaseFormat
from agentlake_ingest.sqlite import open_live, stamp_database
from agentlake_ingest.writing.draft import Draft

_LEFT_OUT = "its tables were left out; sync the file by its own path to store them"


def database_stamp(source: Source, path: bytes) -> str:
    return f"{stamp_database(Path(os.fsdecode(path)))} {source.name} {source.selection}"


def scan_database(changes: Changes, source: Source, path: bytes) -> Source:
    """Only a database that is the whole source has a name, under which its tables can be stored."""
    draft, whole = changes.draft, path == os.fsencode(source.path)
    origin = Origin(database_stamp(source, path), database=True)
    fingerprints: dict[str, str] = {}
    feeds: dict[str, Feed] = {}
    mirrored = None
    with _connect(draft, path) as database:
        consumed: Collection[str] | None = ()
        if found := _recognise(database):
            origin.format, consumed = found.name, found.consumed_tables(database)
            fingerprints = found.fingerprints(database)
            if changed := changes.changed_among(source.name, path, found.name, fingerprints):
                draft.progress(f"Reading {source.name}", 0, None)
                spooled, notices = spool(found.read(database, changed, changes.limits), draft.scratch())
                feeds, origin.notices = {**dict.fromkeys(changed, NO_ROWS), **spooled}, tuple(notices)
        if consumed is not None and whole:
            from agentlake_ingest.sqlite import mirror_database

            source, mirrored = mirror_database(
                database,
                draft.store,
                replace(source, notices=changes.holdings(source.name).table_notices),
                draft.source_tables(source.name),
                leave_out=consumed,
                forgotten=draft.forgotten,
                progress=lambda table, rows: draft.progress(f"Copying {source.name}.{table}", rows, None),
            )
        elif consumed is not None and _has_other_tables(database, consumed):
            origin.notices += (Notice(place="", message=_LEFT_OUT),)
    if mirrored is not None:
        draft.set_source_tables(source.name, mirrored)
        changes.holdings(source.name).table_notices = source.notices
        if source.platform == SwarmLogs.name:
            from agentlake_ingest.scanning.swarm import log_fingerprints

            origin.format, fingerprints = SwarmLogs.name, log_fingerprints(draft, source.name)
    elif whole:
        source = without_tables(changes, source)
    changes.record(source.name, path, origin, fingerprints, feeds)
    return source


def without_tables(changes: Changes, source: Source) -> Source:
    """For a name that stood for a database with tables, and now stands for something else."""
    changes.draft.set_source_tables(source.name, [])
    changes.holdings(source.name).table_notices = ()
    return replace(source, platform=None, notes=(), withheld=(), schema=None)


def database_feeds(changes: Changes, path: bytes, session_ids: Collection[str]) -> dict[str, Feed]:
    """Sessions that did not change here, and are needed because another copy of them did."""
    with _connect(changes.draft, path) as database:
        found = _recognise(database)
        events = found.read(database, session_ids, changes.limits) if found else ()
        return {**spool(events, changes.draft.scratch())[0]}


def has_source_tables(draft: Draft, path: bytes) -> bool:
    with _connect(draft, path) as database:
        found = _recognise(database)
        consumed = found.consumed_tables(database) if found else ()
        return consumed is not None and _has_other_tables(database, consumed)


@contextmanager
def _connect(draft: Draft, path: bytes) -> Iterator[sqlite3.Connection]:
    try:
        with open_live(Path(os.fsdecode(path)), draft.scratch()) as database:
            yield database
    except sqlite3.Error as error:
        raise SourceError(f"cannot read {os.fsdecode(path)}: {error}") from error


def _recognise(database: sqlite3.Connection) -> DatabaseFormat | None:
    return next((each for each in DATABASE_FORMATS if each.recognises(database)), None)


def _has_other_tables(database: sqlite3.Connection, consumed: Collection[str]) -> bool:
    names = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'")
    return any(name not in consumed for (name,) in names)
