"""Ready-made analyses. Each is a file in ``sql/``, which the command line and the workbench both run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agentlake.read.moments import parse_moment
from agentlake.read.reports.relations import findings, spend
from agentlake.read.reports.templates import constant, fill
from agentlake_engine.errors import UsageError

if TYPE_CHECKING:
    from agentlake.lake import Lake

_PERIODS = {
    "day": "timestamp::DATE",
    "week": "date_trunc('week', timestamp)::DATE",
    "month": "date_trunc('month', timestamp)::DATE",
}
_COLUMNS = {"agent": "source_agent", "session": "session_id", "tool": "tool_name", "error": "error_signature"}
_EVERYWHERE = (*_PERIODS, "project", "agent", "session")
#: In place of a grouping: one row for everything.
TOTAL = "total"


@dataclass(frozen=True)
class Report:
    summary: str
    #: What it can be grouped and narrowed by.
    dimensions: tuple[str, ...]
    default: tuple[str, ...] = ()
    #: The files that give its groups, and its rows one by one.
    grouped: str | None = None
    listed: str | None = None
    #: Writes the CTEs that depend on which sources the store has.
    relations: "Callable[[Lake], str]" = lambda lake: ""


REPORTS = {
    "failures": Report(
        "which tools fail, and why", ("tool", "error", *_EVERYWHERE), ("tool", "error"), "failures", "failed-calls"
    ),
    "cost": Report("tokens and estimated spend", ("model", *_EVERYWHERE), ("day",), "cost", relations=spend),
    "activity": Report("sessions, prompts and tool calls", _EVERYWHERE, ("day",), "activity"),
    "sessions": Report("each session's first prompt and totals", _EVERYWHERE, listed="sessions", relations=spend),
    "health": Report("what needs attention", ("finding", "source"), (), "health-summary", "health", findings),
}


@dataclass(frozen=True)
class Question:
    report: str
    #: None is the report's own grouping. Empty asks for the rows behind the numbers, or failing that their sessions.
    by: tuple[str, ...] | None = None
    since: str | None = None
    until: str | None = None
    #: As in a search: any part of a project's path, and an agent with its subagents.
    project: str | None = None
    agent: str | None = None
    #: Narrows it to one group, by the exact value of each dimension.
    group: dict[str, str | None] = field(default_factory=dict)


def report_sql(lake: "Lake", question: Question) -> str:
    """One statement in the ``duckdb`` dialect, with no parameters."""
    report = _checked(question)
    by = report.default if question.by is None else question.by
    file = report.grouped if by else report.listed
    if file is None:
        file, by = question.report, ("session",)
    by = tuple(dict.fromkeys(name for name in by if name != TOTAL))
    same_calls = ", ".join(_column(name) for name in by if name != "error")
    return fill(
        file,
        relations=report.relations(lake),
        keys=" ".join(f"{_PERIODS[name]} AS {name}," if name in _PERIODS else f"{_column(name)}," for name in by),
        key_names=" ".join(f"{_column(name)}," for name in by),
        newest_first=" ".join(f"{name} DESC," for name in by if name in _PERIODS),
        same_calls=same_calls and f"PARTITION BY {same_calls}",
        conditions="\n    AND ".join(_conditions(question)) or "true",
    )


def _checked(question: Question) -> Report:
    if not (report := REPORTS.get(question.report)):
        raise UsageError(f"there is no report {question.report!r}", hint=f"Name one of {', '.join(REPORTS)}.")
    if question.by and not report.grouped:
        raise UsageError(f"the {question.report} report is a list, and has no groups")
    filters = [name for name in ("project", "agent") if getattr(question, name)]
    for name in (*(name for name in question.by or () if name != TOTAL), *question.group, *filters):
        if name not in report.dimensions:
            raise UsageError(
                f"the {question.report} report has no {name!r}", hint=f"It has {', '.join(report.dimensions)}."
            )
    return report


def _column(dimension: str) -> str:
    return _COLUMNS.get(dimension, dimension)


def _conditions(question: Question) -> list[str]:
    conditions = []
    if question.since:
        conditions.append(f"timestamp >= {constant(parse_moment(question.since))}")
    if question.until:
        conditions.append(f"timestamp < {constant(parse_moment(question.until, end=True))}")
    if question.project:
        conditions.append(f"contains(lower(project), lower({constant(question.project)}))")
    if question.agent:
        conditions.append(f"starts_with(source_agent || '/', {constant(question.agent + '/')})")
    for name, value in question.group.items():
        test = "IS NULL" if value is None else f"= {constant(value)}"
        conditions.append(f"{_PERIODS.get(name, _column(name))} {test}")
    return conditions
