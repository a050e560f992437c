"""The filters that searches and reports share, and the warning for one that matches nothing."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from typing import Annotated, Any, NamedTuple, TypedDict

from agentlake.read import Reader
from agentlake.read.options import About
from agentlake_engine.errors import UsageError
from agentlake_engine.settings import TZ
from agentlake_engine.sql.text import literal

Moment = str | date | datetime

_AGO = re.compile(r"([0-9]+) ?([hdw])")
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_VALUES_LISTED = 12


class Filters(TypedDict, total=False):
    """Each has its test in ``_TESTS``. None and an empty text choose everything."""

    project: Annotated[str | None, About("Any part of the project's path, in any case", "TEXT")]
    agent: Annotated[str | None, About("An agent such as claude-code or codex-cli, with its subagents", "NAME")]
    user: Annotated[str | None, About("The person whose sessions they are, in any case", "NAME")]
    repo: Annotated[str | None, About("A repository, such as shop or acme/shop, in any case", "NAME")]
    branch: Annotated[str | None, About("A git branch's name", "NAME")]
    model: Annotated[
        str | None, About("Any part of a model's name: its own cost, or else the sessions that used it", "TEXT")
    ]
    since: Annotated[Moment | None, About("From this date or ISO time on, or for a span such as 7d", "TIME")]
    until: Annotated[Moment | None, About("Up to this date, ISO time or span ago; a date is included", "TIME")]


class Exactly(str):
    """A filter's value that was chosen from a list, and so matches only itself."""


class _Test(NamedTuple):
    column: str
    #: Writes the condition, from the column and the filter's value.
    condition: Callable[[str, Any], str]
    #: One that has every value of the column.
    values: str = "core.sessions"


def _contains(column: str, text: str) -> str:
    return f"contains(lower({column}), lower({constant(text)}))"


_TESTS = {
    "project": _Test("project", _contains),
    "agent": _Test("source_agent", lambda column, name: f"starts_with({column} || '/', {constant(name + '/')})"),
    "user": _Test("user_name", lambda column, name: f"lower({column}) = lower({constant(name)})"),
    "repo": _Test(
        "repo", lambda column, name: f"ends_with('/' || lower({column}), lower({constant('/' + name.strip('/'))}))"
    ),
    "branch": _Test(
        "branch",
        lambda column, name: f"{column} = {constant(name)}",
        f"({' UNION '.join(f'SELECT branch FROM core.{each}' for each in ('session_stats', 'token_usage', 'turns'))})",
    ),
    "model": _Test("model", _contains, "core.token_usage"),
    "since": _Test("timestamp", lambda column, moment: f"{column} >= {constant(moment)}"),
    "until": _Test("timestamp", lambda column, moment: f"{column} < {constant(moment)}"),
}
PERIOD = ("since", "until")


def chosen(filters: Filters) -> dict[str, Any]:
    if unknown := sorted(filters.keys() - _TESTS.keys()):
        raise TypeError(f"there is no option {unknown[0]!r}; the filters are {', '.join(_TESTS)}")
    return {name: value for name, value in filters.items() if value}


def conditions(filters: Filters, table: str = "", zone: str = "UTC", *, has_model: bool = False) -> list[str]:
    """In the ``duckdb`` dialect, with no parameters. Rows that have no model go by those that their session used."""
    session = f"{table}.session_id" if table else "session_id"
    return [
        f"{session} IN (SELECT session_id FROM core.token_usage WHERE {_condition(name, value)})"
        if name == "model" and not has_model
        else _condition(name, value, table, zone)
        for name, value in chosen(filters).items()
    ]


def values_of(name: str) -> tuple[str, str]:
    """A filter's column, and the rows in which to find its values."""
    return _TESTS[name].column, _TESTS[name].values


def unmatched(
    lake: Reader,
    filters: Filters,
    *,
    also: str = "",
    also_has_model: bool = False,
    zone: str = "UTC",
    timeout: float | None = None,
) -> tuple[str, ...]:
    """A warning for each filter that by itself leaves nothing. ``also`` is a query for rows outside any session."""

    def known_instead(table: str, column: str, tests: list[str], known: str) -> list[Any] | None:
        """None if some row passes the tests."""
        others = f" UNION ALL SELECT {column} FROM ({also})" * bool(also and (column != "model" or also_has_model))
        rows = f"(SELECT {column} FROM {table}{others})"
        if lake.sql(f"SELECT 1 FROM {rows} WHERE {' AND '.join(tests)} LIMIT 1", timeout=timeout).fetchall():
            return None
        return [value for (value,) in lake.sql(f"SELECT {known} FROM {rows}", timeout=timeout).fetchall()]

    given, warnings = chosen(filters), []
    period = {name: given.pop(name) for name in PERIOD if name in given}
    for name, value in given.items():
        column, table = values_of(name)
        if (values := known_instead(table, column, [_condition(name, value)], f"DISTINCT {column}")) is not None:
            warnings.append(f"no {name} matches {value!r}. The store has {_listed(str(value), values)}.")
    tests = [_condition(name, value, zone=zone) for name, value in period.items()]
    if tests and (
        ends := known_instead("core.messages", "timestamp", tests, "unnest([min(timestamp), max(timestamp)])")
    ):
        asked = " and ".join(f"{name} {value}" for name, value in period.items())
        held = f"runs from {ends[0]:%Y-%m-%d} to {ends[1]:%Y-%m-%d} (UTC)" if ends[0] else "has no messages"
        warnings.append(f"nothing happened {asked}. The store {held}.")
    return tuple(warnings)


def parse_moment(moment: Moment, *, end: bool = False, zone: str = "UTC") -> datetime:
    """An ISO date or time, in the zone unless it names its own, or a span back from now such as ``7d``.

    With ``end`` it is a bound to stay below, so a date alone takes in that whole day.
    """
    import pytz

    text = (moment if isinstance(moment, str) else moment.isoformat()).strip()
    try:
        if ago := _AGO.fullmatch(text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        parsed = datetime.fromisoformat(text)
        if end and len(text) <= len("YYYY-MM-DD"):
            parsed += timedelta(days=1)
        return (parsed if parsed.tzinfo else pytz.timezone(zone).localize(parsed)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time", hint="Write 2026-06-01, 2026-06-01T14:30+02:00, or a span such as 12h, 7d or 4w."
        ) from None


def zone_named(name: str | None) -> str:
    """The zone's own name. ``local`` is this machine's, and None is that of ``AGENTLAKE_TZ``, or else UTC."""
    import pytz

    name = (name or TZ.read() or "UTC").strip()
    if name.lower() == "local":
        name = _local_zone()
    try:
        return str(pytz.timezone(name))
    except pytz.UnknownTimeZoneError:
        raise UsageError(
            f"there is no time zone {name[:100]!a}",
            hint="Write a name such as Europe/Oslo or America/Denver, or local.",
        ) from None


def constant(value: str | int | datetime | None) -> str:
    """Text has its control characters as ``chr()``, which neither indenting nor a terminal can alter."""
    if isinstance(value, datetime):
        return f"TIMESTAMPTZ '{value.astimezone(UTC).isoformat(' ')}'"
    if not isinstance(value, str):
        return "NULL" if value is None else str(value)
    runs = [
        literal("".join(run)) if printable else " || ".join(f"chr({ord(character)})" for character in run)
        for printable, run in groupby(value, str.isprintable)
    ]
    return literal(value) if value.isprintable() else f"({' || '.join(runs)})"


def valid_text(text: str) -> str:
    """A terminal in another encoding gives an argument that no stored text can equal."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise UsageError(f"{text!a} is not valid UTF-8", hint="Set the terminal's encoding to UTF-8.") from None
    return text


def _condition(name: str, value: Any, table: str = "", zone: str = "UTC") -> str:
    column, condition, _ = _TESTS[name]
    column = f"{table}.{column}" if table else column
    if isinstance(value, Exactly):
        return f"{column} = {constant(valid_text(value))}"
    value = valid_text(value) if isinstance(value, str) else value
    return condition(column, parse_moment(value, end=name == "until", zone=zone) if name in PERIOD else value)


def _local_zone() -> str:
    """Python knows the machine's offset, and not the name of its zone."""
    import duckdb

    with duckdb.connect() as database:
        return str(database.sql("SELECT current_setting('TimeZone')").fetchall()[0][0])


def _listed(wanted: str, values: list[str | None]) -> str:
    """The likest first."""
    from difflib import SequenceMatcher

    known = sorted(filter(None, values))
    known.sort(key=lambda value: -SequenceMatcher(None, wanted[:200].lower(), value.lower()).ratio())
    more = f" and {len(known) - _VALUES_LISTED:,} more" * (len(known) > _VALUES_LISTED)
    return ", ".join(known[:_VALUES_LISTED]) + more or "none"
