"""Leaves a checkpoint where the reading of a long transcript stops, and goes on from it when the file has grown.

The reader and the tally are saved before they are finished. What finishing gives, such as a call that has no result
yet, is provisional: it is stored, and the next reading gives it again or takes it back.
"""

import os
import pickle
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from agentlake_engine.limits import Limits
from agentlake_engine.schema.core import SESSION_DETAILS, USAGE_CLAIMS
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.discover.walk import companions_stamp
from agentlake_ingest.formats.feeds import Feed, FileFeed
from agentlake_ingest.formats.jsonl import Bookmark
from agentlake_ingest.formats.packing import is_packed
from agentlake_ingest.formats.protocol import Format, Reader
from agentlake_ingest.formats.tally import Tally
from agentlake_ingest.pipeline import rows
from agentlake_ingest.pipeline.checkpoints import CheckpointFile, code_stamp
from agentlake_ingest.pipeline.reading import Reading
from agentlake_ingest.pipeline.writing import Name, Sink

#: A shorter file is read about as quickly as a checkpoint is. Most files that are new to a store never grow.
LEAST_BYTES, LEAST_NEW_BYTES = 256 << 10, 16 << 20
#: What has been added is held in memory, so that a checkpoint that fails has changed nothing.
MOST_ADDED_BYTES = 32 << 20
#: Nor does one that has rested for so long.
RESTING_SECONDS = 2 * 24 * 3600
_FAILURES = (OSError, sqlite3.Error, pickle.PickleError, msgspec.MsgspecError)


class Checkpoint(msgspec.Struct, kw_only=True):
    #: All besides the file that the rows depend on, and the digest of the session's own row.
    terms: str
    session: int = 0
    #: The digest of the session's row in ``#session_details``, which stands for all its stored rows.
    details: int = 0
    bookmark: Bookmark = msgspec.field(default_factory=Bookmark)
    #: Pickles, and as in the ``Reading`` when they were made.
    reader: bytes = b""
    tally: bytes = b""
    rows: tuple[int, ...] = (0, 0, 0)
    notices: list[Notice] = []
    ending: int | None = None
    #: As in the ``Sink`` at the end.
    chosen: bytes = b""
    fingerprint: int = 0
    provisional: list[tuple[Name, int]] = []
    #: The keys of the responses that were counted after the tally was saved.
    reported: list[str] = []


def is_worth_a_checkpoint(own: Format | None, feed: Feed, *, has_grown: bool) -> bool:
    if not (own and own.resumable and isinstance(feed, FileFeed)) or is_packed(feed.path):
        return False
    is_long = feed.size >= (LEAST_BYTES if has_grown else LEAST_NEW_BYTES)
    with suppress(OSError):
        return is_long and time.time() - feed.path.stat().st_mtime < RESTING_SECONDS
    return False


def added_bytes(path: Path, feed: Feed) -> int | None:
    """By how much the file has grown since that checkpoint, if it may be read from there."""
    with suppress(*_FAILURES):
        if path.exists():
            with closing(CheckpointFile(path)) as file:
                added = feed.size - msgspec.msgpack.decode(file.head(), type=Checkpoint).bookmark.offset
            return added if 0 <= added <= MOST_ADDED_BYTES else None
    return None


class Carry:
    """One reading of a transcript, which ends in a checkpoint and may begin at one."""

    def __init__(self, path: Path, own: Format, feed: FileFeed, limits: Limits, reading: Reading) -> None:
        self._path, self._file, self._feed, self._reading = path, CheckpointFile(path), feed, reading
        terms = code_stamp(), own.name, os.fsencode(feed.path), companions_stamp(own.companions(feed.path)), limits
        self.start, self._next = Checkpoint(terms=repr(terms)), Checkpoint(terms=repr(terms))
        self.reader: Reader | None = None
        self.tally: Tally | None = None
        self._finished, feed.bookmark = False, self._next.bookmark

    def resume(self, details: int | None, sink: Sink) -> bool:
        """Puts everything where the checkpoint has it, if that is of the session as it is stored."""
        start = msgspec.msgpack.decode(self._file.head(), type=Checkpoint)
        if (start.terms, start.details) != (self.start.terms, details):
            return False
        self.start, self._feed.bookmark = start, start.bookmark
        self._next.bookmark = start.bookmark
        self._reading.rows, self._reading.ending = list(start.rows), start.ending
        self.reader, tally, sink.chosen = map(self._file.loads, (start.reader, start.tally, start.chosen))
        self.tally, sink.fingerprint = tally, start.fingerprint
        for name, digest in start.provisional:
            sink.reopen(name, digest)
        for key in start.reported:
            # Loaded, so that finishing gives it again.
            tally.responses.get(key)
        return True

    def hold_reader(self, reader: Reader) -> None:
        # What a file's notices say of no line, each reading says again.
        earlier, notices = self.start.notices, self._reading.notices
        notices[:] = [*earlier, *(notice for notice in notices if notice.line or notice not in earlier)]
        self._next.rows, self._next.notices = tuple(self._reading.rows), list(notices)
        with suppress(*_FAILURES):
            self._next.reader = self._file.dumps(reader)

    def is_due(self, seq: int) -> bool:
        """Whether the tally has had just the messages that the saved reader has given."""
        return bool(self._next.reader) and not self._next.tally and seq == self._next.rows[1]

    def hold_tally(self, tally: Tally, sink: Sink) -> None:
        tally.reported, sink.latest = [], {}
        with suppress(*_FAILURES):
            self._next.tally = self._file.dumps(tally)

    def finish(self, tally: Tally, sink: Sink, session: rows.Entry) -> None:
        head, reported, latest = self._next, tally.reported or [], sink.latest or {}
        if not (head.tally and head.bookmark.is_exact):
            return
        # The other responses stand until a later record tells more of them.
        counted = set(map(rows.hashed, reported))
        for name, digest in latest.items():
            if name[0] != USAGE_CLAIMS.name or name[1] in counted:
                head.provisional.append((name, digest))
            else:
                sink.chosen[name] = digest
        head.session, head.details = session.digest, latest[SESSION_DETAILS.name, session.key]
        head.fingerprint, head.ending, head.reported = sink.fingerprint % (1 << 64), self._reading.ending, reported
        with suppress(*_FAILURES):
            head.chosen = self._file.dumps(sink.chosen)
            self._file.finish(msgspec.msgpack.encode(head))
            # So that the transcripts that were written last keep theirs.
            os.utime(self._path, (written := self._feed.path.stat().st_mtime, written))
            self._finished = True

    def close(self) -> None:
        self._feed.bookmark = None
        self._file.close()
        if not self._finished:
            self._path.unlink(missing_ok=True)
