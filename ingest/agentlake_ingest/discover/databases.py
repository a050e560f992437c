"""Reads a live database, in one transaction: its changed sessions, and its other tables. Also data files."""

import os
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice, Source, Table
from agentlake_ingest.commit.ledger import Origin, path_key
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.reading import follow, mirror_of, open_database, recognise, take_sessions
from agentlake_ingest.discover.walk import stamp_of
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.mirror import RULES_VERSION, mirror_database, stamp_database

_LEFT_OUT = "its tables were left out; sync the file by its own path to store them"


def database_stamp(source: Source, file: Path) -> str:
    return f"{stamp_database(file)} {source.name} {source.selection}"


def scan_database(changes: Changes, source: Source, path: bytes, file: Path) -> Source:
    """Only a database that is the whole source has a name, under which its tables can be stored.

    From one that a sync has found by itself, nothing is copied but what its format reads.
    """
    origin, whole = Origin(database_stamp(source, file), database=True), path == os.fsencode(source.path)
    sessions: tuple[Mapping[str, str], Mapping[str, Feed]] = {}, {}
    with open_database(file, changes.limits) as opened:
        follower = follow(changes, source, path, opened)
        if found := recognise(opened, "database"):
            sessions = take_sessions(changes, source.name, path, origin, found, opened)
        consumed = found.consumed_tables(opened) if found else ()
        consumed = _kept_apart(changes, source, consumed) if whole and found else consumed
        consumed = None if source.name in changes.discovered else consumed
        if whole and consumed is None:
            source = without_tables(changes, source)
        elif whole and consumed is not None:
            source = _mirror(
                changes, source, partial(mirror_database, opened.database, leave_out=consumed, follower=follower)
            )
        elif (consumed or not found) and _has_other_tables(opened.database, consumed):
            origin.notices += (Notice(place="", message=_LEFT_OUT),)
    if whole and (found := recognise(mirror := mirror_of(changes, source, follower), "mirror")):
        sessions = take_sessions(changes, source.name, path, origin, found, mirror)
    changes.record(source.name, path, origin, *sessions)
    pages = source.pages | {path_key(path): follower.save()}
    return replace(source, pages={database: files for database, files in pages.items() if files})


def _kept_apart(changes: Changes, source: Source, consumed: Collection[str] | None) -> Collection[str] | None:
    """A source keeps its schema, or its lack of one, when its database moves or a later release learns to read it."""
    known = changes.draft.sources.get(source.name)
    if not known or Path(known.path).name != Path(source.path).name:
        return consumed
    return (consumed or ()) if known.schema else None


def scan_data_file(changes: Changes, source: Source, path: bytes, found: os.stat_result) -> Source | None:
    """Makes a table of a file that is named as a source and is no transcript. None if it is of no such kind."""
    from agentlake_ingest.mirror.datafiles import data_file_kind, mirror_data_file

    if (kind := data_file_kind(file := Path(source.path))) is None:
        return None
    source = _mirror(changes, source, partial(mirror_data_file, file, limits=changes.limits))
    changes.record(source.name, path, Origin(data_file_stamp(source, found), table=kind), {})
    return source


def data_file_stamp(source: Source, found: os.stat_result) -> str:
    return f"{stamp_of(found)} {RULES_VERSION} {source.name} {source.selection}"


def _mirror(changes: Changes, source: Source, mirror: Callable[..., tuple[Source, tuple[Table, ...]]]) -> Source:
    draft, copied = changes.draft, Counter[str]()

    def advance(table: str, rows: int) -> None:
        copied[table] += rows
        draft.progress(f"Copying {source.name}.{table}", copied[table], None)

    previous = draft.source_tables(source.name)
    mirrored, tables = mirror(
        draft.store, source, previous, forgotten=draft.forgotten, progress=advance, redactor=changes.redactor
    )
    draft.set_source_tables(source.name, tables)
    changes.holdings(source.name).table_notices = mirrored.notices
    return mirrored


def without_tables(changes: Changes, source: Source) -> Source:
    """For a name that stood for tables, and now stands for something else."""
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
