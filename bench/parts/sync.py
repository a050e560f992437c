"""Syncs, each as a user runs it: one command, timed from its start to its end."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import orjson

import agentlake
from agentlake_ingest.redact import Redactor
from agentlake_ingest.redact.policy import Policy
from bench.corpus.transcripts import FIRST_SESSION_ID
from bench.measure import BenchError, Usage, run_command
from bench.peers.agentsview import Agentsview
from bench.results import OURS, Figure
from bench.run import Run
from bench.workspace import built, folder_bytes, remove

FIRST, UNCHANGED, ONE_MESSAGE = "first sync", "sync, no change", "sync, one new message"
SWARM, REAL = "first sync of agent-swarm", "first sync of real transcripts"
REDACTED = "first sync with `--redact`"
#: Stands where a peer's name does, for the size of what was synced.
SOURCE = "source"
_MESSAGES = "SELECT count(*) FROM messages"


def first_sync(run: Run) -> None:
    workspace = run.workspace
    _sync_ours(run, FIRST, workspace.transcripts(), workspace.source(), workspace.store_path())
    if not run.growth and run.takes_part(Agentsview.name, FIRST):
        peer = Agentsview(workspace)
        _from_nothing(run, FIRST, peer.name, peer.home, peer.sync)


def redacted_sync(run: Run) -> None:
    """A machine compiles the rules once, which is not timed."""
    if run.takes_part(OURS, REDACTED):
        store, command = run.workspace.path("stores", "redacted"), ["agentlake", "sync", run.workspace.source()]
        Redactor(Policy(b"")).text("Any text.")
        _from_nothing(run, REDACTED, OURS, store, lambda path: run_command([*command, "--redact", "--store", path]))
        remove(store)


def swarm_sync(run: Run) -> None:
    path = run.workspace.swarm_database(run.workspace.synced_log_rows)
    _sync_ours(run, SWARM, path, f"swarm={path}", run.workspace.path("stores", path.stem))


def real_sources(run: Run) -> None:
    if run.sources:
        _sync_ours(run, REAL, run.sources, str(run.sources), run.workspace.path("stores", "real"))


def later_syncs(run: Run) -> None:
    def sync(new_messages: int) -> float:
        before = first_value(store, _MESSAGES)
        for _ in range(new_messages):
            append()
        seconds = run_command(["agentlake", "sync", "--store", store]).seconds
        if (added := first_value(store, _MESSAGES) - before) != new_messages:
            raise BenchError(f"the store gained {added} messages, not {new_messages}")
        return seconds

    with appending(run) as (append, store):
        with run.recorder.attempt(UNCHANGED, OURS):
            sync(0)
            run.recorder.add(UNCHANGED, OURS, Figure(run.repeats.take(lambda: sync(0))))
        with run.recorder.attempt(ONE_MESSAGE, OURS):
            run.recorder.add(ONE_MESSAGE, OURS, Figure(run.repeats.take(lambda: sync(1))))


def append_prompt(transcript: Path) -> None:
    with transcript.open("r+b") as file:
        prompt = orjson.loads(file.readline())
        end = file.seek(0, os.SEEK_END)
        file.write(orjson.dumps({**prompt, "uuid": f"appended-{end}"}) + b"\n")


@contextmanager
def appending(run: Run) -> Iterator[tuple[Callable[[], None], Path]]:
    """A way to add a message, and a copy of the store. The transcript is put back, so the peers' rows stay ours."""
    store = run.workspace.path("stores", "copy")
    transcript = next(run.workspace.transcripts().rglob(f"{FIRST_SESSION_ID}.jsonl"))
    original, status = transcript.read_bytes(), transcript.stat()
    remove(store)
    shutil.copytree(run.workspace.store(), store)
    try:
        yield partial(append_prompt, transcript), store
    finally:
        transcript.write_bytes(original)
        os.utime(transcript, ns=(status.st_atime_ns, status.st_mtime_ns))
        remove(store)


def first_value(store: Path, sql: str) -> int:
    with agentlake.open(store) as lake:
        return int(lake.sql(sql).fetchall()[0][0])


def _sync_ours(run: Run, subject: str, data: Path, source: str, store: Path) -> None:
    run.recorder.add(f"{subject}: size", SOURCE, Figure(folder_bytes(data), "bytes"))
    if run.takes_part(OURS, subject):
        _from_nothing(
            run, subject, OURS, store, lambda path: run_command(["agentlake", "sync", source, "--store", path])
        )


def _from_nothing(run: Run, subject: str, who: str, target: Path, sync: Callable[[Path], Usage]) -> None:
    """What the last run builds stays, for the queries."""
    usages: list[Usage] = []

    def once() -> float:
        remove(target)
        # Otherwise this sync would wait for the disk to take what earlier steps wrote.
        os.sync()
        built(target, lambda path: usages.append(sync(path)))
        return usages[-1].seconds

    with run.recorder.attempt(subject, who):
        run.recorder.add(subject, who, Figure(run.repeats.take(once)))
        run.recorder.add(f"{subject}: CPU", who, Figure(median(usage.cpu_seconds for usage in usages)))
        run.recorder.add(f"{subject}: memory", who, Figure(max(usage.peak_bytes for usage in usages), "bytes"))
        run.recorder.add(f"{subject}: size", who, Figure(folder_bytes(target), "bytes"))
