"""Streams the records of a file that has one JSON object on each line."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.records import Json
from agentlake_ingest.formats.values import UnreadableError, in_one_line, parse_object, path_text

_SUFFIX = re.compile(r"\.(jsonl|ndjson)(\.zst)?$")
_PIECE_BYTES = 1 << 20
#: How far into a file to look for a record that tells its format.
_OPENING_LINES = 20


class Line(NamedTuple):
    #: Counts the lines that are not blank, so that an id made from it survives an editor.
    number: int
    #: Counts all lines, as an editor does.
    physical: int
    record: Json


def read_lines(path: Path, limits: Limits) -> Iterator[Line | Notice]:
    """A last line with no line end that does not parse is still being written, and is left for later."""
    number = 0
    for physical, text in enumerate(_split(path, limits.max_line_bytes), 1):
        if text is None:
            number += 1
            yield skipped(path, physical, in_one_line(limits.exceeded("max_line_bytes", "its length")))
            continue
        # Files joined by `cat` have a byte order mark at each seam.
        text = text.removeprefix(codecs.BOM_UTF8)
        if not text or text.isspace():
            continue
        number += 1
        try:
            yield Line(number, physical, parse_object(text, limits))
        except UnreadableError as error:
            if text.endswith(b"\n") or not error.could_be_unfinished:
                yield skipped(path, physical, str(error))
        else:
            if not text.isascii() and not _is_utf8(text):
                yield Notice(place=path_text(path), line=physical, message="invalid UTF-8 replaced by U+FFFD")


def records_of(path: Path, limits: Limits) -> Iterator[Json]:
    """For a look ahead, whose notices the real reading repeats."""
    return (line.record for line in read_lines(path, limits) if isinstance(line, Line))


def opening_records(path: Path) -> Iterator[Json]:
    lines = islice(read_lines(path, Limits()), _OPENING_LINES)
    return (line.record for line in lines if isinstance(line, Line))


def stem_of(path: Path) -> str:
    return _SUFFIX.sub("", path_text(path.name))


def skipped(path: Path, physical: int | None, why: str) -> Notice:
    return Notice(place=path_text(path), line=physical, message=f"skipped: {why}")


def _split(path: Path, max_bytes: int) -> Iterator[bytes | None]:
    """Each line with its end, or None for one that is too long."""
    # Latin-1 passes every byte through, and text mode knows all three kinds of line end.
    with path.open("rb") as file, io.TextIOWrapper(_unpacked(path, file), "latin-1") as stream:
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


def _unpacked(path: Path, file: io.BufferedReader) -> io.BufferedReader:
    return io.BufferedReader(_Zstandard(file)) if path.suffix == ".zst" else file


class _Zstandard(io.RawIOBase):
    """The library's own reader takes a file that was cut short for a whole one."""

    #: Small, because a run of one byte packs more than 30,000 to 1.
    _PACKED_BYTES = 2048

    def __init__(self, file: io.BufferedReader) -> None:
        self._pending = memoryview(b"")
        self._chunks = self._unpack(file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size

    def _unpack(self, file: io.BufferedReader) -> Iterator[bytes]:
        frame, packed = None, b""
        while packed := packed or file.read(self._PACKED_BYTES):
            if frame is None or frame.eof:
                frame = zstandard.ZstdDecompressor().decompressobj()
            try:
                chunk = frame.decompress(packed)
            except zstandard.ZstdError as error:
                raise SourceError(f"its compressed data is damaged ({error})") from error
            if chunk:
                yield chunk
            packed = frame.unused_data
        if frame is not None and not frame.eof:
            raise SourceError("its compressed data is cut short", hint="If it is still being written, sync again.")
