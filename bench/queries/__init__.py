"""The queries, one TOML file for each category. ``DUCKDB_QUERIES`` lists those on transcripts as plain SQL."""

import re
from pathlib import Path
from typing import Literal

import msgspec

from bench.corpus.transcripts import FIRST_SESSION_ID

_TABLE = re.compile(r"\b(swarm\.\w+|(?:sessions|messages|parts|tool_uses|token_usage)\b)")


class Query(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """One question in each engine's SQL. An engine without a form of its own is not asked."""

    name: str
    category: str
    #: For agentlake, and for plain DuckDB.
    duckdb: str
    #: For Lance, and for agentlake's pond dialect.
    pond: str | None = None
    #: Lance's SQL sees one dataset. In a join of two, this picks the second's rows, and its time is counted.
    lance_joined: str | None = None
    #: For SQLite. On agent-swarm's tables, also for agentlake's sqlite dialect.
    sqlite: str | None = None
    #: For tools without SQL, which list the sessions that hold this text.
    substring: str | None = None
    #: A BM25 search for these words. Engines score differently, so all the matches are compared, in any order, and
    #: then the best few are timed.
    ranked: str | None = None
    #: The goal that this query counts towards.
    goal: Literal["aggregate", "lookup", "tokens", "ranked", "rare word", "rare substring"] | None = None

    @property
    def tables(self) -> list[str]:
        return sorted(set(_TABLE.findall(self.duckdb)))

    @property
    def on_swarm(self) -> bool:
        return self.category == "swarm"


def _read(path: Path) -> list[Query]:
    listed = msgspec.toml.decode(path.read_text().replace("$SESSION", FIRST_SESSION_ID))
    named = [{"name": name, "category": path.stem, **forms} for name, forms in listed.items()]
    for forms in named:
        if shared := forms.pop("all", None):
            forms.update({dialect: forms.get(dialect, shared) for dialect in ("duckdb", "pond", "sqlite")})
    return msgspec.convert(named, list[Query])


QUERIES = [query for path in sorted(Path(__file__).parent.glob("*.toml")) for query in _read(path)]
#: Each has a total order, except those that call ``fts``.
DUCKDB_QUERIES = [query.duckdb for query in QUERIES if not query.on_swarm]
