"""Settles a table from its claims: one row for each fact, however many sessions hold it."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from agentlake_engine.schema.core import TOKEN_USAGE
from agentlake_engine.schema.declaring import DIGEST, KEY
from agentlake_engine.store.manifest import CORE, ROW, Segment, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import SegmentWriter, read_table, rows_with
from agentlake_ingest.commit.removal import remove_rows
from agentlake_ingest.commit.scratch_sql import add_view, scratch_database
from agentlake_ingest.derive.prices import PriceBook
from agentlake_ingest.discover.changes import Changes

BATCH_ROWS = 8192
#: A fact counts in the session that made it, or else in the earliest that holds a copy.
_OWNER_ORDER = "echo, created_at, session_id"
_OWNER_COLUMNS = ("session_id", "message_id", "timestamp", "project", "source_agent")


def settle(changes: Changes, derived: Table, book: PriceBook) -> None:
    """Settles the facts whose claims have changed, or all of them if the table is to be made anew."""
    assert derived.derivation
    draft, old = changes.draft, derived.segments
    claims, before = draft.tables[CORE, derived.derivation.claims], changes.before[derived.derivation.claims]
    if derived.name in changes.unmade or not before.segments:
        keys, segments = None, list(claims.segments)
        draft.swap(derived, old, [])
    else:
        keys = _changed_keys(draft, before, claims)
        segments = [each for each in claims.segments if rows_with(draft.store, claims, each, KEY, keys).num_rows]
        for segment in old:
            owners = rows_with(draft.store, derived, segment, KEY, keys, ["session_id"])["session_id"]
            changes.touched.update(owners.unique().to_pylist())
        remove_rows(draft, derived, old, KEY, keys)
    writer = SegmentWriter(draft.store, derived)
    for batch in _settled(draft, claims, derived.derivation.fullest, segments, keys) if segments else ():
        writer.add_batch(book.priced(batch) if derived.name == TOKEN_USAGE.name else batch)
        changes.touched.update(batch["session_id"].unique().to_pylist())
    draft.swap(derived, [], writer.finish())


def _changed_keys(draft: Draft, before: Table, after: Table) -> pa.Array:
    """The keys of the claims that came or went. One that only moved to another segment keeps its digest."""

    def only_in(table: Table, other: Table) -> pa.Table:
        shared = {segment.file.path for segment in other.segments}
        segments = tuple(segment for segment in table.segments if segment.file.path not in shared)
        return read_table(draft.store, replace(table, segments=segments), [KEY, DIGEST])

    def keys_not_in(rows: pa.Table, others: pa.Table) -> list[pa.Array]:
        return list(rows[KEY].filter(pc.invert(pc.is_in(rows[DIGEST], others[DIGEST].combine_chunks()))).chunks)

    went, came = only_in(before, after), only_in(after, before)
    return pa.chunked_array(keys_not_in(went, came) + keys_not_in(came, went), pa.int64()).unique()


def _settled(
    draft: Draft, claims: Table, fullest: str, segments: list[Segment], keys: pa.Array | None
) -> Iterator[pa.RecordBatch]:
    """A copy may have been made before a call ended or a response was complete, so values come from the fullest."""
    values = [column.name for column in claims.columns if column.name not in (*_OWNER_COLUMNS, ROW)]
    columns = [*(f'owner."{name}"' for name in _OWNER_COLUMNS), *(f'fullest."{name}"' for name in values)]
    with scratch_database(draft.scratch()) as database:
        add_view(database, "claims", draft.files(segments))
        wanted = "true"
        if keys is not None:
            database.register("changed", pa.table({"key": keys}))
            wanted = f'"{KEY}" IN (SELECT key FROM changed)'
        # Only narrow rows are ranked and held. The whole ones stream past them, in their order of sessions.
        database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        statement = f"""
            WITH ranked AS (
                SELECT "{KEY}" AS key, "{DIGEST}" AS digest, {", ".join(_OWNER_COLUMNS)},
                    row_number() OVER (PARTITION BY "{KEY}" ORDER BY {_OWNER_ORDER}) AS seniority,
                    first("{DIGEST}") OVER (
                        PARTITION BY "{KEY}" ORDER BY {fullest or "true"}, {_OWNER_ORDER}
                    ) AS fullest_digest
                FROM claims WHERE {wanted}
            )
            SELECT {", ".join(columns)}
            FROM claims AS fullest JOIN ranked AS owner ON owner.fullest_digest = fullest."{DIGEST}"
            WHERE owner.seniority = 1
        """
        yield from database.sql(statement).to_arrow_reader(BATCH_ROWS)
