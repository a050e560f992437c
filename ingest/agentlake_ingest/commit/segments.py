"""Writes rows as one Parquet file, laid out so that a query can fetch a few of them cheaply."""

import secrets
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from agentlake_engine.schema.core import MESSAGES
from agentlake_engine.store.folder import DATA, Store
from agentlake_engine.store.manifest import ROW, Column, Segment, Table
from agentlake_ingest.commit.files import create_file

#: A row id is a random segment number followed by this many bits of position.
POSITION_BITS = 24
MAX_SEGMENT_ROWS = 1 << POSITION_BITS
#: A row is fetched by decompressing its page, and larger pages compress better. Indexed bodies get the small ones.
#: A message's indexed text is short: what fills its pages is the raw record, which repeats itself and is rarely read.
BODY_PAGE_ROWS = 256
PAGE_ROWS = 2048
#: For a table without an index, and for a sidecar.
NARROW_PAGE_ROWS = 8192
PAGE_BYTES = 2 << 20
#: Each row group costs every query a little, and is what one thread scans.
ROW_GROUP_BYTES = 32 << 20
MAX_ROW_GROUP_ROWS = 65_536
_SAMPLE_ROWS = 4096

_ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "BLOB": pa.large_binary(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "DOUBLE": pa.float64(),
    "INTEGER": pa.int32(),
    "JSON": pa.large_string(),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
    "TINYINT": pa.int8(),
    "VARCHAR": pa.large_string(),
}


def arrow_schema(columns: Sequence[Column]) -> pa.Schema:
    """The schema of the rows to hand to :func:`write_segment`, which adds the row ids itself."""
    stored = (column for column in columns if column.name != ROW and not column.lookup)
    return pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in stored])


def write_segment(
    store: Store, table: Table, rows: pa.Table, *, ranges: Sequence[str] = (), borders: Sequence[int] = ()
) -> Segment:
    """Writes rows in the order given, without an index.

    The manifest gets the least and greatest value of each time, and of each column in ``ranges``. A new row group
    starts at each position in ``borders``.
    """
    if not 0 < rows.num_rows <= MAX_SEGMENT_ROWS:
        raise ValueError(f"a segment cannot hold {rows.num_rows} rows")
    number = secrets.randbits(63 - POSITION_BITS)
    first_row = number << POSITION_BITS
    schema = arrow_schema(table.columns)
    rows = rows.select(schema.names).cast(schema)
    stored = rows.append_column(ROW, pa.arange(first_row, first_row + rows.num_rows))
    relative = f"{DATA}/{number:010x}.parquet"
    comparable = [column.name for column in table.stored_columns if column.type not in ("JSON", "BLOB")]
    has_bodies = bool(table.indexed) and (table.schema, table.name) != (MESSAGES.schema, MESSAGES.name)
    repeating = [name for name in comparable if name != ROW and _repeats(rows[name])]
    # A table without an index has no sidecar as a rule, so narrow queries scan this file.
    numbers = [field.name for field in schema if pa.types.is_primitive(field.type)]
    quick = set() if table.indexed or table.internal else {*repeating, *numbers}
    with (
        create_file(store.path(relative)) as stream,
        pq.ParquetWriter(
            stream,
            stored.schema,
            compression={name: "snappy" if name in quick else "zstd" for name in stored.column_names},
            compression_level={name: 3 for name in stored.column_names if name not in quick},
            use_dictionary=repeating,
            write_statistics=comparable,
            column_encoding=_by_differences(stored.schema, repeating),
            data_page_size=PAGE_BYTES,
            max_rows_per_page=BODY_PAGE_ROWS if has_bodies else PAGE_ROWS if table.indexed else NARROW_PAGE_ROWS,
            write_batch_size=BODY_PAGE_ROWS,
            write_page_index=True,
            write_page_checksum=True,
            store_schema=False,
        ) as writer,
    ):
        for start, stop in _row_groups(rows, borders):
            writer.write_table(stored.slice(start, stop - start))
    times = {field.name: rows[field.name].cast(pa.int64()) for field in schema if pa.types.is_timestamp(field.type)}
    extremes = {name: pc.min_max(times.get(name, rows[name])).as_py() for name in (*ranges, *times)}
    return Segment(
        file=store.describe(relative),
        rows=rows.num_rows,
        first_row=first_row,
        text_bytes=rows.nbytes,
        ranges={name: (found["min"], found["max"]) for name, found in extremes.items() if found["min"] is not None},
    )


def write_narrow(store: Store, relative: str, rows: pa.Table, copies: Collection[str]) -> None:
    """Writes a file whose columns are scanned whole, in large pages. ``copies`` are those of the table itself."""
    repeating = [name for name in rows.column_names if name != ROW and _repeats(rows[name])]
    texts = {field.name for field in rows.schema if field.type in (pa.string(), pa.large_string())}
    dense = texts - {*copies, *repeating}
    with create_file(store.path(relative)) as stream:
        pq.write_table(
            rows,
            stream,
            row_group_size=rows.num_rows // (rows.num_rows // MAX_ROW_GROUP_ROWS + 1) + 1,
            # Unpacking zstd takes up to a third of a narrow query's time, so it is kept for what is bulky.
            compression={name: "zstd" if name in dense else "lz4" for name in rows.column_names},
            use_dictionary=repeating,
            column_encoding=_by_differences(rows.schema, repeating),
            max_rows_per_page=NARROW_PAGE_ROWS,
            write_page_checksum=True,
            store_schema=False,
        )


def read_segment(store: Store, table: Table, segment: Segment, columns: Sequence[str] | None = None) -> pa.Table:
    """A segment's rows, in the types of :func:`arrow_schema`."""
    schema = arrow_schema([column for column in table.columns if columns is None or column.name in columns])
    with pq.ParquetFile(store.locate(segment.file)) as file:
        return file.read(schema.names).select(schema.names).cast(schema)


def _by_differences(schema: pa.Schema, repeating: Collection[str]) -> dict[str, str]:
    """Whole numbers and times then take less room than compression would leave them, and unpack in half the time."""
    whole = (field.name for field in schema if pa.types.is_int64(field.type) or pa.types.is_timestamp(field.type))
    return {name: "DELTA_BINARY_PACKED" for name in whole if name not in repeating}


def _repeats(column: pa.ChunkedArray) -> bool:
    """Whether a dictionary pays. It is read whole to fetch one row, so it must not be as long as its column."""
    sample = column.slice(max(len(column) - _SAMPLE_ROWS, 0) // 2, _SAMPLE_ROWS)
    distinct: int = pc.count_distinct(sample).as_py()
    return bool(0 < distinct * 3 <= len(sample) - sample.null_count)


def _row_groups(rows: pa.Table, borders: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each stretch between two borders, in pieces of equal length."""
    for start, stop in pairwise(sorted({0, *borders, rows.num_rows})):
        count = stop - start
        pieces = min(max(rows.slice(start, count).nbytes // ROW_GROUP_BYTES, count // MAX_ROW_GROUP_ROWS) + 1, count)
        yield from pairwise(start + count * piece // pieces for piece in range(pieces + 1))
