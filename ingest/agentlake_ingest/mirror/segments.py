"""Collects batches of SQLite's rows as Arrow columns, and writes them as one segment."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from msgspec.structs import replace

from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CLASS_CODES, ROWID, Column, Segment, StorageClass, Table, class_column
from agentlake_ingest.commit.files import require_intact
from agentlake_ingest.commit.segments import arrow_schema, read_segment, write_segment
from agentlake_ingest.mirror.columns import CLASS_OF_TYPE, classes_of, fits, is_mixed, stored_values
from agentlake_ingest.mirror.rows import Batch

#: Text is worth an index if it is longer than any id or hash, or has this many words.
LONG_TEXT_BYTES = 64
LONG_TEXT_WORDS = 3


class MisfitError(Exception):
    """A value does not fit the type that was guessed for its column."""


class SegmentBuilder:
    """``columns`` are the table's without its class columns, in the order of the rows' values."""

    def __init__(self, table: Table, columns: Sequence[Column]) -> None:
        self._table, self._columns = table, columns
        self._schema = arrow_schema(table.columns)
        self._types = dict(zip(self._schema.names, self._schema.types, strict=True))
        self._chunks: dict[str, list[pa.Array]] = {name: [] for name in self._types}
        self._digest = xxhash.xxh3_128()
        self.replaced: Counter[str] = Counter()
        self.size = 0

    def add(self, batch: Batch) -> None:
        for column, values in zip(self._columns, zip(*batch.rows, strict=True), strict=True):
            is_empty = values[0] is None and values.count(None) == len(values)
            if not is_empty and not fits(column, values, classes_of(values)):
                raise MisfitError
            for name, stored in stored_values(column, values):
                array = pa.nulls(len(stored), self._types[name]) if is_empty else self._array(name, stored)
                self._chunks[name].append(array)
        self._digest.update(batch.content)
        self.size += batch.size

    def _array(self, name: str, values: Sequence[Any]) -> pa.Array:
        try:
            return pa.array(values, self._types[name])
        except UnicodeEncodeError:
            valid = [text and text.encode(errors="surrogateescape").decode(errors="replace") for text in values]
            self.replaced[name] += sum(old != new for old, new in zip(values, valid, strict=True))
            return pa.array(valid, self._types[name])

    def rows(self) -> pa.Table:
        columns = [pa.chunked_array(chunks, self._types[name]) for name, chunks in self._chunks.items()]
        return pa.table(columns, schema=self._schema)

    def write(self, store: Store) -> Segment:
        segment = write_rows(store, self._table, self.rows())
        return replace(segment, fingerprint=self._digest.hexdigest(), replaced=dict(self.replaced))


def write_rows(store: Store, table: Table, rows: pa.Table) -> Segment:
    """The segment has no fingerprint, so a sync that must compare every row writes it afresh."""
    columns = [column for column in table.columns if column.name == ROWID or not column.hidden]
    return replace(
        write_segment(store, table, rows, ranges=[ROWID] if ROWID in rows.column_names else []),
        classes={column.name: classes for column in columns if (classes := _classes(column, rows))},
        long_text=tuple(c.name for c in columns if c.type == "VARCHAR" and _is_long(rows[c.name])),
    )


def _classes(column: Column, rows: pa.Table) -> tuple[StorageClass, ...]:
    if is_mixed(column):
        codes = pc.unique(rows[class_column(column.name)]).to_pylist()
        return tuple(name for name, code in CLASS_CODES.items() if code in codes)
    return (CLASS_OF_TYPE.get(column.type, "integer"),) if rows[column.name].null_count < rows.num_rows else ()


def _is_long(texts: pa.ChunkedArray) -> bool:
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > LONG_TEXT_BYTES:
        return True
    return bool((pc.max(pc.count_substring(texts, " ")).as_py() or 0) >= LONG_TEXT_WORDS - 1)


def without_values(
    store: Store, table: Table, segment: Segment, column: str, values: Collection[str]
) -> Segment | None:
    """The segment without the rows that have one of the values: itself, a new one, or nothing."""
    found = read_segment(store, table, segment, [column])[column].cast(pa.large_string())
    unwanted = pc.is_in(found, pa.array(list(values), pa.large_string()))
    if not pc.any(unwanted).as_py():
        return segment
    require_intact(store, segment.file)
    rows = read_segment(store, table, segment).filter(pc.invert(unwanted))
    return write_rows(store, table, rows) if rows.num_rows else None
