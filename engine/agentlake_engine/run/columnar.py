"""A result as typed columns, for Arrow, Polars and Parquet."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import duckdb

from agentlake_engine.run.subquery import Subquery
from agentlake_engine.run.values import as_duration, for_columns, members
from agentlake_engine.sql.text import literal

if TYPE_CHECKING:
    import pyarrow as pa

BATCH_ROWS = 16_384


def column_expressions(subquery: Subquery, cursor: duckdb.DuckDBPyConnection) -> list[str]:
    """Intervals come as microseconds, which :func:`record_batches` makes durations."""
    expressions = subquery.rendered(cursor, for_columns)
    values, types = subquery.values(), subquery.types(cursor)
    for position in duration_positions(subquery):
        expressions[position] = as_duration(values[position], types[position])
    unions = [position for position, kind in enumerate(types) if kind.id == "union"]
    if unions:
        # SQLite types each value and not each column. Where they turn out to agree, the column gets their type.
        probes = [f"list(DISTINCT union_tag(c{n})::VARCHAR) FILTER (c{n} IS NOT NULL)" for n in unions]
        for position, tags in zip(unions, subquery.run(cursor, subquery.select(probes)).fetchall()[0], strict=True):
            kinds = {name: kind for name, kind in members(types[position]) if name in (tags or ())}
            picks = {name: f"union_extract({values[position]}, {literal(name)})" for name in kinds}
            if len(kinds) == 1:
                expressions[position] = for_columns(picks[tags[0]], kinds[tags[0]])
            elif {str(kind) for kind in kinds.values()} == {"BIGINT", "DOUBLE"}:
                expressions[position] = f"coalesce({', '.join(f'{pick}::DOUBLE' for pick in picks.values())})"
    return expressions


def duration_positions(subquery: Subquery) -> list[int]:
    return [position for position, name in enumerate(subquery.type_names) if name == "INTERVAL"]


def record_batches(
    subquery: Subquery, cursor: duckdb.DuckDBPyConnection, batch_rows: int = BATCH_ROWS, limit: int | None = None
) -> Iterator["pa.RecordBatch"]:
    """At least one batch, so that an empty result has a schema too."""
    import pyarrow as pa

    sql = subquery.select(column_expressions(subquery, cursor), limit, subquery.names)
    try:
        reader: pa.RecordBatchReader = cursor.sql(sql, params=subquery.plan.params).to_arrow_reader(batch_rows)
        schema = reader.schema
        for position in duration_positions(subquery):
            schema = schema.set(position, schema.field(position).with_type(pa.duration("us")))
        empty = True
        for batch in reader:
            empty = False
            yield batch if batch.schema == schema else batch.cast(schema)
    except (OSError, pa.ArrowException) as error:
        # Arrow's stream interface carries only the text of DuckDB's error.
        kind = duckdb.OutOfMemoryException if "Out of Memory" in str(error) else duckdb.InvalidInputException
        raise kind(str(error)) from None
    if empty:
        yield pa.RecordBatch.from_pylist([], schema=schema)
