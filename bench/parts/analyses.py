"""What analysts run: the workbench's overview, and the cookbook's queries. No peer has their tables."""

import re
from functools import partial
from statistics import median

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
    ("time", ["week", "agent"]),
    ("cost", ["project"]),
    ("health", ["finding", "source"]),
)
_CHOOSES = re.compile(r"\b(LIMIT|any_value|arg_max|arg_min|now)\b", re.IGNORECASE)


def time_analyses(run: Run) -> None:
    with agentlake.open(run.workspace.store()) as lake:
        with run.recorder.attempt(OVERVIEW, OURS):
            _overview(lake)
            run.recorder.add(OVERVIEW, OURS, Figure(run.repeats.seconds(partial(_overview, lake))))
        seconds = {}
        for example in examples():
            with run.recorder.attempt(subject := f"cookbook: {example.title}", OURS):
                _check(lake, example.sql)
                seconds[example.title] = run.repeats.seconds(partial(_rows, lake, example.sql))
                run.recorder.add(subject, OURS, Figure(seconds[example.title], detail=True))
        for which, pick in (("median", median), ("slowest", max)) if seconds else ():
            run.recorder.add(f"{which} query of the cookbook", OURS, Figure(pick(seconds.values())))


def _overview(lake: agentlake.Lake) -> None:
    """One report after another, without the browser."""
    for name, by in _OVERVIEW:
        lake.report(name, by=by).to_json()


def _rows(lake: agentlake.Lake, sql: str) -> object:
    return lake.sql(sql).fetchall()


def _check(lake: agentlake.Lake, sql: str) -> None:
    """Against the plan without shortcuts, in any order. Where a LIMIT may cut between ties, only the rows' number."""
    found, plain = (sorted(lake.sql(sql, use_index=each).fetchall(), key=repr) for each in (True, False))
    if len(found) != len(plain) or (found and not _CHOOSES.search(sql) and difference(found, plain)):
        raise BenchError(f"ANSWER DIFFERS from a plain scan: {difference(found, plain)}")
