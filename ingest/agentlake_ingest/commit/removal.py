"""Takes rows out of a draft's core tables, or replaces them, rewriting only the segments that hold them."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from agentlake_engine.schema.declaring import DIGEST
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import SegmentWriter, may_hold, rewrite_without, rows_of, rows_with


def remove_rows(draft: Draft, table: Table, segments: Sequence[Segment], column: str, values: pa.Array) -> None:
    holding = [segment for segment in segments if rows_with(draft.store, table, segment, column, values).num_rows]
    calls = [(draft.store, table, segment, column, values) for segment in holding]
    rewritten = draft.workers.map(rewrite_without, calls, sum(segment.text_bytes for segment in holding))
    draft.swap(table, holding, [segment for segments in rewritten for segment in segments])


def replace_rows(
    draft: Draft, like: Table, session_ids: Sequence[str] | None, batches: Iterable[pa.RecordBatch]
) -> set[str]:
    """Makes these the rows of those sessions, which are sorted, or of all. Returns the sessions whose rows differed."""
    table = draft.table(like)
    stale = rows_of(draft.store, table, session_ids, [DIGEST])
    writer, changed = SegmentWriter(draft.store, like), set()
    for batch in batches:
        new = batch.filter(pc.invert(pc.is_in(batch[DIGEST], stale[DIGEST].combine_chunks())))
        stale = stale.filter(pc.invert(pc.is_in(stale[DIGEST], batch[DIGEST])))
        if new.num_rows:
            writer.add_batch(new)
            changed.update(new["session_id"].unique().to_pylist())
    if stale.num_rows:
        changed.update(stale["session_id"].unique().to_pylist())
        holding = may_hold(table, sorted(changed))
        remove_rows(draft, table, holding, DIGEST, stale[DIGEST].combine_chunks())
    draft.swap(table, [], writer.finish())
    return changed
