"""Reads what can still be read of a damaged segment."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import orjson
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from agentlake_engine.schema.core import PARTS
from agentlake_engine.schema.declaring import DIGEST, JSON, TIME
from agentlake_engine.sql.text import identifier
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Column, Segment, Table
from agentlake_ingest.commit.layout import SegmentWriter, digest_of, plain_rows
from agentlake_ingest.commit.scratch_sql import add_view, scratch_database
from agentlake_ingest.commit.segments import arrow_schema
from agentlake_ingest.pipeline.rows import value_columns

#: A column that fails is tried again in stretches of this many rows, so that one bad page costs only its own.
STRETCH_ROWS = 256
#: In place of a column's name: a row differs from its digest, and a file of format 1 cannot tell in which value.
UNSURE = ""


@dataclass
class Salvage:
    segments: list[Segment] = field(default_factory=list)
    #: By session and column: the values that are now NULL.
    lost: Counter[tuple[str, str]] = field(default_factory=Counter)


def salvage(store: Store, table: Table, segment: Segment, scratch: Path) -> Salvage:
    """A value is kept if its page matches its checksum, or its row its digest."""
    path = store.path(segment.file.path)
    found = Salvage()
    # From memory, because the library reports bad content as it does a bad disk.
    content = pa.BufferReader(path.read_bytes())
    try:
        file = pq.ParquetFile(content, page_checksum_verification=True)
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
    except (OSError, ValueError, pa.ArrowException):
        return found
    layout = replace(table, order=("session_id",), ranges=("session_id",))
    writer, names = SegmentWriter(store, layout), value_columns(table)
    columns = [column for column in table.stored_columns if column.name in (*names, DIGEST)]
    rows: list[dict[str, Any]] = []
    #: For each row, the columns that did not read cleanly.
    doubts: list[list[str]] = []
    for group, size in enumerate(sizes):
        values = {column.name: _clean_values(file, group, table, column) for column in columns}
        suspects = [name for name, read in values.items() if read is None or len(read) != size]
        for column in columns:
            if column.name in suspects:
                values[column.name] = list(_doubtful_values(path, column, segment.first_row + len(rows), size, scratch))
        rows += (dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True))
        doubts += [suspects] * size
    for positions in _entries(table, rows):
        if digest_of([tuple(rows[at][name] for name in names) for at in positions])[0] != rows[positions[0]][DIGEST]:
            for at in positions:
                _blank(table, rows[at], doubts[at], found)
    for row in rows:
        if row["session_id"]:
            values_kept = (*(row[name] for name in names), secrets.randbits(63))
            writer.add([values_kept], sum(len(each) for each in values_kept if isinstance(each, str | bytes)))
    found.segments = writer.finish()
    return found


def _clean_values(file: pq.ParquetFile, group: int, table: Table, column: Column) -> Any:
    with suppress(OSError, ValueError, KeyError, pa.ArrowException):
        rows = file.read_row_group(group, [column.name]).cast(arrow_schema([column]))
        return [row[column.name] for row in plain_rows(table, rows)]
    return None


def _doubtful_values(path: Path, column: Column, start: int, size: int, scratch: Path) -> Iterator[Any]:
    """DuckDB can pass over a page, which PyArrow cannot. It checks no checksum."""
    name = identifier(column.name)
    value = {TIME: f"epoch_us({name})", JSON: f"encode({name})"}.get(column.type, name)
    for first in range(start, start + size, STRETCH_ROWS):
        count, read = min(STRETCH_ROWS, start + size - first), []
        with scratch_database(scratch) as database, suppress(duckdb.Error, ValueError, OverflowError):
            add_view(database, "damaged", [str(path)])
            stretch = f'"#row" BETWEEN {first} AND {first + count - 1}'
            read = database.execute(f'SELECT {value} FROM damaged WHERE {stretch} ORDER BY "#row"').fetchall()
        yield from (each for (each,) in read) if len(read) == count else [None] * count


def _entries(table: Table, rows: list[dict[str, Any]]) -> list[list[int]]:
    """The positions of the rows that share a digest."""
    if table.name != PARTS.name:
        return [[at] for at in range(len(rows))]
    messages = defaultdict(list)
    for at in sorted(range(len(rows)), key=lambda at: rows[at]["ordinal"] or 0):
        messages[rows[at]["session_id"], rows[at]["message_id"]].append(at)
    return list(messages.values())


def _blank(table: Table, row: dict[str, Any], suspects: list[str], found: Salvage) -> None:
    """For a row that differs from its digest, or is a part of a message that does."""
    broken = [column.name for column in table.columns if column.type == JSON and not _is_json(row.get(column.name))]
    for name in dict.fromkeys([*suspects, *broken]):
        found.lost[row["session_id"], name] += name != DIGEST
        row[name] = None
    # Only tables of format 1 declare no key, and their pages have no checksums.
    if not (suspects or broken or table.key):
        found.lost[row["session_id"], UNSURE] += 1


def _is_json(text: bytes | None) -> bool:
    with suppress(orjson.JSONDecodeError):
        return text is None or type(orjson.loads(text)) is dict
    return False
