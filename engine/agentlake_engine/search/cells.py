"""The short values of a segment's searchable rows, kept beside its index and read by position.

Parquet gives a row by decompressing a page of each column, so reading scattered hits costs as much as a scan. A search
that names only such columns as an id, a role and a project opens no Parquet file at all.
"""

import mmap
import os
from array import array
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from agentlake_engine.store.manifest import Table

if TYPE_CHECKING:
    import pyarrow as pa

CELLS_FILE = "cells.msgpack"
#: The types whose values come back from text unchanged.
_TYPES = ("VARCHAR", "BIGINT", "INTEGER", "BOOLEAN", "TIMESTAMP WITH TIME ZONE")
#: A column that takes more than this for each row, before compression, is not even read.
_WIDEST_BYTES = 80
#: The smallest columns are kept, as far as they fit in this share of the Parquet file's size.
_SHARE, _LEAST_BYTES = 1 / 20, 1 << 16
#: A column repeats if it has this many rows for each value, or only a few values.
_ROWS_PER_VALUE, _FEW_VALUES = 16, 8


class _Column(msgspec.Struct, array_like=True):
    #: For each row, 0 for NULL or else the number of its value. ``width`` is ``array``'s name for their type.
    codes: memoryview
    width: Literal["B", "H", "I"]
    #: Where in ``text`` the first value starts, and where each ends.
    borders: memoryview
    text: memoryview
    repeats: bool

    @property
    def size(self) -> int:
        return self.codes.nbytes + self.borders.nbytes + self.text.nbytes


class Cells:
    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _columns(self) -> dict[str, _Column]:
        with self._path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return msgspec.msgpack.decode(mapped, type=dict[str, _Column])

    def holds(self, names: Sequence[str], *, repeating: bool = False) -> bool:
        """With ``repeating``, rows of one likeness must agree in all those columns too."""
        return all(name in self._columns and self._columns[name].repeats >= repeating for name in names)

    def codes(self, names: Sequence[str], positions: Sequence[int]) -> list[tuple[int, ...]]:
        """For each of those rows, a number for each of its values. Equal values of a column have equal numbers."""
        columns = (self._columns[name] for name in names)
        listed = [map(column.codes.cast(column.width).__getitem__, positions) for column in columns]
        return list(zip(*listed, strict=True)) if listed else [()] * len(positions)

    def values(self, name: str, codes: Sequence[int]) -> list[str | None]:
        """As text, in which a time is its microseconds."""
        column = self._columns[name]
        borders, text = column.borders.cast("i"), column.text
        return [str(text[borders[code - 1] : borders[code]], "utf-8") if code else None for code in codes]


class CellWriter:
    """Is told of a segment's searchable rows in turn, and then writes their cells."""

    def __init__(self, table: Table, parquet: str) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        self._room = max(Path(parquet).stat().st_size * _SHARE, _LEAST_BYTES)
        count, self._texts = _short_columns(table, parquet)
        self._repeating: set[str] = set()
        kinds = pa.repeat(0, count)
        for name, texts in self._texts.items():
            encoded = texts.dictionary_encode(null_encoding="encode")
            if len(encoded.dictionary) <= max(count // _ROWS_PER_VALUE, _FEW_VALUES):
                self._repeating.add(name)
                combined = pc.add(pc.multiply(kinds.cast(pa.int64()), len(encoded.dictionary)), encoded.indices)
                kinds = combined.dictionary_encode().indices
        self._kinds: list[int] = kinds.to_pylist()
        self._firsts: dict[int, int] = {}
        self._searchable = [False] * count

    def add(self, position: int) -> int:
        """Gives the row's likeness."""
        self._searchable[position] = True
        return self._firsts.setdefault(self._kinds[position], position)

    def write(self, path: Path) -> None:
        import pyarrow as pa

        mask = pa.array(self._searchable, pa.bool_())
        columns = {name: _encoded(texts, mask, repeats=name in self._repeating) for name, texts in self._texts.items()}
        room, kept = self._room, {}
        for name, column in sorted(columns.items(), key=lambda item: item[1].size):
            if (room := room - column.size) >= 0:
                kept[name] = column
        with path.open("wb") as output:
            output.write(msgspec.msgpack.encode(kept))
            output.flush()
            os.fsync(output.fileno())


def _short_columns(table: Table, parquet: str) -> tuple[int, dict[str, "pa.Array"]]:
    """The number of rows, and each column as text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    wanted = {each.name for each in table.nameable_columns if each.type in _TYPES} - {*table.indexed}
    with pq.ParquetFile(parquet) as file:
        count, sizes = file.metadata.num_rows, Counter[str]()
        for group in map(file.metadata.row_group, range(file.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
        names = [name for name in sizes if name in wanted and sizes[name] <= _WIDEST_BYTES * count + _LEAST_BYTES]
        rows = file.read(names, use_threads=False)

    def as_text(values: "pa.ChunkedArray") -> "pa.Array":
        values = values.cast(pa.int64()) if pa.types.is_timestamp(values.type) else values
        return values.cast(pa.string()).combine_chunks()

    return count, {name: as_text(rows[name]) for name in names}


def _encoded(texts: "pa.Array", mask: "pa.Array", *, repeats: bool) -> _Column:
    import pyarrow.compute as pc

    encoded = pc.if_else(mask, texts, None).dictionary_encode()
    count = len(encoded.dictionary)
    width: Literal["B", "H", "I"] = "B" if count < 1 << 8 else "H" if count < 1 << 16 else "I"
    size = array(width).itemsize
    codes = pc.add(encoded.indices, 1).fill_null(0).cast(f"uint{8 * size}")
    _, borders, text = (memoryview(buffer or b"").cast("B") for buffer in encoded.dictionary.buffers())
    borders = borders[: 4 * (count + 1)]
    listed = memoryview(codes.buffers()[1]).cast("B")[: size * len(codes)]
    return _Column(listed, width, borders, text[: borders.cast("i")[-1]], repeats)
