"""What computes the rows of a planned statement."""

from dataclasses import dataclass, replace
from typing import Protocol

from agentlake_engine.plan.plans import Plan
from agentlake_engine.run.result import Prepared, Result
from agentlake_engine.sql.text import select_values


class Backend(Protocol):
    @property
    def shortcuts(self) -> bool:
        """Whether its plans may use what only speeds up DuckDB: an index for a predicate, a sidecar, or a rewrite."""

    def result(self, prepared: Prepared) -> Result: ...

    def explain(self, prepared: Prepared, command: str) -> list[tuple[str, str]]:
        """The rows of ``EXPLAIN`` or ``EXPLAIN ANALYZE``: each kind of plan, and its text."""


@dataclass(frozen=True)
class Local:
    """DuckDB, in this process."""

    shortcuts: bool = True

    def result(self, prepared: Prepared) -> Result:
        return Result(prepared)

    def explain(self, prepared: Prepared, command: str) -> list[tuple[str, str]]:
        plan = prepared.plan
        with prepared.cursor() as cursor:
            rows = cursor.execute(f"{command} {plan.prelude} SELECT * FROM ({plan.body}\n)", plan.params).fetchall()
        return [*(("table_access", scan.describe()) for scan in plan.scans), *rows]


LOCAL = Local()


def explained(backend: Backend, prepared: Prepared, command: str) -> Result:
    names = ["plan_type", "plan"]
    plan = Plan(select_values(names, backend.explain(prepared, command)))
    return Result(replace(prepared, plan=plan, columns=[(name, "VARCHAR") for name in names]))
