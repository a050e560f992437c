"""Reads parts of a remote data file, through a local copy that has holes wherever nothing has been read yet.

A block of the copy is good if it has the checksum that the manifest gives it. So there is no record of which blocks
are there, and a hole, a torn write and a damaged block are all simply fetched.
"""

import io
import threading
from collections.abc import Callable
from typing import BinaryIO

from xxhash import xxh3_64_digest

from agentlake_engine.store.manifest import File

BLOCK_BYTES = 128 << 10
_SUM_BYTES = 8


def block_checksums(data: bytes) -> bytes:
    view = memoryview(data)
    return b"".join(xxh3_64_digest(view[start : start + BLOCK_BYTES]) for start in range(0, len(data), BLOCK_BYTES))


def wrong_blocks(file: File, start: int, data: bytes, stop: int) -> range:
    """The bytes from the first to the last bad block, of those that ``data`` should have from ``start`` to ``stop``."""
    view = memoryview(data)
    wrong = [
        position
        for position in range(start, stop, BLOCK_BYTES)
        for at in [position // BLOCK_BYTES * _SUM_BYTES]
        if xxh3_64_digest(view[position - start :][:BLOCK_BYTES]) != file.blocks[at : at + _SUM_BYTES]
    ]
    return range(wrong[0], min(wrong[-1] + BLOCK_BYTES, stop)) if wrong else range(0)


class BlockReader(io.RawIOBase):
    """``fill`` is asked to write some bytes of the file into the copy.

    DuckDB's threads share one reader, and each seeks and then reads, so each has a position of its own.
    """

    def __init__(self, file: File, copy: BinaryIO, fill: Callable[[File, BinaryIO, range], None]) -> None:
        self._file = file
        self._copy = copy
        self._fill = fill
        self._positions: dict[int, int] = {}
        self._using_copy = threading.Lock()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        thread = threading.get_ident()
        self._positions[thread] = offset + (0, self._positions.get(thread, 0), self._file.bytes)[whence]
        return self._positions[thread]

    def read(self, size: int = -1) -> bytes:
        first = self.seek(0, io.SEEK_CUR)
        last = self._file.bytes if size < 0 else min(first + size, self._file.bytes)
        if last <= first:
            return b""
        start, stop = first - first % BLOCK_BYTES, min(last + -last % BLOCK_BYTES, self._file.bytes)
        with self._using_copy:
            while wrong := wrong_blocks(self._file, start, data := self._local(start, stop), stop):
                self._fill(self._file, self._copy, wrong)
        self.seek(last)
        return data[first - start : last - start]

    def close(self) -> None:
        self._copy.close()
        super().close()

    def _local(self, start: int, stop: int) -> bytes:
        self._copy.seek(start)
        return self._copy.read(stop - start)
