"""Brings a segment up to date from its own file and the few rows that may have changed."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise

import pyarrow as pa
from msgspec.structs import replace

from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import ROWID, Segment, Table
from agentlake_ingest.commit.indexes import share_index
from agentlake_ingest.commit.segments import read_segment
from agentlake_ingest.mirror import spans
from agentlake_ingest.mirror.reading import Range
from agentlake_ingest.mirror.segments import write_rows


class Patch:
    """A segment whose rows in a range of rowids give way to ``fresh`` ones."""

    def __init__(self, store: Store, table: Table, segment: Segment, rowids: Range, fresh: pa.Table) -> None:
        self._store, self._table, self._segment = store, table, segment
        stored = read_segment(store, table, segment)
        start = bisect_left(stored[ROWID], rowids[0], key=lambda rowid: rowid.as_py())
        end = bisect_right(stored[ROWID], rowids[1], key=lambda rowid: rowid.as_py())
        stale = stored.slice(start, end - start)
        self._rows = pa.concat_tables([stored.slice(0, start), fresh, stored.slice(end)])
        self._fresh = start, start + fresh.num_rows
        self.size: int = self._rows.nbytes
        self.is_empty = _agree(stale, fresh, fresh.column_names)
        #: An index knows rows by their position, and nothing of their other columns.
        self.spoils_index = segment.index is not None and not _agree(stale, fresh, [ROWID, *segment.index.columns])

    def write(self, *, apart: bool) -> Iterator[Segment]:
        """With ``apart``, the rows around the change get a small segment, in which the next change costs little."""
        borders = self._borders() if apart else [0, self._rows.num_rows]
        for start, end in pairwise(borders if self._rows.num_rows else ()):
            segment = write_rows(self._store, self._table, self._rows.slice(start, end - start))
            if len(borders) == 2 and self._segment.index and not self.spoils_index:
                segment = replace(segment, index=share_index(self._store, self._segment.index, segment))
            yield segment

    def _borders(self) -> list[int]:
        count = self._rows.num_rows
        margin = count * spans.SMALL_BYTES // (2 * self.size + 1) + 1
        # No piece is smaller than two margins.
        start = min(self._fresh[0] - margin, count - 2 * margin)
        end = max(self._fresh[1] + margin, 2 * margin)
        inner = [border for border in (start, end) if 2 * margin <= border <= count - 2 * margin]
        return [0, *inner, count] if 2 * (end - start) < count else [0, count]


def _agree(one: pa.Table, other: pa.Table, columns: Iterable[str]) -> bool:
    return all(name in one.column_names and _bits(one[name]).equals(_bits(other[name])) for name in columns)


def _bits(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow takes -0.0 for 0.0."""
    if column.type != pa.float64():
        return column
    return pa.chunked_array([chunk.view(pa.int64()) for chunk in column.chunks], pa.int64())
