"""The local copies of what has been read from remote stores, shared by all of a user's processes.

Nothing in it is trusted without a checksum, so a process that is killed while it writes does no harm. An entry is in
use while someone has a shared lock on it, and is removed only under the exclusive one.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import platformdirs

from agentlake_engine.errors import StoreError
from agentlake_engine.limits import Limits
from agentlake_engine.settings import CACHE_DIR, user_path
from agentlake_engine.store.folder import DATA, INDEXES, MANIFESTS, META, make_folder
from agentlake_engine.store.locks import lock_shared, try_lock_exclusive

#: Data files of which only some blocks have been read.
BLOCKS = "blocks"
#: In an entry that is a folder, the file that is locked in its place.
_FOLDER_LOCK = ".in-use"
#: Measuring the cache takes a while, so a process does it each time it has added this share of the limit.
_TRIM_EVERY = 1 / 16


class Cache:
    """One store's part of the cache. An entry is a file or a folder, named ``KIND/NAME``."""

    def __init__(self, endpoint: str, url: str) -> None:
        home = CACHE_DIR.read() or platformdirs.user_cache_dir("agentlake", appauthor=False)
        self._stores = user_path(home).resolve() / "remote-stores"
        self.root = self._stores / hashlib.sha256(f"{endpoint} {url}".encode()).hexdigest()[:16]
        self._limit = Limits.from_environment().max_cache_bytes
        self._added = 0
        self.is_used = False
        self._trimming = threading.Lock()

    def open(self, entry: str) -> BinaryIO:
        """Creates an entry if need be, and keeps it from being removed until the file is closed."""
        path, self.is_used = _lock_of(self.root / entry), True
        with self.writing():
            while True:
                # Another process may remove the entry at any point before the lock is had.
                with suppress(FileNotFoundError):
                    make_folder(path.parent)
                    file = os.fdopen(
                        os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600), "r+b", 0
                    )
                    lock_shared(file)
                    if os.fstat(file.fileno()).st_nlink:
                        os.utime(path)
                        return file
                    file.close()

    def fill(self, relative: str, data: bytes, mtime_ns: int | None = None) -> None:
        """Writes a file of an open entry. It is never cut short, since another process may have it mapped."""
        with self.writing():
            flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
            with os.fdopen(os.open(self.root / relative, flags, 0o600), "wb") as file:
                file.write(data)
                file.truncate()
                file.flush()
                os.fsync(file.fileno())
            if mtime_ns is not None:
                # This is what tells readers that the file is whole.
                os.utime(self.root / relative, ns=(mtime_ns, mtime_ns))
        self.grew(len(data))

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot write to the cache {self._stores}: {error.strerror}",
                hint=f"Make room there, or name another folder with {CACHE_DIR.key}.",
            ) from error

    def grew(self, count: int) -> None:
        self._added += count
        if self._added > self._limit * _TRIM_EVERY:
            self.trim()

    def trim(self) -> None:
        """Removes the entries of any store that were used longest ago, until the cache is within its limit."""
        with self._trimming:
            self._added = 0
            entries = [usage for store in self._stores.glob("*") for usage in _usages(store)]
            excess = sum(size for _, size, _ in entries) - self._limit
            for _, size, path in sorted(entries):
                if excess > 0 and _remove_unless_used(path):
                    excess -= size

    def keep_only(self, entries: Container[str]) -> None:
        for path in _entries(self.root):
            if f"{path.parent.name}/{path.name}" not in entries:
                _remove_unless_used(path)


def _lock_of(entry: Path) -> Path:
    return entry / _FOLDER_LOCK if entry.parent.name == INDEXES else entry


def _entries(store: Path) -> Iterator[Path]:
    return (path for kind in (BLOCKS, DATA, INDEXES, MANIFESTS, META) for path in store.glob(f"{kind}/*"))


def _usages(store: Path) -> Iterator[tuple[float, int, Path]]:
    """When each entry was last opened, and the room that it takes. Blocks that were never read take none."""
    for entry in _entries(store):
        with suppress(FileNotFoundError):
            found = [path.stat() for path in (entry.iterdir() if entry.is_dir() else [entry])]
            size = sum(each.st_size if sys.platform == "win32" else each.st_blocks * 512 for each in found)
            yield max((each.st_mtime for each in found), default=0), size, entry


def _remove_unless_used(entry: Path) -> bool:
    lock = _lock_of(entry)
    try:
        with lock.open("rb") as file:
            if not try_lock_exclusive(file) or not os.fstat(file.fileno()).st_nlink:
                return False
            # The lock's own file goes last: until then, whoever wants the entry waits.
            for path in set(entry.glob("*")) - {lock}:
                path.unlink()
            if sys.platform != "win32":
                lock.unlink()
        if sys.platform == "win32":
            lock.unlink()
        if entry != lock:
            entry.rmdir()
    except OSError:
        return False
    return True
