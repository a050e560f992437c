"""Reads a database's pages from its files, as one read transaction sees them.

The layouts are those of https://sqlite.org/fileformat.html and https://sqlite.org/walformat.html. While a transaction
is open, SQLite changes a page of the main file only by copying it from a frame of the log that the transaction sees.
"""

import os
import sqlite3
import struct
from array import array
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from agentlake_ingest.mirror.files import SHM, WAL, beside, held_open, read_at, settled_stamp

#: A smaller database is read whole sooner than its pages are looked up.
SMALLEST_BYTES = 1 << 20
ATTEMPTS = 20
_BLOCK_BYTES = 256 << 10
#: The page that starts here holds no data, and Windows lets nobody read it.
_LOCKED_BYTE = 1 << 30
#: The log's index starts with two copies of a header, which has the last frame, its checksum and the log's salts.
_INDEX_HEADER = struct.Struct("=16xI4x2I8s8x")
_LOG_HEADER_BYTES, _LOG_SALTS = 32, slice(16, 24)
_FRAME_HEADER = struct.Struct(">I4x8s8s")


class DoubtError(Exception):
    """The files are not as the format says, so only the rows can tell what has changed."""


class Position(NamedTuple):
    """Where a database stood."""

    #: Of the main file. Empty if a later write might leave it the same.
    stamp: str
    #: The frames of the log that were committed, and the salts and running checksum of the last.
    frames: int
    last_frame: bytes


class Pages:
    def __init__(self, database: sqlite3.Connection, main: int, log: int | None, frames: int, salts: bytes) -> None:
        self._main, self._log, self._salts = main, log, salts
        self.size: int = database.execute("PRAGMA page_size").fetchone()[0]
        self.count: int = database.execute("PRAGMA page_count").fetchone()[0]
        #: The page in each frame, with the frame's salts and checksum.
        self._frames = [self._frame(at) for at in range(frames)]
        self._newest = {page: at for at, (page, _) in enumerate(self._frames)}
        self.position = Position(settled_stamp(main), frames, self._frames[-1][1] if frames else b"")
        #: Less the bytes that an extension has reserved at the end of each page.
        self.usable = self.size - self.read(1)[20]

    def read(self, page: int) -> bytes:
        if not 0 < page <= self.count:
            raise DoubtError
        data = None
        if self._log is not None and (at := self._newest.get(page)) is not None:
            # A log that is all in the main file may be started again meanwhile. A frame's header is overwritten first.
            with suppress(DoubtError):
                logged = read_at(self._log, self.size, self._offset(at) + _FRAME_HEADER.size)
                data = logged if self._frame(at) == self._frames[at] else None
        data = data or read_at(self._main, self.size, (page - 1) * self.size)
        if len(data) != self.size:
            raise DoubtError
        return data

    def written_since(self, old: Position) -> set[int] | None:
        """The pages that may have changed, if the log alone can tell."""
        if not old.stamp or old.stamp != self.position.stamp or old.frames > len(self._frames):
            return None
        if old.frames and self._frames[old.frames - 1][1] != old.last_frame:
            return None
        return {page for page, _ in self._frames[old.frames :]}

    def hashes(self) -> "array[int]":
        """The hash of every page, by its number."""
        hashes, end = array("Q", [0]), self.count * self.size
        slices = [slice(start, start + self.size) for start in range(0, _BLOCK_BYTES, self.size)]
        for offset in range(0, end, _BLOCK_BYTES):
            skipped = self.size if offset == _LOCKED_BYTE else 0
            block = read_at(self._main, _BLOCK_BYTES - skipped, offset + skipped)
            view = memoryview(bytes(skipped) + block if skipped else block)
            hashes.extend(map(xxh3_64_intdigest, map(view.__getitem__, slices)))
        for page in self._newest:
            if page <= self.count:
                hashes[page] = xxh3_64_intdigest(self.read(page))
        return hashes

    def log_ends_here(self) -> bool:
        """Whether the log's own file has nothing beyond the frames that its index gave."""
        header = read_at(self._log, _LOG_HEADER_BYTES, 0) if self._log is not None else b""
        with suppress(DoubtError):
            self._frame(len(self._frames))
            return False
        return not header or header[_LOG_SALTS] == self._salts

    def _offset(self, frame: int) -> int:
        return _LOG_HEADER_BYTES + frame * (_FRAME_HEADER.size + self.size)

    def _frame(self, at: int) -> tuple[int, bytes]:
        header = read_at(self._log, _FRAME_HEADER.size, self._offset(at)) if self._log is not None else b""
        if len(header) == _FRAME_HEADER.size:
            page, salts, checksum = _FRAME_HEADER.unpack(header)
            if salts == self._salts:
                return page, salts + checksum
        raise DoubtError


def open_pages(database: sqlite3.Connection, path: Path, opened: os.stat_result, stack: ExitStack) -> Pages | None:
    """For a connection in a read transaction, which may be begun again. ``opened`` is from before it connected."""
    size, count, mode = database.execute(
        "SELECT * FROM pragma_page_size, pragma_page_count, pragma_journal_mode"
    ).fetchone()
    if size * count < SMALLEST_BYTES:
        return None
    with suppress(OSError, DoubtError):
        main = stack.enter_context(held_open(path))
        if os.path.samestat(opened, os.fstat(main)):
            return _with_log(database, path, main, stack) if mode == "wal" else Pages(database, main, None, 0, b"")
    return None


def _with_log(database: sqlite3.Connection, path: Path, main: int, stack: ExitStack) -> Pages | None:
    """SQLite does not say where in the log a transaction began. The index does, if it is the same before and after."""
    index = stack.enter_context(held_open(beside(path, SHM)))
    log = stack.enter_context(beside(path, WAL).open("rb")).fileno()
    # SQLite ignores an index that it cannot write, unless a writer has it open. Such an index may be out of date.
    is_kept_up = os.access(beside(path, SHM), os.W_OK)
    for _ in range(ATTEMPTS):
        database.execute("COMMIT")
        before = read_at(index, 2 * _INDEX_HEADER.size, 0)
        database.execute("BEGIN")
        database.execute("PRAGMA schema_version").fetchall()
        header = before[: _INDEX_HEADER.size]
        if len(header) == _INDEX_HEADER.size and read_at(index, len(before), 0) == before == 2 * header:
            frames, *checksum, salts = _INDEX_HEADER.unpack(header)
            with suppress(DoubtError):
                pages = Pages(database, main, log, frames, salts)
                agrees = not frames or pages.position.last_frame == salts + struct.pack(">2I", *checksum)
                if agrees and (is_kept_up or pages.log_ends_here()):
                    return pages
    return None
