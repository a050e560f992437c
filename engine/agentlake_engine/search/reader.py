"""Opens the indexes of segments, and keeps them open between queries."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tantivy

from agentlake_engine.search import VERSION
from agentlake_engine.search.cells import CELLS_FILE, Cells, mapped_cells
from agentlake_engine.search.fields import LIKENESS, POSITION, READ_LOCK, VOCABULARY
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Manifest, Segment, Table

#: Most searches find no more rows in a segment, and then need only one pass.
_FIRST_ROWS = 64
_MOST_LIKENESSES = 5000


@dataclass(frozen=True)
class SegmentIndex:
    segment: Segment
    schema: tantivy.Schema
    searcher: tantivy.Searcher
    #: As in the manifest's :class:`~agentlake_engine.store.manifest.Index`.
    documents: Sequence[int]
    tokens: Sequence[int]
    version: int = VERSION
    cells: Cells | None = None

    def term(self, field: str, text: str) -> tantivy.Query:
        return tantivy.Query.term_query(self.schema, field, text, index_option="basic")

    def has(self, field: str, text: str) -> bool:
        return self.searcher.doc_freq(field, text) > 0

    def count(self, query: tantivy.Query) -> int:
        count: int = self.searcher.search(query, 1, count=True).count  # type: ignore[attr-defined]
        return count

    def rows(self, query: tantivy.Query, most: int | None = None) -> list[int] | None:
        """The ids of the rows that match, or None if there are more than ``most``."""
        found = self.searcher.search(query, _FIRST_ROWS, count=True, order_by_field=POSITION)
        count: int = found.count  # type: ignore[attr-defined]
        if most is not None and count > most:
            return None
        if count > _FIRST_ROWS:
            found = self.searcher.search(query, count, count=False, order_by_field=POSITION)
        return [self.segment.first_row + position for position, _ in found.hits]

    def likenesses(self, query: tantivy.Query) -> dict[int, int] | None:
        """How many rows of each likeness match. None if there may be more likenesses than tantivy will count."""
        counted = self.searcher.aggregate(query, {"rows": {"terms": {"field": LIKENESS, "size": _MOST_LIKENESSES}}})
        buckets = counted["rows"]["buckets"]
        return {int(each["key"]): each["doc_count"] for each in buckets} if len(buckets) < _MOST_LIKENESSES else None

    def vocabulary(self, query: tantivy.Query, most_blocks: int | None = None) -> list[str] | None:
        """The blocks of words that match, each with spaces around its words. None if there are too many."""
        found = self.searcher.search(query, _FIRST_ROWS, count=True)
        count: int = found.count  # type: ignore[attr-defined]
        if most_blocks is not None and count > most_blocks:
            return None
        hits = self.searcher.search(query, count, count=False).hits if count > _FIRST_ROWS else found.hits
        return [self.searcher.doc(address)[VOCABULARY][0] for _, address in hits]


def all_of(queries: Sequence[tantivy.Query]) -> tantivy.Query:
    return tantivy.Query.boolean_query([(tantivy.Occur.Must, query) for query in queries])


def any_of(queries: Sequence[tantivy.Query]) -> tantivy.Query:
    if len(queries) == 1:
        return queries[0]
    return tantivy.Query.boolean_query([(tantivy.Occur.Should, query) for query in queries])


def without(query: tantivy.Query, excluded: tantivy.Query) -> tantivy.Query:
    return tantivy.Query.boolean_query([(tantivy.Occur.Must, query), (tantivy.Occur.MustNot, excluded)])


class Indexes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[str, SegmentIndex] = {}
        self._in_memory: dict[tuple[str, tuple[str, ...]], SegmentIndex] = {}

    def stored(self, table: Table, segment: Segment) -> SegmentIndex | None:
        """The segment's index, unless it is missing or damaged."""
        index = segment.index
        if index is None or index.columns != table.indexed or index.version > VERSION:
            return None
        if not self._store.has_index(index):
            self._open.pop(index.path, None)
            return None
        if (opened := self._open.get(index.path)) is None:
            try:
                reader = _open(folder := self._store.path(index.path))
            except ValueError:
                return None
            cells = Cells(folder / CELLS_FILE) if any(file.path.endswith(CELLS_FILE) for file in index.files) else None
            opened = SegmentIndex(
                segment, reader.schema, reader.searcher(), index.documents, index.tokens, index.version, cells
            )
            self._open[index.path] = opened
        return opened

    def stored_or_rebuilt(self, table: Table, segment: Segment) -> SegmentIndex:
        """For questions that only an index can answer: one that cannot be used is built again, in memory."""
        key = (segment.file.path, table.indexed)
        if found := self.stored(table, segment) or self._in_memory.get(key):
            return found
        from agentlake_engine.search.builder import build_index

        built = build_index(table, self._store.locate(segment.file), None)
        rebuilt = SegmentIndex(segment, built.index.schema, built.index.searcher(), built.documents, built.tokens)
        self._in_memory[key] = rebuilt
        return rebuilt

    def keep_only(self, manifest: Manifest) -> None:
        """Lets go of replaced indexes, whose disk space is not freed while they are mapped."""
        segments = [segment for table in manifest.tables for segment in table.segments]
        current = {segment.index.path for segment in segments if segment.index}
        self._open = {path: index for path, index in list(self._open.items()) if path in current}
        self._in_memory = {}
        mapped_cells.cache_clear()


def _open(folder: Path) -> tantivy.Index:
    if os.access(folder / READ_LOCK, os.W_OK):
        return _open_writable(folder)
    # A read-only store cannot give tantivy its lock file. The links are needed only until the files are mapped.
    with tempfile.TemporaryDirectory(prefix="agentlake-") as links:
        for path in folder.iterdir():
            if path.name != READ_LOCK:
                Path(links, path.name).symlink_to(path)
        return _open_writable(Path(links))


def _open_writable(folder: Path) -> tantivy.Index:
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    return index
