import operator
import os
import signal
import subprocess
import sys

import psutil
import pytest

import agentlake
from agentlake_engine.errors import StoreError
from agentlake_ingest import workers
from agentlake_ingest.pipeline import absorb
from tests.support.syncing import contents, exchange, write_swarm
from tests.support.transcripts import opencode_message, text, write_claude, write_opencode

UNGUARDED = """
import os, time
from agentlake_ingest.workers import Workers
pool = Workers()
print(*pool.map(os.getpid, [(), ()], 1 << 30), flush=True)
list(pool.map(time.sleep, [(600,), (600,)], 1 << 30))
"""


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setenv("AGENTLAKE_SYNC_WORKERS", "2")


def test_workers_give_the_store_that_one_process_does(store, projects, tmp_path, monkeypatch):
    for name in "abcd":
        write_claude(projects, name, exchange(name))
    write_opencode(projects / "opencode.db", "e", [opencode_message("m", "user", [text("hi")])])
    sources = [projects, write_swarm(tmp_path / "swarm.db", "f", exchange("f"))]
    agentlake.sync(sources, tmp_path / "alone")
    for module in (workers, absorb):
        monkeypatch.setattr(module, "SMALL_WORK_BYTES", 0)
    children = set()
    agentlake.sync(sources, store, progress=lambda *_: children.update(psutil.Process().children()))
    assert len([child for child in children if not child.is_running()]) == 2
    assert contents(store) == contents(tmp_path / "alone")


def test_an_error_comes_back_and_a_dead_worker_is_named():
    pool = workers.Workers()
    try:
        with pytest.raises(ZeroDivisionError):
            list(pool.map(operator.truediv, [(1, 1), (1, 0)], 1 << 30))
        with pytest.raises(StoreError, match="status 7"):
            list(pool.map(os._exit, [(7,), (7,)], 1 << 30))
    finally:
        pool.close()


def test_a_script_on_standard_input_needs_no_guard_and_its_workers_die_with_it():
    with subprocess.Popen([sys.executable, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as script:
        script.stdin.write(UNGUARDED)
        script.stdin.close()
        used = {int(pid) for pid in script.stdout.readline().split()}
        children = psutil.Process(script.pid).children()
        script.send_signal(signal.SIGKILL)
    assert used and used <= {child.pid for child in children}
    for _ in range(300):
        if not (children := [child for child in psutil.wait_procs(children, 0.1)[1] if child.status() != "zombie"]):
            break
    assert children == []
