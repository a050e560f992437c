"""Brings the session tables up to date with the sessions that a scan found changed."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import Notice, Table
from agentlake_ingest.commit.layout import may_hold
from agentlake_ingest.commit.ledger import Copy, Place, valid_text
from agentlake_ingest.commit.removal import remove_rows
from agentlake_ingest.discover.changes import Changes, stored_messages
from agentlake_ingest.discover.databases import database_feeds
from agentlake_ingest.discover.formats import FORMATS
from agentlake_ingest.formats.base import DatabaseFormat, FileFormat
from agentlake_ingest.pipeline.feeds import Feed, FileFeed, spool
from agentlake_ingest.pipeline.merge import Merged, Reading, Task, merge_sessions
from agentlake_ingest.tables import DIGEST, SESSION_TABLES
from agentlake_ingest.workers import SMALL_WORK_BYTES

#: The input of one job, which then fills about one segment of ``parts``.
JOB_BYTES = 176 << 20
#: What a session costs besides its bytes.
SESSION_BYTES = 4 << 10

Copies = dict[Place, Copy]


def absorb(changes: Changes, *, keep_stored: bool = False) -> int:
    """Returns how many sessions came, changed or went. With ``keep_stored``, rows that no copy holds stay."""
    draft = changes.draft
    copies = best_copies(changes)
    feeds = _gather_feeds(changes, [place for held in copies.values() for place in held])
    tasks = [_task(session_id, copies[session_id], feeds, keep_stored) for session_id in sorted(changes.dirty)]
    stored = [draft.table(table) for table in SESSION_TABLES]
    total, done, changed = sum(map(_size, tasks)), 0, 0
    jobs = list(_jobs(tasks, total, draft.workers.count))
    calls = [(draft.store, _narrowed(stored, job), job, changes.limits) for job in jobs]
    stale: list[list[int]] = [[] for _ in SESSION_TABLES]
    draft.progress("Reading sessions", 0, total)
    for job, result in zip(jobs, draft.workers.map(merge_sessions, calls, total), strict=True):
        for table, segments, digests, going in zip(SESSION_TABLES, result.segments, result.stale, stale, strict=True):
            draft.swap(table, [], segments)
            going.extend(digests)
        for task, merged in zip(job, result.sessions, strict=True):
            _enter(changes, copies[task.session_id], feeds, merged)
            changed += merged.changed
            done += _size(task)
        draft.progress("Reading sessions", done, total)
    for table, digests in zip(_narrowed(stored, tasks), stale, strict=True):
        if digests:
            remove_rows(draft, table, table.segments, DIGEST, pa.array(digests, pa.int64()))
    return changed


def best_copies(changes: Changes) -> dict[str, Copies]:
    """For each changed session, its copies in the highest-ranking format."""
    best: dict[str, Copies] = defaultdict(dict)
    ranked = sorted(changes.draft.ledger.copies(changes.dirty), key=lambda pair: _standing(pair[1]), reverse=True)
    for place, copy in ranked:
        held = best[place.session_id]
        if not held or next(iter(held.values())).format == copy.format:
            held[place] = copy
    return best


def _standing(copy: Copy) -> tuple[int, str]:
    return FORMATS[copy.format].rank, copy.format


def _gather_feeds(changes: Changes, places: Sequence[Place]) -> dict[Place, Feed]:
    """A copy gets no feed if it cannot be read now. Its stored rows then stay."""
    feeds = dict(changes.feeds)
    lacking: dict[tuple[str, bytes], list[str]] = defaultdict(list)
    for place in places:
        if place.path is not None and place not in feeds:
            lacking[place.source, place.path].append(place.session_id)
    for (source, path), session_ids in lacking.items():
        try:
            found = _origin_feeds(changes, source, path, session_ids)
        except SourceError:
            found = {}
        feeds.update({Place(source, path, session_id): feed for session_id, feed in found.items()})
        if not found.keys() >= set(session_ids):
            changes.holdings(source).origins[path].read_again(session_ids)
    return feeds


def _origin_feeds(changes: Changes, source: str, path: bytes, session_ids: list[str]) -> Mapping[str, Feed]:
    known, file = FORMATS[changes.holdings(source).origins[path].format], Path(os.fsdecode(path))
    if isinstance(known, DatabaseFormat):
        return database_feeds(changes, path, session_ids)
    if not isinstance(known, FileFormat):
        from agentlake_ingest.discover.swarm import log_feeds

        return log_feeds(changes.draft, source, session_ids)
    if known.many_sessions:
        return spool(known.read(file, changes.limits), changes.draft.scratch())[0]
    try:
        return {session_id: FileFeed(known, file, session_id) for session_id in session_ids}
    except OSError:
        return {}


def _task(session_id: str, copies: Copies, feeds: Mapping[Place, Feed], keep_stored: bool) -> Task:
    unread = (stored_messages(copy) for place, copy in copies.items() if place not in feeds)
    readable = [feeds[place] for place in copies if place in feeds]
    return Task(session_id, readable, max(unread, default=0 if keep_stored else None))


def _size(task: Task) -> int:
    return SESSION_BYTES + sum(feed.size for feed in task.feeds)


def _jobs(tasks: Sequence[Task], total: int, workers: int) -> Iterator[list[Task]]:
    """Runs of neighbouring sessions, so that a segment's range of ids is narrow, and as many for each worker."""
    count = 1 if total < SMALL_WORK_BYTES else -(-total // (JOB_BYTES * workers)) * workers
    job: list[Task] = []
    size = 0
    for task in tasks:
        job.append(task)
        size += _size(task)
        if size * count >= total or task is tasks[-1]:
            yield job
            job, size = [], 0


def _narrowed(tables: Sequence[Table], tasks: Sequence[Task]) -> list[Table]:
    session_ids = [task.session_id for task in tasks]
    return [replace(table, segments=tuple(may_hold(table, session_ids))) for table in tables]


def _enter(changes: Changes, copies: Copies, feeds: Mapping[Place, Feed], merged: Merged) -> None:
    """Records in the ledger what came of each copy."""
    read = [place for place in copies if place in feeds]
    for place, reading in zip(read, merged.readings, strict=True):
        _enter_reading(changes, place, copies[place], reading)
    # A file that was moved or compressed lives on under its new name, and that one alone is followed from here on.
    for place in copies:
        if place.path is None and merged.complete and any(other.source == place.source for other in read):
            changes.draft.ledger.drop(place)


def _enter_reading(changes: Changes, place: Place, copy: Copy, reading: Reading) -> None:
    """A file that breaks off is only reported if it is one of many and never gave more. Otherwise its source fails."""
    assert place.path is not None
    path, notices, rows = os.fsdecode(place.path), reading.notices, tuple(reading.rows)
    if reading.conflicts:
        message = f"a message of session {place.session_id} was skipped: a fuller copy has another version of it"
        notices.append(Notice(place="", message=message, count=reading.conflicts))
    if reading.corrupt and rows >= copy.rows and path != changes.draft.sources[place.source].path:
        notices.append(Notice(place="", message=valid_text(f"the rest was skipped: {reading.failure}")))
    elif reading.failure:
        rows = max(rows, copy.rows)
        changes.holdings(place.source).origins[place.path].read_again([place.session_id])
        changes.record_failure(place.source, f"cannot read {path}: {reading.failure}")
    copy.rows, copy.notices = rows, tuple(notices)
