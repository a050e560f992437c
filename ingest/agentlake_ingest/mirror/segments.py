"""Collects batches of SQLite's rows as Arrow columns, and writes them as one segment."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from msgspec.structs import replace

from agentlake_engine.errors import StoreDamagedError
from agentlake_engine.store.folder import REPAIR_HINT, Store
from agentlake_engine.store.manifest import ROWID, Column, Segment, StorageClass, Table
from agentlake_ingest.commit.segments import arrow_schema, read_segment, write_segment
from agentlake_ingest.mirror.columns import classes_of, fits, in_order, stored_values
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
        self._classes: dict[str, set[StorageClass]] = {column.name: set() for column in columns}
        self._replaced: Counter[str] = Counter()
        self._digest = xxhash.xxh3_128()
        self.size = 0

    def add(self, batch: Batch) -> None:
        for column, values in zip(self._columns, zip(*batch.rows, strict=True), strict=True):
            classes = classes_of(values)
            if not fits(column, values, classes):
                raise MisfitError
            self._classes[column.name] |= classes
            for name, stored in stored_values(column, values):
                self._chunks[name].append(self._array(name, stored))
        self._digest.update(batch.content)
        self.size += batch.size

    def _array(self, name: str, values: Sequence[Any]) -> pa.Array:
        try:
            return pa.array(values, self._types[name])
        except UnicodeEncodeError:
            valid = [text and text.encode(errors="surrogateescape").decode(errors="replace") for text in values]
            self._replaced[name] += sum(old != new for old, new in zip(values, valid, strict=True))
            return pa.array(valid, self._types[name])

    def write(self, store: Store) -> Segment:
        rows = pa.table([pa.chunked_array(chunks) for chunks in self._chunks.values()], schema=self._schema)
        return replace(
            _write(store, self._table, rows),
            fingerprint=self._digest.hexdigest(),
            classes={name: in_order(classes) for name, classes in self._classes.items() if classes},
            long_text=tuple(c.name for c in self._columns if c.type == "VARCHAR" and _is_long(rows[c.name])),
            replaced=dict(self._replaced),
        )


def _is_long(texts: pa.ChunkedArray) -> bool:
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > LONG_TEXT_BYTES:
        return True
    return bool((pc.max(pc.count_substring(texts, " ")).as_py() or 0) >= LONG_TEXT_WORDS - 1)


def _write(store: Store, table: Table, rows: pa.Table) -> Segment:
    return write_segment(store, table, rows, ranges=[ROWID] if ROWID in rows.column_names else [])


def without_values(
    store: Store, table: Table, segment: Segment, column: str, values: Collection[str]
) -> Segment | None:
    """The segment without the rows that have one of the values: itself, a new one, or nothing."""
    found = read_segment(store, table, segment, [column])[column].cast(pa.large_string())
    unwanted = pc.is_in(found, pa.array(list(values), pa.large_string()))
    if not pc.any(unwanted).as_py():
        return segment
    # Rewriting a damaged file would give the damage a valid checksum.
    if problem := store.damage(segment.file, thorough=True):
        raise StoreDamagedError(f"{store.path(segment.file.path)} {problem}", hint=REPAIR_HINT)
    rows = read_segment(store, table, segment).filter(pc.invert(unwanted))
    # Without a fingerprint, the next sync that reads the table writes this range afresh.
    return _write(store, table, rows) if rows.num_rows else None
