"""What a small change costs: in a large database or transcript against the same in a tiny one, and a watcher's CPU."""

import sqlite3
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import psutil

import agentlake
from bench.corpus.transcripts import FIRST_SESSION_ID, write_transcript
from bench.measure import BenchError, run_command
from bench.parts.sync import append_prompt, appending, first_value
from bench.results import OURS, Figure
from bench.run import Run
from bench.workspace import GB, built, size_in_bytes

#: Stands where a peer's name does.
TINY, SHORT = "a tiny database", "a short transcript"
APPENDED = "sync, one line appended to a long transcript"
WATCHED_DATABASE, WATCHED_TRANSCRIPTS = "watching a database", "watching transcripts"
_NEW_LOG = "sync, one new row in the largest table"
#: Each adds one to what its check counts.
ROW_CHANGES = {
    _NEW_LOG: (
        "INSERT INTO session_logs SELECT 'changed-' || rowid, taskId, sessionId, iteration, cli, content,"
        " lineNumber + 1, createdAt FROM session_logs ORDER BY rowid DESC LIMIT 1",
        "SELECT count(*) FROM swarm.session_logs",
    ),
    "sync, one updated row in the largest table": (
        "UPDATE session_logs SET iteration = iteration + 1 WHERE rowid = (SELECT max(rowid) / 2 FROM session_logs)",
        "SELECT sum(iteration) FROM swarm.session_logs",
    ),
    "sync, one updated row in a small table": (
        "UPDATE agent_tasks SET status = status || '!' WHERE rowid = 1",
        "SELECT sum(length(status)) FROM swarm.agent_tasks",
    ),
}
_UNDO = """
DELETE FROM session_logs WHERE id > 'changed-' AND id < 'changed.';
UPDATE session_logs SET iteration = 1 WHERE iteration <> 1;
UPDATE agent_tasks SET status = rtrim(status, '!') WHERE rowid = 1;
"""
_TINY_LOG_ROWS, _SHORT_BYTES = 200, 50_000
#: A watcher gets this many changes, one a second, for each of ``--runs``.
_CHANGES_FOR_EACH_RUN = 4
_PATIENCE_SECONDS = 120


def changed_rows(run: Run) -> None:
    for who, rows in ((OURS, run.workspace.synced_log_rows), (TINY, _TINY_LOG_ROWS)):
        with _database(run, rows) as (database, store):
            for subject, (change, check) in ROW_CHANGES.items():
                with run.recorder.attempt(subject, who):
                    seconds = run.repeats.take(partial(_sync_after, partial(database.execute, change), store, check))
                    run.recorder.add(subject, who, Figure(seconds))


def appended_lines(run: Run) -> None:
    """The long transcript has half the corpus's size. Each has a store of its own, and keeps the lines it gains."""
    for who, size in ((OURS, min(size_in_bytes(run.workspace.size), GB) // 2), (SHORT, _SHORT_BYTES)):
        folder = built(run.workspace.path("corpus", f"transcript-{size}"), partial(write_transcript, size=size))
        store = built(run.workspace.path("stores", folder.name), partial(agentlake.sync, folder))
        append = partial(append_prompt, next(folder.rglob(f"{FIRST_SESSION_ID}.jsonl")))
        once = partial(_sync_after, append, store, "SELECT count(*) FROM messages")
        with run.recorder.attempt(APPENDED, who):
            once()
            run.recorder.add(APPENDED, who, Figure(run.repeats.take(once)))


def watchers(run: Run) -> None:
    change, check = ROW_CHANGES[_NEW_LOG]
    with _database(run, run.workspace.synced_log_rows) as (database, store):
        _watch(run, WATCHED_DATABASE, store, partial(database.execute, change), check)
    with appending(run) as (append, store):
        _watch(run, WATCHED_TRANSCRIPTS, store, append, "SELECT count(*) FROM messages")


@contextmanager
def _database(run: Run, rows: int) -> Iterator[tuple[sqlite3.Connection, Path]]:
    """It stays open, as a live one does, and is put back afterwards."""
    path = run.workspace.swarm_database(rows)
    store = built(run.workspace.path("stores", path.stem), partial(agentlake.sync, f"swarm={path}"))
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        try:
            database.execute("SELECT count(*) FROM agent_tasks").fetchall()
            run_command(["agentlake", "sync", "--store", store])
            yield database, store
        finally:
            database.executescript(_UNDO)


def _sync_after(change: Callable[[], object], store: Path, check: str) -> float:
    """A sync first finishes whatever the last one left for later, which would otherwise count against this change."""
    sync = partial(run_command, ["agentlake", "sync", "--store", store])
    sync()
    before = first_value(store, check)
    change()
    seconds = sync().seconds
    if (found := first_value(store, check)) != before + 1:
        raise BenchError(f"the store has {found} for {check}, not {before + 1}")
    return seconds


def _watch(run: Run, subject: str, store: Path, change: Callable[[], object], check: str) -> None:
    """From the first change until the store has the last, after one change that shows the watcher to be ready."""
    expected = count(first_value(store, check) + 1)
    command, quiet = ["agentlake", "sync", "--watch", "--store", str(store)], subprocess.DEVNULL
    with run.recorder.attempt(subject, OURS), subprocess.Popen(command, stdout=quiet, stderr=quiet) as watcher:
        try:
            change()
            _wait_for(store, check, last := next(expected))
            time.sleep(1)
            started, used = time.monotonic(), _cpu_seconds(watcher.pid)
            for second in range(1, _CHANGES_FOR_EACH_RUN * run.repeats.runs + 1):
                change()
                last = next(expected)
                time.sleep(max(0, started + second - time.monotonic()))
            _wait_for(store, check, last)
            share = (_cpu_seconds(watcher.pid) - used) / (time.monotonic() - started)
            run.recorder.add(subject, OURS, Figure(share, "cores"))
        finally:
            watcher.terminate()


def _wait_for(store: Path, check: str, expected: int) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (found := first_value(store, check)) != expected:
        if time.monotonic() > deadline:
            raise BenchError(f"the store has {found} for {check}, not {expected}")
        time.sleep(0.25)


def _cpu_seconds(pid: int) -> float:
    """With that of its workers, the living and the ended."""
    parent = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:4]) for process in (parent, *parent.children(recursive=True)))
