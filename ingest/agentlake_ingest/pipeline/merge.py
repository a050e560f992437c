"""A worker's job: makes the rows of some sessions, and writes those that the store does not have yet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory

import pyarrow as pa

from agentlake_engine.limits import Limits
from agentlake_engine.schema import SESSION_TABLES
from agentlake_engine.schema.core import KEPT, MARK, MESSAGES, SESSION_DETAILS
from agentlake_engine.schema.declaring import DIGEST, KEY
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.layout import SegmentWriter, rows_with
from agentlake_ingest.formats.feeds import CorruptError, Feed, cause_of, guarded
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Json, Message, Session
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.pipeline import rows
from agentlake_ingest.pipeline.history import History, Known, Outcome, Terms, unite
from agentlake_ingest.pipeline.reading import Reading, read_again, read_copy
from agentlake_ingest.pipeline.stored import StoredSessions, is_damaged
from agentlake_ingest.pipeline.weaving import REPEAT, Outline, Shelf

#: A shelf moves to disk at this size.
SHELF_BYTES = 16 << 20

#: A session's digests, by table and key.
Digests = dict[tuple[str, str | int], int]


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


@dataclass
class JobResult:
    sessions: list[Merged]
    #: For each of the session tables: the new segments, and the digests of the stored rows that must go.
    segments: dict[str, list[Segment]]
    stale: dict[str, list[int]]


def merge_sessions(job: Job) -> JobResult:
    session_ids = [task.session_id for task in job.tasks]
    digests, known = _stored_digests(job, session_ids)
    writers = {table.name: SegmentWriter(job.store, table) for table in SESSION_TABLES}
    result = JobResult([], {}, defaultdict(list))
    with TemporaryDirectory(dir=job.scratch, ignore_cleanup_errors=True) as scratch:
        stored = StoredSessions(job.store, {**job.tables, **job.earlier}, session_ids, Path(scratch))
        for task in job.tasks:
            sink = _Sink(digests.pop(task.session_id, {}), writers, result.stale)
            with SpooledTemporaryFile(SHELF_BYTES, dir=scratch) as file:
                merge = _Merge(task, stored, Shelf(file), sink, job.limits)
                result.sessions.append(merge.run(None if task.displaced else known.pop(task.session_id, [])))
    result.segments = {name: writer.finish() for name, writer in writers.items()}
    return result


def _stored_digests(job: Job, session_ids: list[str]) -> tuple[dict[str, Digests], dict[str, list[Known]]]:
    digests: dict[str, Digests] = defaultdict(dict)
    numbered: dict[str, dict[int, Known]] = defaultdict(dict)
    wanted = pa.array(session_ids, pa.large_string())
    for name, table in job.tables.items():
        columns = [rows.key_column(table), DIGEST, *(("seq", MARK, KEPT) if name == MESSAGES.name else ())]
        for segment in table.segments:
            found = rows_with(job.store, table, segment, "session_id", wanted, columns).to_pydict()
            for session_id, key, digest, *more in zip(*map(found.__getitem__, ("session_id", *columns)), strict=True):
                digests[session_id][name, key] = digest
                if more:
                    numbered[session_id][more[0]] = key, more[1], more[2]
    return digests, {session_id: [each[seq] for seq in sorted(each)] for session_id, each in numbered.items()}


class _Sink:
    """Takes every entry of one session, and writes those that differ from the stored ones."""

    def __init__(self, stored: Digests, writers: Mapping[str, SegmentWriter], stale: Mapping[str, list[int]]) -> None:
        self._stored, self._writers, self._stale = stored, writers, stale
        self.chosen: set[tuple[str, str | int]] = set()
        self.fingerprint, self.changed = 0, False

    def add(self, entry: rows.Entry) -> None:
        """Of two entries with one key, the first stands."""
        if not entry.rows or (key := (entry.table, entry.key)) in self.chosen:
            return
        self.chosen.add(key)
        self.fingerprint += entry.digest
        if (stored := self._stored.pop(key, None)) != entry.digest:
            if stored is not None:
                self._stale[entry.table].append(stored)
            self._writers[entry.table].add(entry.rows, entry.size)
            self.changed = True

    def close(self) -> int:
        """Retires the stored rows that no entry stood for, and returns how many of them are messages."""
        for (table, _), digest in self._stored.items():
            self._stale[table].append(digest)
            self.changed = True
        return sum(table == MESSAGES.name for table, _ in self._stored)


class _Counting:
    """Takes all the messages of a session, even without a tally or after one has failed."""

    def __init__(self, own: Format | None, session: Session, limits: Limits) -> None:
        self._session = session
        self.tally = own.tally_of(session)(session, limits) if own else None
        self.claims: list[rows.Entry] = []
        self.learned: Json = {}
        self.trouble: str | None = None

    def add(self, message: Message | None) -> None:
        """None ends the session."""
        if tally := self.tally:
            try:
                for fact in tally.add(message) if message else tally.finish():
                    self.claims.append(rows.claim_entry(self._session, fact))
                if not message:
                    self.learned = {"usage_coverage": tally.coverage(), **tally.activity.details()}
            except Exception as error:
                self.tally, self.trouble = None, cause_of(error)


class _Merge:
    def __init__(self, task: Task, stored: StoredSessions, shelf: Shelf, sink: _Sink, limits: Limits) -> None:
        self.task, self.stored, self.shelf, self.sink, self.limits = task, stored, shelf, sink, limits
        self.merged = Merged([Reading() for _ in task.feeds])
        #: The stored rows lack something that their facts came from, so the stored facts stay.
        self.holds_facts = False

    def run(self, known: Sequence[Known] | None) -> Merged:
        task, merged, formats = self.task, self.merged, installed_formats()
        copies = [
            (copy, reading)
            for feed, reading in zip(task.feeds, merged.readings, strict=True)
            if (copy := read_copy(formats[task.format or ""], feed.events(self.limits), self.limits, reading))
        ]
        if copies:
            session, fresh = unite(copies, self.shelf) if len(copies) > 1 else copies[0][0]
            history = History(session, task.terms, merged.readings, self.shelf, known, self._load, merged.outcome)
            messages = history.messages(fresh)
            first = next(messages, None)
            self._write(task.format or "", history.session, chain([first] if first else [], messages))
        elif task.stored_format and (loaded := self._load()):
            self._write(task.stored_format, loaded[0], map(self.shelf.get, loaded[1]))
        gone = self.sink.close()
        if task.terms.rule == "mirror":
            merged.outcome.dropped = gone
        merged.changed = self.sink.changed
        return merged

    def _load(self) -> tuple[Session, list[Outline]] | None:
        """The stored session as today's reader makes it, or else as it is."""
        own, session_id = installed_formats().get(self.task.stored_format or ""), self.task.session_id
        if own and (stored := self.stored.conversation(session_id, own)):
            try:
                session, messages = read_again(own, stored, self.limits)
                outlines = self.shelf.put(session, guarded(messages))
                # Without seq, a stored sequel can come before the record from which it is made again.
                last = {each.id: each for each in outlines if each.sequel and not each.numbered}
                return session, [each for each in outlines if last.get(each.id, each) is each]
            except CorruptError as error:
                self.merged.trouble = error.message
        stored = self.stored.conversation(session_id, own)
        return stored and (stored.session, self.shelf.put(*stored))

    def _write(self, format_name: str, session: Session, messages: Iterable[Message]) -> None:
        sink, own = self.sink, installed_formats().get(format_name)
        sink.add(rows.session_entry(session))
        counting = _Counting(own, session, self.limits)
        for seq, message in enumerate(messages, 1):
            if (MESSAGES.name, message.id) in sink.chosen:
                names = (f"{message.id}{REPEAT}{number}" for number in count(2))
                message.id = next(name for name in names if (MESSAGES.name, name) not in sink.chosen)
            counting.add(message)
            sink.add(rows.message_entry(session, message, seq))
            if message.parts:
                sink.add(rows.parts_entry(session, message))
            self.merged.outcome.kept += message.kept
            self.holds_facts |= is_damaged(message)
        counting.add(None)
        self.merged.trouble = counting.trouble or self.merged.trouble
        self.holds_facts |= counting.tally is None
        for entry in chain(self._stored_claims() if self.holds_facts else (), counting.claims):
            sink.add(entry)
        stored = self.stored.rows(SESSION_DETAILS, session.id) if self.holds_facts else ()
        sink.add(rows.details_entry(session, format_name, stored[0] if stored else counting.learned, sink.fingerprint))

    def _stored_claims(self) -> Iterator[rows.Entry]:
        for table in SESSION_TABLES:
            if KEY in table.key:
                for row in self.stored.rows(table, self.task.session_id):
                    yield rows.entry(table, row[KEY], [tuple(map(row.get, rows.value_columns(table)))])
