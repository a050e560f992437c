"""agentlake, through its Python API.

A repeat finds its statement compiled, as SQLite's does.
It covers the snapshot, the index, DuckDB and fetching the rows.
"""

from itertools import count

import agentlake
from bench.peers.base import Peer, Rows, limited
from bench.queries import Query
from bench.results import OURS
from bench.workspace import Workspace

_SERIAL = count()


def fresh(sql: str) -> str:
    """The statement as text never seen before, which has to be translated and compiled."""
    return f"{sql} /* {next(_SERIAL)} */"


class Agentlake(Peer):
    """In the dialect that the goals are judged in: sqlite on agent-swarm's tables, and duckdb on transcripts."""

    name = OURS

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._lakes: dict[bool, agentlake.Lake] = {}

    @classmethod
    def answers(cls, query: Query) -> bool:
        return True

    @classmethod
    def dialect(cls, query: Query) -> str:
        return "sqlite" if query.on_swarm else "duckdb"

    def prepare(self, query: Query) -> None:
        if query.on_swarm not in self._lakes:
            self._lakes[query.on_swarm] = agentlake.open(self.workspace.store(swarm=query.on_swarm))

    def run(self, query: Query, limit: int | None) -> Rows:
        dialect = self.dialect(query)
        sql = limited(getattr(query, dialect), limit)
        return self._lakes[query.on_swarm].sql(sql, dialect=dialect).fetchall()


class PondDialect(Agentlake):
    name = "agentlake-pond"

    @classmethod
    def answers(cls, query: Query) -> bool:
        return query.pond is not None

    @classmethod
    def dialect(cls, query: Query) -> str:
        return "pond"


class DuckdbDialect(Agentlake):
    """Shows what the sqlite dialect costs."""

    name = "agentlake-duckdb"

    @classmethod
    def answers(cls, query: Query) -> bool:
        return query.on_swarm

    @classmethod
    def dialect(cls, query: Query) -> str:
        return "duckdb"
