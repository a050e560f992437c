"""Opens a file or database of the ledger for its format, and takes its changed sessions."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Source
from agentlake_ingest.commit.ledger import Origin, path_key, paths_above
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.containers import unpack
from agentlake_ingest.formats.feeds import Feed, spool
from agentlake_ingest.formats.inputs import Input, Memory, MirroredTable
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.mirror import Follower, open_live


def recognise(source: Input, reads: str) -> Format | None:
    return next(
        (each for each in installed_formats().values() if each.reads == reads and each.recognises(source)), None
    )


@contextmanager
def open_database(path: Path, limits: Limits) -> Iterator[Input]:
    """A private copy, where one is needed, holds the database's secrets, and so is made outside the store."""
    with open_live(path, Path(tempfile.gettempdir())) as connection:
        yield Input(path, limits, connection)


def follow(changes: Changes, source: Source, path: bytes, opened: Input) -> Follower:
    """Gives an open database what the last sync has kept of it. Under another selection that may say too much."""
    files = source.pages.get(path_key(path), ())
    opened.memory = follower = Follower(opened.database, changes.draft.store, files, str(source.selection))
    return follower


def mirror_of(changes: Changes, source: Source, memory: Memory | None = None) -> Input:
    draft = changes.draft
    tables = {
        table.name: MirroredTable(frozenset(column.name for column in table.columns), draft.files(table.segments))
        for table in draft.source_tables(source.name)
    }
    return Input(Path(source.path), changes.limits, None, source.platform, tables, draft.scratch(), memory)


def located(changes: Changes, source: str, path: bytes) -> Path:
    """Where a path of the ledger can be opened. If it is in a container, that is unpacked, once."""
    origins = changes.holdings(source).origins
    for above in paths_above(path):
        if above in origins and origins[above].container:
            if above not in changes.unpacked:
                file = Input(located(changes, source, above), changes.limits)
                changes.unpacked[above] = unpack(file, changes.draft.scratch())[0]
            return changes.unpacked[above] / os.fsdecode(path[len(above) + 1 :])
    return Path(os.fsdecode(path))


def take_sessions(
    changes: Changes, source: str, path: bytes, origin: Origin, found: Format, opened: Input
) -> tuple[dict[str, str], Mapping[str, Feed]]:
    """The fingerprints of all its sessions, and at least the changed ones set aside."""
    draft, origin.format = changes.draft, found.name
    draft.progress(f"Reading {source}", 0, None)
    feeds: Mapping[str, Feed]
    if (fingerprints := found.sessions(opened)) is None:
        feeds, notices = spool(found.read(opened, None), draft.scratch())
        fingerprints = {session_id: f"{feed.fingerprint:x}" for session_id, feed in feeds.items()}
    else:
        changed = changes.changed_among(source, path, found.name, fingerprints)
        feeds, notices = found.feeds(opened, changed, draft.scratch())
        for session_id in set(changed) - feeds.keys():
            # Rows that have lost their session.
            del fingerprints[session_id]
    origin.notices += tuple(notices)
    return fingerprints, feeds


def feeds_of(changes: Changes, source: str, path: bytes, session_ids: list[str]) -> Mapping[str, Feed]:
    """Sessions that the scan did not set aside. Raises ``SourceError`` or ``OSError`` if they cannot be had now."""
    found = installed_formats().get(changes.holdings(source).origins[path].format)
    if found is None:
        return {}
    scratch = changes.draft.scratch()
    if found.reads == "mirror":
        return found.feeds(mirror_of(changes, changes.draft.sources[source]), session_ids, scratch)[0]
    if found.reads == "file":
        return found.feeds(Input(located(changes, source, path), changes.limits), session_ids, scratch)[0]
    with open_database(located(changes, source, path), changes.limits) as database:
        follow(changes, changes.draft.sources[source], path, database)
        return found.feeds(database, session_ids, scratch)[0] if found.recognises(database) else {}
