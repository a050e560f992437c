"""The short values of a segment's searchable rows, kept beside its index and read by position.

Parquet gives a row by decompressing a page of each column, so reading scattered hits costs as much as a scan. A search
that names only such columns as an id, a role and a project opens no Parquet file at all.
"""

import mmap
import os
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec

from agentlake_engine.store.manifest import Table

if TYPE_CHECKING:
    import pyarrow as pa

CELLS_FILE = "cells.msgpack"
#: The types whose values come back from text unchanged.
_TYPES = ("VARCHAR", "BIGINT", "INTEGER", "BOOLEAN", "TIMESTAMP WITH TIME ZONE")
#: The smallest columns are kept, as far as they fit in this share of the Parquet file's size.
_SHARE, _LEAST_BYTES = 1 / 20, 1 << 16
#: A likeness has at least this many rows on average, or counting by it would save little.
_ROWS_ALIKE, _LEAST_LIKENESSES = 4, 64


class _Column(msgspec.Struct, array_like=True):
    #: For each searchable row, 0 for NULL or else the number of its value. ``width`` is their type in ``array``.
    codes: memoryview
    width: Literal["B", "H", "I"]
    #: Where in ``text`` the first value starts, and where each ends.
    borders: memoryview
    text: memoryview
    repeats: bool

    @property
    def size(self) -> int:
        return self.codes.nbytes + self.borders.nbytes + self.text.nbytes


class _File(msgspec.Struct):
    #: Of the searchable rows, in ascending order, 32 bits each.
    positions: memoryview = memoryview(b"")
    columns: dict[str, _Column] = {}


@lru_cache(maxsize=128)
def mapped_cells(path: str) -> _File:
    """Each map holds a file descriptor, so only some are kept."""
    with Path(path).open("rb") as file:
        return msgspec.msgpack.decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), type=_File)


class Cells:
    def __init__(self, path: Path) -> None:
        self._path = str(path)

    @property
    def _columns(self) -> dict[str, _Column]:
        return mapped_cells(self._path).columns

    def holds(self, names: Sequence[str], *, repeating: bool = False) -> bool:
        """With ``repeating``, rows of one likeness must agree in all those columns too."""
        columns = self._columns
        return all(name in columns and columns[name].repeats >= repeating for name in names)

    def codes(self, names: Sequence[str], positions: Sequence[int]) -> list[tuple[int, ...]]:
        """For each of those rows, a number for each of its values. Equal values of a column have equal numbers."""
        file = mapped_cells(self._path)
        places = [*map(partial(bisect_left, file.positions.cast("I")), positions)]
        listed = [
            map(column.codes.cast(column.width).__getitem__, places) for column in map(file.columns.__getitem__, names)
        ]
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
        import pyarrow.parquet as pq

        self._parquet, metadata = parquet, pq.read_metadata(parquet)
        wanted = {each.name for each in table.nameable_columns if each.type in _TYPES} - {*table.indexed}
        #: Before compression. A column may repeat if its file has a dictionary for it.
        self._sizes: Counter[str] = Counter()
        listed = set()
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.path_in_schema in wanted:
                    self._sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
                    listed.update([chunk.path_in_schema] * chunk.has_dictionary_page)
        self._room = max(Path(parquet).stat().st_size * _SHARE, _LEAST_BYTES)
        found = self._read(sorted(name for name in listed if self._sizes[name] <= self._room))
        encoded = {name: values.dictionary_encode(null_encoding="encode") for name, values in found.items()}
        self._repeating, kinds = {}, pa.repeat(0, metadata.num_rows)
        for name, codes in sorted(encoded.items(), key=lambda item: len(item[1].dictionary)):
            combined = pc.add(pc.multiply(kinds.cast(pa.int64()), len(codes.dictionary)), codes.indices)
            finer = combined.dictionary_encode()
            if len(finer.dictionary) <= max(metadata.num_rows // _ROWS_ALIKE, _LEAST_LIKENESSES):
                self._repeating[name], kinds = found[name], finer.indices
        self._kinds: list[int] = kinds.to_pylist()
        self._firsts: dict[int, int] = {}
        self._positions = array("I")

    def add(self, position: int) -> int:
        """Gives the row's likeness."""
        self._positions.append(position)
        return self._firsts.setdefault(self._kinds[position], position)

    def write(self, path: Path) -> None:
        import pyarrow as pa

        positions = pa.array(self._positions, pa.uint32())
        share = len(positions) / len(self._kinds)
        others = [
            name for name, size in self._sizes.items() if name not in self._repeating and size * share <= self._room
        ]
        found = self._repeating | self._read(others)
        columns = {
            name: _encoded(values.take(positions), repeats=name in self._repeating) for name, values in found.items()
        }
        room, kept = self._room, {}
        for name, column in sorted(columns.items(), key=lambda item: (item[1].size, item[0])):
            if (room := room - column.size) >= 0:
                kept[name] = column
        with path.open("wb") as output:
            output.write(msgspec.msgpack.encode(_File(memoryview(self._positions).cast("B"), kept)))
            output.flush()
            os.fsync(output.fileno())

    def _read(self, names: list[str]) -> dict[str, "pa.Array"]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self._parquet) as file:
            rows = file.read(names, use_threads=False)
        return {name: rows[name].combine_chunks() for name in names}


def _encoded(values: "pa.Array", *, repeats: bool) -> _Column:
    import pyarrow as pa
    import pyarrow.compute as pc

    encoded = values.dictionary_encode()
    distinct = encoded.dictionary
    texts = (distinct.cast(pa.int64()) if pa.types.is_timestamp(distinct.type) else distinct).cast(pa.string())
    width: Literal["B", "H", "I"] = "B" if len(texts) < 1 << 8 else "H" if len(texts) < 1 << 16 else "I"
    size = array(width).itemsize
    codes = pc.add(encoded.indices, 1).fill_null(0).cast(f"uint{8 * size}")
    _, borders, text = (memoryview(buffer or b"").cast("B") for buffer in texts.buffers())
    borders = borders[: 4 * (len(texts) + 1)]
    listed = memoryview(codes.buffers()[1] or b"").cast("B")[: size * len(codes)]
    return _Column(listed, width, borders, text[: borders.cast("i")[-1]], repeats)
