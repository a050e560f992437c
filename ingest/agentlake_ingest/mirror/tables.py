"""Brings one source table up to date, writing only the segments whose rows changed.

Types depend on every value of a column, but reading a table twice is slow. So they are guessed from the last sync or
the first rows, and only a wrong guess costs a survey and a second try. The outcome is the same either way.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from msgspec.structs import replace

from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Column, Segment, StorageClass, Table
from agentlake_ingest.mirror import spans
from agentlake_ingest.mirror.columns import choose_column, classes_of, has_wide_integer, layout, with_class_columns
from agentlake_ingest.mirror.patches import Patch
from agentlake_ingest.mirror.reading import FIRST_KEY, LAST_KEY, Range, Reading
from agentlake_ingest.mirror.rows import Batch, Rows
from agentlake_ingest.mirror.segments import MisfitError, SegmentBuilder

_GUESS_BATCHES = 10
#: How many segments a table may have beyond those that its size calls for, so that changes cost less.
SPARE_SEGMENTS = 16


class TableMirror:
    def __init__(
        self,
        store: Store,
        empty: Table,
        reading: Reading,
        rows: Rows,
        previous: Table | None,
        progress: Callable[[int], None],
        changed: Sequence[Range],
        restless: Sequence[Range],
    ) -> None:
        """Outside ``changed``, the rows are those of ``previous``. ``restless`` is where the last change was."""
        self._changed, self._restless = changed, restless
        self._store, self._empty, self._reading, self._rows = store, empty, reading, rows
        self._previous, self._progress = previous or empty, progress
        self._written: list[Segment] = []
        self._done = self._reported = 0
        size = sum(segment.text_bytes for segment in self._previous.segments)
        self._full = spans.full_bytes(size)
        self._is_crowded = len(self._previous.segments) >= size // self._full + SPARE_SEGMENTS

    def run(self) -> Table:
        guess = self._guess()
        try:
            segments = self._segments(guess)
            columns = self._columns_of(segments, guess)
            if layout(columns) == layout(guess):
                return self._table(columns, segments)
        except MisfitError:
            columns = self._survey(self._rows.between())
        for segment in self._written:
            self._store.path(segment.file.path).unlink()
        return self._table(columns, self._segments(columns))

    def _table(self, columns: Sequence[Column], segments: Iterable[Segment] = ()) -> Table:
        return replace(self._empty, columns=with_class_columns(columns), segments=tuple(segments))

    def _guess(self) -> list[Column]:
        known = {column.name: column for column in self._previous.columns}
        fields = self._reading.fields
        if self._previous.segments and all(field.name in known for field in fields):
            return [choose_column(f, known[f.name].classes, wide=known[f.name].type == "VARCHAR") for f in fields]
        return self._survey(islice(self._rows.between(), _GUESS_BATCHES))

    def _survey(self, batches: Iterable[Batch]) -> list[Column]:
        fields = self._reading.fields
        classes: list[set[StorageClass]] = [set() for _ in fields]
        wide = [False] * len(fields)
        for batch in batches:
            for at, values in enumerate(zip(*batch.rows, strict=True)):
                classes[at] |= (found := classes_of(values))
                wide[at] = wide[at] or ("integer" in found and has_wide_integer(values))
        return list(map(choose_column, fields, classes, wide))

    def _columns_of(self, segments: Sequence[Segment], guess: Sequence[Column]) -> list[Column]:
        columns = [
            choose_column(field, {name for s in segments for name in s.classes.get(field.name, ())}, wide=False)
            for field in self._reading.fields
        ]
        # Segments do not record whether an integer is too wide for a double. One that was may have gone.
        stored_as_text = {column.name for column in guess if column.type == "VARCHAR"}
        if any(column.classes == ("integer", "real") and column.name in stored_as_text for column in columns):
            return self._survey(self._rows.between())
        return columns

    def _segments(self, columns: Sequence[Column]) -> list[Segment]:
        self._done = 0
        if not (reusable := self._reusable(columns)):
            return self._write(spans.Span(FIRST_KEY, LAST_KEY, 2 * self._full), columns)
        segments: list[Segment] = []
        for span in spans.cover(self._rows, self._kept(reusable, columns), self._full):
            if span.segment:
                self._advance(span.segment.rows)
            segments += [span.segment] if span.segment else self._write(span, columns)
        return segments

    def _kept(self, reusable: Sequence[Segment], columns: Sequence[Column]) -> Iterator[spans.Span]:
        if not self._reading.key:
            yield from spans.by_position(reusable, self._rows.count(), self._holds)
            return
        for span in spans.by_rowid(reusable):
            yield from spans.by_rowid(self._bring_up(span, columns), span.first)

    def _holds(self, span: spans.Span) -> bool:
        segment = span.segment
        return bool(segment and not self._store.damage(segment.file) and spans.has_same_rows(self._rows, span, segment))

    def _bring_up(self, span: spans.Span, columns: Sequence[Column]) -> list[Segment]:
        """What holds the span's rows now. Nothing, if they are better read whole."""
        segment, touched = span.segment, _within(self._changed, (span.first, span.last))
        assert segment
        if touched is None:
            return [] if self._store.damage(segment.file) else [segment]
        if segment.fingerprint and (segment.replaced or touched == (span.first, span.last)):
            return [segment] if self._holds(span) else []
        builder = SegmentBuilder(table := self._table(columns), columns)
        for batch in self._rows.between(*touched):
            builder.add(batch)
            if builder.replaced or spans.is_oversized(builder.size, self._full):
                return []
        # Rewriting a damaged file would give the damage a valid checksum.
        if self._store.damage(segment.file, thorough=True):
            return []
        patch = Patch(self._store, table, segment, touched, builder.rows())
        if patch.is_empty:
            return [segment]
        if spans.is_oversized(patch.size, self._full) or (self._is_crowded and patch.spoils_index):
            return []
        # Parting a segment costs a new index. That is worth it if one is due anyway, or if the same rows keep changing.
        apart = not self._is_crowded and (patch.spoils_index or _within(self._restless, touched) is not None)
        self._written += (written := list(patch.write(apart=apart)))
        return written

    def _reusable(self, columns: Sequence[Column]) -> Sequence[Segment]:
        same = layout(self._previous.columns) == layout(with_class_columns(columns))
        return self._previous.segments if same and self._previous.kind == self._empty.kind else ()

    def _write(self, span: spans.Span, columns: Sequence[Column]) -> list[Segment]:
        """One segment is compressed while the next is read."""
        writes: list[Future[Segment]] = []
        with ThreadPoolExecutor(1) as writer:
            for builder in self._fill(span, columns):
                if writes:
                    writes[-1].result()
                writes.append(writer.submit(self._finish, builder))
        return [write.result() for write in writes]

    def _fill(self, span: spans.Span, columns: Sequence[Column]) -> Iterator[SegmentBuilder]:
        table, count, size = self._table(columns), 0, 0
        builder = SegmentBuilder(table, columns)
        total = self._rows.count() if spans.is_oversized(span.size, self._full) else None
        for batch in self._rows.between(span.first, span.last):
            builder.add(batch)
            self._advance(len(batch.rows))
            count, size = count + len(batch.rows), size + batch.size
            if total and builder.size >= spans.full_bytes(total * size // count):
                yield builder
                builder = SegmentBuilder(table, columns)
        if builder.size:
            yield builder

    def _finish(self, builder: SegmentBuilder) -> Segment:
        self._written.append(builder.write(self._store))
        return self._written[-1]

    def _advance(self, count: int) -> None:
        """Rows that are read again are reported once."""
        self._done += count
        if self._done > self._reported:
            self._progress(self._done - self._reported)
            self._reported = self._done


def _within(ranges: Sequence[Range], bounds: Range) -> Range | None:
    """The least range that has all that the ranges have within the bounds."""
    inside = [(first, last) for first, last in ranges if first <= bounds[1] and last >= bounds[0]]
    return (max(inside[0][0], bounds[0]), min(inside[-1][1], bounds[1])) if inside else None
