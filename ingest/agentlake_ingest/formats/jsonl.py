"""Streams the records of a file that has one JSON object on each line."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.packing import open_plain
from agentlake_ingest.formats.records import Json, Record
from agentlake_ingest.formats.values import UnreadableError, in_one_line, parse_object

#: How the notice of a record that was not read begins.
SKIPPED = "skipped: "

_PIECE_BYTES = 1 << 20
_SEAM = re.compile(rb"\}(?:\xef\xbb\xbf)?\{")
_DECODER = json.JSONDecoder(strict=False)


def read_lines(path: Path, limits: Limits) -> Iterator[Record | Notice]:
    """A last line with no line end that does not parse is still being written, and is left for later."""
    number = 0
    for line, text in enumerate(_split(path, limits), 1):
        if text is None:
            number += 1
            yield skipped(line, in_one_line(limits.exceeded("max_line_bytes", "its length")))
            continue
        # Files joined by `cat` have a byte order mark at each seam.
        text = text.removeprefix(codecs.BOM_UTF8)
        if not text or text.isspace():
            continue
        found: list[Json | UnreadableError]
        try:
            found = [parse_object(text, limits)]
        except UnreadableError as error:
            found = list(_run_together(text, limits)) or [error]
        for each in found:
            number += 1
            if not isinstance(each, UnreadableError):
                yield Record(number, each, line=line)
            elif text.endswith(b"\n") or not each.could_be_unfinished or each is not found[-1]:
                yield skipped(line, str(each))
        if not text.isascii() and isinstance(found[-1], dict) and not _is_utf8(text):
            yield Notice(place="", line=line, message="invalid UTF-8 replaced by U+FFFD")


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


def _split(path: Path, limits: Limits) -> Iterator[bytes | None]:
    """Each line with its end, or None for one that is too long."""
    max_bytes = limits.max_line_bytes
    # Latin-1 passes every byte through, and text mode knows all three kinds of line end.
    with open_plain(path, limits) as file, io.TextIOWrapper(file, "latin-1") as stream:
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
