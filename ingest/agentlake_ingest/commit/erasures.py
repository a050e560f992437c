"""What a store leaves out for good or for now, and what it has dropped on purpose.

It can name every session that a store ever had, so it is a file of its own, which no query reads. Nothing could make
it again, so it is written twice.
"""

import shlex
import shutil
from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import msgspec
import zstandard

from agentlake_engine.store.folder import CHECKPOINTS, DAMAGED, EXPORTS, Store
from agentlake_engine.store.manifest import File, Manifest, Record
from agentlake_ingest.commit.files import require_intact, write_meta

_COPIES = 2


class Rule(Record, frozen=True, kw_only=True):
    """Chooses the sessions that meet all that it states."""

    user: str | None = None
    #: Any part of the project's path, in any case.
    project: str | None = None
    #: The session, its parents and all their subagents had ended by then.
    before: int | None = None

    def __str__(self) -> str:
        """As the options of `forget`."""
        moment = self.before is not None and datetime.fromtimestamp(0, UTC) + timedelta(microseconds=self.before)
        stated = {"user": self.user, "project": self.project, "before": moment and moment.isoformat(timespec="seconds")}
        return " ".join(f"--{name} {shlex.quote(value)}" for name, value in stated.items() if value)


class Opening(NamedTuple):
    """How a session began, which tells it from another with the same id."""

    created_at: int
    #: The marks of its first messages from the user and from the assistant.
    prompt: int | None
    answer: int | None

    def agrees(self, other: "Opening") -> bool:
        both = [(one, two) for one, two in zip(self[1:], other[1:], strict=True) if None not in (one, two)]
        return all(one == two for one, two in both) if both else self.created_at == other.created_at


class Erasures(msgspec.Struct, omit_defaults=True):
    #: What ``forget`` was told, and the sessions that it chose. Those forgotten by their ids are in the manifest.
    rules: list[Rule] = []
    chosen: set[str] = set()
    #: The excluded projects, and their sessions.
    patterns: list[str] = []
    excluded: set[str] = set()
    #: When some or all messages of a session were last dropped on purpose. A store that reads this one drops them too.
    dropped: dict[str, int] = {}
    #: Of the erased sessions whose ids another machine may give to another session.
    openings: dict[str, Opening] = {}

    def forgotten(self, manifest: Manifest) -> set[str]:
        """Every session that a sync leaves out."""
        return {*manifest.forgotten, *self.chosen, *self.excluded}


def read_erasures(store: Store, manifest: Manifest) -> Erasures:
    if not manifest.erasures:
        return Erasures()
    require_intact(store, manifest.erasures[0])
    return decode_erasures(store.read(manifest.erasures[0]))


def decode_erasures(data: bytes) -> Erasures:
    return msgspec.msgpack.decode(zstandard.decompress(data), type=Erasures)


def write_erasures(store: Store, erasures: Erasures, base: Manifest) -> tuple[File, ...]:
    if erasures == Erasures():
        return ()
    if len(base.erasures) == _COPIES and erasures == read_erasures(store, base):
        return base.erasures
    data = zstandard.compress(msgspec.msgpack.encode(erasures), 1)
    return tuple(write_meta(store, "erasures", ".msgpack.zst", data) for _ in range(_COPIES))


def unsafe_files(
    store: Store, set_aside: dict[str, tuple[str, str]], session_ids: Collection[str] | None
) -> list[Path]:
    """Takes out of ``set_aside`` the damaged files that may hold one of the sessions, or with None, all of them.

    A damaged file cannot be rewritten, so all of it has to go. One without a range may hold anything.
    """
    unsafe = []
    for path in sorted(store.path(DAMAGED).glob("*")):
        bounds = set_aside.get(path.name)
        if bounds is None or session_ids is None or any(bounds[0] <= each <= bounds[1] for each in session_ids):
            set_aside.pop(path.name, None)
            unsafe.append(path)
    return unsafe


def remove_leftovers(store: Store, unsafe: Iterable[Path]) -> None:
    """Once an erasure is committed: those files, the results that a server keeps, and all checkpoints."""
    for path in unsafe:
        path.unlink()
    for folder in map(store.path, (EXPORTS, CHECKPOINTS)):
        if folder.exists():
            shutil.rmtree(folder)
