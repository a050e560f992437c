"""Opens a file that may be compressed."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import zstandard

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_ingest.formats.values import in_one_line

_CHUNK_BYTES = 1 << 16
#: Small, because a run of one byte packs more than 30,000 to 1.
_ZSTD_BYTES = 2048

Unpacker = Callable[[io.BufferedReader], Iterator[bytes]]


def _from_stream(opener: Callable[..., Any], file: io.BufferedReader) -> Iterator[bytes]:
    with opener(file) as stream:
        yield from iter(partial(stream.read1, _CHUNK_BYTES), b"")


def _from_zstandard(file: io.BufferedReader) -> Iterator[bytes]:
    """The library's own reader takes a file that was cut short for a whole one."""
    frame, packed = None, b""
    while packed := packed or file.read(_ZSTD_BYTES):
        if frame is None or frame.eof:
            frame = zstandard.ZstdDecompressor().decompressobj()
        if chunk := frame.decompress(packed):
            yield chunk
        packed = frame.unused_data
    if frame is not None and not frame.eof:
        raise EOFError


_UNPACKERS: dict[str, Unpacker] = {
    **dict.fromkeys((".zst", ".tzst"), _from_zstandard),
    **dict.fromkeys((".gz", ".tgz"), partial(_from_stream, gzip.open)),
    **dict.fromkeys((".bz2", ".tbz2"), partial(_from_stream, bz2.open)),
    **dict.fromkeys((".xz", ".txz"), partial(_from_stream, lzma.open)),
}
SUFFIXES = tuple(_UNPACKERS)


def is_packed(path: PurePath) -> bool:
    return path.suffix.lower() in _UNPACKERS


def plain_name(path: PurePath) -> str:
    """The file's name before it was compressed."""
    return path.stem if is_packed(path) else path.name


@contextmanager
def open_plain(path: Path, limits: Limits) -> Iterator[io.BufferedReader]:
    """Reading raises :class:`SourceError` at compressed data that is damaged, cut short or past the limit."""
    with path.open("rb") as file:
        unpack = _UNPACKERS.get(path.suffix.lower())
        yield io.BufferedReader(Chunks(_checked(unpack(file), limits))) if unpack else file


def _checked(chunks: Iterator[bytes], limits: Limits) -> Iterator[bytes]:
    size = 0
    try:
        for chunk in chunks:
            if (size := size + len(chunk)) > limits.max_archive_bytes:
                raise SourceError(in_one_line(limits.exceeded("max_archive_bytes", "its unpacked size")))
            yield chunk
    except EOFError:
        hint = "If it is still being written, sync again."
        raise SourceError("its compressed data is cut short", hint=hint) from None
    except (zstandard.ZstdError, zlib.error, lzma.LZMAError, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise SourceError(f"its compressed data is damaged ({error})") from None


class Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._pending = memoryview(b"")
        self._chunks = chunks

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size
