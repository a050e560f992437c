"""Finds which of a table's segments still hold the right rows, and which ranges are to be written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import xxhash

from agentlake_engine.store.manifest import ROWID, Segment
from agentlake_ingest.mirror.rows import FIRST_KEY, LAST_KEY, Rows

SEGMENT_BYTES = 64 << 20
#: Rewriting a segment smaller than this costs less than a further file does.
SMALL_BYTES = 256 << 10


@dataclass(frozen=True)
class Span:
    """A range of keys, and the segment that already holds exactly its rows, if one does."""

    first: int
    last: int
    #: Counted only as far as ``is_large`` needs.
    size: int
    segment: Segment | None = None

    @property
    def is_large(self) -> bool:
        """A full segment may grow by half before it is cut, so that an update leaves no sliver beside it."""
        return self.size > SEGMENT_BYTES * 3 // 2


def plan_spans(
    rows: Rows,
    segments: Sequence[Segment],
    by_rowid: bool,
    is_whole: Callable[[Segment], bool],
    progress: Callable[[int], None],
) -> list[Span]:
    """Spans that cover every row, in order. ``progress`` hears of the rows that need no writing."""
    if not segments:
        return [Span(FIRST_KEY, LAST_KEY, 2 * SEGMENT_BYTES)]
    spans: list[Span] = []
    for first, last, segment in _ranges(segments, by_rowid):
        span = _compare(rows, first, last, segment if segment and is_whole(segment) else None)
        if span.segment:
            progress(span.segment.rows)
        while span.size and spans and _belong_together(spans[-1], span):
            before = spans.pop()
            progress(-sum(part.segment.rows for part in (before, span) if part.segment))
            span = Span(before.first, span.last, before.size + span.size)
        if span.size:
            spans.append(span)
    return spans


def _ranges(segments: Sequence[Segment], by_rowid: bool) -> Iterator[tuple[int, int, Segment | None]]:
    """Each segment ends where it did before, and what lies beyond the last one is new."""
    first, position = FIRST_KEY, 0
    for segment in segments:
        position += segment.rows
        last = int(segment.ranges[ROWID][1]) if by_rowid else position
        yield first, last, segment
        first = last + 1
    if first <= LAST_KEY:
        yield first, LAST_KEY, None


def _compare(rows: Rows, first: int, last: int, segment: Segment | None) -> Span:
    digest, size, count = xxhash.xxh3_128(), 0, 0
    for batch in rows.between(first, last):
        digest.update(batch.content)
        size += batch.size
        count += len(batch.rows)
        if count > (segment.rows if segment else 0) and (span := Span(first, last, size)).is_large:
            return span
    return Span(first, last, size, segment if segment and segment.fingerprint == digest.hexdigest() else None)


def _belong_together(left: Span, right: Span) -> bool:
    """Sizes fall by half or more along the tail, so it has few files and a row is rewritten only a few times."""
    if left.segment and right.segment:
        return False
    return left.size + right.size <= SEGMENT_BYTES and left.size <= max(2 * right.size, SMALL_BYTES)
