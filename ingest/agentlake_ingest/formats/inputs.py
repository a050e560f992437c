"""What a format is given to read."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.jsonl import Bookmark, listed_records, read_lines
from agentlake_ingest.formats.packing import open_plain, plain_name
from agentlake_ingest.formats.records import Json, Record
from agentlake_ingest.formats.values import UnreadableError, as_object, as_objects, in_one_line, parse_json, path_text

#: How far into a file to look for what tells its format.
OPENING_LINES = 20
HEAD_BYTES = 64 << 10
_INDENTED = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[ \t]*[\r\n]")


Value = TypeVar("Value")


class Memory(Protocol):
    """What lasts from one sync of a database to the next. A note is dropped unless each sync makes it again."""

    def changed(self, table: str) -> Sequence[tuple[int, int]]:
        """The ranges of rowids, ends included, outside which the table's rows are as the last sync saw them."""

    def recall(self, key: str, kind: type[Value]) -> Value | None:
        """What the last sync noted."""

    def noted(self, key: str, kind: type[Value]) -> Value | None:
        """What this sync has noted."""

    def note(self, key: str, value: object) -> None: ...


class MirroredTable(NamedTuple):
    columns: frozenset[str]
    #: Parquet files, in rowid order.
    files: list[str]


@dataclass
class Input:
    """A file, which may be compressed, or a database."""

    path: Path
    limits: Limits
    #: For a database: a connection inside one read transaction.
    connection: sqlite3.Connection | None = None
    #: For a database that has been mirrored: its platform, its source tables, and a folder for working files.
    platform: str | None = None
    mirror: Mapping[str, MirroredTable] = field(default_factory=dict)
    scratch: Path | None = None
    #: For a database, mirrored or not.
    memory: Memory | None = None
    #: For the file of a format that is ``resumable``: where :meth:`lines` begins.
    bookmark: Bookmark | None = None

    @property
    def database(self) -> sqlite3.Connection:
        assert self.connection
        return self.connection

    @property
    def stem(self) -> str:
        return re.sub(r"\.(jsonl|ndjson|json)$", "", path_text(plain_name(self.path)))

    @property
    def modified_at(self) -> int:
        """For a file that has no time of its own."""
        return max(self.path.stat().st_mtime_ns // 1000, 0)

    @property
    def is_resumed(self) -> bool:
        """Whether :meth:`lines`, before it is called, will start after the first record."""
        return bool(self.bookmark and self.bookmark.number)

    def lines(self) -> Iterator[Record | Notice]:
        """The file as one JSON object on each line."""
        return read_lines(self.path, self.limits, self.bookmark)

    def records(self) -> Iterator[Json]:
        """For a look ahead from the file's start, whose notices the real reading repeats."""
        return (line.data for line in read_lines(self.path, self.limits) if isinstance(line, Record))

    @cached_property
    def opening(self) -> list[Json]:
        """The first records, whatever the limits on a line."""
        lines = islice(read_lines(self.path, Limits()), OPENING_LINES)
        return [line.data for line in lines if isinstance(line, Record)]

    @cached_property
    def head(self) -> bytes:
        """The first bytes, in which to look for a telling key before the whole is parsed."""
        with open_plain(self.path, self.limits) as file:
            return file.read(HEAD_BYTES)

    @cached_property
    def document(self) -> Any:
        """The file as one JSON value, which the limit on a line bounds. Raises :class:`UnreadableError`."""
        with open_plain(self.path, self.limits) as file:
            data = file.read(self.limits.max_line_bytes + 1)
        if len(data) > self.limits.max_line_bytes:
            raise UnreadableError(in_one_line(self.limits.exceeded("max_line_bytes", "its length")))
        return parse_json(data.removeprefix(b"\xef\xbb\xbf"), self.limits)

    def opens_with(self, *keys: str) -> bool:
        """Whether its first line is an object with these keys. If no line is an object, whether its head has them."""
        head = self.head.removeprefix(b"\xef\xbb\xbf").lstrip()
        if not head.startswith(b"{") or not any(f'"{key}"'.encode() in head for key in keys):
            return False
        if self.opening and not _INDENTED.match(head):
            return self.opening[0].keys() >= set(keys)
        return all(f'"{key}"'.encode() in head for key in keys)

    def header(self) -> tuple[Json, Iterator[Record | Notice]]:
        """The first line's object and the other lines, or the whole of a document that is spread over lines."""
        if self.is_resumed:
            return next(self.records()), self.lines()
        lines, notices = self.lines(), list[Notice]()
        for line in () if _INDENTED.match(self.head) else lines:
            if isinstance(line, Record):
                return line.data, chain(notices, lines)
            notices.append(line)
        return as_object(self.document), iter(())

    @property
    def is_document(self) -> bool:
        """Whether it may be one JSON value, so that :attr:`document` is worth trying."""
        named = plain_name(self.path).lower().endswith(".json")
        is_spread = _INDENTED.match(self.head) or self.head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"[")
        return bool(is_spread) or ((named or b"\n" not in self.head.strip()) and len(self.opening) < 2)

    def holds(self, mark: re.Pattern[bytes], is_own: Callable[[Json], bool]) -> bool:
        """Recognises a file of :meth:`documents`. Raises :class:`UnreadableError` at a damaged one with the mark."""
        if not mark.search(self.head):
            return False
        return any(map(is_own, self.opening)) or (self.is_document and any(map(is_own, as_objects(self._listed()))))

    def documents(self, is_own: Callable[[Json], bool]) -> Iterator[Record | Notice]:
        """For what is saved both ways: an object on each line, or one indented object or list of them."""
        in_lines = not self.is_document or any(map(is_own, self.opening))
        return self.lines() if in_lines else listed_records(self._listed())

    def _listed(self) -> list[Any]:
        return self.document if type(self.document) is list else [self.document]

    def companion(self, name: str) -> tuple[Json, list[Notice]]:
        """The JSON object in a file beside this one. It is empty if there is none, or if a notice says why."""
        try:
            return as_object(self.beside(name).document), []
        except FileNotFoundError:
            return {}, []
        except (OSError, UnreadableError) as error:
            return {}, [Notice(place="", message=f"{path_text(name)} was not read: {error}")]

    def beside(self, name: str) -> "Input":
        return Input(self.path.parent / name, self.limits)
