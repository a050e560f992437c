"""The short values of a segment's searchable rows, kept beside its index and read by position.

Parquet gives a row by decompressing a page of each column, so reading scattered hits costs as much as a scan. A search
that names only such columns as an id, a role and a project opens no Parquet file at all.
"""

import mmap
import os
from array import array
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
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


@lru_cache(maxsize=128)
def mapped_cells(path: Path) -> dict[str, _Column]:
    """Each map holds a file descriptor, so only some are kept."""
    with path.open("rb") as file:
        return msgspec.msgpack.decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), type=dict[str, _Column])


class Cells:
    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def _columns(self) -> dict[str, _Column]:
        return mapped_cells(self._path)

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
        import pyarrow.parquet as pq

        self._parquet, metadata = parquet, pq.read_metadata(parquet)
        wanted = {each.name for each in table.nameable_columns if each.type in _TYPES} - {*table.indexed}
        #: Before compression. A column repeats if its file has a dictionary for it.
        self._sizes: Counter[str] = Counter()
        repeating = set()
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.path_in_schema in wanted:
                    self._sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
                    repeating.update([chunk.path_in_schema] * chunk.has_dictionary_page)
        self._room = max(Path(parquet).stat().st_size * _SHARE, _LEAST_BYTES)
        self._repeating = self._read([name for name in repeating if self._sizes[name] <= self._room])
        kinds = pa.repeat(0, metadata.num_rows)
        for values in self._repeating.values():
            codes = values.dictionary_encode(null_encoding="encode")
            combined = pc.add(pc.multiply(kinds.cast(pa.int64()), len(codes.dictionary)), codes.indices)
            kinds = combined.dictionary_encode().indices
        self._kinds: list[int] = kinds.to_pylist()
        self._firsts: dict[int, int] = {}
        self._searchable = bytearray(metadata.num_rows)

    def add(self, position: int) -> int:
        """Gives the row's likeness."""
        self._searchable[position] = True
        return self._firsts.setdefault(self._kinds[position], position)

    def write(self, path: Path) -> None:
        import pyarrow as pa

        count = len(self._searchable)
        mask = pa.Array.from_buffers(pa.uint8(), count, [None, pa.py_buffer(self._searchable)]).cast(pa.bool_())
        share = self._searchable.count(True) / count
        others = [
            name for name, size in self._sizes.items() if name not in self._repeating and size * share <= self._room
        ]
        found = self._repeating | self._read(others)
        columns = {name: _encoded(values, mask, repeats=name in self._repeating) for name, values in found.items()}
        room, kept = self._room, {}
        for name, column in sorted(columns.items(), key=lambda item: (item[1].size, item[0])):
            if (room := room - column.size) >= 0:
                kept[name] = column
        with path.open("wb") as output:
            output.write(msgspec.msgpack.encode(kept))
            output.flush()
            os.fsync(output.fileno())

    def _read(self, names: list[str]) -> dict[str, "pa.Array"]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self._parquet) as file:
            rows = file.read(names, use_threads=False)
        return {name: rows[name].combine_chunks() for name in names}


def _encoded(values: "pa.Array", mask: "pa.Array", *, repeats: bool) -> _Column:
    import pyarrow as pa
    import pyarrow.compute as pc

    encoded = pc.if_else(mask, values, None).dictionary_encode()
    distinct = encoded.dictionary
    texts = (distinct.cast(pa.int64()) if pa.types.is_timestamp(distinct.type) else distinct).cast(pa.string())
    width: Literal["B", "H", "I"] = "B" if len(texts) < 1 << 8 else "H" if len(texts) < 1 << 16 else "I"
    size = array(width).itemsize
    codes = pc.add(encoded.indices, 1).fill_null(0).cast(f"uint{8 * size}")
    _, borders, text = (memoryview(buffer or b"").cast("B") for buffer in texts.buffers())
    borders = borders[: 4 * (len(texts) + 1)]
    listed = memoryview(codes.buffers()[1]).cast("B")[: size * len(codes)]
    return _Column(listed, width, borders, text[: borders.cast("i")[-1]], repeats)
