"""Asks every peer each query, compares the answers, and only then times them."""

import math
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import zip_longest

import agentlake
from bench.measure import BenchError
from bench.peers import PEERS, RIVALS
from bench.peers.base import Rows, plain
from bench.queries import Query
from bench.results import Figure
from bench.run import Run
from bench.worker import Worker


def time_queries(run: Run) -> None:
    with ExitStack() as stack:
        workers = {
            name: stack.enter_context(closing(Worker(PEERS[name], run.workspace, run.cap_seconds)))
            for name in run.peers
        }
        queries = {query.name: query for query in run.queries}
        for query in map(queries.__getitem__, run.recorder.unfinished(queries)):
            asked = [name for name in run.peers if PEERS[name].answers(query) and run.takes_part(name, query.name)]
            # Plain DuckDB would need a copy of every message, for a figure that no condition on growth uses.
            if run.growth and not query.substring:
                asked = [name for name in asked if name not in RIVALS]
            _time_query(run, query, {name: workers[name] for name in asked})


def difference(rows: Rows, expected: Rows) -> str | None:
    """The first way in which an answer is not the expected one. Sums of floats may differ in their last digits."""
    if not rows:
        return "there are no rows, which proves nothing"
    for number, (row, other) in enumerate(zip_longest(rows, expected, fillvalue=()), 1):
        if len(row) != len(other) or not all(map(_same, row, other)):
            return f"row {number} of {len(rows)} is {str(row)[:200]}, against {str(other)[:200]} of {len(expected)}"
    return None


def _same(value: object, other: object) -> bool:
    if isinstance(value, float) and isinstance(other, float):
        return math.isclose(value, other, rel_tol=1e-9)
    return value == other


def _time_query(run: Run, query: Query, workers: dict[str, Worker]) -> None:
    answers: dict[str, Rows] = {}
    for name, worker in workers.items():
        with _attempt(run, query, name):
            answers[name] = worker.answer(query)
    if not answers:
        return
    judge, expected = _expected(run, query, answers)
    differences = {name: difference(rows, expected) for name, rows in answers.items()}
    for name, differs in differences.items():
        with _attempt(run, query, name):
            if differs:
                raise BenchError(f"ANSWER DIFFERS from {judge}: {differs}")
            run.recorder.add(query.name, name, Figure(workers[name].seconds(query, run.repeats)))


def _expected(run: Run, query: Query, answers: dict[str, Rows]) -> tuple[str, Rows]:
    """The first peer's answer. When agentlake runs alone: a peer's answer from an earlier run, or else its own scan."""
    saved = run.workspace.path("peers", "answers", query.name)
    if judge := next((name for name in answers if name in RIVALS), None):
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(pickle.dumps((query, judge, answers[judge])))
        return judge, answers[judge]
    if saved.exists():
        asked, judge, rows = pickle.loads(saved.read_bytes())
        if asked == query:
            return f"the earlier answer of {judge}", rows
    with agentlake.open(run.workspace.store(swarm=query.on_swarm)) as lake:
        rows = [tuple(map(plain, row)) for row in lake.sql(query.duckdb, use_index=False).fetchall()]
    return "a scan without the index", sorted(rows) if query.ranked else rows


@contextmanager
def _attempt(run: Run, query: Query, name: str) -> Iterator[None]:
    with run.recorder.attempt(query.name, name):
        try:
            yield
        except TimeoutError:
            run.recorder.add(query.name, name, Figure(run.cap_seconds, state="capped"))
