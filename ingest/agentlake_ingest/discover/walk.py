"""Lists the files of a folder that may hold transcripts, and stamps them."""

import fnmatch
import os
import re
import stat
from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from agentlake_ingest.commit.lock import PUBLISHED_TABLES, STORE_NAMES, has_store_names
from agentlake_ingest.formats.packing import SUFFIXES
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.registry import installed_formats, unread_files

#: In a folder, only these and the formats' own patterns are opened: agents keep their users' files beside their own.
#: One of these that is of no known kind gets a notice.
TELLING = ("*.jsonl", "*.ndjson", "*.zst", "*.db", "*.db3", "*.sqlite", "*.sqlite3")
_ARCHIVES = ("*.zip", "*.tar", "*.tgz", "*.tbz2", "*.txz", "*.tzst")
_STORE_NAMES = {name.encode() for name in (*STORE_NAMES, PUBLISHED_TABLES)}
_SKIPPED_FOLDERS = {b".git", b"node_modules", b"__MACOSX"}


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


@cache
def matcher(patterns: tuple[str, ...]) -> re.Pattern[bytes]:
    """For a file's name, compressed or not. macOS leaves a ``._`` file beside each that it copies to another disk."""
    plain = "|".join(fnmatch.translate(pattern).removesuffix(r"\Z").removesuffix(r"\z") for pattern in set(patterns))
    return re.compile(rf"(?!\._)(?:{plain})(?:{'|'.join(map(re.escape, SUFFIXES))})?\Z".encode(), re.IGNORECASE)


def formats_for(path: Path) -> list[Format]:
    return [each for each in installed_formats().values() if matcher(each.patterns).match(os.fsencode(path.name))]


def why_unread(path: Path) -> str | None:
    """What a format says of a file that looks like its agent's, and that it does not read."""
    reasons = unread_files()
    return next(
        (why for pattern, why in reasons if fnmatch.fnmatch(path.name, _name(pattern)) and path.match(pattern)), None
    )


def _name(pattern: str) -> str:
    return pattern.rpartition("/")[2]


def walk(root: bytes, stores: list[bytes] | None = None) -> Iterator[tuple[bytes, os.stat_result | OSError]]:
    """Each candidate file, and each file or folder that cannot be looked at. Stores go into ``stores`` instead.

    Links are followed last, so that a folder is found once, and by its own name where it has one.
    """
    own = (pattern for each in installed_formats().values() for pattern in each.patterns)
    opened = matcher((*TELLING, *_ARCHIVES, *own)).match
    unread = matcher(tuple(_name(pattern) for pattern, _ in unread_files())).match

    def wanted(entry: os.DirEntry[bytes]) -> object:
        return opened(entry.name) or (unread(entry.name) and why_unread(Path(os.fsdecode(entry.path))))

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
        names = {entry.name.decode() for entry in entries if entry.name in _STORE_NAMES}
        if has_store_names(names) and stores is not None:
            stores.append(folder)
        if has_store_names(names) or PUBLISHED_TABLES in names:
            continue
        for entry in entries:
            try:
                if entry.is_dir():
                    if entry.name not in _SKIPPED_FOLDERS:
                        (folders.append if entry.is_symlink() else folders.appendleft)(entry.path)
                # On Windows, the entry's own size and time can be stale for a file that is being written.
                elif wanted(entry) and stat.S_ISREG((found := os.stat(entry.path)).st_mode):  # noqa: PTH116
                    yield entry.path, found
            except OSError as error:
                yield entry.path, error
