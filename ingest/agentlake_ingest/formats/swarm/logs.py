"""The conversations in agent-swarm's ``session_logs``, whose Claude rows are Claude Code's stream output."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import ROWID, Notice
from agentlake_ingest.formats.claude.messages import ClaudeMessages
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.records import Event, Json, Session
from agentlake_ingest.formats.sqlite_rows import parse_cell
from agentlake_ingest.formats.values import UnreadableError, parse_time, present

AGENT = "agent-swarm"
LOG_TABLE = "session_logs"
#: The columns of that table that fill a :class:`LogRow`, in its order.
LOG_COLUMNS = ("id", "taskId", "iteration", "cli", "content", "createdAt")
TASK_COLUMNS = ("id", "agentId")


class LogRow(NamedTuple):
    id: str
    task_id: str | None
    iteration: int | None
    cli: str | None
    content: str | None
    created_at: str | None
    #: From the task's row in ``agent_tasks``.
    agent_id: str | None = None


def log_files(source: Input) -> list[str]:
    return _files(source, LOG_TABLE, "sessionId", "content", ROWID)


def task_files(source: Input) -> list[str]:
    return _files(source, "agent_tasks", *TASK_COLUMNS)


def _files(source: Input, name: str, *columns: str) -> list[str]:
    """A user may have left the table or any of those columns out."""
    table = source.mirror.get(name)
    return table.files if table and table.columns >= set(columns) else []


def read_swarm_session(session_id: str, rows: Iterable[LogRow], limits: Limits) -> Iterator[Event]:
    """Streams one session from its rows, in rowid order. With no Claude record among them, there is only a notice."""
    faults: Counter[str] = Counter()
    records = _claude_records(rows, limits, faults)
    if first := next(records, None):
        session = _session(session_id, *first)
        yield session
        messages = ClaudeMessages()
        for row, record in chain([first], records):
            timestamp = parse_time(row.created_at)
            if timestamp is None:
                faults["createdAt is not a time, so the session's is used"] += 1
            source = present(**_owners(row), log_id=row.id, iteration=row.iteration, raw_type=record.get("type"))
            if message := messages.message(record, f"{session_id}:{row.id}", timestamp or session.created_at, source):
                yield message
    for fault, count in faults.items():
        yield Notice(place=LOG_TABLE, message=fault, count=count)


def _claude_records(rows: Iterable[LogRow], limits: Limits, faults: Counter[str]) -> Iterator[tuple[LogRow, Json]]:
    for row in rows:
        try:
            if row.cli != "claude":
                raise UnreadableError(f"its cli is {row.cli}, not claude")
            yield row, parse_cell(row.content, limits)
        except UnreadableError as error:
            faults[f"a row is in {LOG_TABLE} only, not in messages: {error}"] += 1


def _session(session_id: str, row: LogRow, record: Json) -> Session:
    cwd = record.get("cwd")
    return Session(
        id=session_id,
        source_agent=AGENT,
        created_at=parse_time(row.created_at) or 0,
        project=cwd if isinstance(cwd, str) and cwd else AGENT,
        options={"source": present(adapter=AGENT, **_owners(row))},
    )


def _owners(row: LogRow) -> Json:
    return {"task_id": row.task_id, "agent_id": row.agent_id}
