"""A worker's job: makes the rows of some sessions, and writes those that the store does not have yet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory

import pyarrow as pa

from agentlake_engine.limits import Limits
from agentlake_engine.schema import SESSION_TABLES
from agentlake_engine.schema.core import KEPT, MARK, MESSAGES, SESSION_DETAILS, USAGE_CLAIMS
from agentlake_engine.schema.declaring import DIGEST, KEY
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.layout import SegmentWriter, digest_of, may_hold, rows_of, rows_with
from agentlake_ingest.formats.feeds import Feed, FileFeed
from agentlake_ingest.formats.records import Message, Session
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.pipeline import rows
from agentlake_ingest.pipeline.checkpoints import drop_checkpoints, path_of
from agentlake_ingest.pipeline.history import History, Known, Outcome, Terms, unite
from agentlake_ingest.pipeline.reading import Conversation, Reading, read_again, read_copy
from agentlake_ingest.pipeline.redacting import redacted, redacted_fact
from agentlake_ingest.pipeline.resuming import Carry
from agentlake_ingest.pipeline.stored import StoredSessions, Values, is_damaged, mapped_pieces
from agentlake_ingest.pipeline.team.feed import StoredFeed
from agentlake_ingest.pipeline.weaving import SHELF_BYTES, Outline, Shelf
from agentlake_ingest.pipeline.writing import Counting, Digests, Sink
from agentlake_ingest.redact import Redactor


@dataclass
class Task:
    session_id: str
    #: That of the feeds, and that of the stored rows. With neither, the session goes.
    format: str | None
    stored_format: str | None
    feeds: list[Feed]
    terms: Terms
    #: Some of its stored messages may be only in the job's ``earlier`` tables.
    displaced: bool = False
    #: It has one copy, a long transcript. That has grown by so many bytes, if it can be read from a checkpoint.
    is_long: bool = False
    added: int | None = None


@dataclass
class Merged:
    """What came of one task."""

    readings: list[Reading]
    outcome: Outcome = field(default_factory=Outcome)
    changed: bool = False
    #: Why a reader or tally could not go over it, so that its stored rows stayed.
    trouble: str | None = None


@dataclass
class Job:
    store: Store
    #: By name: the session tables, with the segments that may hold these sessions, and those to read rows from.
    tables: Mapping[str, Table]
    earlier: Mapping[str, Table]
    tasks: Sequence[Task]
    limits: Limits
    scratch: Path
    redactor: Redactor | None


@dataclass
class JobResult:
    sessions: list[Merged]
    #: For each of the session tables: the new segments, and the digests of the stored rows that must go.
    segments: dict[str, list[Segment]]
    stale: dict[str, list[int]]


def merge_sessions(job: Job) -> JobResult:
    writers = {table.name: SegmentWriter(job.store, table) for table in SESSION_TABLES}
    stale: dict[str, list[int]] = defaultdict(list)
    done: dict[str, Merged] = {}

    def write(entry: rows.Entry) -> None:
        writers[entry.table].add(entry.rows, entry.size)

    def note(merge: _Merge) -> None:
        done[merge.task.session_id] = merge.merged
        for table, digest in merge.sink.stale:
            stale[table].append(digest)

    with TemporaryDirectory(dir=job.scratch, ignore_cleanup_errors=True) as scratch:
        every_id = [task.session_id for task in job.tasks]
        stored = StoredSessions(
            {**job.tables, **job.earlier}, partial(mapped_pieces, job.store, every_id, Path(scratch)), job.redactor
        )
        for task in (task for task in job.tasks if task.added is not None):
            entries: list[rows.Entry] = []
            if (merge := _Merge(job, task, stored, Sink({}, entries.append))).resume():
                for entry in entries:
                    write(entry)
                note(merge)
        session_ids = [session_id for session_id in every_id if session_id not in done]
        drop_checkpoints(job.store, session_ids)
        digests, known = _stored_digests(job, session_ids)
        for task in (task for task in job.tasks if task.session_id not in done):
            merge = _Merge(job, task, stored, Sink(digests.pop(task.session_id, {}), write))
            with SpooledTemporaryFile(SHELF_BYTES, dir=scratch) as file:
                merge.run(None if task.displaced else known.pop(task.session_id, []), Shelf(file))
            note(merge)
    segments = {name: writer.finish() for name, writer in writers.items()}
    return JobResult([done[session_id] for session_id in every_id], segments, stale)


def _stored_digests(job: Job, session_ids: list[str]) -> tuple[dict[str, Digests], dict[str, list[Known]]]:
    digests: dict[str, Digests] = defaultdict(dict)
    numbered: dict[str, dict[int, Known]] = defaultdict(dict)
    wanted = pa.array(session_ids, pa.large_string())
    for name, table in job.tables.items():
        columns = [rows.key_column(table), DIGEST, *(("seq", MARK, KEPT) if name == MESSAGES.name else ())]
        for segment in may_hold(table, session_ids):
            found = rows_with(job.store, table, segment, "session_id", wanted, columns).to_pydict()
            for session_id, key, digest, *more in zip(*map(found.__getitem__, ("session_id", *columns)), strict=True):
                digests[session_id][name, key] = digest
                if more:
                    numbered[session_id][more[0]] = key, more[1], more[2]
    return digests, {session_id: [each[seq] for seq in sorted(each)] for session_id, each in numbered.items()}


class _Merge:
    def __init__(self, job: Job, task: Task, stored: StoredSessions, sink: Sink) -> None:
        self.job, self.task, self.stored, self.sink = job, task, stored, sink
        self.merged = Merged([Reading() for _ in task.feeds])
        self.format = installed_formats().get(task.format or "")
        self.carry: Carry | None = None

    def resume(self) -> bool:
        """Reads only what has been added. Whatever goes wrong, reading the whole file puts right or reports."""
        job, session_id = self.job, self.task.session_id
        details = rows_of(job.store, job.tables[SESSION_DETAILS.name], [session_id], [DIGEST])[DIGEST].to_pylist()
        with suppress(Exception), self._carrying() as carry:
            if carry and carry.resume(next(iter(details), None), self.sink):
                [((session, messages), reading)] = self._read()
                if rows.session_entry(session).digest == carry.start.session:
                    self._write(self.task.format or "", session, messages)
                    gone, self.merged.changed = self.sink.close(), self.sink.changed
                    return not (gone or reading.failure or self.merged.trouble)
        return False

    def run(self, known: Sequence[Known] | None, shelf: Shelf) -> None:
        task, merged, load = self.task, self.merged, partial(self._load, shelf)
        with self._carrying():
            if copies := self._read():
                session, fresh = unite(copies, shelf) if len(copies) > 1 else copies[0][0]
                history = History(session, task.terms, merged.readings, shelf, known, load, merged.outcome)
                messages = history.messages(fresh)
                first = next(messages, None)
                self._write(task.format or "", history.session, chain([first] if first else [], messages))
            elif task.stored_format and (loaded := load()):
                self._write(task.stored_format, loaded[0], map(shelf.get, loaded[1]))
        gone = self.sink.close()
        if task.terms.rule == "mirror":
            merged.outcome.dropped = gone
        merged.changed = self.sink.changed

    @contextmanager
    def _carrying(self) -> Iterator[Carry | None]:
        feed = self.task.feeds[0] if self.task.is_long else None
        if not (self.format and isinstance(feed, FileFeed)):
            yield None
            return
        path = path_of(self.job.store, self.task.session_id)
        with closing(Carry(path, self.format, feed, self.job.limits, self.merged.readings[0])) as self.carry:
            yield self.carry

    def _read(self) -> list[tuple[Conversation, Reading]]:
        limits, redactor = self.job.limits, self.job.redactor
        return [
            (copy, reading)
            for feed, reading in zip(self.task.feeds, self.merged.readings, strict=True)
            if (copy := read_copy(self.format, redacted(feed.events(limits), redactor), limits, reading, self.carry))
        ]

    def _load(self, shelf: Shelf) -> tuple[Session, list[Outline]] | None:
        own = installed_formats().get(self.task.stored_format or "")
        loaded, self.merged.trouble = self.stored.shelved(self.task.session_id, own, shelf, self.job.limits)
        return loaded

    def _write(self, format_name: str, session: Session, messages: Iterable[Message]) -> None:
        sink, carry, own = self.sink, self.carry, installed_formats().get(format_name)
        if own and own.in_pieces:
            messages = read_again(own, Conversation(session, iter(messages)), self.job.limits).messages
        counting = Counting(own, session, self.task.session_id, self.job.limits, carry.tally if carry else None)
        sink.add(head := rows.session_entry(counting.session))
        #: Where the stored rows lack something that their facts came from, the stored facts stay.
        holds_facts, seq = False, carry.start.rows[1] if carry else 0
        for message in chain(messages, [None]):
            if carry and counting.tally and carry.is_due(seq):
                self._add_claims(counting)
                carry.hold_tally(counting.tally, sink)
            if message:
                sink.add_message(counting, message, seq := seq + 1)
                self.merged.outcome.kept += message.kept
                holds_facts |= is_damaged(message)
        counting.add(None)
        self.merged.trouble = counting.trouble or self.merged.trouble
        holds_facts |= counting.tally is None
        for entry in self._stored_claims(counting.scope) if holds_facts else ():
            sink.add(entry)
        self._add_claims(counting)
        stored = list(self._counted_before(SESSION_DETAILS, "")) if holds_facts else ()
        learned = stored[0] if stored else counting.learned
        sink.add(rows.details_entry(counting.session, format_name, learned, sink.fingerprint))
        outcome = self.merged.outcome
        if carry and counting.tally and not (holds_facts or outcome.kept or outcome.held or self.merged.trouble):
            carry.finish(counting.tally, sink, head)

    def _add_claims(self, counting: Counting) -> None:
        for entry in counting.claims:
            if entry.table == USAGE_CLAIMS.name and self.carry and self.carry.tally:
                self.sink.reopen(name := (entry.table, entry.key), self.sink.chosen.pop(name, None))
            self.sink.add(entry)
        counting.claims.clear()

    def _counted_before(self, like: Table, scope: str) -> Iterator[Values]:
        """The session's rows of a table as the stores that it comes from have them, and then as this one has."""
        session_id = self.task.session_id
        feeds = [feed for feed in self.task.feeds if isinstance(feed, StoredFeed)]
        for feed in sorted(feeds, key=lambda feed: -feed.size):
            for row in feed.stored().rows(like, feed.session_id):
                if KEY in row and feed.session_id != session_id:
                    row[KEY] = digest_of([(row[KEY], scope)])[0]
                yield redacted_fact({**row, "session_id": session_id}, self.job.redactor)
        if not feeds or self.merged.outcome.held or self.merged.outcome.newly_kept:
            yield from (redacted_fact(row, self.job.redactor) for row in self.stored.rows(like, session_id))

    def _stored_claims(self, scope: str) -> Iterator[rows.Entry]:
        for table in SESSION_TABLES:
            if KEY in table.key:
                for row in self._counted_before(table, scope):
                    yield rows.entry(table, row[KEY], [tuple(map(row.get, rows.value_columns(table)))])
