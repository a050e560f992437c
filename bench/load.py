"""``make bench-load``: a server with a small pod's settings, under hostile load and then under polite load.

Every answer is checked. A wrong one, or an error that is not documented, fails the run. Goals are only reported.
"""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil

from agentlake_engine.store.folder import Store
from bench.measure import BenchError
from bench.servers import HOST, fetch, free_port, wait_until_up

#: As docs/how-to/serve.md gives them for a container of 1 GiB.
POD_SETTINGS = {"AGENTLAKE_WORKER_MEMORY_MB": "210", "AGENTLAKE_WORKER_THREADS": "1", "AGENTLAKE_EXPORT_READ_MB": "16"}
BUDGET_SECONDS = 1.0
CAP = 3
FIRST_ROWS, ROWS_PER_SYNC = 20_000, 1000

_DB_QUERY, _API_SQL = "/api/db-query", "/api/sql"
_COUNTING = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT count(*) FROM r"
_HOSTILE = {
    "endless": [
        (_DB_QUERY, _COUNTING),
        (_DB_QUERY, "SELECT max(a.id * b.id % c.id) FROM entries a, entries b, entries c"),
        (_API_SQL, "SELECT levenshtein(repeat('a', 900000), repeat('b', 900000))"),
    ],
    "hungry": [
        (_DB_QUERY, "SELECT length(group_concat(a.note || b.note)) FROM entries a, entries b"),
        (_API_SQL, "SELECT len(repeat('x', 4000000000))"),
        (_API_SQL, "SELECT len(list(range)) FROM range(1000000000)"),
    ],
}
#: By status: the outcome's name, and what the body must say.
_DOCUMENTED = {
    400: ("out of memory", "ran out of memory"),
    408: ("timed out", "timeout"),
    429: ("refused", "Too many concurrent"),
    503: ("worker lost", "worker process ended"),
}


@dataclass
class Trial:
    """What the threads of one phase share. They only append."""

    port: int
    ends_at: float
    outcomes: list[tuple[str, str]] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    late_seconds: list[float] = field(default_factory=list)
    health_seconds: list[float] = field(default_factory=list)
    resident_bytes: list[int] = field(default_factory=list)
    #: Snapshots, each with the rows that a query counted in it.
    counted: set[tuple[str, int]] = field(default_factory=set)

    def rounds(self, pause_seconds: float = 0) -> Iterator[None]:
        while time.monotonic() < self.ends_at:
            yield
            time.sleep(pause_seconds)


class Ledger:
    """A database that grows, in which each row's amount follows from its id."""

    def __init__(self, folder: Path) -> None:
        self.database, self.store = folder / "ledger.db", folder / "lake"
        self.rows_in: dict[str, int] = {}
        self._rows = 0
        self.grow(FIRST_ROWS)

    def grow(self, rows: int) -> None:
        new = [(n, 7 * n, f"entry {n}") for n in range(self._rows + 1, self._rows + rows + 1)]
        with closing(sqlite3.connect(self.database)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, amount INTEGER, note TEXT)")
            database.executemany("INSERT INTO entries VALUES (?, ?, ?)", new)
        self._rows += rows
        subprocess.run(self.command("sync", str(self.database)), check=True, capture_output=True)
        self.rows_in[Store(self.store).current_id()] = self._rows

    def command(self, *arguments: str) -> list[str]:
        return [sys.executable, "-m", "agentlake", *arguments, "--store", str(self.store)]


def client(trial: Trial, seed: int, kinds: list[str]) -> None:
    chance = random.Random(seed)
    with closing(HTTPConnection(HOST, trial.port, timeout=60)) as connection:
        for _ in trial.rounds():
            kind = chance.choice(kinds)
            outcome = (
                _quick(trial, connection, chance) if kind == "quick" else _hostile(trial, connection, chance, kind)
            )
            trial.outcomes.append((kind, outcome))
            if outcome == "refused":
                time.sleep(chance.uniform(0.05, 0.25))


def _quick(trial: Trial, connection: HTTPConnection, chance: random.Random) -> str:
    path, number = chance.choice([_DB_QUERY, _API_SQL]), chance.randint(1, FIRST_ROWS)
    by_id = chance.random() < 0.5
    sql = (
        f"SELECT {'id, amount FROM entries WHERE id =' if by_id else 'count(*), sum(amount) FROM entries WHERE 0 <'} ?"
    )
    outcome, document, snapshot = _ask(trial, connection, path, sql, [number])
    if outcome == "answered":
        rows = document["rows"][0][0]
        if document["rows"] != [[number, 7 * number] if by_id else [rows, 7 * rows * (rows + 1) // 2]]:
            trial.faults.append(f"{sql} with {number} gave {document}")
        if not by_id:
            trial.counted.add((snapshot, rows))
    elif outcome == "out of memory":
        trial.faults.append(f"{sql} ran out of memory")
    return outcome


def _hostile(trial: Trial, connection: HTTPConnection, chance: random.Random, kind: str) -> str:
    path, sql = chance.choice(_HOSTILE[kind])
    outcome, document, _ = _ask(trial, connection, path, sql, [])
    if outcome == "answered":
        trial.faults.append(f"{sql} cannot finish, yet gave {document}")
    return outcome


def _ask(trial: Trial, connection: HTTPConnection, path: str, sql: str, params: list[int]) -> tuple[str, Any, str]:
    started = time.monotonic()
    connection.request("POST", path, json.dumps({"sql": sql, "params": params}))
    response = connection.getresponse()
    text = response.read().decode()
    if response.status == 408:
        trial.late_seconds.append(time.monotonic() - started - BUDGET_SECONDS)
    outcome, sign = ("answered", "rows") if response.status == 200 else _DOCUMENTED.get(response.status, ("", ""))
    if not outcome or sign not in text:
        trial.faults.append(f"{sql} gave {response.status} {text}")
        return "undocumented", None, ""
    return outcome, json.loads(text), response.getheader("x-agentlake-snapshot", "")


def probe_health(trial: Trial) -> None:
    with closing(HTTPConnection(HOST, trial.port, timeout=60)) as connection:
        for _ in trial.rounds(0.05):
            started = time.monotonic()
            fetch(connection, "/health")
            trial.health_seconds.append(time.monotonic() - started)


def watch_memory(trial: Trial, server: psutil.Process) -> None:
    family = [server]
    for number, _ in enumerate(trial.rounds(0.02)):
        with suppress(psutil.NoSuchProcess):
            family = (
                [server, *server.children(recursive=True)] if number % 5 == 0 else [p for p in family if p.is_running()]
            )
            # An upper bound, since pages that the processes share are counted once for each.
            trial.resident_bytes.append(sum(process.memory_info().rss for process in family))


def kill_workers(trial: Trial, server: psutil.Process) -> None:
    chance = random.Random(0)
    for _ in trial.rounds(5):
        with suppress(psutil.NoSuchProcess, IndexError):
            chance.choice([worker for child in server.children() for worker in child.children()]).kill()


def keep_syncing(trial: Trial, ledger: Ledger) -> None:
    for _ in trial.rounds(3):
        ledger.grow(ROWS_PER_SYNC)


@contextmanager
def serving(ledger: Ledger) -> Iterator[tuple[int, psutil.Process]]:
    port = free_port()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AGENTLAKE_", "DB_QUERY_"))}
    environment = inherited | POD_SETTINGS | {"DB_QUERY_HTTP_BUDGET_MS": f"{BUDGET_SECONDS * 1000:.0f}"}
    command = ledger.command("serve", "--port", str(port))
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until_up(server, port, "/health").close()
            yield port, psutil.Process(server.pid)
        finally:
            server.terminate()


def run_phase(ledger: Ledger, port: int, seconds: float, threads: list[Callable[[Trial], None]]) -> Trial:
    trial = Trial(port, time.monotonic() + seconds)
    with ThreadPoolExecutor(len(threads)) as pool:
        list(pool.map(lambda thread: thread(trial), threads))
    trial.faults += [f"{rows} rows in {name}" for name, rows in trial.counted if ledger.rows_in.get(name) != rows]
    for (kind, outcome), count in sorted(Counter(trial.outcomes).items()):
        print(f"  {kind:8} {outcome:14} {count:7,}")
    if ("quick", "answered") not in trial.outcomes:
        trial.faults.append("no quick query was answered")
    if trial.faults:
        raise BenchError(f"{len(trial.faults)} wrong answers or undocumented errors, such as: {trial.faults[0][:500]}")
    return trial


def report(what: str, value: float, unit: str, goal: float, *, at_least: bool = False) -> None:
    verdict = "met" if (value >= goal if at_least else value < goal) else "MISSED"
    print(f"  {what}: {value:,.0f} {unit} (goal: {'at least' if at_least else 'under'} {goal:,}; {verdict})")


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=60, help="of hostile load; polite load takes a quarter of it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving(ledger := Ledger(Path(folder))) as (port, server):
        print(f"Quick queries alone, from {CAP} clients that each wait for their answer:")
        threads: list[Callable[[Trial], None]] = [partial(client, seed=n, kinds=["quick"]) for n in range(CAP)]
        polite = run_phase(ledger, port, args.seconds / 4, threads)
        if ("quick", "refused") in polite.outcomes:
            raise BenchError("a client that waited its turn got a 429")
        answered = polite.outcomes.count(("quick", "answered"))
        report("throughput", answered / (args.seconds / 4), "queries/s", 100, at_least=True)

        print(f"{args.clients} clients for {args.seconds:g} s, while syncs run and workers are killed:")
        threads = [partial(client, seed=n, kinds=["quick"] * 8 + [*_HOSTILE]) for n in range(args.clients)]
        threads += [probe_health, partial(keep_syncing, ledger=ledger)]
        threads += [partial(watch_memory, server=server), partial(kill_workers, server=server)]
        mixed = run_phase(ledger, port, args.seconds, threads)
        print(f"  snapshots seen: {len({name for name, _ in mixed.counted})}")
        report("/health, p99", percentile(mixed.health_seconds, 0.99) * 1000, "ms", 100)
        if mixed.late_seconds:
            report("408s, median lateness", percentile(mixed.late_seconds, 0.5) * 1000, "ms", 250)
            report("408s, greatest lateness", max(mixed.late_seconds) * 1000, "ms", 250)
        report("peak memory of server and workers", max(mixed.resident_bytes) / 2**20, "MiB", 1024)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"error: {error}")
