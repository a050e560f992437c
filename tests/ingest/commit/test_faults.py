"""A sync that is killed, interrupted or out of disk at any write step harms nothing."""

import json
import select
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.errors import NoStoreError
from tests.ingest.commit.faulty_sync import FINISHED_BEFORE_THE_FAULT
from tests.support.databases import enlarged
from tests.support.syncing import exchange, execute, rows, unlisted_files
from tests.support.transcripts import write_claude

STATE = """
    SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM parts), (SELECT count(*) FROM tool_uses),
        (SELECT sum(total_tokens) FROM token_usage), (SELECT sum(a) FROM contains_tokens('app.t', 'indexed')),
        (SELECT count(*) FROM messages WHERE contains_tokens(search_text, 'walrus'))
"""
OLD, NEW = (1, 4, 1, 30, 1, 0), (2, 8, 2, 60, 2, 2)
EXIT_CODES = {"kill": {-signal.SIGKILL}, "interrupt": {130}, "full": {0, 1}}


@pytest.fixture(scope="module")
def faulty():
    script = Path(__file__).with_name("faulty_sync.py")
    with subprocess.Popen(
        [sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield process


def state_of(store):
    try:
        return rows(store, STATE)[0]
    except NoStoreError:
        return None


@pytest.mark.parametrize(
    ("fault", "first", "stride"), [("kill", False, 1), ("kill", True, 1), ("full", False, 2), ("interrupt", False, 4)]
)
def test_readers_see_the_old_snapshot_or_the_new_and_the_next_sync_succeeds(faulty, tmp_path, fault, first, stride):
    base, store, projects = tmp_path / "base", tmp_path / "lake", tmp_path / "projects"
    database = enlarged(
        execute(tmp_path / "app.db", "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 'to be indexed')")
    )
    sources = [str(projects), str(database)]
    write_claude(projects, "a", exchange("x"))
    base.mkdir() if first else agentlake.sync(sources, base)
    write_claude(projects, "b", exchange("y", "walrus"))
    execute(database, "UPDATE t SET a = 2")
    whole, left = {None if first else OLD, NEW}, set()
    for step in count(0, stride):
        shutil.rmtree(store, ignore_errors=True)
        shutil.copytree(base, store)
        print(json.dumps([str(store), sources, fault, step]), file=faulty.stdin, flush=True)
        while not select.select([faulty.stdout], [], [], 0.05)[0]:
            assert state_of(store) in whole
        exit_code = int(faulty.stdout.readline())
        if exit_code == FINISHED_BEFORE_THE_FAULT:
            break
        assert exit_code in EXIT_CODES[fault]
        left.add(state_of(store))
        if fault != "kill":
            assert unlisted_files(store) == [] or state_of(store) == NEW
        agentlake.sync(sources, store)
        assert (state_of(store), agentlake.verify(store).ok) == (NEW, True)
    assert step > 12
    assert left <= whole
    assert (None if first else OLD) in left
