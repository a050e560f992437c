"""Keeps a draft's segments few and indexed, and their texts with the vectors that they had."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from agentlake_engine.search import VERSION
from agentlake_engine.search.vectors import is_embedded, usable_vectors
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.draft import Draft

#: This many segments of one size tier merge into one of the next, so a row is rewritten once per tier.
FAN_IN = 4
#: Where each tier ends. A larger segment is left alone.
TIER_BYTES = (256 << 10, 1 << 20, 4 << 20, 16 << 20)
MERGED_BYTES = FAN_IN * TIER_BYTES[-1]


def compact(draft: Draft) -> None:
    """Merges the small segments of the core tables. A source table is cut by its mirror."""
    merges = [(table, group) for table in draft.core_tables() for group in plan_merges(table.segments)]
    if not merges:
        return
    from agentlake_ingest.commit.layout import merge_segments

    size = sum(_size(group) for _, group in merges)
    merged = draft.workers.map(merge_segments, [(draft.store, table, group) for table, group in merges], size)
    for done, ((table, group), segment) in enumerate(zip(merges, merged, strict=True), 1):
        draft.swap(table, group, [segment])
        draft.progress("Compacting", done, len(merges))


def plan_merges(segments: Sequence[Segment]) -> list[list[Segment]]:
    """The groups to merge. A merge that would fill the next tier takes that tier along, and so writes once."""
    groups = [[segment] for segment in segments]
    for tier in range(len(TIER_BYTES)):
        members = [group for group in groups if _tier(group) == tier]
        if len(members) >= FAN_IN:
            neighbours = sorted((segment for group in members for segment in group), key=_first_session)
            groups = [*(group for group in groups if _tier(group) != tier), *_cut(neighbours)]
    return [group for group in groups if len(group) > 1]


def _cut(segments: Sequence[Segment]) -> Iterator[list[Segment]]:
    group: list[Segment] = []
    for segment in segments:
        if _size(group) + segment.text_bytes > MERGED_BYTES:
            yield group
            group = []
        group.append(segment)
    yield group


def _size(group: Sequence[Segment]) -> int:
    return sum(segment.text_bytes for segment in group)


def _tier(group: Sequence[Segment]) -> int:
    size = _size(group)
    return sum(size >= end for end in TIER_BYTES)


def _first_session(segment: Segment) -> str:
    return str(segment.ranges["session_id"][0])


def build_indexes(draft: Draft) -> None:
    """Indexes every segment that lacks the index its table asks for, and drops those that it does not."""
    lacking = []
    for table in list(draft.tables.values()):
        if table.indexed:
            lacking += [(table, segment) for segment in table.segments if not _is_indexed(table, segment)]
        elif any(segment.index for segment in table.segments):
            draft.put(replace(table, segments=tuple(replace(segment, index=None) for segment in table.segments)))
    if not lacking:
        return
    from agentlake_ingest.commit.indexes import index_segment

    # The largest first, so that the workers finish together.
    lacking.sort(key=lambda pair: -pair[1].text_bytes)
    calls = [(draft.store, replace(table, segments=()), segment) for table, segment in lacking]
    total, done = _size([segment for _, segment in lacking]), 0
    indexed: dict[tuple[str, str], dict[str, Segment]] = defaultdict(dict)
    draft.progress("Indexing", 0, total)
    for (table, _), segment in zip(lacking, draft.workers.map(index_segment, calls, total), strict=True):
        indexed[table.schema, table.name][segment.file.path] = segment
        done += segment.text_bytes
        draft.progress("Indexing", done, total)
    for key, by_path in indexed.items():
        table = draft.tables[key]
        draft.put(replace(table, segments=tuple(by_path.get(old.file.path, old) for old in table.segments)))


def carry_vectors(draft: Draft) -> None:
    """A rewritten segment takes over the vectors of the texts that it still has. The others go with the old files."""
    for table in filter(is_embedded, draft.core_tables()):
        if not draft.embed:
            draft.put(replace(table, segments=tuple(replace(segment, vectors=None) for segment in table.segments)))
        elif (model := draft.model) and not all(usable_vectors(segment, model) for segment in table.segments):
            from agentlake_ingest.commit.vectors import with_vectors

            before, staying = draft.base.table(table.schema, table.name), {each.file.path for each in table.segments}
            gone = [each for each in (before.segments if before else ()) if each.file.path not in staying]
            whole = [each for each in gone if not any(draft.store.damage(f, thorough=True) for f in each.vector_files)]
            segments = (
                each if usable_vectors(each, model) else with_vectors(draft.store, model, table, each, whole, {})
                for each in table.segments
            )
            draft.put(replace(table, segments=tuple(segments)))


def _is_indexed(table: Table, segment: Segment) -> bool:
    index = segment.index
    return index is not None and (index.columns, index.version) == (table.indexed, VERSION)
