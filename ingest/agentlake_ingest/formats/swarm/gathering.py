"""Gathers the rows of each session, which lie scattered among those of others in the stored ``session_logs``."""

import secrets
from collections.abc import Collection, Iterator, Sequence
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
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.records import Event
from agentlake_ingest.formats.swarm.logs import LOG_COLUMNS, LOG_TABLE, LogRow, read_swarm_session, task_files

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


def log_digests(source: Input, files: Sequence[str]) -> Iterator[dict[str, int]]:
    """For each of those files of the logs: the sum of the hashes of each session's rows there."""
    statement = f"SELECT session_id, (sum(hash(position, {_FIELDS})) % {1 << 64})::UBIGINT FROM logs GROUP BY ALL"
    with _logs(source, files) as database:
        for file in files:
            add_view(database, "log", [file])
            yield dict(database.execute(statement).fetchall())


def log_feeds(source: Input, files: Sequence[str], session_ids: Collection[str], scratch: Path) -> dict[str, LogFeed]:
    """From those files of the logs."""
    feeds: dict[str, LogFeed] = {}
    with _logs(source, files) as database:
        database.register("wanted", pa.table({"session_id": list(session_ids)}))
        for file in files:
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
def _logs(source: Input, files: Sequence[str]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database whose view ``logs`` shows the view ``log``, which may be any of the files, with the tasks' agents."""
    stored = source.mirror[LOG_TABLE].columns
    columns = [
        f'TRY_CAST(log."{column}" AS {"BIGINT" if name == "iteration" else "VARCHAR"}) AS {name}'
        if column in stored
        else f"NULL::VARCHAR AS {name}"
        for column, name in zip(LOG_COLUMNS, LogRow._fields, strict=False)
    ]
    assert source.scratch
    with scratch_database(source.scratch) as database:
        add_view(database, "log", files)
        agents = "SELECT NULL::VARCHAR AS task_id, NULL::VARCHAR AS agent_id"
        if "taskId" in stored and (tasks := task_files(source)):
            add_view(database, "task", tasks)
            agents = """SELECT id::VARCHAR AS task_id, min("agentId"::VARCHAR) AS agent_id FROM task
                WHERE id::VARCHAR IN (SELECT "taskId"::VARCHAR FROM log) GROUP BY ALL"""
        database.execute(f"""
            CREATE TABLE agents AS {agents};
            CREATE VIEW logs AS
            FROM (SELECT "sessionId"::VARCHAR AS session_id, "{ROWID}" AS position, {", ".join(columns)} FROM log)
            LEFT JOIN agents USING (task_id)
            WHERE session_id IS NOT NULL
        """)
        yield database
