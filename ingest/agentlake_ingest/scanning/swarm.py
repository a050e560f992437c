"""Reads agent-swarm's conversations from the stored ``session_logs``, so that the two always agree."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import ROWID, Notice, Table
from agentlake_ingest.scratch_sql import add_view, scratch_database
from agentlake_ingest.sessions.feeds import Feed, read_entries
from agentlake_ingest.sessions.rows import Entry
from agentlake_ingest.sources.swarm_logs import LOG_COLUMNS, LOG_TABLE, LogRow, read_swarm_session
from agentlake_ingest.writing.draft import Draft

BATCH_ROWS = 2048
#: What a row costs besides its text, as bytes of the rows that it becomes.
ROW_BYTES = 600
_FIELDS = ", ".join(LogRow._fields)


@dataclass
class LogFeed(Feed):
    """One session's rows in an Arrow file."""

    path: Path
    session_id: str
    #: Each a batch's number, with a start and a length in it.
    slices: list[tuple[int, int, int]] = field(default_factory=list)
    size: int = 0

    def entries(self, limits: Limits) -> Iterator[Entry | Notice]:
        return read_entries(read_swarm_session(self.session_id, self._rows(), limits))

    def _rows(self) -> Iterator[LogRow]:
        for number, start, length in self.slices:
            with pa.memory_map(str(self.path)) as mapped:
                batch = pa.ipc.open_file(mapped).get_batch(number).slice(start, length)
                columns = [batch[name].to_pylist() for name in LogRow._fields]
            yield from map(LogRow._make, zip(*columns, strict=True))


def log_fingerprints(draft: Draft, source: str) -> dict[str, str]:
    with _logs(draft, source) as database:
        statement = f"SELECT session_id, sum(hash(position, {_FIELDS}))::VARCHAR FROM logs GROUP BY ALL"
        return dict(database.execute(statement).fetchall()) if database else {}


def log_feeds(draft: Draft, source: str, session_ids: Collection[str]) -> dict[str, LogFeed]:
    """Gathers each session's rows, which lie scattered among those of others."""
    path = draft.scratch() / f"{secrets.token_hex(8)}.arrow"
    feeds: dict[str, LogFeed] = {}
    with _logs(draft, source) as database:
        if not database:
            return {}
        draft.progress(f"Sorting {source}.{LOG_TABLE}", 0, None)
        database.register("wanted", pa.table({"session_id": list(session_ids)}))
        statement = "FROM logs SEMI JOIN wanted USING (session_id) ORDER BY session_id, position"
        batches = database.sql(statement).to_arrow_reader(BATCH_ROWS)
        with path.open("xb") as stream, pa.ipc.new_file(stream, batches.schema) as writer:
            for number, batch in enumerate(batches):
                writer.write_batch(batch)
                runs, start = pc.run_end_encode(batch["session_id"]), 0
                for session_id, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
                    feed = feeds.setdefault(session_id, LogFeed(path, session_id))
                    feed.slices.append((number, start, end - start))
                    feed.size += batch["content"].slice(start, end - start).nbytes + (end - start) * ROW_BYTES
                    start = end
    return feeds


@contextmanager
def _logs(draft: Draft, source: str) -> Iterator[duckdb.DuckDBPyConnection | None]:
    """A database with the view ``logs``, or None if the store has no log rows of the source."""
    tables = {table.name: table for table in draft.source_tables(source)}
    logs, tasks = tables.get(LOG_TABLE), tables.get("agent_tasks")
    if not (logs and _has(logs, "sessionId", "content", ROWID)):
        yield None
        return
    columns = [
        f'TRY_CAST(log."{stored}" AS {"BIGINT" if name == "iteration" else "VARCHAR"}) AS {name}'
        if _has(logs, stored)
        else f"NULL::VARCHAR AS {name}"
        for stored, name in zip(LOG_COLUMNS, LogRow._fields, strict=False)
    ]
    with scratch_database(draft) as database:
        add_view(database, "log", draft, logs.segments)
        agents = "SELECT NULL::VARCHAR AS task_id, NULL::VARCHAR AS agent_id"
        if tasks and _has(tasks, "id", "agentId"):
            add_view(database, "task", draft, tasks.segments)
            agents = 'SELECT id::VARCHAR AS task_id, min("agentId"::VARCHAR) AS agent_id FROM task GROUP BY ALL'
        database.execute(f"""
            CREATE VIEW logs AS
            FROM (SELECT "sessionId"::VARCHAR AS session_id, "{ROWID}" AS position, {", ".join(columns)} FROM log)
            LEFT JOIN ({agents}) USING (task_id)
            WHERE session_id IS NOT NULL
        """)
        yield database


def _has(table: Table, *columns: str) -> bool:
    """Whether there are rows, with these columns. A user may have left any of them out."""
    return bool(table.segments) and {column.name for column in table.columns} >= set(columns)
