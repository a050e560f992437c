"""The few facts about a table's rows on which it depends what is stored of all of them."""

import sqlite3
from collections.abc import Callable

from agentlake_ingest.mirror.catalog import Relation, UnreadableError, own_faults
from agentlake_ingest.mirror.ddl import quote
from agentlake_ingest.mirror.following import Follower, key_of
from agentlake_ingest.mirror.withholding import mask_embedded

#: Given a column and what follows FROM: what it finds in any of those rows, or nothing.
Question = Callable[[sqlite3.Connection, str, str], str]


def embedded_credential(database: sqlite3.Connection, column: str, rows: str) -> str:
    values = database.execute(f"SELECT {quote(column)} FROM {rows}")
    return "found" if any(mask_embedded(value) != value for (value,) in values) else ""


def computing_fault(database: sqlite3.Connection, column: str, rows: str) -> str:
    try:
        with own_faults():
            database.execute(f"SELECT count({quote(column)}) FROM {rows}").fetchall()
    except UnreadableError as error:
        return str(error)
    return ""


def find(database: sqlite3.Connection, follower: Follower, question: Question, relation: Relation, column: str) -> str:
    """Rows in which nothing was found are not looked at again until they change."""
    key, table = key_of(question.__name__, relation.sql, column), quote(relation.name)
    changed, found = follower.changed(relation.name), follower.recall(key, str)
    if found is None or (changed and (found or relation.rowid is None)):
        found = question(database, column, table)
    elif changed:
        ranges = (f"{table} WHERE {quote(relation.rowid or '')} BETWEEN {first} AND {last}" for first, last in changed)
        found = next(filter(None, (question(database, column, rows) for rows in ranges)), "")
    follower.note(key, found)
    return found
