"""What analysts run: the workbench's overview, and the cookbook's queries. No peer has their tables."""

from functools import partial

import agentlake
from agentlake.read.schema import examples
from bench.measure import BenchError
from bench.parts.queries import difference
from bench.results import OURS, Figure
from bench.run import Run

OVERVIEW = "workbench overview"
#: The reports that the page asks for, each with its groups.
_OVERVIEW = (
    ("activity", ["total"]),
    ("cost", ["total"]),
    ("failures", ["tool", "error"]),
    ("failures", ["tool"]),
    ("cost", ["week", "model"]),
    ("cost", ["model"]),
    ("activity", ["week", "agent"]),
    ("cost", ["project"]),
    ("health", ["finding", "source"]),
)


def time_analyses(run: Run) -> None:
    with agentlake.open(run.workspace.store()) as lake:
        with run.recorder.attempt(OVERVIEW, OURS):
            _overview(lake)
            run.recorder.add(OVERVIEW, OURS, Figure(run.repeats.seconds(partial(_overview, lake))))
        for example in examples():
            with run.recorder.attempt(subject := f"cookbook: {example.title}", OURS):
                _check(lake, example.sql)
                run.recorder.add(subject, OURS, Figure(run.repeats.seconds(partial(_rows, lake, example.sql))))


def _overview(lake: agentlake.Lake) -> None:
    """One report after another, without the browser."""
    for name, by in _OVERVIEW:
        lake.report(name, by=by).to_json()


def _rows(lake: agentlake.Lake, sql: str) -> object:
    return lake.sql(sql).fetchall()


def _check(lake: agentlake.Lake, sql: str) -> None:
    """Against the plan without shortcuts. Few of them have a total order, so only the rows' number is compared."""
    found, plain = (lake.sql(sql, use_index=each).head(0).total for each in (True, False))
    if differs := difference([(found,)], [(plain,)]):
        raise BenchError(f"ANSWER DIFFERS from a plain scan: {differs}")
