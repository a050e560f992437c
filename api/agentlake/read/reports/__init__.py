"""Ready-made analyses. Each is an entry of ``REPORTS`` and a file in ``sql/``, which every surface runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, NamedTuple, Unpack

from agentlake.read import Reader
from agentlake.read.filters import PERIOD, Filters, chosen, conditions, constant, unmatched
from agentlake.read.options import About
from agentlake.read.reports.relations import covered_sessions, findings, spend
from agentlake.read.reports.templates import fill
from agentlake_engine.errors import UsageError
from agentlake_ingest.report import Gaps

if TYPE_CHECKING:
    from agentlake_engine.run.result import Result

_PERIODS = {
    "day": "{}::DATE",
    "week": "date_trunc('week', {})::DATE",
    "month": "date_trunc('month', {})::DATE",
}
_COLUMNS = {"agent": "source_agent", "session": "session_id", "tool": "tool_name", "error": "error_signature"}
_EVERYWHERE = (*_PERIODS, "project", "agent", "session")
#: In place of a grouping: one row for everything.
TOTAL = "total"


class Report(NamedTuple):
    summary: str
    #: What it can be grouped and narrowed by.
    dimensions: tuple[str, ...]
    default: tuple[str, ...] = ()
    #: The files that give its groups, and its rows one by one.
    grouped: str | None = None
    listed: str | None = None
    #: Writes the CTEs that depend on which sources the store has.
    relations: Callable[[Reader], str] | None = None
    #: Of those, the one with rows that need not belong to a session.
    facts: str = ""
    #: The columns that a narrow terminal does without, in the order in which they go.
    minor: tuple[str, ...] = ()


REPORTS = {
    "failures": Report(
        "which tools fail, and why",
        ("tool", "error", *_EVERYWHERE),
        default=("tool", "error"),
        grouped="failures",
        listed="failed-calls",
        minor=("example_message", "last_seen", "sessions", "calls"),
    ),
    "cost": Report(
        "tokens and estimated spend",
        ("model", *_EVERYWHERE),
        default=("day",),
        grouped="cost",
        relations=spend,
        facts="spend",
    ),
    "activity": Report("sessions, prompts and tool calls", _EVERYWHERE, default=("day",), grouped="activity"),
    "sessions": Report(
        "each session's first prompt and totals",
        _EVERYWHERE,
        listed="sessions",
        relations=spend,
        minor=("messages", "source_agent", "unpriced_tokens", "project", "failures", "tool_calls"),
    ),
    "health": Report(
        "what needs attention",
        ("finding", "source"),
        grouped="health-summary",
        listed="health",
        relations=findings,
        facts="findings",
        minor=("timestamp", "source", "session_id"),
    ),
}
_NAME = About("; ".join(f"{name}: {each.summary}" for name, each in REPORTS.items()), choices=tuple(REPORTS))
_KEYS = "; ".join(f"{name}: {', '.join(each.dimensions)}" for name, each in REPORTS.items() if each.grouped)
_BY = About(f"Group by these, or {TOTAL} for one row ({_KEYS})", "KEY[,KEY]")

Group = Mapping[str, str | None]


def report(
    lake: Reader,
    name: Annotated[str, _NAME],
    *,
    by: Annotated[str | Sequence[str] | None, _BY] = None,
    group: Group | None = None,
    limit: int | None = None,
    timeout: float | None = None,
    **filters: Unpack[Filters],
) -> "Result":
    """Runs a ready-made analysis of failures, cost, activity, sessions or the store's health."""
    lake = lake.pinned()
    sql = report_sql(lake, name, by=by, group=group, **filters)
    result = lake.sql(sql if limit is None else f"{sql}\nLIMIT {limit:d}", timeout=timeout)
    if chosen(filters):
        report = REPORTS[name]
        also = f"WITH {report.relations(lake)} FROM {report.facts}" if report.relations and report.facts else ""
        result.warnings += unmatched(lake, filters, also=also, timeout=timeout)
    if name == "cost":
        narrowed = _narrowed(group, filters)
        gaps = fill("gaps", relations=spend(lake), sessions=covered_sessions(lake), conditions=narrowed)
        result.warnings += Gaps(*lake.sql(gaps, timeout=timeout).fetchall()[0]).sentences()
    return result


def report_sql(
    lake: Reader,
    name: str,
    *,
    by: str | Sequence[str] | None = None,
    group: Group | None = None,
    tz: str = "UTC",
    **filters: Unpack[Filters],
) -> str:
    """A report as one statement in the ``duckdb`` dialect, with no parameters.

    An empty ``by`` asks for the rows behind the numbers, or failing that their sessions. ``group`` narrows the report
    to one group, by the exact value of each key. ``tz`` is the time zone in which a day begins.
    """
    if by is not None:
        by = [key.strip() for keys in ([by] if isinstance(by, str) else by) for key in keys.split(",")]
    report = _checked(name, by, [*(group or ()), *(key for key in chosen(filters) if key not in PERIOD)])
    by = report.default if by is None else by
    file = report.grouped if by else report.listed
    if file is None:
        file, by = name, ("session",)
    by = tuple(dict.fromkeys(key for key in by if key != TOTAL))
    same_calls = ", ".join(_column(key) for key in by if key != "error")
    periods = _periods(tz)
    return fill(
        file,
        relations=report.relations(lake) if report.relations else "",
        keys=" ".join(f"{periods[key]} AS {key}," if key in _PERIODS else f"{_column(key)}," for key in by),
        key_names=" ".join(f"{_column(key)}," for key in by),
        newest_first=" ".join(f"{key} DESC," for key in by if key in _PERIODS),
        same_calls=same_calls and f"PARTITION BY {same_calls}",
        conditions=_narrowed(group, filters, tz),
    )


def _periods(tz: str) -> dict[str, str]:
    moment = "timestamp" if tz == "UTC" else f"timezone({constant(tz)}, timestamp)"
    return {key: period.format(moment) for key, period in _PERIODS.items()}


def _narrowed(group: Group | None, filters: Filters, tz: str = "UTC") -> str:
    tests = [
        f"{_periods(tz).get(key, _column(key))} {'IS NULL' if value is None else f'= {constant(value)}'}"
        for key, value in (group or {}).items()
    ]
    return "\n    AND ".join([*conditions(filters), *tests]) or "true"


def _checked(name: str, by: Sequence[str] | None, narrowed_by: list[str]) -> Report:
    if not (report := REPORTS.get(name)):
        raise UsageError(f"there is no report {name!r}", hint=f"Name one of {', '.join(REPORTS)}.")
    if by and not report.grouped:
        raise UsageError(f"the {name} report is a list, and has no groups")
    for key in (*(key for key in by or () if key != TOTAL), *narrowed_by):
        if key not in report.dimensions:
            raise UsageError(f"the {name} report has no {key!r}", hint=f"It has {', '.join(report.dimensions)}.")
    return report


def _column(dimension: str) -> str:
    return _COLUMNS.get(dimension, dimension)
