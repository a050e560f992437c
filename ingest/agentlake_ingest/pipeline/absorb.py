"""Brings the session tables up to date with the sessions that changed, or whose stored rows are out of date."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
from msgspec.structs import replace

from agentlake_engine.errors import SourceError
from agentlake_engine.schema import SESSION_TABLES
from agentlake_engine.schema.core import MESSAGES, SESSION_DETAILS
from agentlake_engine.schema.declaring import DIGEST
from agentlake_engine.store.manifest import Notice, Table
from agentlake_ingest.commit.draft import now
from agentlake_ingest.commit.layout import may_hold, read_table
from agentlake_ingest.commit.ledger import Copy, Place, valid_text
from agentlake_ingest.commit.removal import remove_rows
from agentlake_ingest.discover.changes import Changes, is_mirrored, standing
from agentlake_ingest.discover.reading import feeds_of
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.pipeline.checkpoints import path_of, prune_checkpoints
from agentlake_ingest.pipeline.history import Rule, Terms
from agentlake_ingest.pipeline.merge import Job, Merged, Task, merge_sessions
from agentlake_ingest.pipeline.reading import Reading, count_skipped
from agentlake_ingest.pipeline.resuming import added_bytes, is_worth_a_checkpoint
from agentlake_ingest.pipeline.team.intake import feeds_from_store
from agentlake_ingest.pipeline.telling import Teller
from agentlake_ingest.workers import SMALL_WORK_BYTES

#: The input of one job, which then fills about one segment of ``parts``.
JOB_BYTES = 176 << 20
#: What a session costs besides its bytes, and what a stored message does.
SESSION_BYTES = 4 << 10
MESSAGE_BYTES = 3 << 10

Copies = dict[Place, Copy]


def absorb(changes: Changes) -> set[str]:
    """Returns the sessions that came, changed or went."""
    draft, session_ids = changes.draft, sorted(changes.dirty | changes.outdated)
    everything = all_copies(changes, session_ids)
    copies = {session_id: best_of(everything[session_id]) for session_id in session_ids}
    feeds = _gather_feeds(changes, [place for held in copies.values() for place in _to_read(changes, held)])
    formats = _stored_formats(changes, session_ids)
    tasks = [
        task
        for each in session_ids
        if (task := _task(changes, each, everything[each], feeds, formats.get(each))) is not None
    ]
    sizes = {task.session_id: _size(task, copies[task.session_id]) for task in tasks}
    tables = {table.name: draft.table(table) for table in SESSION_TABLES}
    jobs = [
        Job(
            draft.store,
            _narrowed(tables, run),
            _narrowed(changes.earlier, run),
            run,
            changes.limits,
            draft.scratch(),
            changes.redactor,
        )
        for run in _runs(tasks, sizes, draft.workers.count)
    ]
    step, total, done = "Upgrading sessions" if changes.outdated else "Reading sessions", sum(sizes.values()), 0
    stale: dict[str, list[int]] = defaultdict(list)
    teller, changed = Teller(), set()
    draft.progress(step, 0, total)
    for job, result in zip(jobs, draft.workers.map(merge_sessions, [(job,) for job in jobs], total), strict=True):
        for name, table in tables.items():
            draft.swap(table, [], result.segments[name])
            stale[name] += result.stale[name]
        for task, merged in zip(job.tasks, result.sessions, strict=True):
            read = {place: copy for place, copy in copies[task.session_id].items() if place in feeds}
            _enter(changes, copies[task.session_id], read, merged)
            _note_dropping(changes, task, merged, copies[task.session_id])
            if task.session_id not in changes.erased:
                teller.tell(task, merged, read, upgraded=task.session_id in changes.outdated)
            changed.update([task.session_id] * merged.changed)
            done += sizes[task.session_id]
        draft.progress(step, done, total)
    for name, table in _narrowed(tables, tasks).items():
        if stale[name]:
            remove_rows(draft, table, table.segments, DIGEST, pa.array(stale[name], pa.int64()))
    prune_checkpoints(draft.store)
    draft.warnings += teller.warnings()
    changes.touched |= changed
    return changed


def all_copies(changes: Changes, session_ids: Iterable[str]) -> dict[str, Copies]:
    found: dict[str, Copies] = {session_id: {} for session_id in session_ids}
    for place, copy in changes.draft.ledger.copies(found):
        found[place.session_id][place] = copy
    return found


def best_of(copies: Copies) -> Copies:
    """Those in the highest-ranking format."""
    best = max(map(standing, copies.values()), default=None)
    return {place: copy for place, copy in copies.items() if standing(copy) == best}


def _stored_formats(changes: Changes, session_ids: Sequence[str]) -> dict[str, str]:
    details = changes.earlier.get(SESSION_DETAILS.name) or changes.draft.table(SESSION_DETAILS)
    details = replace(details, segments=tuple(may_hold(details, session_ids)))
    found = read_table(changes.draft.store, details, ["session_id", "format"]).drop_null().to_pydict()
    return changes.stored_formats | dict(zip(found["session_id"], found["format"], strict=True))


def _to_read(changes: Changes, copies: Copies) -> list[Place]:
    """For a new reader the store's own rows are as good as another store's, which would have to be fetched."""
    return [
        place
        for place, copy in copies.items()
        if not copy.relay or place.session_id in changes.dirty or changes.earlier
    ]


def _gather_feeds(changes: Changes, places: Sequence[Place]) -> dict[Place, Feed]:
    """A copy gets no feed if it cannot be read now. Its stored rows then stay."""
    feeds = dict(changes.feeds)
    lacking: dict[tuple[str, bytes], list[str]] = defaultdict(list)
    for place in places:
        if place.path is not None and place not in feeds:
            lacking[place.source, place.path].append(place.session_id)
    for (source, path), session_ids in lacking.items():
        try:
            is_store = changes.holdings(source).origins[path].store
            found = (feeds_from_store if is_store else feeds_of)(changes, source, path, session_ids)
        except (SourceError, OSError):
            found = {}
        feeds.update({Place(source, path, session_id): feed for session_id, feed in found.items()})
        if not found.keys() >= set(session_ids):
            changes.holdings(source).read_again(path, session_ids)
    return feeds


def _task(
    changes: Changes, session_id: str, everything: Copies, feeds: Mapping[Place, Feed], stored_format: str | None
) -> Task | None:
    """None if its rows stay as they are."""
    copies, outdated = best_of(everything), session_id in changes.outdated
    if not copies:
        return Task(session_id, None, None, [], Terms("disown" if session_id in changes.disowned else "mirror"))
    read = {place: copy for place, copy in copies.items() if place in feeds}
    if not read and not outdated:
        return None
    own = next(iter(copies.values())).format
    has_grown = stored_format == own and not outdated
    # A repair may have lost the row that says which format is stored.
    stored_format = stored_format or own
    terms = Terms(
        _rule(changes, session_id, copies, read),
        unread=max((copy.messages for place, copy in copies.items() if place not in read), default=0),
        endings=frozenset(copy.ending for copy in read.values() if copy.ending is not None),
        skipped=count_skipped(notice for copy in read.values() for notice in copy.notices),
        foreign=stored_format != own,
    )
    if terms.foreign and read:
        # What a source still has is not lost when a fuller record takes its place.
        at_source = any(place.path and copy.format == stored_format for place, copy in everything.items())
        if at_source or session_id in changes.disowned or is_mirrored(Copy(stored_format)):
            terms = Terms("mirror", foreign=True)
    displaced = outdated and MESSAGES.name in changes.earlier
    task = Task(session_id, own, stored_format, [feeds[place] for place in read], terms, displaced)
    if len(copies) == len(read) == 1:
        task.is_long = is_worth_a_checkpoint(installed_formats().get(own), task.feeds[0], has_grown=has_grown)
    if task.is_long and has_grown and terms.rule in ("judge", "keep"):
        task.added = added_bytes(path_of(changes.draft.store, session_id), task.feeds[0])
    return task


def _rule(changes: Changes, session_id: str, copies: Copies, read: Copies) -> Rule:
    unread, sources = copies.keys() - read.keys(), {place.source for place in read}
    # A file that was moved, compressed or begun again takes over from the one that its source has deleted.
    if any(place.path is not None or place.source not in sources for place in unread):
        return "hold"
    edited_by = installed_formats().get(next(iter(read.values())).format, Format).edited_by
    if edited_by == "application" or session_id in changes.unkept:
        return "mirror"
    if session_id in changes.disowned and not unread:
        return "disown"
    return "keep" if unread or edited_by == "agent" or changes.keep_removed else "judge"


def _size(task: Task, copies: Copies) -> int:
    if task.added is not None:
        return SESSION_BYTES + task.added
    stored = max((copy.messages for copy in copies.values()), default=0) * MESSAGE_BYTES
    return SESSION_BYTES + sum(feed.size for feed in task.feeds) + (stored if task.displaced or not task.feeds else 0)


def _runs(tasks: Sequence[Task], sizes: Mapping[str, int], workers: int) -> Iterator[list[Task]]:
    """Of neighbouring sessions, so that a segment's range of ids is narrow, and as many for each worker."""
    total = sum(sizes.values())
    count = 1 if total < SMALL_WORK_BYTES else -(-total // (JOB_BYTES * workers)) * workers
    run: list[Task] = []
    size = 0
    for task in tasks:
        run.append(task)
        size += sizes[task.session_id]
        if size * count >= total or task is tasks[-1]:
            yield run
            run, size = [], 0


def _narrowed(tables: Mapping[str, Table], tasks: Sequence[Task]) -> dict[str, Table]:
    session_ids = [task.session_id for task in tasks]
    return {name: replace(table, segments=tuple(may_hold(table, session_ids))) for name, table in tables.items()}


def _enter(changes: Changes, copies: Copies, read: Copies, merged: Merged) -> None:
    """Records in the ledger what came of each copy."""
    for (place, copy), reading in zip(read.items(), merged.readings, strict=True):
        _enter_reading(changes, place, copy, reading)
    if read and not (merged.outcome.held or merged.outcome.kept):
        changes.whole.add(next(iter(read)).session_id)
    for place in copies:
        if place.path is None and not merged.outcome.held and any(other.source == place.source for other in read):
            changes.draft.ledger.drop(place)


def _note_dropping(changes: Changes, task: Task, merged: Merged, copies: Copies) -> None:
    """So that a store which reads this one can tell what was dropped on purpose from what is merely not here."""
    if merged.outcome.dropped and task.session_id not in changes.disowned:
        changes.draft.erasures.dropped[task.session_id] = now()
    if task.terms.rule == "hold" and task.session_id in changes.unkept:
        # The store that could not be read now seems to have dropped something when it can, which finishes the job.
        for copy in copies.values():
            copy.relay = copy.relay and copy.relay._replace(dropped=-1)


def _enter_reading(changes: Changes, place: Place, copy: Copy, reading: Reading) -> None:
    """A file that breaks off is only reported if it is one of many and never gave more. Otherwise its source fails."""
    assert place.path is not None
    path, notices, rows = os.fsdecode(place.path), reading.notices, tuple(reading.rows)
    if reading.conflicts:
        message = f"a message of session {place.session_id} was left out: a fuller copy has another version of it"
        notices.append(Notice(place="", message=message, count=reading.conflicts))
    if reading.corrupt and rows >= copy.rows[: len(rows)] and path != changes.draft.sources[place.source].path:
        notices.append(Notice(place="", message=valid_text(f"the rest was skipped: {reading.failure}")))
    elif reading.failure:
        rows = max(rows, copy.rows)
        changes.holdings(place.source).read_again(place.path, [place.session_id])
        changes.record_failure(place.source, f"cannot read {path}: {reading.failure}")
    copy.rows, copy.notices, copy.ending = rows, tuple(notices), copy.ending if reading.failure else reading.ending
