"""Gathers the rows of each session, which lie scattered among those of others in the stored ``session_logs``."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import ROWID
from agentlake_ingest.commit.scratch_sql import add_view, scratch_database
from agentlake_ingest.formats.feeds import Feed
from agentlake_ingest.formats.inputs import Input, MirroredTable
from agentlake_ingest.formats.records import Event
from agentlake_ingest.formats.swarm.logs import LOG_COLUMNS, LOG_TABLE, LogRow, read_swarm_session

#: What a row costs besides its text, as bytes of the rows that it becomes.
ROW_BYTES = 600
_FIELDS = ", ".join(LogRow._fields)


@dataclass
class LogFeed(Feed):
    """One session's rows in Arrow files."""

    session_id: str
    #: In rowid order: a file, with a start and a length in it.
    slices: list[tuple[Path, int, int]] = field(default_factory=list)
    size: int = 0

    def events(self, limits: Limits) -> Iterator[Event]:
        return read_swarm_session(self.session_id, self._rows(), limits)

    def _rows(self) -> Iterator[LogRow]:
        for path, start, length in self.slices:
            with pa.memory_map(str(path)) as mapped:
                rows = pa.ipc.open_file(mapped).read_all().slice(start, length)
                columns = [rows[name].to_pylist() for name in LogRow._fields]
            yield from map(LogRow._make, zip(*columns, strict=True))


def log_fingerprints(source: Input) -> dict[str, str]:
    with _logs(source) as database:
        statement = f"SELECT session_id, sum(hash(position, {_FIELDS}))::VARCHAR FROM logs GROUP BY ALL"
        return dict(database.execute(statement).fetchall()) if database else {}


def log_feeds(source: Input, session_ids: Collection[str], scratch: Path) -> dict[str, LogFeed]:
    feeds: dict[str, LogFeed] = {}
    with _logs(source) as database:
        if not database:
            return {}
        database.register("wanted", pa.table({"session_id": list(session_ids)}))
        for file in source.mirror[LOG_TABLE].files:
            add_view(database, "log", [file])
            rows = database.sql("FROM logs SEMI JOIN wanted USING (session_id)").to_arrow_table()
            if rows.num_rows:
                _set_aside(rows, scratch / f"{secrets.token_hex(8)}.arrow", feeds)
    return feeds


def _set_aside(rows: pa.Table, path: Path, feeds: dict[str, LogFeed]) -> None:
    rows = rows.sort_by([("session_id", "ascending"), ("position", "ascending")])
    with path.open("xb") as stream, pa.ipc.new_file(stream, rows.schema) as writer:
        writer.write_table(rows)
    runs, start = pc.run_end_encode(rows["session_id"].combine_chunks()), 0
    for session_id, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
        feed = feeds.setdefault(session_id, LogFeed(session_id))
        feed.slices.append((path, start, end - start))
        feed.size += rows["content"].slice(start, end - start).nbytes + (end - start) * ROW_BYTES
        start = end


@contextmanager
def _logs(source: Input) -> Iterator[duckdb.DuckDBPyConnection | None]:
    """A database with the view ``logs``, or None if the store has no log rows of the source."""
    logs, tasks = source.mirror.get(LOG_TABLE), source.mirror.get("agent_tasks")
    if not (logs and _has(logs, "sessionId", "content", ROWID)):
        yield None
        return
    columns = [
        f'TRY_CAST(log."{stored}" AS {"BIGINT" if name == "iteration" else "VARCHAR"}) AS {name}'
        if _has(logs, stored)
        else f"NULL::VARCHAR AS {name}"
        for stored, name in zip(LOG_COLUMNS, LogRow._fields, strict=False)
    ]
    assert source.scratch
    with scratch_database(source.scratch) as database:
        add_view(database, "log", logs.files)
        agents = "SELECT NULL::VARCHAR AS task_id, NULL::VARCHAR AS agent_id"
        if tasks and _has(tasks, "id", "agentId"):
            add_view(database, "task", tasks.files)
            agents = 'SELECT id::VARCHAR AS task_id, min("agentId"::VARCHAR) AS agent_id FROM task GROUP BY ALL'
        database.execute(f"""
            CREATE VIEW logs AS
            FROM (SELECT "sessionId"::VARCHAR AS session_id, "{ROWID}" AS position, {", ".join(columns)} FROM log)
            LEFT JOIN ({agents}) USING (task_id)
            WHERE session_id IS NOT NULL
        """)
        yield database


def _has(table: MirroredTable, *columns: str) -> bool:
    """Whether there are rows, with these columns. A user may have left any of them out."""
    return bool(table.files) and table.columns >= set(columns)
