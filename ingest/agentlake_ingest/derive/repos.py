"""Names the repository of each session, from the folders and remotes of all sessions and the user's own mapping."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from agentlake_engine.errors import UsageError
from agentlake_engine.store.folder import REPOS
from agentlake_ingest.formats.commands import remote_name
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT

#: What a session tells of its folder: nothing, that it is in a checkout, or that it is the top of one.
UNKNOWN, INSIDE, TOP = range(3)

_WORKTREE = re.compile(r"/\.(?:claude/)?worktrees/(?=.)")
#: These hold many repositories, even where someone keeps them in git too.
_COMMON_FOLDER = re.compile(r"(?:/mnt/\w|[A-Za-z]:)?(?:/?|/root|/tmp|/(?:home|Users)(?:/[^/]+)?)")

#: Each name, with a pattern of the remotes or folders that get it. The first that matches stands.
Mapping = list[tuple[str, str]]


class Site(NamedTuple):
    """Where a session worked. Paths have forward slashes."""

    #: For a session in a worktree, the main checkout.
    folder: str
    worktree: str | None
    remote: str | None
    standing: int


def read_mapping(store_root: Path) -> Mapping:
    path = store_root / REPOS
    try:
        entries = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), dict[str, str | list[str]])
    except FileNotFoundError:
        return []
    except (ValueError, OSError) as error:
        raise UsageError(
            f"cannot use the repositories in {path}: {error}",
            hint='Each line gives a name its remotes and folders: "shop" = ["github.com/acme/shop", "/home/*/shop"]',
        ) from error
    return [(name, slashed(each)) for name, own in entries.items() for each in ([own] if type(own) is str else own)]


def site_of(project: str, branch: str | None, remote: str | None, root: str | None, worktree: str | None) -> Site:
    """From what the agent recorded. A worktree that is named after a branch may have a slash in its name."""
    folder, worktree = slashed(root or project), worktree and slashed(worktree)
    if worktree and not root and is_within(folder, worktree):
        folder = worktree
    standing = TOP if root or worktree else INSIDE if branch or remote else UNKNOWN
    if below := _WORKTREE.search(folder):
        rest = folder[below.end() :]
        name = branch if branch and f"{rest}/".startswith(f"{branch}/") else rest.partition("/")[0]
        folder, worktree, standing = folder[: below.start()], worktree or folder[: below.end()] + name, TOP
    return Site(folder, worktree, remote, standing)


def slashed(path: str) -> str:
    return path.replace("\\", "/").rstrip("/") or "/"


def is_within(folder: str, other: str) -> bool:
    return other in _enclosing(folder)


class Repositories:
    """A folder without a remote takes that of the checkout which it is in, whichever agent recorded it."""

    def __init__(self, seen: Iterable[tuple[str, str | None, int]], mapping: Mapping) -> None:
        """``seen`` has a folder, remote and standing for each site, the earliest first."""
        self._mapping = mapping
        self._standings: dict[str, int] = {}
        self._remotes: dict[str, str] = {}
        sharing, ranks = defaultdict[tuple[str, str], set[str]](set), dict[str, int]()
        for rank, (folder, remote, standing) in enumerate(seen):
            if standing and folder != UNKNOWN_PROJECT:
                self._standings[folder] = max(standing, self._standings.get(folder, 0))
                if remote:
                    self._remotes[folder], ranks[remote] = remote, rank
                    sharing[folder, remote.rpartition("/")[2]].add(remote)
        # Remotes of one folder that differ only in host or owner are a repository that has moved, or its fork.
        self._aliases = {remote: {remote} for remote in ranks}
        for remotes in sharing.values():
            merged = set[str]().union(*(self._aliases[each] for each in remotes))
            self._aliases |= dict.fromkeys(merged, merged)
        self._latest = {remote: max(aliases, key=ranks.__getitem__) for remote, aliases in self._aliases.items()}
        self._remotes = {folder: self._latest[remote] for folder, remote in self._remotes.items()}
        self._below = defaultdict[str, set[str]](set)
        for folder, remote in self._remotes.items():
            self._below[self._checkouts(folder)[-1]].add(remote)
        self.place = cache(self._place)

    def _place(self, project: str, folder: str, remote: str | None) -> tuple[str | None, str | None]:
        """The repository's name, and the top folder of its checkout."""
        shared = self._remote(folder)
        top = [each for each in self._checkouts(folder) if self._remote(each) == shared][-1]
        name = self._latest.get(remote, remote) if remote else shared or (None if folder == UNKNOWN_PROJECT else top)
        is_checkout = folder != UNKNOWN_PROJECT and (top in self._standings or not _COMMON_FOLDER.fullmatch(top))
        names = [[remote] if remote else [], self._aliases.get(name or "", [name] if name else [])]
        mapped = (self._mapped(each, [slashed(project), folder]) for each in names)
        return next(filter(None, mapped), name), top if is_checkout else None

    def _checkouts(self, folder: str) -> list[str]:
        """The folder, and those above it that may be the top of its checkout."""
        found = []
        for each in _enclosing(folder):
            found += [each] * (each == folder or each in self._standings)
            if self._standings.get(each) == TOP:
                break
        return found

    def _remote(self, folder: str) -> str | None:
        """The nearest above it, or else the only one that is known anywhere in its checkout."""
        checkouts = self._checkouts(folder)
        if nearest := next(filter(None, map(self._remotes.get, checkouts)), None):
            return nearest
        below = self._below.get(checkouts[-1], ())
        return next(iter(below)) if len(below) == 1 else None

    def _mapped(self, names: Collection[str], folders: list[str]) -> str | None:
        for mapped, pattern in self._mapping:
            wanted = remote_name(pattern) or pattern.lower().removesuffix(".git")
            if any(fnmatchcase(name.lower(), wanted) for name in names):
                return mapped
            if any(fnmatchcase(f"{folder}/", f"{pattern}/*") for folder in folders):
                return mapped
        return None


def _enclosing(folder: str) -> Iterator[str]:
    yield folder
    while (folder := folder.rpartition("/")[0]) and not _COMMON_FOLDER.fullmatch(folder):
        yield folder
