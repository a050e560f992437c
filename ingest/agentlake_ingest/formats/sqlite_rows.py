"""Finds the rows of given sessions in a SQLite table, whatever columns and indexes it has."""

import math
import sqlite3
import tempfile
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.records import Json
from agentlake_ingest.formats.values import UnreadableError, in_one_line, parse_object
from agentlake_ingest.mirror import open_live

#: The values by which one row is fetched.
Locator = tuple[Any, ...]

_FIND_TABLE = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND lower(name) = ?"
_pack = msgspec.msgpack.Encoder().encode
#: Rows are hashed in runs of about this size. A change costs the reading of its run.
RUN_ROWS, RUN_BYTES = 1024, 1 << 20
_FIRST_ROWID, _LAST_ROWID = -(1 << 63), (1 << 63) - 1
_ROWID = "_rowid_"


class Run(msgspec.Struct, array_like=True, gc=False):
    """The rows after those of the run before it, up to a rowid. A table without rowids is one run."""

    last: int
    #: For each session that has rows here, the sum of their hashes.
    digests: dict[str, int]


class SessionTable:
    """A table whose rows belong to sessions. One that does not exist has no columns and no rows."""

    def __init__(self, source: Input, name: str, *session_columns: str, session_of: Callable[[str], str] = str) -> None:
        """The first of ``session_columns`` that the table has holds the session's id, or what ``session_of`` takes."""
        self._session_of = session_of
        self._database = database = source.database
        self._memory = source.memory
        listed = database.execute(_FIND_TABLE, [name]).fetchone()
        self.name: str = listed[0] if listed else name
        self._key = f"runs {xxh3_64_intdigest(_pack([listed, session_columns]))}"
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
        for run in self._runs() if self else ():
            for session_id, digest in run.digests.items():
                digests[session_id] = digests.get(session_id, 0) + digest

    def locate(self, session_ids: Collection[str], *columns: str | None) -> dict[str, list[tuple[Any, Locator]]]:
        """By session, each row's values of ``columns`` (NULL for an absent one) and its locator."""
        found: dict[str, list[tuple[Any, Locator]]] = {session_id: [] for session_id in session_ids}
        if self and found:
            chosen = [_quoted(each) if each in self.columns else "NULL" for each in (self._session_column, *columns)]
            for first, run in _with_starts(self._runs()):
                if not found.keys().isdisjoint(run.digests):
                    for row in self._select(", ".join(chosen + self._locator), first, run.last):
                        if (rows := found.get(self._session_of(cell_text(row[0])))) is not None:
                            rows.append((row[1 : len(chosen)], row[len(chosen) :]))
        return found

    def _runs(self) -> list[Run]:
        """Only the runs in which a row may have changed since the last sync are read."""
        memory = self._memory
        if memory is None:
            return self._hash(_FIRST_ROWID, _LAST_ROWID)
        if runs := memory.noted(self._key, list[Run]):
            return runs
        changed, known = memory.changed(self.name), memory.recall(self._key, list[Run])
        ends, runs = [last for _, last in changed], []
        for first, run in _with_starts(known or [Run(_LAST_ROWID, {})]):
            following = bisect_left(ends, first)
            is_stale = not known or (following < len(changed) and changed[following][0] <= run.last)
            runs += self._hash(first, run.last) if is_stale else [run]
        runs = [run for run in runs if run.digests or run.last == _LAST_ROWID]
        memory.note(self._key, runs)
        return runs

    def _hash(self, first: int, last: int) -> list[Run]:
        """A row's hash takes in its rowid, since the order of rows decides between those that tie."""
        assert self._session_column
        has_rowids, position = self._locator == [_ROWID], self.columns.index(self._session_column)
        shape, runs, room = xxh3_64_intdigest(_pack([self.name, self.columns])), [Run(last, {})], 1.0
        # Text need not be decoded to be hashed.
        usual, self._database.text_factory = self._database.text_factory, bytes
        try:
            for row in self._select(f"*, {_ROWID}" if has_rowids else "*", first, last):
                digests, session_id, data = runs[-1].digests, self._session_of(cell_text(row[position])), _pack(row)
                digests[session_id] = (digests.get(session_id, 0) + xxh3_64_intdigest(data, shape)) % (1 << 64)
                room -= max(1 / RUN_ROWS, len(data) / RUN_BYTES)
                if room <= 0 and has_rowids and row[-1] < last:
                    runs[-1].last, room = row[-1], 1.0
                    runs.append(Run(last, {}))
        finally:
            self._database.text_factory = usual
        return runs

    def _select(self, columns: str, first: int, last: int) -> sqlite3.Cursor:
        within = f" WHERE {_ROWID} BETWEEN {first} AND {last} ORDER BY {_ROWID}" if self._locator == [_ROWID] else ""
        return self._database.execute(f"SELECT {columns} FROM {_quoted(self.name)}{within}")

    def row(self, locator: Locator) -> Json:
        """Empty for a row that cannot be found again, which takes invalid UTF-8 in its primary key."""
        return dict(zip(self.columns, self._database.execute(self._fetch, locator).fetchone() or (), strict=False))

    def _locating_columns(self) -> list[str]:
        if _ROWID in self.columns:
            return self._primary_key or ["oid"]
        try:
            self._database.execute(f"SELECT {_ROWID} FROM {_quoted(self.name)} LIMIT 0")
        except sqlite3.OperationalError:
            return self._primary_key
        return [_ROWID]


def _with_starts(runs: Iterable[Run]) -> Iterator[tuple[int, Run]]:
    first = _FIRST_ROWID
    for run in runs:
        yield first, run
        first = run.last + 1


def open_beside(path: Path) -> AbstractContextManager[sqlite3.Connection]:
    """Another of the agent's databases, on which the reading of a source depends. Raises ``SourceError``."""
    return open_live(path, Path(tempfile.gettempdir()))


def fingerprints_of(tables: Iterable[SessionTable]) -> dict[str, str]:
    digests: dict[str, int] = {}
    for table in tables:
        table.add_to(digests)
    return {session_id: f"{digest % (1 << 64):016x}" for session_id, digest in digests.items()}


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
