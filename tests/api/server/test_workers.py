"""No query stalls the server or exhausts its host."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import filterfalse

import psutil
import pytest

from tests.support.servers import ENDLESS, eventually, has_ended, with_client


def code_of(response):
    return response.status_code, response.json()["error"]["code"]


def assert_serves(server):
    assert server.sql("SELECT 42", timeout_seconds=60).json()["rows"] == [[42]]


def warm_workers(server):
    assert_serves(server)
    eventually(lambda: server.health()["workers"] == len(server.workers()) >= 4)
    return server.workers()


def test_a_worker_that_does_not_stop_at_its_deadline_is_killed(server):
    before, workers = server.ended_workers("timeout"), warm_workers(server)
    for worker in workers:
        worker.suspend()
    try:
        assert code_of(server.sql("SELECT 1", timeout_seconds=0.2)) == (408, "timeout")
        eventually(lambda: sum(map(has_ended, workers)) == 1)
    finally:
        for worker in filterfalse(has_ended, workers):
            worker.resume()
    assert server.ended_workers("timeout") == before + 1
    assert_serves(server)


def test_a_query_that_wants_gigabytes_is_stopped_and_a_large_sort_spills(server):
    sort = "SELECT count(digest) FROM (SELECT md5(range::VARCHAR) AS digest FROM range(3000000) ORDER BY 1 OFFSET 1)"
    with server.settings(AGENTLAKE_WORKER_MEMORY_MB=210, AGENTLAKE_WORKER_THREADS=1):
        for hungry in ("SELECT len(repeat('x', 2000000000))", "SELECT len(list(range)) FROM range(300000000)"):
            assert code_of(server.sql(hungry, timeout_seconds=100)) == (400, "out_of_memory")
        assert server.sql(sort, timeout_seconds=100).json()["rows"] == [[2_999_999]]
        with server.settings(AGENTLAKE_QUERY_DISK_MB=1):
            assert code_of(server.sql(sort, timeout_seconds=100)) == (400, "out_of_memory")


@pytest.mark.parametrize("format", ["json", "csv"])
def test_an_endless_result_does_not_fill_the_disk(server, store, format):
    with server.settings(AGENTLAKE_QUERY_DISK_MB=3):
        response = server.sql("SELECT * FROM range(1000000000000)", format=format, timeout_seconds=100)
    assert code_of(response) == (507, "export_failed")
    assert not list(store.glob("exports/draft-*"))


@pytest.mark.parametrize("path", ["/api/sql", "/mcp"])
def test_a_client_that_goes_away_frees_its_slot_and_its_worker(server, path):
    body = {"sql": ENDLESS, "timeout_seconds": 600}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "pond_sql", "arguments": body}}
    before = server.ended_workers("cancelled")
    assert_serves(server)
    with server.sending(path, call if path == "/mcp" else body, accept="application/json, text/event-stream"):
        eventually(lambda: server.health()["running"])
    eventually(lambda: not server.health()["running"], 20)
    assert server.ended_workers("cancelled") == before + 1


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["server", "store"], ids=["http", "stdio"])
def test_a_cancelled_tool_call_frees_its_slot(request, server, transport, mode):
    async def scenario(client):
        await client.call_tool("pond_sql", {"query": "SELECT 1"})
        endless = asyncio.create_task(client.call_tool("pond_sql", {"query": ENDLESS, "timeout_seconds": 600}))
        while not (await client.call_tool("db-query", {"sql": "SELECT 1"})).is_error:
            await asyncio.sleep(0.02)
        endless.cancel()
        with suppress(asyncio.CancelledError):
            await endless
        return await client.call_tool("pond_sql", {"query": "SELECT 1", "timeout_seconds": 20})

    with server.settings(DB_QUERY_CONCURRENCY_CAP=1):
        assert not with_client(request.getfixturevalue(transport), scenario, mode).is_error


def test_killed_workers_are_replaced(server):
    workers = warm_workers(server)
    idle = sum(worker.cpu_times().user for worker in workers)
    with server.sending("/api/sql", {"sql": ENDLESS, "timeout_seconds": 600}) as connection:
        eventually(lambda: sum(worker.cpu_times().user for worker in workers) > idle + 0.1)
        for worker in workers:
            worker.kill()
        response = connection.getresponse()
        assert (response.status, json.load(response)["error"]["code"]) == (503, "worker_lost")
    # One that is still dying could take the next query with it.
    eventually(lambda: all(map(has_ended, workers)))
    assert not set(warm_workers(server)) & set(workers)


def test_a_query_that_was_sent_to_a_dying_worker_goes_to_another(server):
    workers = warm_workers(server)
    for worker in workers:
        worker.suspend()
    with server.sending("/api/sql", {"sql": "SELECT 1", "timeout_seconds": 60}) as connection:
        eventually(lambda: server.health()["running"])
        for worker in workers:
            worker.kill()
        assert connection.getresponse().status == 200


def test_outlasts_the_loss_of_every_other_process(server):
    warm_workers(server)
    for process in server.children():
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: server.sql("SELECT 1").is_success)
    warm_workers(server)


def test_clients_that_wait_their_turn_are_never_refused(server):
    def ask(client):
        return [server.sql("SELECT ?", params=[f"{client}-{n}"], timeout_seconds=60).json()["rows"] for n in range(25)]

    with ThreadPoolExecutor(3) as clients:
        assert list(clients.map(ask, range(3))) == [[[[f"{c}-{n}"]] for n in range(25)] for c in range(3)]


def test_the_server_itself_loads_no_engine():
    script = "import sys, agentlake.cli.serve, agentlake.cli.mcp; print(*{'duckdb', 'pyarrow'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"\n"
