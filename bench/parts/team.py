"""Forty laptops and their hub: the hub's first sync, and what one new session costs a laptop and then the hub."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import isclose
from pathlib import Path
from statistics import median
from unittest.mock import patch

import agentlake
from bench.corpus import claude
from bench.corpus.activity import Activity
from bench.corpus.transcripts import write_laptops
from bench.measure import BenchError, run_command
from bench.results import OURS, Figure
from bench.run import Run
from bench.workspace import built, remove, size_in_bytes

LAPTOPS = 40
ON_LAPTOP, ON_HUB = "team: one new session on a laptop", "team: that session on the hub"
#: The laptops together hold one part in this many of the size, since the part syncs it all three times.
_SHARE = 5
_NEW_SESSION_BYTES = 400_000
_TOTALS = """
    SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM messages), (SELECT count(*) FROM parts),
        (SELECT count(*) FROM tool_uses), count(*), sum(total_tokens), sum(cost_usd)
    FROM token_usage
"""


def team(run: Run) -> None:
    """Through a folder, and also through S3 where SeaweedFS is installed."""
    if not run.takes_part(OURS, ON_HUB):
        return
    size = size_in_bytes(run.workspace.size) // _SHARE
    laptops = max(2, min(LAPTOPS, size // 10**6))
    corpus = built(run.workspace.path("corpus", "laptops"), lambda path: write_laptops(path, size, laptops))
    remove(work := run.workspace.path("stores", "team"))
    try:
        agentlake.sync(corpus, work / "whole")
        for folder in sorted(corpus.iterdir()):
            agentlake.sync(f"{folder.name}={folder}", work / "laptops" / folder.name, user=folder.name)
        with run.recorder.attempt(ON_HUB, OURS):
            _measure(run, work / "folder", str(work / "published"), "")
        if shutil.which("weed"):
            with run.recorder.attempt(f"{ON_HUB}, S3", OURS), _bucket(work / "server") as url:
                _measure(run, work / "s3", url, ", S3")
    finally:
        remove(work)


def _measure(run: Run, work: Path, url: str, suffix: str) -> None:
    def sync(store: Path, *sources: str) -> float:
        return run_command(["agentlake", "sync", *sources, "--store", store]).seconds

    first, *others = sorted((work.parent / "laptops").iterdir())
    laptop, hub = shutil.copytree(first, work / first.name), work / "hub"
    for store in (laptop, *others):
        agentlake.publish(f"{url}/{store.name}", store)
    usage = run_command(["agentlake", "sync", url, "--store", hub])
    if not all(map(isclose, totals := _totals(hub), whole := _totals(work.parent / "whole"))):
        raise BenchError(f"the hub has {totals}, and one sync of all the transcripts {whole}")
    run.recorder.add(f"team: first sync of the hub{suffix}", OURS, Figure(usage.seconds))
    run.recorder.add(f"team: first sync of the hub{suffix}: memory", OURS, Figure(usage.peak_bytes, "bytes"))
    run.recorder.add(f"team: hub, no change{suffix}", OURS, Figure(run.repeats.take(lambda: sync(hub))))
    serial, on_laptop = count(), list[float]()

    def one_session() -> float:
        before = _totals(hub)[1] - _totals(laptop)[1]
        claude.write_session(Activity(f"new/{next(serial)}"), work / "new", _NEW_SESSION_BYTES)
        on_laptop.append(sync(laptop, str(work / "new"), laptop.name))
        agentlake.publish(f"{url}/{laptop.name}", laptop)
        seconds = sync(hub)
        if _totals(hub)[1] - _totals(laptop)[1] != before:
            raise BenchError("the hub did not gain the messages that the laptop did")
        return seconds

    run.recorder.add(f"{ON_HUB}{suffix}", OURS, Figure(run.repeats.take(one_session)))
    run.recorder.add(f"{ON_LAPTOP}{suffix}", OURS, Figure(median(on_laptop)))


def _totals(store: Path) -> list[float]:
    with agentlake.open(store) as lake:
        return [float(each or 0) for each in lake.sql(_TOTALS).fetchall()[0]]


@contextmanager
def _bucket(folder: Path) -> Iterator[str]:
    from tests.support.seaweed import running_s3

    folder.mkdir()
    with running_s3(folder) as s3, patch.dict(os.environ, s3.environment, AGENTLAKE_CACHE_DIR=str(folder / "cache")):
        yield f"s3://{s3.bucket}/team"
