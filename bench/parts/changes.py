"""What a small change costs: one row of a large database against the same in a tiny one, and a watcher's CPU."""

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
from bench.measure import BenchError, run_command
from bench.parts.sync import appending, first_value
from bench.results import OURS, Figure
from bench.run import Run
from bench.workspace import built

#: Stands where a peer's name does.
TINY = "a tiny database"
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
_TINY_LOG_ROWS = 200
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
