"""A worker's job: merges the copies of some sessions, and writes the rows that the store does not have yet."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Notice, Segment, Table
from agentlake_ingest.commit.layout import SegmentWriter, rows_with
from agentlake_ingest.pipeline.feeds import CorruptError, Feed
from agentlake_ingest.pipeline.rows import Entry
from agentlake_ingest.tables import DIGEST, KEY_COLUMNS, MESSAGE, PART, SESSION_TABLES

#: A session's digests, by table and key.
Digests = dict[tuple[int, str | int], int]


@dataclass
class Task:
    session_id: str
    feeds: list[Feed]
    #: The messages of the fullest copy that cannot be read any more, whose rows must stay. None if there is none.
    kept: int | None = None


@dataclass
class Reading:
    """What came of one feed."""

    rows: list[int] = field(default_factory=lambda: [0] * len(SESSION_TABLES))
    notices: list[Notice] = field(default_factory=list)
    #: Messages left out because a fuller copy has another version of them.
    conflicts: int = 0
    #: Why it could not be read to its end, and whether that lies in its content, so that trying again is no use.
    failure: str | None = None
    corrupt: bool = False


@dataclass
class Merged:
    """What came of one task."""

    readings: list[Reading]
    #: The copies that were read hold every row of the session.
    complete: bool
    changed: bool


@dataclass
class JobResult:
    sessions: list[Merged]
    #: For each of the session tables: the new segments, and the digests of the stored rows that must go.
    segments: list[list[Segment]]
    stale: list[list[int]]


def merge_sessions(store: Store, stored: Sequence[Table], tasks: Sequence[Task], limits: Limits) -> JobResult:
    """``stored`` is the session tables, with those segments that may hold rows of these sessions."""
    digests = _stored_digests(store, stored, [task.session_id for task in tasks])
    writers = [SegmentWriter(store, table) for table in SESSION_TABLES]
    stale: list[list[int]] = [[] for _ in SESSION_TABLES]
    sessions = [_Merge(digests.pop(task.session_id, {}), writers, stale, limits).run(task) for task in tasks]
    return JobResult(sessions, [writer.finish() for writer in writers], stale)


def _stored_digests(store: Store, stored: Sequence[Table], session_ids: list[str]) -> dict[str, Digests]:
    digests: dict[str, Digests] = defaultdict(dict)
    wanted = pa.array(session_ids, pa.large_string())
    for position, (table, key_column) in enumerate(zip(stored, KEY_COLUMNS, strict=True)):
        for segment in table.segments:
            rows = rows_with(store, table, segment, "session_id", wanted, [key_column, DIGEST]).to_pydict()
            for session_id, key, digest in zip(rows["session_id"], rows[key_column], rows[DIGEST], strict=True):
                digests[session_id][position, key] = digest
    return digests


class _Merge:
    """One session becomes the union of its copies. Where they differ, the one with more messages wins."""

    def __init__(self, stored: Digests, writers: list[SegmentWriter], stale: list[list[int]], limits: Limits) -> None:
        self.stored, self.writers, self.stale, self.limits = stored, writers, stale, limits
        self.chosen: Digests = {}
        self.changed = False

    def run(self, task: Task) -> Merged:
        readings = [Reading() for _ in task.feeds]
        order = [(0, 0, position) for position in range(len(task.feeds))]
        if len(task.feeds) > 1 or task.kept is not None:
            order = sorted(((*self._weigh(task.feeds[position]), position) for *_, position in order), reverse=True)
        for messages, _, position in order:
            self._take(task.feeds[position], readings[position], defer_to_stored=messages < (task.kept or 0))
        unclaimed = self.stored.keys() - self.chosen.keys()
        if task.kept is None and not any(reading.failure for reading in readings):
            for table, key in unclaimed:
                self._retire(table, self.stored[table, key])
        return Merged(readings, complete=not unclaimed, changed=self.changed)

    def _weigh(self, feed: Feed) -> tuple[int, int]:
        """Its messages, and a tie-break that depends on its content alone."""
        messages = content = 0
        with suppress(SourceError):
            for entry in feed.entries(self.limits):
                if isinstance(entry, Entry):
                    messages += entry.table == MESSAGE
                    content ^= entry.digest
        return messages, content

    def _take(self, feed: Feed, reading: Reading, *, defer_to_stored: bool) -> None:
        conflicts = set()
        try:
            for entry in feed.entries(self.limits):
                if isinstance(entry, Notice):
                    reading.notices.append(entry)
                    continue
                reading.rows[entry.table] += len(entry.rows)
                if self._choose(entry, defer_to_stored) != entry.digest and entry.table in (MESSAGE, PART):
                    conflicts.add(entry.key)
        except SourceError as error:
            reading.failure, reading.corrupt = error.message, isinstance(error, CorruptError)
        reading.conflicts = len(conflicts)

    def _choose(self, entry: Entry, defer_to_stored: bool) -> int:
        """The digest of the version that the store will have."""
        key = entry.table, entry.key
        if key in self.chosen:
            return self.chosen[key]
        stored = self.stored.get(key)
        digest = self.chosen[key] = stored if defer_to_stored and stored is not None else entry.digest
        if digest != stored:
            if stored is not None:
                self._retire(entry.table, stored)
            if entry.rows:
                self.writers[entry.table].add(entry.rows, entry.size)
                self.changed = True
        return digest

    def _retire(self, table: int, digest: int) -> None:
        self.stale[table].append(digest)
        self.changed = True
