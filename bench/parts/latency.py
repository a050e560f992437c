"""What agentlake adds to a small query: in Python, over HTTP, and by starting the command line."""

import subprocess
import sys
from functools import partial

import orjson

import agentlake
from bench.measure import BenchError, Repeats, run_command
from bench.parts.queries import difference
from bench.peers.ours import fresh
from bench.peers.plain_duckdb import PlainDuckdb
from bench.queries import Query
from bench.results import OURS, Figure
from bench.run import Run
from bench.servers import HOST, fetch, free_port, wait_until_up

PYTHON, HTTP, COLD = "small query in Python", "small query by HTTP", "small query by command line"

_SMALL = Query(
    name="small", category="latency", duckdb="SELECT source_agent, count(*) AS n FROM sessions GROUP BY 1 ORDER BY 1"
)
_MANY = Repeats(runs=200, budget_seconds=5)


def in_python(run: Run) -> None:
    """A statement that is repeated, and one that has not been seen before."""
    bare = PlainDuckdb(run.workspace)
    bare.prepare(_SMALL)
    with run.recorder.attempt(PYTHON, OURS), agentlake.open(run.workspace.store()) as lake:
        _check(lake.sql(_SMALL.duckdb).to_json(), bare)
        run.recorder.add(PYTHON, OURS, Figure(_MANY.seconds(lambda: lake.sql(_SMALL.duckdb).fetchall())))
        run.recorder.add(PYTHON, bare.name, Figure(_MANY.seconds(lambda: bare.run(_SMALL, None))))
        first = _MANY.seconds(lambda: lake.sql(fresh(_SMALL.duckdb)).fetchall())
        run.recorder.add(f"{PYTHON}: first run", OURS, Figure(first))


def over_http(run: Run) -> None:
    bare, port = PlainDuckdb(run.workspace), free_port()
    bare.prepare(_SMALL)
    command = ["agentlake", "serve", "--store", str(run.workspace.store()), "--host", HOST, "--port", str(port)]
    quiet = subprocess.DEVNULL
    with run.recorder.attempt(HTTP, OURS), subprocess.Popen(command, stdout=quiet, stderr=quiet) as server:
        try:
            connection = wait_until_up(server, port, "/health")

            def ask() -> bytes:
                return fetch(connection, "/api/sql", orjson.dumps({"sql": _SMALL.duckdb}))

            _check(ask(), bare)
            _MANY.seconds(ask)  # Until its spare workers have started, they take the server's cores.
            run.recorder.add(HTTP, OURS, Figure(_MANY.seconds(ask)))
            run.recorder.add(HTTP, bare.name, Figure(_MANY.seconds(lambda: bare.run(_SMALL, None))))
            connection.close()
        finally:
            server.terminate()


def cold_start(run: Run) -> None:
    bare = PlainDuckdb(run.workspace)
    bare.prepare(_SMALL)
    command = ["agentlake", "sql", _SMALL.duckdb, "--store", str(run.workspace.store())]
    with run.recorder.attempt(COLD, OURS):
        _check(run_command([*command, "--format", "json"]).output, bare)
        for who, timed in ((OURS, command), (bare.name, [sys.executable, "-c", "import duckdb"])):
            start = partial(subprocess.run, timed, stdout=subprocess.DEVNULL, check=True)
            run.recorder.add(COLD, who, Figure(_MANY.seconds(start)))


def _check(reply: str | bytes, bare: PlainDuckdb) -> None:
    if differs := difference(orjson.loads(reply)["rows"], bare.run(_SMALL, None)):
        raise BenchError(f"ANSWER DIFFERS from {bare.name}: {differs}")
