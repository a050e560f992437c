"""Looks at a database's files without disturbing the application that has them open.

Closing any descriptor of a file drops all POSIX locks that the process holds on it, and the application may live in
this process. SQLite locks the database and its ``-shm`` file, so neither is ever opened and closed here while in use.
"""

import os
import sqlite3
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

MAGIC = b"SQLite format 3\0"
WAL, SHM, JOURNAL = "-wal", "-shm", "-journal"
_SMALLEST_PAGE = 512
#: In the WAL index's header: the last committed frame, its checksum, and the log's salts.
_LAST_COMMIT = slice(16, 40)
_SECOND = 1_000_000_000
#: How long a file's time may stand still: on most file systems, and on those that count whole seconds.
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND

_open_indexes: dict[Path, int] = {}
_open_indexes_lock = threading.Lock()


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
    parts: list[object] = [main.st_ino, main.st_size, main.st_mtime_ns, main.st_ctime_ns]
    changed = main.st_mtime_ns
    with suppress(OSError):
        log = beside(path, WAL).stat()
        # A reader leaves an empty log behind, and may set the owner of a full one, so neither counts.
        if log.st_size:
            changed = max(changed, log.st_mtime_ns)
            parts += [log.st_size, log.st_mtime_ns]
            # A commit shows only some time after its last write to the log, when it reaches the index.
            parts.append(_index_header(beside(path, SHM))[_LAST_COMMIT].hex())
    _outwait_tick(changed)
    return ":".join(map(str, parts))


def _outwait_tick(changed: int) -> None:
    """After this, a write gets a later time than ``changed``. An earlier one is seen by the read that follows."""
    tick = _FINE_TICK if changed % _SECOND else _COARSE_TICK
    if 0 <= (age := time.time_ns() - changed) < tick:
        time.sleep((tick - age) / _SECOND)


def _index_header(path: Path) -> bytes:
    """Keeps the file open until it is deleted. Windows has no such locks, and cannot delete an open file."""
    if sys.platform == "win32":
        with path.open("rb", buffering=0) as stream:
            return stream.read(_LAST_COMMIT.stop)
    with _open_indexes_lock:
        for deleted in [known for known, descriptor in _open_indexes.items() if not os.fstat(descriptor).st_nlink]:
            os.close(_open_indexes.pop(deleted))
        if path not in _open_indexes:
            _open_indexes[path] = os.open(path, os.O_RDONLY)
        return os.pread(_open_indexes[path], _LAST_COMMIT.stop, 0)
