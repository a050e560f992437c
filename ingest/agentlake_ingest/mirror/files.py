"""Looks at a database's files without disturbing the application that has them open.

Closing any descriptor of a file drops all POSIX locks that the process holds on it, and the application may live in
this process. SQLite locks the database and its ``-shm`` file, so neither is closed here until it has been deleted.
"""

import errno
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

MAGIC = b"SQLite format 3\0"
WAL, SHM, JOURNAL = "-wal", "-shm", "-journal"
_SMALLEST_PAGE = 512
#: In the WAL index's header: the last committed frame, its checksum, and the log's salts.
_LAST_COMMIT = slice(16, 40)
_SECOND = 1_000_000_000
#: How long a file's time may stand still: on most file systems, and on those that count whole seconds.
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND

#: A process may have only so many descriptors. Databases beyond these are read without the help of their pages.
_MOST_HELD = 128

#: The descriptors that cannot be closed yet, each with the number of its users.
_held: dict[int, int] = {}
_held_lock = threading.Lock()


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def is_database(path: Path) -> bool:
    """Whether the file starts as a SQLite database does, even if it is damaged further on."""
    try:
        if path.name.endswith((WAL, SHM, JOURNAL)) or not path.is_file():
            return False
        size = path.stat().st_size
        if size and size % _SMALLEST_PAGE == 0 and _sqlite_accepts(path):
            return True
        with path.open("rb") as stream:
            return stream.read(len(MAGIC)) == MAGIC
    except OSError:
        return False


def _sqlite_accepts(path: Path) -> bool:
    """SQLite puts off closing a file on which the process holds locks. ``immutable`` takes none, and makes no file."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            database.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        # In the middle of a checkpoint, a healthy file looks corrupt to a reader that ignores its log.
        return error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT
    return True


def stamp_files(path: Path) -> str:
    """Text that differs whenever the content may. Take it before reading the content that it is to stand for."""
    path = path.resolve()
    try:
        main = path.stat()
    except OSError as error:
        return f"unreadable:{error.errno}"
    parts: list[object] = [_stamp(main)]
    changed = main.st_mtime_ns
    with suppress(OSError):
        log = beside(path, WAL).stat()
        # A reader leaves an empty log behind, and may set the owner of a full one, so neither counts.
        if log.st_size:
            changed = max(changed, log.st_mtime_ns)
            parts += [log.st_size, log.st_mtime_ns]
            # A commit shows only some time after its last write to the log, when it reaches the index.
            with held_open(beside(path, SHM), always=True) as index:
                parts.append(read_at(index, _LAST_COMMIT.stop, 0)[_LAST_COMMIT].hex())
    _outwait_tick(changed)
    return ":".join(map(str, parts))


def settled_stamp(descriptor: int) -> str:
    """Text that differs after any later write to the file. It is empty if the last write is too recent for that."""
    found = os.fstat(descriptor)
    changed = max(found.st_mtime_ns, found.st_ctime_ns)
    return _stamp(found) if time.time_ns() - changed >= _tick(changed) else ""


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_ino}:{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}"


def _tick(changed: int) -> int:
    return _FINE_TICK if changed % _SECOND else _COARSE_TICK


def _outwait_tick(changed: int) -> None:
    """After this, a write gets a later time than ``changed``. An earlier one is seen by the read that follows."""
    if 0 <= (age := time.time_ns() - changed) < _tick(changed):
        time.sleep((_tick(changed) - age) / _SECOND)


@contextmanager
def held_open(path: Path, *, always: bool = False) -> Iterator[int]:
    """A descriptor of a file that SQLite may lock. Windows has no such locks, and cannot delete an open file."""
    if sys.platform == "win32":
        with path.open("rb") as stream:
            yield stream.fileno()
        return
    wanted = path.stat()
    with _held_lock:
        _close_deleted()
        descriptor = next((each for each in _held if os.path.samestat(os.fstat(each), wanted)), None)
        if descriptor is None:
            if len(_held) >= _MOST_HELD and not always:
                raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
            descriptor = os.open(path, os.O_RDONLY)
        _held[descriptor] = _held.get(descriptor, 0) + 1
    try:
        yield descriptor
    finally:
        with _held_lock:
            _held[descriptor] -= 1
            _close_deleted()


def _close_deleted() -> None:
    for descriptor in [each for each, users in _held.items() if not users and not os.fstat(each).st_nlink]:
        del _held[descriptor]
        os.close(descriptor)


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    if sys.platform == "win32":
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, size)
    return os.pread(descriptor, size, offset)
