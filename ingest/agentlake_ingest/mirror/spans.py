"""Decides where a table is cut: which of its segments stay, and which ranges of rows are to be written.

A change costs the rewriting of its segment, and each segment costs every query a little.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import xxhash

from agentlake_engine.store.manifest import ROWID, Segment
from agentlake_ingest.mirror.reading import FIRST_KEY, LAST_KEY
from agentlake_ingest.mirror.rows import Rows

#: A full segment has this part of its table, within these sizes.
PARTS = 16
LEAST_SEGMENT_BYTES, SEGMENT_BYTES = 8 << 20, 64 << 20
#: Rewriting a segment smaller than this costs less than a further file does.
SMALL_BYTES = 256 << 10


def full_bytes(table_bytes: int) -> int:
    return min(max(table_bytes // PARTS, LEAST_SEGMENT_BYTES), SEGMENT_BYTES)


def is_oversized(size: int, full: int) -> bool:
    """A full segment may grow by half before it is cut, so that an update leaves no sliver beside it."""
    return size > full * 3 // 2


@dataclass(frozen=True)
class Span:
    """A range of keys, and the segment that already holds exactly its rows, if one does."""

    first: int
    last: int
    #: Counted only until it is oversized.
    size: int
    segment: Segment | None = None


def by_rowid(segments: Iterable[Segment], first: int = FIRST_KEY) -> Iterator[Span]:
    """Each segment ends with its last row, and what lies beyond the last segment is new."""
    for segment in segments:
        last = int(segment.ranges[ROWID][1])
        yield Span(first, last, segment.text_bytes, segment)
        first = last + 1


def by_position(segments: Sequence[Segment], count: int, holds: Callable[[Span], bool]) -> Iterator[Span]:
    """The segments whose rows are as far from the start as they were, or from the end of ``count`` rows."""
    shifts = dict.fromkeys((0, count - sum(segment.rows for segment in segments)))
    start = covered = 0
    for segment in segments:
        places = (
            Span(start + shift + 1, start + shift + segment.rows, segment.text_bytes, segment) for shift in shifts
        )
        if span := next((span for span in places if span.first > covered and holds(span)), None):
            yield span
            covered = span.last
        start += segment.rows


def has_same_rows(rows: Rows, span: Span, segment: Segment) -> bool:
    digest, count = xxhash.xxh3_128(), 0
    for batch in rows.between(span.first, span.last):
        digest.update(batch.content)
        if (count := count + len(batch.rows)) > segment.rows:
            return False
    return segment.fingerprint == digest.hexdigest()


def cover(rows: Rows, kept: Iterable[Span], full: int) -> list[Span]:
    """Spans for every row, in order: those kept, and the gaps between them, which take in small neighbours."""
    spans: list[Span] = []
    for span in _with_gaps(rows, kept, full):
        while span.size and spans and _belong_together(spans[-1], span, full):
            before = spans.pop()
            span = Span(before.first, span.last, before.size + span.size)
        if span.size:
            spans.append(span)
    return spans


def _with_gaps(rows: Rows, kept: Iterable[Span], full: int) -> Iterator[Span]:
    first = FIRST_KEY
    for span in kept:
        if first < span.first:
            yield _measure(rows, first, span.first - 1, full)
        yield span
        first = span.last + 1
    if first <= LAST_KEY:
        yield _measure(rows, first, LAST_KEY, full)


def _measure(rows: Rows, first: int, last: int, full: int) -> Span:
    size = 0
    for batch in rows.between(first, last):
        if is_oversized(size := size + batch.size, full):
            break
    return Span(first, last, size)


def _belong_together(left: Span, right: Span, full: int) -> bool:
    """Sizes fall by half or more along the tail, so it has few files and a row is rewritten only a few times."""
    if left.segment and right.segment:
        return False
    return left.size + right.size <= full and left.size <= max(2 * right.size, SMALL_BYTES)
