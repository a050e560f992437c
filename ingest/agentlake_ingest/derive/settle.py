"""Settles a table from its claims: one row for each fact, however many sessions hold it."""

from collections.abc import Iterable, Iterator

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from agentlake_engine.schema.core import TOKEN_USAGE
from agentlake_engine.schema.declaring import DIGEST, KEY
from agentlake_engine.store.manifest import CORE, ROW, Table
from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.commit.layout import SegmentWriter, read_table, rows_with
from agentlake_ingest.commit.removal import remove_rows
from agentlake_ingest.commit.scratch_sql import add_table
from agentlake_ingest.derive.prices import PriceBook
from agentlake_ingest.discover.changes import Changes

BATCH_ROWS = 8192
#: A fact counts in the session that made it, or else in the earliest that holds a copy.
_OWNER_ORDER = "echo, created_at, session_id"
_OWNER_COLUMNS = ("session_id", "message_id", "timestamp", "project", "source_agent", "branch", "span")


def settle(changes: Changes, database: duckdb.DuckDBPyConnection, derived: Table, book: PriceBook) -> None:
    """Settles the facts whose claims have changed, or all of them if the table is to be made anew."""
    assert derived.derivation
    claims, keys = changes.draft.tables[CORE, derived.derivation.claims], None
    if derived.name not in changes.unmade and changes.before[claims.name].segments:
        keys = changed_keys(changes, claims)
    batches = _settled(changes.draft, database, holding(changes.draft, claims, keys), derived.derivation.fullest, keys)
    if derived.name == TOKEN_USAGE.name:
        batches = (book.priced(batch) for batch in batches)
    replace_keys(changes, derived, keys, batches)


def holding(draft: Draft, table: Table, keys: pa.Array | None) -> Table:
    """The table with only the segments that have one of the keys. None stands for all keys."""
    if keys is None:
        return table
    found = (each for each in table.segments if len(keys) and rows_with(draft.store, table, each, KEY, keys).num_rows)
    return replace(table, segments=tuple(found))


def replace_keys(changes: Changes, table: Table, keys: pa.Array | None, batches: Iterable[pa.RecordBatch]) -> None:
    """Makes these the table's rows with those keys, and notes the sessions that had or now have one."""
    draft, old = changes.draft, holding(changes.draft, table, keys)
    rows = read_table(draft.store, old, ["session_id", KEY])
    if keys is None:
        draft.swap(table, old.segments, [])
    else:
        rows = rows.filter(pc.is_in(rows[KEY], keys))
        remove_rows(draft, table, old.segments, KEY, keys)
    changes.touched.update(rows["session_id"].unique().to_pylist())
    writer = SegmentWriter(draft.store, table)
    for batch in batches:
        writer.add_batch(batch)
        changes.touched.update(batch["session_id"].unique().to_pylist())
    draft.swap(table, [], writer.finish())


def changed_keys(changes: Changes, after: Table) -> pa.Array:
    """The keys of the rows that came or went. One that only moved to another segment keeps its digest."""
    draft, before = changes.draft, changes.before[after.name]

    def only_in(table: Table, other: Table) -> pa.Table:
        shared = {segment.file.path for segment in other.segments}
        segments = tuple(segment for segment in table.segments if segment.file.path not in shared)
        return read_table(draft.store, replace(table, segments=segments), [KEY, DIGEST])

    def keys_not_in(rows: pa.Table, others: pa.Table) -> list[pa.Array]:
        return list(rows[KEY].filter(pc.invert(pc.is_in(rows[DIGEST], others[DIGEST].combine_chunks()))).chunks)

    went, came = only_in(before, after), only_in(after, before)
    return pa.chunked_array(keys_not_in(went, came) + keys_not_in(came, went), pa.int64()).unique()


def _settled(
    draft: Draft, database: duckdb.DuckDBPyConnection, claims: Table, fullest: str, keys: pa.Array | None
) -> Iterator[pa.RecordBatch]:
    """A copy may have been made before a call ended or a response was complete, so values come from the fullest."""
    if not claims.segments:
        return
    values = [column.name for column in claims.columns if column.name not in (*_OWNER_COLUMNS, ROW)]
    columns = [*(f'owner."{name}"' for name in _OWNER_COLUMNS), *(f'fullest."{name}"' for name in values)]
    add_table(database, "#claims", draft, claims)
    statement = f"""
        WITH ranked AS (
            SELECT "{KEY}" AS key, "{DIGEST}" AS digest, {", ".join(_OWNER_COLUMNS)},
                row_number() OVER (PARTITION BY "{KEY}" ORDER BY {_OWNER_ORDER}) AS seniority,
                first("{DIGEST}") OVER (
                    PARTITION BY "{KEY}" ORDER BY {fullest or "true"}, {_OWNER_ORDER}
                ) AS fullest_digest
            FROM "#claims" WHERE {has_key(database, keys)}
        )
        SELECT {", ".join(columns)}
        FROM "#claims" AS fullest JOIN ranked AS owner ON owner.fullest_digest = fullest."{DIGEST}"
        WHERE owner.seniority = 1
    """
    # Only narrow rows are ranked and held. The whole ones stream past them, in their order of sessions.
    database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    yield from database.sql(statement).to_arrow_reader(BATCH_ROWS)
    database.execute("RESET disabled_optimizers")


def has_key(database: duckdb.DuckDBPyConnection, keys: pa.Array | None) -> str:
    """A condition for the rows with one of the keys."""
    if keys is None:
        return "true"
    database.register("#changed", pa.table({"key": keys}))
    return f'"{KEY}" IN (FROM "#changed")'
