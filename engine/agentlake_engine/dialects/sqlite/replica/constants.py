"""Expressions without columns are worked out by SQLite, so that a filter compares a column with a plain constant."""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing
from functools import cache

from agentlake_engine.dialects.sqlite.values import Value, constant

#: One operation on values this small takes no time to speak of. Anything larger is left to DuckDB and its limits.
_MOST_BYTES = 10_000
_lock = threading.Lock()


def evaluate(template: str, operands: Sequence[Value]) -> Value | None:
    """One operation, with a ``?`` for each operand. None if one is not constant, or if this SQLite cannot do it."""
    if not all(operand.is_constant and not operand.collation_stated for operand in operands):
        return None
    try:
        with _lock, closing(_connection().execute(f"SELECT {template}", [each.constant for each in operands])) as found:
            return constant(found.fetchone()[0])
    except sqlite3.Error:
        return None


@cache
def _connection() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_BYTES)
    return connection
