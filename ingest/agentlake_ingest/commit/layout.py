"""How the rows of a core table are ordered in a segment, found again, and taken out."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from agentlake_engine.schema.core import PARTS
from agentlake_engine.schema.declaring import JSON, TIME
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.files import require_intact
from agentlake_ingest.commit.segments import arrow_schema, read_segment, write_segment

#: A segment is written once this much is buffered. The tables without bodies are cut smaller, to be cheap to rewrite.
SEGMENT_BYTES = 80 << 20
NARROW_SEGMENT_BYTES = 32 << 20
#: Python's objects take several times the memory of Arrow's columns.
BATCH_BYTES = 1 << 20
#: Skipping a row group smaller than this saves less than having it costs.
MIN_GROUP_BYTES = 256 << 10

Row = tuple[Any, ...]
_pack = msgspec.msgpack.Encoder().encode
_PLAIN_TYPES = {TIME: pa.int64(), JSON: pa.large_binary()}


def signed(number: int) -> int:
    """A hash, or a sum of hashes, as a BIGINT."""
    return number % (1 << 64) - (1 << 63)


def digest_of(rows: Sequence[Row]) -> tuple[int, int]:
    """Their digest and about their size. Times are microseconds here, and JSON is bytes."""
    packed = _pack(rows)
    return signed(xxh3_64_intdigest(packed)), len(packed)


def plain_rows(table: Table, rows: pa.Table) -> list[dict[str, Any]]:
    """With the values that were given to a :class:`SegmentWriter`."""
    kinds = {column.name: _PLAIN_TYPES.get(column.type) for column in table.columns}
    columns = {name: rows[name].cast(kinds[name]) if kinds.get(name) else rows[name] for name in rows.column_names}
    plain: list[dict[str, Any]] = pa.table(columns).to_pylist()
    return plain


def segment_bytes(table: Table) -> int:
    return SEGMENT_BYTES if table.indexed else NARROW_SEGMENT_BYTES


def write_sorted(store: Store, table: Table, rows: pa.Table) -> Segment:
    rows = rows.sort_by([(column, "ascending") for column in table.order])
    borders = list(_tool_borders(rows)) if table.name == PARTS.name else []
    return write_segment(store, table, rows, ranges=table.ranges, borders=borders)


def _tool_borders(parts: pa.Table) -> Iterator[int]:
    """Where the type or tool changes, on both sides of every run that is large enough to be a row group."""
    kinds = pc.binary_join_element_wise(
        parts["type"].cast(pa.string()), parts["tool_name"].cast(pa.string()), "\0", null_handling="replace"
    )
    start = 0
    for end in pc.run_end_encode(kinds.combine_chunks()).run_ends.to_pylist():
        if parts["variant_data"].slice(start, end - start).nbytes >= MIN_GROUP_BYTES:
            yield from (start, end)
        start = end


class SegmentWriter:
    """Takes rows in flat memory. Those of one :meth:`add` always land in the same segment."""

    def __init__(self, store: Store, table: Table) -> None:
        self._store, self._table, self._schema = store, table, arrow_schema(table.columns)
        self._segments: list[Segment] = []
        self._batches: list[pa.RecordBatch] = []
        self._rows: list[Row] = []
        self._row_bytes = self._batch_bytes = 0

    def add(self, rows: Iterable[Row], size: int) -> None:
        self._rows += rows
        self._row_bytes += size
        if self._row_bytes >= BATCH_BYTES:
            self._convert()

    def add_batch(self, batch: pa.RecordBatch) -> None:
        self._batches.append(batch.select(self._schema.names).cast(self._schema))
        self._batch_bytes += batch.nbytes
        if self._batch_bytes >= segment_bytes(self._table):
            self._flush()

    def finish(self) -> list[Segment]:
        self._convert()
        self._flush()
        return self._segments

    def _convert(self) -> None:
        rows, self._rows, self._row_bytes = self._rows, [], 0
        if rows:
            columns = zip(zip(*rows, strict=True), self._schema.types, strict=True)
            self.add_batch(pa.record_batch([_column(values, kind) for values, kind in columns], schema=self._schema))

    def _flush(self) -> None:
        if self._batches:
            self._segments.append(write_sorted(self._store, self._table, self._drain()))

    def _drain(self) -> pa.Table:
        """In one piece and with no other reference, so that sorting holds two copies of the rows and not three."""
        batches, self._batches, self._batch_bytes = self._batches, [], 0
        return pa.Table.from_batches(batches).combine_chunks()


def _column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Text that comes as bytes is JSON from an encoder, and checking its UTF-8 would take most of the time here."""
    if kind == pa.large_string():
        return pa.array(values, pa.large_binary()).view(kind)
    return pa.array(values, kind)


def may_hold(table: Table, session_ids: Sequence[str]) -> list[Segment]:
    """The segments whose range takes in one of the sessions, which are sorted."""

    def overlaps(segment: Segment) -> bool:
        least, greatest = segment.ranges["session_id"]
        position = bisect_left(session_ids, str(least))
        return position < len(session_ids) and session_ids[position] <= str(greatest)

    return [segment for segment in table.segments if overlaps(segment)]


def rows_with(
    store: Store, table: Table, segment: Segment, column: str, values: pa.Array, columns: Sequence[str] = ()
) -> pa.Table:
    """``column`` and ``columns`` of the rows that have one of the values."""
    rows = read_segment(store, table, segment, [column, *columns])
    return rows.filter(pc.is_in(rows[column], values))


def read_table(store: Store, table: Table, columns: Sequence[str]) -> pa.Table:
    """Some narrow columns of all its rows."""
    empty = arrow_schema([column for column in table.columns if column.name in columns]).empty_table()
    return pa.concat_tables([empty, *(read_segment(store, table, each, columns) for each in table.segments)])


def rows_of(store: Store, table: Table, session_ids: Sequence[str] | None, columns: Sequence[str] = ()) -> pa.Table:
    """``session_id`` and ``columns``, or else all columns, of those sessions, which are sorted, or of all."""
    names = ["session_id", *columns] if columns else arrow_schema(table.columns).names
    if session_ids is None:
        return read_table(store, table, names)
    rows = read_table(store, replace(table, segments=tuple(may_hold(table, session_ids))), names)
    return rows.filter(pc.is_in(rows["session_id"], pa.array(session_ids, pa.large_string())))


def rewrite_without(store: Store, table: Table, segment: Segment, column: str, values: pa.Array) -> list[Segment]:
    """What replaces the segment once the rows with those values are out: a new one, or nothing."""
    rows = read_checked(store, table, segment)
    rows = rows.filter(pc.invert(pc.is_in(rows[column], values)))
    return [write_sorted(store, table, rows)] if rows.num_rows else []


def merge_segments(store: Store, table: Table, segments: Sequence[Segment]) -> Segment:
    return write_sorted(store, table, pa.concat_tables(read_checked(store, table, segment) for segment in segments))


def read_checked(store: Store, table: Table, segment: Segment) -> pa.Table:
    require_intact(store, segment.file)
    return read_segment(store, table, segment)
