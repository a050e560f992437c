"""Streams the records of a file that has one JSON object on each line."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from xxhash import xxh3_64, xxh3_64_intdigest

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.packing import Chunks, open_plain
from agentlake_ingest.formats.records import Json, Record
from agentlake_ingest.formats.values import UnreadableError, in_one_line, parse_object

#: How the notice of a record that was not read begins.
SKIPPED = "skipped: "

_PIECE_BYTES = 1 << 20
_CHUNK_BYTES = 256 << 10
_LINE_FEED = ord("\n")
_SEAM = re.compile(rb"\}(?:\xef\xbb\xbf)?\{")
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Bookmark:
    """How far a file has been read. Reading moves it on."""

    #: The bytes up to the last line feed, and their hash.
    offset: int = 0
    digest: int = xxh3_64_intdigest(b"")
    #: The lines and records in them.
    line: int = 0
    number: int = 0
    #: Of the bytes that follow: whether they gave a record or notice, and whether a carriage return ended a line.
    gave_more: bool = False
    has_return: bool = False

    @property
    def is_exact(self) -> bool:
        return not (self.gave_more or self.has_return)

    def chunks(self, file: io.BufferedReader) -> Iterator[bytes]:
        """What follows it. All before is hashed again, since a secret may have been scrubbed anywhere."""
        hashed, buffer = xxh3_64(), memoryview(bytearray(_CHUNK_BYTES))
        while count := file.readinto(buffer[: min(self.offset - file.tell(), _CHUNK_BYTES)]):
            hashed.update(buffer[:count])
        if hashed.intdigest() != self.digest:
            raise SourceError("it has changed before its end")
        while chunk := file.read(_CHUNK_BYTES):
            lines, end, rest = chunk.rpartition(b"\n")
            if end:
                hashed.update(lines + end)
                self.offset, self.digest, self.has_return = file.tell() - len(rest), hashed.intdigest(), False
            hashed.update(rest)
            self.has_return |= b"\r" in rest
            yield chunk


def read_lines(path: Path, limits: Limits, bookmark: Bookmark | None = None) -> Iterator[Record | Notice]:
    """A last line with no line end that does not parse is still being written, and is left for later."""
    mark = bookmark or Bookmark()
    number = mark.number
    for line, text in enumerate(_split(path, limits, bookmark), mark.line + 1):
        events, number = _read_line(text, line, number, limits)
        yield from events
        if text and text[-1] == _LINE_FEED:
            mark.line, mark.number, mark.gave_more = line, number, False
        elif events or mark.line < line - 1:
            mark.gave_more = True


def _read_line(text: bytes | None, line: int, number: int, limits: Limits) -> tuple[list[Record | Notice], int]:
    """Also returns the number of its last record."""
    if text is None:
        return [skipped(line, in_one_line(limits.exceeded("max_line_bytes", "its length")))], number + 1
    # Files joined by `cat` have a byte order mark at each seam.
    text = text.removeprefix(codecs.BOM_UTF8)
    if not text or text.isspace():
        return [], number
    found: list[Json | UnreadableError]
    try:
        found = [parse_object(text, limits)]
    except UnreadableError as error:
        found = list(_run_together(text, limits)) or [error]
    events: list[Record | Notice] = []
    for each in found:
        number += 1
        if not isinstance(each, UnreadableError):
            events.append(Record(number, each, line=line))
        elif text.endswith(b"\n") or not each.could_be_unfinished or each is not found[-1]:
            events.append(skipped(line, str(each)))
    if not text.isascii() and isinstance(found[-1], dict) and not _is_utf8(text):
        events.append(Notice(place="", line=line, message="invalid UTF-8 replaced by U+FFFD"))
    return events, number


def listed_records(items: Iterable[object], first: int = 1) -> Iterator[Record | Notice]:
    """The items of a document's list."""
    for number, item in enumerate(items, first):
        yield Record(number, item) if type(item) is dict else skipped(None, "an item that is not a JSON object")


def skipped(line: int | None, why: str) -> Notice:
    """With no place, a notice is about the file that is being read."""
    return Notice(place="", line=line, message=f"{SKIPPED}{why}")


def _run_together(text: bytes, limits: Limits) -> Iterator[Json | UnreadableError]:
    """The records of a line that a crash left with zeros in it, or that `cat` made of a last and a first line."""
    if b"\0" not in text and not _SEAM.search(text):
        return
    for stretch in re.split(rb"\0+", text):
        rest = stretch.decode(errors="replace").strip()
        while rest:
            end = len(rest)
            with suppress(ValueError, RecursionError):
                end = _DECODER.raw_decode(rest)[1] if rest.startswith("{") else end
            try:
                yield parse_object(rest[:end], limits)
            except UnreadableError as error:
                yield error
            rest = rest[end:].lstrip("\ufeff")


def _split(path: Path, limits: Limits, bookmark: Bookmark | None) -> Iterator[bytes | None]:
    """Each line with its end, or None for one that is too long."""
    max_bytes = limits.max_line_bytes
    with open_plain(path, limits) as file:
        # Latin-1 passes every byte through, and text mode knows all three kinds of line end.
        stream = io.TextIOWrapper(io.BufferedReader(Chunks(bookmark.chunks(file))) if bookmark else file, "latin-1")
        while piece := stream.readline(_PIECE_BYTES):
            if piece[-1] == "\n" and len(piece) <= max_bytes:
                yield piece.encode("latin-1")
            else:
                yield _long_line(piece, stream, max_bytes)


def _long_line(piece: str, stream: io.TextIOBase, max_bytes: int) -> bytes | None:
    kept: list[bytes] = []
    size = 0
    while piece:
        ended = piece[-1] == "\n"
        size += len(piece) - ended
        if size <= max_bytes:
            kept.append(piece.encode("latin-1"))
        else:
            kept.clear()
        piece = "" if ended else stream.readline(_PIECE_BYTES)
    return b"".join(kept) if size <= max_bytes else None


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True
