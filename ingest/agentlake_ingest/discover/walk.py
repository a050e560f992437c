"""Lists the files of a folder that may hold transcripts, and stamps them."""

import os
import stat
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from agentlake_ingest.commit.lock import LOCK

#: In a folder, only these are opened. Agents keep backups of their users' files beside their own.
SUFFIXES = (b".jsonl", b".ndjson", b".zst", b".db", b".db3", b".sqlite", b".sqlite3")
_SKIPPED_FOLDERS = {b".git", b"node_modules"}


def stamp_of(found: os.stat_result) -> str:
    """The change time and inode catch a rewrite that restores the size and modification time."""
    return f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}:{found.st_ino}"


def companions_stamp(companions: list[Path]) -> str:
    stamps = []
    for path in companions:
        try:
            stamps.append(f"+{stamp_of(path.stat())}")
        except OSError:
            stamps.append("+")
    return "".join(stamps)


def is_candidate(name: bytes) -> bool:
    """macOS leaves a ``._`` file beside each one that it copies to another kind of disk."""
    return name.lower().endswith(SUFFIXES) and not name.startswith(b"._")


def walk(root: bytes) -> Iterator[tuple[bytes, os.stat_result | OSError]]:
    """Each candidate file, and each file or folder that cannot be looked at. Stores are left out.

    Links are followed last, so that a folder is found once, and by its own name where it has one.
    """
    folders, visited = deque([root]), set()
    while folders:
        folder = folders.popleft()
        try:
            found = os.stat(folder)  # noqa: PTH116 - a Path cannot be bytes
            if (found.st_dev, found.st_ino) in visited:
                continue
            visited.add((found.st_dev, found.st_ino))
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield folder, error
            continue
        if any(entry.name == LOCK.encode() for entry in entries):
            continue
        for entry in entries:
            try:
                if entry.is_dir():
                    if entry.name not in _SKIPPED_FOLDERS:
                        (folders.append if entry.is_symlink() else folders.appendleft)(entry.path)
                elif is_candidate(entry.name) and stat.S_ISREG((found := entry.stat()).st_mode):
                    yield entry.path, found
            except OSError as error:
                yield entry.path, error
