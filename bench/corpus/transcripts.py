"""A folder of Claude Code and Codex transcripts, written on every core."""

import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from typing import NamedTuple

from bench.corpus import claude, codex
from bench.corpus.activity import PLANTED_SESSIONS, Activity

SEED = 1
#: The first session is the same at every size, so that a query can name it.
FIRST_SESSION_ID = Activity(f"{SEED}/0").id
_FIRST_SESSION_BYTES = 400_000
_CODEX_SHARE = 0.3


class _Session(NamedTuple):
    folder: Path
    number: int
    is_codex: bool
    size: int
    planted: bool = False


def write_transcripts(folder: Path, size: int) -> None:
    """Writes about ``size`` bytes."""
    with ProcessPoolExecutor() as pool:
        list(pool.map(_write, _plan(folder, size), chunksize=4))


def write_transcript(folder: Path, size: int) -> None:
    """The first session at another size, without its subagents."""
    _write(_Session(folder, 0, False, size))
    shutil.rmtree(next(folder.rglob(f"{FIRST_SESSION_ID}.jsonl")).with_suffix(""), ignore_errors=True)


def write_laptops(folder: Path, size: int, count: int) -> list[Path]:
    """The same transcripts, dealt out to that many folders. Each gets a session, even if that takes more bytes."""
    laptops = [folder / f"laptop_{number:02}" for number in range(count)]
    sessions = [each._replace(folder=laptops[each.number % count]) for each in _plan(folder, size, count)]
    with ProcessPoolExecutor() as pool:
        list(pool.map(_write, sessions, chunksize=4))
    return laptops


def _plan(folder: Path, size: int, least: int = 1) -> list[_Session]:
    random = Random(SEED)
    sessions, total = [_Session(folder, 0, False, _FIRST_SESSION_BYTES)], _FIRST_SESSION_BYTES
    while total < size or len(sessions) < least:
        is_codex = random.random() < _CODEX_SHARE
        session_size = (codex.FILE if is_codex else claude.FILE).draw(random)
        sessions.append(_Session(folder, len(sessions), is_codex, session_size))
        total += session_size
    planted = {len(sessions) * step // PLANTED_SESSIONS for step in range(PLANTED_SESSIONS)}
    return [session._replace(planted=session.number in planted) for session in sessions]


def _write(session: _Session) -> None:
    activity = Activity(f"{SEED}/{session.number}", planted=session.planted)
    if session.is_codex:
        codex.write_session(activity, session.folder / codex.FOLDER, session.size)
    else:
        claude.write_session(activity, session.folder / claude.FOLDER, session.size)
