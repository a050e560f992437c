"""A feed lets any process read one copy of a session, wherever that copy came from."""

import pickle
import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec
from xxhash import xxh3_64_intdigest

from agentlake_engine.errors import Error, SourceError, StoreError
from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import Bookmark
from agentlake_ingest.formats.packing import is_packed
from agentlake_ingest.formats.records import Event, Session
from agentlake_ingest.formats.values import UnreadableError

Item = TypeVar("Item")

CHUNK_EVENTS = 64
#: About how much a compressed transcript grows.
PACKING_RATIO = 8


class CorruptError(SourceError):
    """A reader stopped at something in the content."""


class Readable(Protocol):
    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]: ...


class Feed(ABC):
    #: About how many bytes of rows it gives.
    size: int

    @abstractmethod
    def events(self, limits: Limits) -> Iterator[Event]:
        """One session and what follows it."""


def guarded(items: Iterable[Item]) -> Iterator[Item]:
    """Whatever stops a reader is the fault of one file, and must not stop the others."""
    try:
        yield from items
    except Exception as error:
        if isinstance(error, CorruptError | _ReplacedError | StoreError):
            raise
        passing = isinstance(error, OSError) or isinstance(error.__cause__, OSError)
        raise (SourceError if passing else CorruptError)(cause_of(error)) from error


def cause_of(error: Exception) -> str:
    if isinstance(error, Error):
        return error.message
    if isinstance(error, UnreadableError):
        return str(error)
    return (isinstance(error, OSError) and error.strerror) or f"{type(error).__name__}: {error}"


class _ReplacedError(SourceError):
    pass


@dataclass
class FileFeed(Feed):
    """A file that holds one session."""

    format: Readable
    path: Path
    session_id: str
    bookmark: Bookmark | None = None
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = self.path.stat().st_size * (PACKING_RATIO if is_packed(self.path) else 1)

    def events(self, limits: Limits) -> Iterator[Event]:
        found = False
        for event in self.format.read(Input(self.path, limits, bookmark=self.bookmark), None):
            if isinstance(event, Session) and not (found := event.id == self.session_id):
                break
            yield event
        if not found:
            raise _ReplacedError("it was replaced while it was being read")


@dataclass
class SpooledFeed(Feed):
    """A session that :func:`spool` has set aside."""

    path: Path
    offsets: list[int] = field(default_factory=list)
    size: int = 0
    #: Changes with any of the session's events.
    fingerprint: int = 0

    def events(self, limits: Limits) -> Iterator[Event]:
        with self.path.open("rb") as stream:
            for offset in self.offsets:
                stream.seek(offset)
                yield from pickle.load(stream)


def spool(events: Iterable[Event], scratch: Path) -> tuple[dict[str, SpooledFeed], list[Notice]]:
    """Sets aside the sessions of one stream, such as a database's read transaction, which no worker could share.

    A session that comes again goes on where it was. A notice goes with the session that it follows, and those before
    the first session are returned.
    """
    path = scratch / f"{secrets.token_hex(8)}.spool"
    feeds: dict[str, SpooledFeed] = {}
    notices: list[Notice] = []
    with path.open("xb") as stream:
        for session_id, chunk in _chunks(guarded(events)):
            if session_id is None:
                notices += (notice for notice in chunk if isinstance(notice, Notice))
                continue
            feed = feeds.setdefault(session_id, SpooledFeed(path))
            feed.offsets.append(stream.tell())
            feed.size += stream.write(pickle.dumps(chunk))
            feed.fingerprint = xxh3_64_intdigest(msgspec.msgpack.encode(chunk), feed.fingerprint)
    return feeds, notices


def _chunks(events: Iterable[Event]) -> Iterator[tuple[str | None, list[Event]]]:
    session_id = None
    chunk: list[Event] = []
    for event in events:
        if isinstance(event, Session) or len(chunk) >= CHUNK_EVENTS:
            yield session_id, chunk
            chunk = []
        if isinstance(event, Session):
            session_id = event.id
        chunk.append(event)
    yield session_id, chunk
