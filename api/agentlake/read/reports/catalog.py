"""The reports, and the keys that they can be grouped by. Each report is an entry here and a file in ``sql/``."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from agentlake.read import Reader
from agentlake.read.reports import relations, secrets

PERIODS = ("day", "week", "month")
#: In place of a grouping: one row for everything.
TOTAL = "total"

_COLUMNS = {
    "agent": "source_agent",
    "session": "session_id",
    "user": "user_name",
    "root": "root_session_id",
    "commit": "commit_sha",
    "tool": "tool_name",
    "error": "error_signature",
    "secret": "secret_id",
}
_EVERYWHERE = (*PERIODS, "project", "agent", "session", "user", "machine", "repo", "branch", "root")
_OF_CALLS = ("tool", "program", "mcp_server")


class Report(NamedTuple):
    summary: str
    #: What it can be grouped and narrowed by.
    dimensions: tuple[str, ...]
    #: Writes the CTEs that it reads, with the columns that are asked for. ``facts`` has the rows that it sums.
    relations: Callable[[Reader, Sequence[str]], str]
    facts: str
    default: tuple[str, ...] = ()
    #: The files that give its groups, and its rows one by one, each with its ``ORDER BY``.
    grouped: tuple[str, str] | None = None
    listed: tuple[str, str] | None = None
    #: The column that is compared with the period before, and how it follows from the facts.
    measure: tuple[str, str] | None = None
    #: The columns that a narrow terminal does without, in the order in which they go.
    minor: tuple[str, ...] = ()
    #: Writes a further CTE, for which it must search the store. It gets the filters' conditions, and a timeout.
    search: Callable[[Reader, Sequence[str], Sequence[str], float | None], str] | None = None


REPORTS = {
    "failures": Report(
        "which tools fail, and why",
        (*_OF_CALLS, "error", "model", *_EVERYWHERE),
        relations.uses,
        "uses",
        default=("tool", "error"),
        grouped=("failures", "failures DESC"),
        listed=("failed-calls", "timestamp DESC, session_id, message_id, call_id"),
        measure=("failures", "count(*) FILTER (outcome = 'error')"),
        minor=("example_message", "previous_failures", "last_seen", "sessions", "calls"),
    ),
    "cost": Report(
        "tokens and estimated spend",
        ("model", *_EVERYWHERE),
        relations.spend,
        "spend",
        default=("day",),
        grouped=("cost", "cost_usd DESC NULLS LAST"),
        measure=("cost_usd", "round(sum(cost_usd), 6)"),
        minor=("previous_cost_usd", "reasoning_tokens", "cache_write_tokens", "cache_read_tokens", "input_tokens"),
    ),
    "activity": Report(
        "sessions, prompts and tool calls",
        _EVERYWHERE,
        relations.happenings,
        "happenings",
        default=("day",),
        grouped=("activity", "messages DESC"),
        measure=("messages", "count(*) FILTER (is_message)"),
        minor=("previous_messages", "first_seen"),
    ),
    "time": Report(
        "active time, the length of turns, and time lost to failures",
        (*_OF_CALLS, "model", *_EVERYWHERE),
        relations.moments,
        "moments",
        default=("day",),
        grouped=("time", "active_ms DESC NULLS LAST, tool_ms DESC NULLS LAST"),
        measure=("active_ms", "sum(turn_ms)"),
        minor=("previous_active_ms", "sessions", "rate_limits", "tool_calls", "failures", "p95_turn_ms", "compactions"),
    ),
    "changes": Report(
        "files, lines, commits and pull requests, with their cost",
        ("file", "commit", "kind", *_EVERYWHERE),
        relations.changes,
        "changes",
        default=("repo",),
        grouped=("changes", "lines_added DESC NULLS LAST"),
        listed=("changed", "timestamp DESC, session_id, message_id, call_id, file"),
        measure=("lines_added", "sum(lines_added)"),
        minor=("previous_lines_added", "sessions", "edits", "pushes", "unpriced_tokens"),
    ),
    "sessions": Report(
        "each session's title, first prompt and totals",
        _EVERYWHERE,
        relations.named_sessions,
        "spend",
        listed=("sessions", "last_seen DESC, session_id"),
        minor=(
            *("user_name", "repo", "kind", "cost_with_subagents_usd", "active_ms", "turns", "messages"),
            *("source_agent", "unpriced_tokens", "project", "failures", "tool_calls", "last_seen"),
        ),
    ),
    "secrets": Report(
        "which keys, tokens and passwords were seen, where and when, without showing any",
        ("kind", "secret", "place", "tool", *_EVERYWHERE),
        secrets.texts,
        "sightings",
        default=("kind", "secret"),
        grouped=("secrets", "last_seen DESC NULLS LAST"),
        listed=("sightings", "timestamp DESC NULLS LAST, session_id, message_id, place, kind, secret_id, tool_name"),
        minor=("secrets", "example_message", "first_seen", "source_agent", "project", "tool_name", "sessions"),
        search=secrets.sightings,
    ),
    "health": Report(
        "what needs attention",
        ("finding", "source"),
        relations.findings,
        "findings",
        grouped=("health-summary", "min(urgency)"),
        listed=("health", "urgency, finding, source, timestamp DESC, subject, detail"),
        minor=("timestamp", "source", "session_id"),
    ),
}


def column_of(dimension: str) -> str:
    return _COLUMNS.get(dimension, dimension)
