"""Plain DuckDB, over one unsorted Parquet file for each table."""

import duckdb

from agentlake_engine.sql.text import literal
from bench.peers.base import Peer, Rows, limited
from bench.queries import Query
from bench.workspace import Workspace

_SETUP = r"""
SET TimeZone = 'UTC';
SET parquet_metadata_cache = true;
CREATE SCHEMA swarm;
CREATE MACRO contains_tokens(text, word) AS
  contains(lower(text), word) AND regexp_matches(text, '(?i)(^|[^\pL\pN])' || word || '($|[^\pL\pN])');
"""


class PlainDuckdb(Peer):
    name = "duckdb"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._database = duckdb.connect(config={"temp_directory": str(workspace.path("peers", "spill"))})
        self._database.execute(_SETUP)

    @classmethod
    def answers(cls, query: Query) -> bool:
        return not query.ranked

    def prepare(self, query: Query) -> None:
        for table in query.tables:
            path = literal(str(self.workspace.rows(table)))
            self._database.execute(f"CREATE VIEW IF NOT EXISTS {table} AS FROM read_parquet({path})")

    def run(self, query: Query, limit: int | None) -> Rows:
        return self._database.execute(limited(query.duckdb, limit)).fetchall()
