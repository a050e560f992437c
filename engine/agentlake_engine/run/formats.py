"""Writes a result to a file in each export format. Where it can, DuckDB's own COPY does the writing."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
import msgspec

from agentlake_engine.run import columnar, values
from agentlake_engine.run.subquery import Subquery, distinct_names
from agentlake_engine.sql.text import identifier, literal

#: A row group is held in memory until it is whole, and rows here can be long.
_PARQUET_ROWS = 16_384
_FETCH_ROWS = 2048


@dataclass(frozen=True)
class Job:
    subquery: Subquery
    cursor: duckdb.DuckDBPyConnection
    snapshot_id: str
    started: float
    limit: int | None = None
    warnings: tuple[str, ...] = ()
    #: CSV: no apostrophe before a cell that a spreadsheet would run.
    raw: bool = False
    #: NDJSON: no key for a NULL.
    omit_nulls: bool = False

    def copy(self, expressions: list[str], path: Path, options: str, names: list[str] | None = None) -> int:
        query = self.subquery.select(expressions, self.limit, names or self.subquery.names)
        rows: int = self.subquery.run(self.cursor, f"COPY ({query}) TO {literal(str(path))} ({options})").fetchall()[0][
            0
        ]
        return rows


def fetched(cursor: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while rows := cursor.fetchmany(_FETCH_ROWS):
        yield from rows


def first_rows(job: Job, expressions: list[str]) -> tuple[list[tuple[Any, ...]], int]:
    """Up to ``limit`` rows, and the number of all rows. Many more are counted by DuckDB, which need not build them."""
    subquery = job.subquery
    if job.limit is None:
        rows = subquery.run(job.cursor, subquery.select(expressions)).fetchall()
        return rows, len(rows)
    spare = max(job.limit, 100)
    rows = subquery.run(job.cursor, subquery.select(expressions, min(job.limit + spare, 2**62))).fetchall()
    return rows[: job.limit], len(rows) if len(rows) < job.limit + spare else max(subquery.count(job.cursor), len(rows))


def write_json_document(job: Job, stream: BinaryIO) -> int:
    subquery = job.subquery
    row = [f"json_array({', '.join(subquery.rendered(job.cursor, values.for_json))})::VARCHAR"]
    rows: Iterator[tuple[Any, ...]]
    if job.limit is None:
        rows, total = fetched(subquery.run(job.cursor, subquery.select(row))), 0
    else:
        first, total = first_rows(job, row)
        rows = iter(first)
    stream.write(b'{"columns":' + msgspec.json.encode(subquery.names) + b',"rows":[')
    count = 0
    for count, (text,) in enumerate(rows, 1):
        stream.write((text if count == 1 else f",{text}").encode())
    summary = {
        "total": max(total, count),
        "truncated": total > count,
        "elapsed_ms": round((time.perf_counter() - job.started) * 1000),
        "snapshot": job.snapshot_id,
        **({"warnings": job.warnings} if job.warnings else {}),
    }
    stream.write(b"]," + msgspec.json.encode(summary)[1:] + b"\n")
    return count


def _json(job: Job, path: Path) -> int:
    with path.open("wb") as stream:
        return write_json_document(job, stream)


def _ndjson(job: Job, path: Path) -> int:
    expressions = job.subquery.rendered(job.cursor, values.for_json)
    if not job.omit_nulls:
        return job.copy(expressions, path, "FORMAT json")
    named = zip(distinct_names(job.subquery.names), expressions, strict=True)
    row = f"struct_pack({', '.join(f'{identifier(name)} := {expression}' for name, expression in named)})"
    lines = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', DELIMITER e'\\x01'"
    return job.copy([f"json_merge_patch('{{}}', to_json({row}))::VARCHAR"], path, lines, names=["line"])


def _csv(job: Job, path: Path) -> int:
    names = list(job.subquery.names)
    if not job.raw:
        query = f"SELECT list_transform($1::VARCHAR[], lambda name: {values.as_inert_text('name')})"
        names = job.cursor.execute(query, [names]).fetchall()[0][0]
    expressions = job.subquery.rendered(job.cursor, values.for_csv if job.raw else values.for_spreadsheet)
    return job.copy(expressions, path, "FORMAT csv, HEADER true", names)


def _parquet(job: Job, path: Path) -> int:
    if not columnar.duration_positions(job.subquery):
        expressions = columnar.column_expressions(job.subquery, job.cursor)
        return job.copy(expressions, path, f"FORMAT parquet, ROW_GROUP_SIZE {_PARQUET_ROWS}")
    # DuckDB would write Parquet's old interval type, which drops microseconds and which few readers have.
    import pyarrow.parquet as pq

    return _through_arrow(job, lambda schema: pq.ParquetWriter(path, schema))


def _arrow(job: Job, path: Path) -> int:
    import pyarrow as pa

    return _through_arrow(job, lambda schema: pa.ipc.new_stream(str(path), schema))


def _through_arrow(job: Job, open_writer: Callable[[Any], Any]) -> int:
    batches = columnar.record_batches(job.subquery, job.cursor, limit=job.limit)
    first = next(batches)
    rows = 0
    with open_writer(first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
            rows += batch.num_rows
    return rows


#: Each writes a new file, and returns the number of rows in it.
WRITERS: dict[str, Callable[[Job, Path], int]] = {
    "json": _json,
    "ndjson": _ndjson,
    "csv": _csv,
    "parquet": _parquet,
    "arrow": _arrow,
}
SUFFIXES = {f".{name}": name for name in WRITERS} | {".jsonl": "ndjson", ".pq": "parquet", ".arrows": "arrow"}
