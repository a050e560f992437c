"""Ready-made analyses. Each is one statement, which every surface runs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Unpack

from agentlake.read import Reader
from agentlake.read.filters import Filters, chosen, unmatched, zone_named
from agentlake.read.options import About
from agentlake.read.reports.catalog import PERIODS, REPORTS, TOTAL
from agentlake.read.reports.question import Group, Question
from agentlake.read.reports.relations import covered_sessions
from agentlake.read.reports.templates import fill
from agentlake_ingest.report import Gaps

if TYPE_CHECKING:
    from agentlake_engine.run.result import Result

__all__ = ["REPORTS", "report", "report_sql"]

_COMMON = REPORTS["activity"].dimensions
_OWN_KEYS = "; ".join(
    f"{name}: {', '.join(own)}"
    for name, each in REPORTS.items()
    if (own := [key for key in each.dimensions if key not in _COMMON])
)
_NAME = About("; ".join(f"{name}: {each.summary}" for name, each in REPORTS.items()), choices=tuple(REPORTS))
_BY = About(f"Group by {', '.join(_COMMON)} or a report's own keys ({_OWN_KEYS}), or {TOTAL} for one row", "KEY[,KEY]")
_SORT = About("Sort by this column: the largest or latest first, or text from A. Add :asc or :desc to choose", "COLUMN")
_TZ = About(
    f"The time zone of each {', '.join(PERIODS)} and date, such as Europe/Oslo or local. By default UTC", "ZONE"
)
_ALL = About("In the list of sessions, also show warm-ups and those in which nothing was asked or done")


def report(
    lake: Reader,
    name: Annotated[str, _NAME],
    *,
    by: Annotated[str | Sequence[str] | None, _BY] = None,
    sort: Annotated[str | None, _SORT] = None,
    tz: Annotated[str | None, _TZ] = None,
    all: Annotated[bool, _ALL] = False,
    group: Group | None = None,
    limit: int | None = None,
    timeout: float | None = None,
    **filters: Unpack[Filters],
) -> "Result":
    """Runs a ready-made analysis of failures, cost, activity, time, changes, sessions, secrets or health."""
    lake = lake.pinned()
    question = Question(lake, name, by, group or {}, zone_named(tz), filters, timeout)
    sql = question.statement(sort, everything=all)
    result = lake.sql(sql if limit is None else f"{sql}\nLIMIT {limit:d}", timeout=timeout)
    if chosen(filters):
        also = f"WITH {question.relations} FROM {question.report.facts}" if question.has_other_facts else ""
        result.warnings += unmatched(
            lake, filters, also=also, also_has_model=question.has_model, zone=question.zone, timeout=timeout
        )
    if name == "cost":
        sessions = covered_sessions(lake, question.columns)
        gaps = fill("gaps", relations=question.relations, sessions=sessions, conditions=question.conditions())
        result.warnings += Gaps(*lake.sql(gaps, timeout=timeout).fetchall()[0]).sentences()
    return result


def report_sql(
    lake: Reader,
    name: str,
    *,
    by: str | Sequence[str] | None = None,
    sort: str | None = None,
    tz: str | None = None,
    all: bool = False,
    group: Group | None = None,
    compared: bool = True,
    **filters: Unpack[Filters],
) -> str:
    """A report as one statement in the ``duckdb`` dialect, with no parameters.

    An empty ``by`` asks for the rows behind the numbers, or failing that their sessions. ``group`` narrows the report
    to one group, by the exact value of each key. Unless ``compared``, it spares the pass over the period before.
    """
    return Question(lake, name, by, group or {}, zone_named(tz), filters).statement(
        sort, everything=all, compared=compared
    )
