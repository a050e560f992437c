"""The ledger: what each source held when it was last read, so that a sync reads only what changed."""

import os
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import msgspec

from agentlake_engine.store.manifest import Notice

#: The format of an origin that is another store.
STORE = "store"


class Relay(NamedTuple):
    """What comes with a session from another store."""

    user: str | None
    machine: str | None
    #: The ids of the stores that it has come through, beginning with the one that read its transcript.
    route: tuple[str, ...] = ()
    #: When that store last dropped some of its messages on purpose.
    dropped: int = 0


class OtherStore(msgspec.Struct, array_like=True, gc=False):
    """Another store, as it was when it was last read."""

    id: str = ""
    #: For each session that it has had: its id here, empty text if that is the same, or None if it was not taken.
    names: dict[str, str | None] = {}
    #: The ``first_row`` of each segment.
    segments: tuple[int, ...] = ()

    def ours(self) -> dict[str, str]:
        return {theirs: name or theirs for theirs, name in self.names.items() if name is not None}

    def aliases(self) -> dict[str, str]:
        return {theirs: name for theirs, name in self.names.items() if name}


class Copy(msgspec.Struct, array_like=True, gc=False):
    """One session, as one file or database holds it."""

    format: str
    #: Empty where the stamp of the whole file serves.
    fingerprint: str = ""
    #: Its rows in ``sessions``, ``messages`` and ``parts``.
    rows: tuple[int, ...] = ()
    notices: tuple[Notice, ...] = ()
    #: The mark of its last message, which is gone from it once it has been cut short.
    ending: int | None = None
    relay: Relay | None = None

    @property
    def messages(self) -> int:
        return self.rows[1] if self.rows else 0


class Origin(msgspec.Struct, array_like=True, gc=False):
    """A file, database or other store of a source."""

    #: Differs once the file may have changed. An empty one makes the next sync read the file.
    stamp: str = ""
    #: Empty if it holds no transcripts.
    format: str = ""
    database: bool = False
    copies: dict[str, Copy] = {}
    notices: tuple[Notice, ...] = ()
    #: An archive, or transcripts joined end to end. What it holds has paths below its own, as if it were a folder.
    container: bool = False
    #: For a file of the user's own that makes a table: its kind, such as ``csv``.
    table: str = ""
    store: OtherStore | None = None


class Holdings(msgspec.Struct):
    """What the store has from one source."""

    #: By path, as bytes: a file's name need not be valid Unicode.
    origins: dict[bytes, Origin] = {}
    #: Sessions that the source has deleted and the store keeps.
    kept: dict[str, Copy] = {}
    #: What was replaced or skipped in its source tables.
    table_notices: tuple[Notice, ...] = ()

    def read_again(self, path: bytes, session_ids: Iterable[str] = ()) -> None:
        """Makes the next scan open the file, and what it is packed in, and take those sessions as changed."""
        for session_id in session_ids:
            self.origins[path].copies[session_id].fingerprint = ""
        for each in (path, *paths_above(path)):
            if each in self.origins:
                self.origins[each].stamp = ""

    def session_ids(self) -> set[str]:
        return {session_id for origin in self.origins.values() for session_id in origin.copies} | self.kept.keys()


class Place(msgspec.Struct, frozen=True):
    """Names a copy. A kept one has no path."""

    source: str
    path: bytes | None
    session_id: str


class Ledger(msgspec.Struct):
    #: By name. Sessions whose source is not known any more are kept under the empty one.
    sources: dict[str, Holdings] = {}
    #: The limits under which the sources were read.
    limits: str = ""
    #: The rates of the models seen so far, as ``derive`` encodes them.
    prices: msgspec.Raw = msgspec.field(default_factory=lambda: msgspec.Raw(msgspec.msgpack.encode({})))
    #: The entries of the user's ``repos.toml`` by which the repositories were last named, in their order.
    repos: list[tuple[str, str]] = []

    def origins(self) -> Iterator[tuple[Holdings, bytes, Origin]]:
        return ((holdings, *each) for holdings in self.sources.values() for each in holdings.origins.items())

    def copies(self, session_ids: Collection[str] | None = None) -> Iterator[tuple[Place, Copy]]:
        """Every copy of those sessions, or of all."""
        for source, holdings in self.sources.items():
            held = [(None, holdings.kept), *((path, origin.copies) for path, origin in holdings.origins.items())]
            for path, copies in held:
                for session_id, copy in copies.items():
                    if session_ids is None or session_id in session_ids:
                        yield Place(source, path, session_id), copy

    def drop(self, place: Place) -> None:
        holdings = self.sources[place.source]
        del (holdings.kept if place.path is None else holdings.origins[place.path].copies)[place.session_id]


def paths_above(path: bytes) -> Iterator[bytes]:
    while path := path.rpartition(os.sep.encode())[0]:
        yield path


def encode_ledger(ledger: Ledger) -> bytes:
    return msgspec.msgpack.encode(ledger)


def decode_ledger(data: bytes) -> Ledger:
    return msgspec.msgpack.decode(data, type=Ledger)


def valid_text(text: str) -> str:
    """Text that may quote a file's name, with the bytes that are not UTF-8 spelled out."""
    return text.encode(errors="backslashreplace").decode()


def path_key(path: bytes) -> str:
    """A path of the ledger, as the manifest can hold it."""
    return valid_text(os.fsdecode(path))
