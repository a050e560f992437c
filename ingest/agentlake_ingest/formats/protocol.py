"""What a format is: how it finds its sessions, turns their records into messages, and counts what happened.

Reading has two steps so that the store can learn. :meth:`Format.read` only takes a file apart, and all that its
records mean is worked out by a :class:`Reader` and a tally. Those two see nothing that is not stored, so a corrected
one can go over a session whose file is long gone.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.feeds import Feed, FileFeed, spool
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.records import Event, Json, Message, Record, Session
from agentlake_ingest.formats.tally import Tally, raw_record
from agentlake_ingest.formats.values import as_int, as_object
from agentlake_ingest.report import NOT_READ

_MAX_UNKNOWN_TYPES = 50


def not_read(why: str) -> Notice:
    """For a file that looks like an agent's, and of which nothing is stored."""
    return Notice(place="", message=f"{NOT_READ}{why}")


class Reader(ABC):
    """Turns the records of one session into messages, in the order in which they were written."""

    #: The values of :meth:`type_of` that it knows. Records of any other type are counted, for ``report health``.
    record_types: ClassVar[Collection[str] | None] = None

    def __init__(self, session: Session, limits: Limits) -> None:
        self.session, self.limits = session, limits
        self.unknown_types = Counter[str]()

    @abstractmethod
    def add(self, record: Record) -> Iterable[Message | Notice]:
        """The record's first message takes :meth:`options`, and any further one :meth:`sequel`."""

    def finish(self) -> Iterable[Message | Notice]:
        """What was held back for a later record."""
        return ()

    def type_of(self, record: Record) -> object:
        return record.data.get("type")

    def check_type(self, kind: object, known: Collection[str], within: str = "") -> None:
        """Counts a type that is not ``known``. Call it for what lies ``within`` a record, such as a block."""
        if type(kind) is not str or kind not in known:
            name = f"{within}{'/' * bool(within)}{kind if type(kind) is str and kind else '(none)'}"[:80]
            listed = name in self.unknown_types or len(self.unknown_types) < _MAX_UNKNOWN_TYPES
            self.unknown_types[name if listed else "(others)"] += 1

    def numbered(self, record: Record) -> str:
        """The id for a record that has none. A sync knows by its form that it moves when lines are taken out."""
        return f"{self.session.id}:{record.number}"

    @staticmethod
    def options(record: Record, **more: Any) -> Json:
        return {"source": {**record.source, "line": record.number, "raw_record": record.data}, **more}

    @staticmethod
    def sequel(record: Record, **more: Any) -> Json:
        return {"source": {"line": record.number}, **more}


class Format(ABC):
    #: Recorded in every store that has read it, so it never changes.
    name: ClassVar[str]
    #: For the manual's table of agents: what people call it, where it keeps its history, and what that does not
    #: record, in a sentence or two.
    title: ClassVar[str] = ""
    places: ClassVar[tuple[Place, ...]] = ()
    lacks: ClassVar[str] = ""
    #: Raise it when the same records give other rows. The next sync then reads its sessions again.
    version: ClassVar[int] = 1
    #: Of two formats that hold the same session, the higher is the fuller record, and is the one stored.
    rank: ClassVar[int] = 30
    #: Whether it is in a file, in a live SQLite database, or in the source tables that a database gave.
    reads: ClassVar[Literal["file", "database", "mirror"]] = "file"
    #: The files that are opened in a folder, in lower case and without a suffix such as ``.gz``.
    patterns: ClassVar[tuple[str, ...]] = ("*.jsonl", "*.ndjson")
    #: The agent's files that are not read: a pattern for the end of a path, as in ``chats/*/store.db``, and why.
    #: In a folder, each such file gets a notice and is not opened. One with no reason holds no history, and no notice.
    unread: ClassVar[tuple[tuple[str, str], ...]] = ()
    #: One file may hold many sessions. Otherwise its first :class:`Session` is its only one.
    many_sessions: ClassVar[bool] = False
    #: A session may be spread over files in no order. Its reader then goes over the records of all of them together.
    in_pieces: ClassVar[bool] = False
    #: Who takes messages out of it. What a ``person`` takes from the middle is being scrubbed, and leaves the store.
    #: What the ``agent`` deletes, as by an undo, is kept. The store mirrors an ``application``, sessions included.
    edited_by: ClassVar[Literal["person", "agent", "application"]] = "person"
    #: A file that has only grown is read from where the last sync stopped. For that, :meth:`read` takes its records
    #: from ``source.lines()``, and the reader and the tally hold only plain values and this package's own classes.
    resumable: ClassVar[bool] = False
    #: None where :meth:`read` yields messages.
    reader: ClassVar[type[Reader] | None] = None
    tally: ClassVar[type[Tally]] = Tally

    def default_locations(self) -> list[Path]:
        """Where the agent keeps its history on this machine, whether or not it exists."""
        return list(dict.fromkeys(path for place in self.places for path in place.paths()))

    @abstractmethod
    def recognises(self, source: Input) -> bool:
        """Judges by the content, and by as little of it as will do."""

    @abstractmethod
    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        """Streams each session, followed by its records. A database gives only those in ``wanted``.

        A file's first session comes after as little reading as possible: a sync stops there to learn whose it is.
        """

    def sessions(self, source: Input) -> dict[str, str] | None:
        """For each session id, a hash that changes with anything that :meth:`read` yields for it.

        None has the sessions found by reading them.
        """
        return None

    def feeds(self, source: Input, wanted: Collection[str], scratch: Path) -> tuple[Mapping[str, Feed], list[Notice]]:
        """Those sessions in a form that a worker process can read, and the notices that belong to none of them."""
        if self.reads == "file" and not self.many_sessions:
            return {session_id: FileFeed(self, source.path, session_id) for session_id in wanted}, []
        return spool(self.read(source, wanted), scratch)

    def companions(self, path: Path) -> list[Path]:
        """Other files, present or not, that reading this one depends on."""
        return []

    def consumed_tables(self, source: Input) -> Collection[str] | None:
        """The tables of a database that do not also become source tables. None means that no table does."""
        return None

    def home_of(self, record: Json, before: Json) -> str | None:
        """For files that were joined end to end: the relative path of the file that a line came from.

        None leaves it with the line ``before`` it, and empty text with the next line that has a home.
        """
        return None

    def tally_of(self, session: Session) -> type[Tally]:
        return self.tally

    def revised(self, stored: Session) -> Session:
        """A stored session, as :meth:`read` would give it today."""
        return stored

    def number_of(self, stored: Message) -> int | None:
        """The number of the record that a stored message was made from."""
        return as_int(as_object(stored.options.get("source")).get("line"))

    def record_of(self, stored: Message) -> Record | Message | None:
        """The record that a stored message was made from, or None for a sequel. Without one, it stays as it is."""
        source = as_object(stored.options.get("source"))
        if source.keys() == {"line"}:
            return None
        if type(source.get("raw_record")) is not dict:
            return stored
        rest = {name: value for name, value in source.items() if name not in ("line", "raw_record")}
        return Record(self.number_of(stored) or 0, raw_record(stored), rest)
