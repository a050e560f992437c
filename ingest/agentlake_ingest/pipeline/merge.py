"""A worker's job: makes the rows of some sessions, and writes those that the store does not have yet."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory

import pyarrow as pa
from msgspec.structs import replace

from agentlake_engine.limits import Limits
from agentlake_engine.schema import SESSION_TABLES
from agentlake_engine.schema.core import KEPT, MARK, MESSAGES, SESSION_DETAILS
from agentlake_engine.schema.declaring import DIGEST, KEY
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.layout import SegmentWriter, digest_of, rows_with
from agentlake_ingest.formats.feeds import Feed, cause_of
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Json, Message, Session
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.formats.values import RANDOM_ID
from agentlake_ingest.pipeline import rows
from agentlake_ingest.pipeline.history import History, Known, Outcome, Terms, unite
from agentlake_ingest.pipeline.reading import Reading, read_copy
from agentlake_ingest.pipeline.stored import StoredSessions, Values, is_damaged, mapped_pieces
from agentlake_ingest.pipeline.team.feed import StoredFeed
from agentlake_ingest.pipeline.weaving import REPEAT, SHELF_BYTES, Outline, Shelf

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
        stored = StoredSessions(
            {**job.tables, **job.earlier}, partial(mapped_pieces, job.store, session_ids, Path(scratch))
        )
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

    def __init__(self, own: Format | None, session: Session, session_id: str, limits: Limits) -> None:
        #: A tally sees the session as its agent wrote it, and the rows have the id under which it is stored.
        self.session, self.scope = session, session_id.removeprefix(session.id)
        if self.scope:
            self.session = replace(session, id=session_id, options={**session.options, rows.ORIGINAL_ID: session.id})
        self.tally = own.tally_of(session)(session, limits) if own else None
        self.claims: list[rows.Entry] = []
        self.learned: Json = {}
        self.trouble: str | None = None

    def add(self, message: Message | None) -> None:
        """None ends the session."""
        if tally := self.tally:
            try:
                for fact in tally.add(message) if message else tally.finish():
                    fact = replace(fact, key=self._scoped(fact.key)) if self.scope else fact
                    self.claims.append(rows.claim_entry(self.session, fact))
                if message and message.origin and self.scope:
                    message.origin = self._scoped(message.origin)
                if not message:
                    self.learned = {"usage_coverage": tally.coverage(), **tally.activity.details()}
            except Exception as error:
                self.tally, self.trouble = None, cause_of(error)

    def _scoped(self, key: str) -> str:
        """Where two sessions have one id, their other ids may be alike too."""
        return key if RANDOM_ID.search(key) else key + self.scope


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
            if (copy := read_copy(formats.get(task.format or ""), feed.events(self.limits), self.limits, reading))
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
        own = installed_formats().get(self.task.stored_format or "")
        loaded, self.merged.trouble = self.stored.shelved(self.task.session_id, own, self.shelf, self.limits)
        return loaded

    def _write(self, format_name: str, session: Session, messages: Iterable[Message]) -> None:
        sink, own = self.sink, installed_formats().get(format_name)
        counting = _Counting(own, session, self.task.session_id, self.limits)
        sink.add(rows.session_entry(session := counting.session))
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
        for entry in chain(self._stored_claims(counting.scope) if self.holds_facts else (), counting.claims):
            sink.add(entry)
        stored = list(self._counted_before(SESSION_DETAILS, "")) if self.holds_facts else ()
        sink.add(rows.details_entry(session, format_name, stored[0] if stored else counting.learned, sink.fingerprint))

    def _counted_before(self, like: Table, scope: str) -> Iterator[Values]:
        """The session's rows of a table as the stores that it comes from have them, and then as this one has."""
        session_id = self.task.session_id
        feeds = [feed for feed in self.task.feeds if isinstance(feed, StoredFeed)]
        for feed in sorted(feeds, key=lambda feed: -feed.size):
            for row in feed.stored().rows(like, feed.session_id):
                if KEY in row and feed.session_id != session_id:
                    row[KEY] = digest_of([(row[KEY], scope)])[0]
                yield {**row, "session_id": session_id}
        if not feeds or self.merged.outcome.held or self.merged.outcome.newly_kept:
            yield from self.stored.rows(like, session_id)

    def _stored_claims(self, scope: str) -> Iterator[rows.Entry]:
        for table in SESSION_TABLES:
            if KEY in table.key:
                for row in self._counted_before(table, scope):
                    yield rows.entry(table, row[KEY], [tuple(map(row.get, rows.value_columns(table)))])
