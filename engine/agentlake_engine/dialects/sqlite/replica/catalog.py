"""PRAGMA and EXPLAIN, which the replica answers."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress

from agentlake_engine.dialects.base import Scope
from agentlake_engine.dialects.sqlite.replica.database import Replica, Rows, column_definitions, is_harmless, refusal
from agentlake_engine.dialects.sqlite.replica.sources import as_error, described_source, replica_of
from agentlake_engine.dialects.sqlite.syntax.cursor import Cursor
from agentlake_engine.dialects.sqlite.syntax.parameters import respell
from agentlake_engine.dialects.sqlite.syntax.tokens import Token
from agentlake_engine.dialects.sqlite.syntax.tree import Scalar
from agentlake_engine.errors import Error
from agentlake_engine.sql.text import folded_name


def answer_pragma(cursor: Cursor, scope: Scope) -> Rows:
    cursor.expect("PRAGMA")
    schema, first = None, cursor.token
    name = cursor.name()
    if cursor.take("."):
        schema, first = name, cursor.token
        name = cursor.name()
    name, argument = folded_name(name), None if cursor.token.kind == "end" else cursor.peek(1).text
    replica = replica_of(described_source(schema, scope), scope)
    if argument is None and name in replica.pragmas:
        return Rows([name], [[replica.pragmas[name]]])
    if not is_harmless(name, argument):
        raise refusal(name, argument)
    sql = f"PRAGMA {cursor.sql[first.start : cursor.tokens[-1].start]}"
    found = _run(replica, sql, [], cursor.tokens, scope)
    # SQLite names no columns where it has no row to give.
    return found if found.names else _run(replica, f"SELECT * FROM pragma_{name} LIMIT 0", [], [], scope)


def answer_explain(cursor: Cursor, scope: Scope) -> Rows:
    sql, values = respell(cursor.sql, cursor.tokens, cursor.parameters, [])
    return _run(replica_of(scope.source, scope), sql, values, cursor.tokens, scope)


def syntax_error(sql: str, tokens: Sequence[Token], parameters: Mapping[Token, Scalar], scope: Scope) -> Error | None:
    """SQLite's complaint about a statement, if it has one."""
    text, values = respell(sql, tokens, parameters, [])
    try:
        replica_of(scope.source, scope).run(f"EXPLAIN {text}", values)
    except sqlite3.Error as error:
        return as_error(error, [], scope)
    return None


def mentioned_tables(tokens: Sequence[Token], replica: Replica, scope: Scope) -> dict[str, Sequence[str]]:
    """Stand-ins for the core tables and helper views that a statement may be asking about."""
    known = {folded_name(table.name) for table in scope.manifest.tables}
    tables: dict[str, Sequence[str]] = {}
    for name in {folded_name(token.content) for token in tokens} & known:
        with suppress(Error):
            if not replica.has(name):
                tables[name] = column_definitions(scope.resolve(None, name))
    return tables


def _run(replica: Replica, sql: str, values: Sequence[Scalar], tokens: Sequence[Token], scope: Scope) -> Rows:
    try:
        with replica.standing_in(mentioned_tables(tokens, replica, scope)):
            return replica.run(sql, values)
    except sqlite3.Error as error:
        raise as_error(error, [], scope) from error
