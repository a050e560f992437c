"""Finds the rows of given sessions in a SQLite table, whatever columns and indexes it has."""

import math
import sqlite3
from collections.abc import Collection, Iterable
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.records import Json
from agentlake_ingest.formats.values import UnreadableError, in_one_line, parse_object

#: The values by which one row is fetched.
Locator = tuple[Any, ...]

_FIND_TABLE = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND lower(name) = ?"
_pack = msgspec.msgpack.Encoder().encode


class SessionTable:
    """A table whose rows belong to sessions. One that does not exist has no columns and no rows."""

    def __init__(self, database: sqlite3.Connection, name: str, *session_columns: str) -> None:
        """The first of ``session_columns`` that the table has holds the session's id."""
        self._database = database
        listed = database.execute(_FIND_TABLE, [name]).fetchone()
        self.name: str = listed[0] if listed else name
        described = database.execute("SELECT name, pk FROM pragma_table_xinfo(?)", [name]).fetchall() if listed else []
        self.columns = [column.lower() for column, _ in described]
        self._primary_key = [_quoted(column) for column, in_key in described if in_key]
        self._session_column = self.first_of(*session_columns)
        self._locator = self._locating_columns() if self else []
        self._fetch = f"SELECT * FROM {_quoted(name)} WHERE {' AND '.join(f'{each} = ?' for each in self._locator)}"

    def __bool__(self) -> bool:
        return self._session_column is not None

    def has(self, *columns: str) -> bool:
        return bool(self) and set(columns) <= set(self.columns)

    def first_of(self, *columns: str) -> str | None:
        return next((column for column in columns if column in self.columns), None)

    def add_to(self, digests: dict[str, int]) -> None:
        """Folds every row into its session's digest. No timestamp can be trusted to move with a row."""
        if self._session_column is None:
            return
        position, shape = self.columns.index(self._session_column), xxh3_64_intdigest(_pack([self.name, self.columns]))
        for row in self._database.execute(f"SELECT * FROM {_quoted(self.name)}"):
            session_id = cell_text(row[position])
            digests[session_id] = xxh3_64_intdigest(_pack(row), digests.get(session_id, 0) ^ shape)

    def locate(self, session_ids: Collection[str], *columns: str | None) -> dict[str, list[tuple[Any, Locator]]]:
        """By session, each row's values of ``columns`` (NULL for an absent one) and its locator, from one scan."""
        found: dict[str, list[tuple[Any, Locator]]] = {session_id: [] for session_id in session_ids}
        if self._session_column is not None:
            chosen = [_quoted(each) if each in self.columns else "NULL" for each in (self._session_column, *columns)]
            for row in self._database.execute(f"SELECT {', '.join(chosen + self._locator)} FROM {_quoted(self.name)}"):
                if (rows := found.get(cell_text(row[0]))) is not None:
                    rows.append((row[1 : len(chosen)], row[len(chosen) :]))
        return found

    def row(self, locator: Locator) -> Json:
        """Empty for a row that cannot be found again, which takes invalid UTF-8 in its primary key."""
        return dict(zip(self.columns, self._database.execute(self._fetch, locator).fetchone() or (), strict=False))

    def _locating_columns(self) -> list[str]:
        try:
            self._database.execute(f"SELECT _rowid_ FROM {_quoted(self.name)} LIMIT 0")
        except sqlite3.OperationalError:
            return self._primary_key
        return ["_rowid_"]


def fingerprints_of(tables: Iterable[SessionTable]) -> dict[str, str]:
    digests: dict[str, int] = {}
    for table in tables:
        table.add_to(digests)
    return {session_id: f"{digest:016x}" for session_id, digest in digests.items()}


def cell_text(value: object) -> str:
    """Declared types are not enforced, so an id may be a number or a BLOB."""
    if type(value) is str:
        return value
    return "" if value is None else value.decode(errors="replace") if type(value) is bytes else str(value)


def cell_json(value: object) -> object:
    """The cell as a value that JSON can hold."""
    return cell_text(value) if type(value) is bytes or (type(value) is float and not math.isfinite(value)) else value


def parse_cell(value: object, limits: Limits) -> Json:
    """A cell that holds a record is bound by the limit on a line. Raises :class:`UnreadableError`."""
    text = cell_text(value)
    if 4 * len(text) > limits.max_line_bytes and len(text.encode()) > limits.max_line_bytes:
        raise UnreadableError(in_one_line(limits.exceeded("max_line_bytes", "its length")))
    return parse_object(text, limits)


def _quoted(name: str | None) -> str:
    return '"' + (name or "").replace('"', '""') + '"'
