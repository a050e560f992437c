"""Reads a table's rows in small batches, any range of them and as often as needed, in flat memory."""

import marshal
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, Protocol

from agentlake_engine.errors import SourceError
from agentlake_ingest.mirror.catalog import UnreadableError, own_faults
from agentlake_ingest.mirror.live import ROOM_HINT, primary_code
from agentlake_ingest.mirror.reading import FIRST_KEY, LAST_KEY, Reading

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor

Row = tuple[Any, ...]

BATCH_BYTES = 2 << 20
BATCH_ROWS = 2048
#: A view may be endless. It gets this much time and room, and more in step with the size of its database.
VIEW_SECONDS, VIEW_SECONDS_PER_BYTE = 10.0, 1 / (5 << 20)
VIEW_BYTES, VIEW_BYTES_PER_BYTE = 256 << 20, 8
_STEPS_BETWEEN_CHECKS = 10_000


class Batch:
    """Rows whose text still has its invalid bytes, as surrogates."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows = rows
        # Version 2 writes no back-references, so equal rows give equal bytes.
        self.packed = marshal.dumps(rows, 2)
        #: About the room that the rows take as Arrow columns.
        self.size = len(self.packed) + 8 * len(rows) * len(rows[0])

    @property
    def content(self) -> memoryview:
        """Without the list's header, so that a hash does not depend on where batches end."""
        return memoryview(self.packed)[5:]


class Rows(Protocol):
    def between(self, first: int = FIRST_KEY, last: int = LAST_KEY) -> Iterator[Batch]:
        """The rows with those keys, ends included."""

    def count(self) -> int: ...


class _RowidRows:
    def __init__(self, database: sqlite3.Connection, reading: Reading) -> None:
        self._database, self._reading = database, reading
        self._sql = f"{reading.select} AND {reading.key} BETWEEN ? AND ? ORDER BY {reading.key}"

    def between(self, first: int = FIRST_KEY, last: int = LAST_KEY) -> Iterator[Batch]:
        return _fetch(self._database, self._reading, self._sql, (first, last))

    def count(self) -> int:
        return int(self._database.execute(f"SELECT count(*) FROM {self._reading.origin}").fetchone()[0])


class _SpooledRows:
    """Rows that SQLite gives once and in one piece. A view need not even give the same ones twice."""

    def __init__(self, file: IO[bytes], batches: Iterator[Batch]) -> None:
        self._file = file
        self._places = [(len(batch.rows), file.tell(), file.write(batch.packed)) for batch in batches]

    def between(self, first: int = FIRST_KEY, last: int = LAST_KEY) -> Iterator[Batch]:
        position = 1
        for count, offset, length in self._places:
            if first < position + count and position <= last:
                self._file.seek(offset)
                rows = marshal.loads(self._file.read(length))
                yield Batch(rows[max(first - position, 0) : min(last - position + 1, count)])
            position += count

    def count(self) -> int:
        return sum(count for count, _, _ in self._places)


@contextmanager
def open_rows(database: sqlite3.Connection, reading: Reading, database_bytes: int) -> Iterator[Rows]:
    if reading.key:
        with own_faults():
            yield _RowidRows(database, reading)
        return
    with tempfile.SpooledTemporaryFile(BATCH_BYTES) as file:
        batches = _fetch(database, reading, reading.select)
        if reading.kind == "view":
            batches = _bounded(database, batches, database_bytes)
        try:
            with own_faults(), _stand_in_collations(database, reading.missing_collations):
                rows = _SpooledRows(file, batches)
        except OSError as error:
            raise SourceError(
                f"cannot keep the rows of {reading.name} in {tempfile.gettempdir()}: {error.strerror}", hint=ROOM_HINT
            ) from error
        yield rows


def _fetch(database: sqlite3.Connection, reading: Reading, sql: str, parameters: Sequence[int] = ()) -> Iterator[Batch]:
    converters = [field.convert for field in reading.fields]
    count = 1
    with closing(database.execute(sql, parameters)) as cursor:
        while rows := _take(cursor, count):
            if any(converters):
                rows = [
                    tuple(
                        f(value) if f and value is not None else value for f, value in zip(converters, row, strict=True)
                    )
                    for row in rows
                ]
            if reading.redactor:
                rows = redacted_rows(reading.redactor, [field.name for field in reading.fields], rows)
            batch = Batch(rows)
            yield batch
            count = max(1, min(2 * count, BATCH_ROWS, count * BATCH_BYTES // batch.size))


def redacted_rows(redactor: "Redactor", names: Sequence[str], rows: Sequence[Row]) -> list[Row]:
    """A row is judged as a record is, so a column's name counts, and so does a ``name`` beside a ``value``."""
    texts = [{name: cell for name, cell in zip(names, row, strict=True) if type(cell) is str} for row in rows]
    redacted = []
    for row, before, after in zip(rows, texts, redactor.values(texts), strict=True):
        if after is not before or bytes in map(type, row):
            cells = dict(zip(before, after.values(), strict=True))
            row = tuple(
                redactor.blob(cell) if type(cell) is bytes else cells.get(name, cell)
                for name, cell in zip(names, row, strict=True)
            )
        redacted.append(row)
    return redacted


def _take(cursor: sqlite3.Cursor, count: int) -> list[Row]:
    """Decoding in C is much faster, but fails on invalid text. The cursor then stays on that row, for a second try."""
    database, rows = cursor.connection, list[Row]()
    usual, database.text_factory = database.text_factory, str
    try:
        rows.extend(islice(cursor, count))
    except sqlite3.OperationalError as error:
        if primary_code(error):
            raise
        database.text_factory = lambda data: data.decode(errors="surrogateescape")
        rows.extend(islice(cursor, count - len(rows)))
    finally:
        database.text_factory = usual
    return rows


def _bounded(database: sqlite3.Connection, batches: Iterator[Batch], database_bytes: int) -> Iterator[Batch]:
    seconds = VIEW_SECONDS + database_bytes * VIEW_SECONDS_PER_BYTE
    room = VIEW_BYTES + database_bytes * VIEW_BYTES_PER_BYTE
    deadline, size = time.monotonic() + seconds, 0
    database.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
    try:
        for batch in batches:
            size += batch.size
            if size > room:
                raise UnreadableError(f"the view gave more than {room >> 20:,} MiB of rows")
            yield batch
    except sqlite3.OperationalError as error:
        if primary_code(error) != sqlite3.SQLITE_INTERRUPT:
            raise
        if time.monotonic() <= deadline:
            # Ctrl-C inside the handler also ends the statement, and is otherwise lost.
            raise KeyboardInterrupt from None
        raise UnreadableError(f"the view did not finish in {seconds:.0f} seconds") from None
    finally:
        database.set_progress_handler(None, 0)


@contextmanager
def _stand_in_collations(database: sqlite3.Connection, names: Sequence[str]) -> Iterator[None]:
    """Only for a plain scan: a view that compared by a stand-in would give wrong rows."""
    for name in names:
        database.create_collation(name, lambda left, right: 0)
        # SQLite remembers an index as unusable once it has missed its collation, until it reads the schema again.
        database.execute("PRAGMA writable_schema = RESET")
    try:
        yield
    finally:
        for name in names:
            database.create_collation(name, None)
