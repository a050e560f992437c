"""A feed lets any process read one copy of a session, wherever that copy came from."""

import pickle
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from agentlake_engine.errors import Error, SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.base import FileFormat
from agentlake_ingest.formats.records import Event
from agentlake_ingest.pipeline.rows import Entry, entries_of
from agentlake_ingest.tables import SESSION

CHUNK_BYTES = 1 << 20
#: About how much a compressed transcript grows.
ZSTD_RATIO = 8


class CorruptError(SourceError):
    """A reader stopped at something in the content."""


class Feed(ABC):
    #: About how many bytes of rows it gives.
    size: int

    @abstractmethod
    def entries(self, limits: Limits) -> Iterator[Entry | Notice]:
        """Raises :class:`SourceError` if the copy cannot be read to its end."""


def read_entries(events: Iterable[Event]) -> Iterator[Entry | Notice]:
    """Whatever stops a reader is the fault of one file, and must not stop the others."""
    try:
        yield from entries_of(events)
    except Exception as error:
        passing = isinstance(error, OSError) or isinstance(error.__cause__, OSError)
        raise (SourceError if passing else CorruptError)(cause_of(error)) from error


def cause_of(error: Exception) -> str:
    if isinstance(error, Error):
        return error.message
    return (isinstance(error, OSError) and error.strerror) or f"{type(error).__name__}: {error}"


@dataclass
class FileFeed(Feed):
    """A file that holds one session."""

    format: FileFormat
    path: Path
    session_id: str
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = self.path.stat().st_size * (ZSTD_RATIO if self.path.suffix == ".zst" else 1)

    def entries(self, limits: Limits) -> Iterator[Entry | Notice]:
        found = False
        for entry in read_entries(self.format.read(self.path, limits)):
            if isinstance(entry, Entry) and entry.table == SESSION:
                found = entry.key == self.session_id
                if not found:
                    break
            yield entry
        if not found:
            raise SourceError("it was replaced while it was being read")


@dataclass
class SpooledFeed(Feed):
    """A session that :func:`spool` has set aside."""

    path: Path
    offsets: list[int] = field(default_factory=list)
    size: int = 0
    #: Changes with any of the session's rows.
    fingerprint: int = 0

    def entries(self, limits: Limits) -> Iterator[Entry | Notice]:
        with self.path.open("rb") as stream:
            for offset in self.offsets:
                stream.seek(offset)
                yield from pickle.load(stream)


def spool(events: Iterable[Event], scratch: Path) -> tuple[dict[str, SpooledFeed], tuple[Notice, ...]]:
    """Sets aside the sessions of one stream, such as a database's read transaction, which no worker could share.

    A notice goes with the session that it follows. Those before the first session are returned.
    """
    path = scratch / f"{secrets.token_hex(8)}.spool"
    feeds: dict[str, SpooledFeed] = {}
    notices: list[Notice] = []
    with path.open("xb") as stream:
        for session_id, chunk in _chunks(read_entries(events)):
            if session_id is None:
                notices += (notice for notice in chunk if isinstance(notice, Notice))
                continue
            feed = feeds.setdefault(session_id, SpooledFeed(path))
            feed.offsets.append(stream.tell())
            feed.size += stream.write(pickle.dumps(chunk))
            feed.fingerprint += sum(entry.digest if isinstance(entry, Entry) else entry.line or 1 for entry in chunk)
    return feeds, tuple(notices)


def _chunks(entries: Iterable[Entry | Notice]) -> Iterator[tuple[str | None, list[Entry | Notice]]]:
    session_id, size = None, 0
    chunk: list[Entry | Notice] = []
    for entry in entries:
        if isinstance(entry, Entry):
            if entry.table == SESSION or size >= CHUNK_BYTES:
                yield session_id, chunk
                chunk, size = [], 0
            if entry.table == SESSION:
                session_id = str(entry.key)
            size += entry.size
        chunk.append(entry)
    yield session_id, chunk
