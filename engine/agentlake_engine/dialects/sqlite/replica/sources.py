"""Finds the replica for a statement, and turns SQLite's errors into ours."""

import sqlite3
import threading
from collections.abc import Sequence

from agentlake_engine.dialects.base import Scope
from agentlake_engine.dialects.sqlite.replica.database import READ_ONLY, Replica, column_definitions
from agentlake_engine.errors import Error, ParseError, QueryError, RefusedError, UnknownTableError, UnsupportedError
from agentlake_engine.schema import hints
from agentlake_engine.schema.core import CORE_TABLES
from agentlake_engine.sql.text import folded_name, identifier
from agentlake_engine.store.manifest import CORE, SchemaEntry, SqliteSchema, Table

_MOST_REPLICAS = 8
_replicas: dict[str, Replica] = {}
_lock = threading.Lock()

_SYNTAX_SIGNS = ("syntax error", "incomplete input", "unrecognized token")
_OTHER_DIALECT = "This is SQLite's dialect. For DuckDB's syntax and functions, use the duckdb dialect."


def replica_of(source: str | None, scope: Scope) -> Replica:
    """Without a SQLite source, it holds the core tables."""
    found = scope.manifest.source(source) if source else None
    key = found.schema.checksum if found and found.schema else CORE
    with _lock:
        if key not in _replicas:
            if len(_replicas) == _MOST_REPLICAS:
                del _replicas[next(iter(_replicas))]
            _replicas[key] = Replica(scope.sqlite_schema(source) if source and key != CORE else _core_schema())
        return _replicas[key]


def described_source(schema: str | None, scope: Scope) -> str | None:
    """The source that sqlite_master or a PRAGMA means, with or without a schema before it."""
    names = {folded_name(source.name): source.name for source in scope.manifest.sources if source.schema}
    if schema and folded_name(schema) not in ("main", "temp"):
        if folded_name(schema) not in (*names, CORE):
            raise UnknownTableError(f"unknown database {schema}", hint=f"There are: {', '.join([CORE, *names])}.")
        return names.get(folded_name(schema))
    if scope.source is None and len(names) > 1:
        raise UnknownTableError(
            f"the catalog could be that of {' or '.join(names.values())}",
            hint="Write the source before it, as in swarm.sqlite_master, or choose one with --source.",
        )
    return scope.source


def as_error(error: sqlite3.Error, tables: Sequence[Table], scope: Scope) -> Error:
    message = str(error)
    if message.startswith("no such column: "):
        return hints.unknown_column(message.removeprefix("no such column: "), tables, scope.manifest)
    if message.startswith("no such table: "):
        return UnknownTableError(message)
    if message.startswith("not authorized"):
        return RefusedError(READ_ONLY)
    if message == "interrupted":
        return UnsupportedError(
            "the query on SQLite's catalog takes too long or gives too much", hint="Ask about fewer tables at once."
        )
    if any(sign in message for sign in _SYNTAX_SIGNS):
        return ParseError(message, hint=_OTHER_DIALECT)
    return QueryError(message, hint=_OTHER_DIALECT if message.startswith("no such function") else None)


def refused_full_text() -> UnsupportedError:
    return UnsupportedError(
        "SQLite's full-text search (MATCH, bm25, highlight, snippet) is not available on a snapshot",
        hint="Write FROM fts('table', 'words') ORDER BY _score DESC, or WHERE contains_tokens(column, 'words').",
    )


def _core_schema() -> SqliteSchema:
    def entry(table: Table) -> SchemaEntry:
        sql = f"CREATE TABLE {identifier(table.name)} ({', '.join(column_definitions(table))})"
        return SchemaEntry(type="table", name=table.name, tbl_name=table.name, rootpage=0, sql=sql)

    return SqliteSchema(entries=tuple(map(entry, CORE_TABLES)))
