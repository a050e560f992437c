"""SQLite: agent-swarm's database as it is, and the core tables with indexes for their keys, filters and words."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from agentlake_engine.schema.core import CORE_TABLES
from bench.peers.base import Peer, Rows, limited, plain
from bench.queries import Query
from bench.workspace import Workspace, built

_TYPES = {"INTEGER": "INTEGER", "BIGINT": "INTEGER", "BOOLEAN": "INTEGER", "DOUBLE": "REAL"}
_INDEXES = """
CREATE UNIQUE INDEX sessions_key ON sessions (session_id);
CREATE INDEX sessions_time ON sessions (created_at);
CREATE UNIQUE INDEX messages_key ON messages (session_id, message_id);
CREATE INDEX messages_time ON messages (timestamp, message_id);
CREATE INDEX messages_role ON messages (role, source_agent);
CREATE UNIQUE INDEX parts_key ON parts (session_id, message_id, id);
CREATE INDEX parts_call ON parts (session_id, call_id);
CREATE INDEX parts_tool ON parts (type, tool_name, is_failure);
CREATE INDEX tool_uses_outcome ON tool_uses (outcome);
CREATE VIRTUAL TABLE words USING fts5(search_text, content=messages, tokenize='unicode61');
CREATE VIRTUAL TABLE stems USING fts5(search_text, content=messages, tokenize='porter unicode61');
INSERT INTO words (rowid, search_text) SELECT rowid, search_text FROM messages WHERE search_text IS NOT NULL;
INSERT INTO stems (rowid, search_text) SELECT rowid, search_text FROM messages WHERE search_text IS NOT NULL;
INSERT INTO words (words) VALUES ('optimize');
INSERT INTO stems (stems) VALUES ('optimize');
ANALYZE;
"""
_FOR_READING = "PRAGMA mmap_size = 8000000000; PRAGMA cache_size = -1000000; PRAGMA temp_store = MEMORY"


class Sqlite(Peer):
    name = "sqlite"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._databases: dict[bool, sqlite3.Connection] = {}

    @classmethod
    def answers(cls, query: Query) -> bool:
        return query.sqlite is not None

    def prepare(self, query: Query) -> None:
        if query.on_swarm not in self._databases:
            core = self.workspace.path("peers", "core.sqlite")
            path = self.workspace.swarm_database() if query.on_swarm else built(core, self._load)
            database = self._databases[query.on_swarm] = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
            database.executescript(_FOR_READING)

    def run(self, query: Query, limit: int | None) -> Rows:
        return self._databases[query.on_swarm].execute(limited(query.sqlite, limit)).fetchall()

    def _load(self, path: Path) -> None:
        with closing(sqlite3.connect(path)) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
            for table in CORE_TABLES:
                columns = [f"{each.name} {_TYPES.get(each.type, 'TEXT')}" for each in table.columns if not each.hidden]
                database.execute(f"CREATE TABLE {table.name} ({', '.join(columns)})")
                insert = f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(columns))})"
                for batch in pq.ParquetFile(self.workspace.rows(table.name)).iter_batches(8192):
                    database.executemany(insert, zip(*map(_values, batch.columns), strict=True))
            database.executescript(_INDEXES)


def _values(column: pa.Array) -> list[object]:
    values: list[object] = column.to_pylist()
    return list(map(plain, values)) if pa.types.is_timestamp(column.type) else values
