"""Takes rows out of a draft's core tables, rewriting only the segments that hold them."""

from collections.abc import Sequence

import pyarrow as pa

from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import rewrite_without, rows_with


def remove_rows(draft: Draft, table: Table, segments: Sequence[Segment], column: str, values: pa.Array) -> None:
    holding = [segment for segment in segments if rows_with(draft.store, table, segment, column, values).num_rows]
    calls = [(draft.store, table, segment, column, values) for segment in holding]
    rewritten = draft.workers.map(rewrite_without, calls, sum(segment.text_bytes for segment in holding))
    draft.swap(table, holding, [segment for segments in rewritten for segment in segments])
