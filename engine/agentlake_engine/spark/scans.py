"""Reads a table on the cluster, from a view of its Parquet files."""

import re

from agentlake_engine.errors import UsageError
from agentlake_engine.plan.scans import Scan
from agentlake_engine.schema.extracts import WHOLE_OPTIONS, is_split
from agentlake_engine.spark.aggregates import Order
from agentlake_engine.spark.types import Type
from agentlake_engine.spark.values import Value, quoted
from agentlake_engine.sql.text import identifier
from agentlake_engine.store.manifest import ROW, Column, Table

SCORE = "_score"


def views_of(scan: Scan, name: str) -> dict[str, Scan]:
    """What a scan reads, by the name of its view: its own files first, and then those of its lookups."""
    parts = [scan, *scan.lookups.values()] if scan.segments else []
    return {f"agentlake_{name.lstrip('#')}_{number}": part for number, part in enumerate(parts) if part.segments}


def cluster_path(path: str) -> str:
    """Apache Spark knows S3 only as s3a."""
    if found := re.search(r"[*?\[\]{}\\%#]", path):
        raise UsageError(f"Spark would not take the {found[0]} in {path} literally", hint="Use a plainer name.")
    return re.sub("^s3://", "s3a://", path)


def stored_schema(table: Table) -> str:
    read = (column for column in table.stored_columns if column.type != "BLOB" or not column.hidden)
    return ", ".join(f"{quoted(column.name)} {Type(column.type).spark}" for column in read)


def read_scan(scan: Scan, name: str, types: list[Type]) -> tuple[list[Value], str, Order]:
    """The columns, the query from its FROM on, and the order of its rows."""
    if not scan.segments:
        return [Value(kind, f"CAST(NULL AS {kind.spark})") for kind in types], "FROM range(0)", ()
    expressions = [_expression(scan, column) for column in scan.columns().values()]
    expressions += ["CAST(split_part(`#hit`, ' ', 2) AS FLOAT)"] * (scan.scores is not None)
    columns = [Value(kind, sql) for kind, sql in zip(types, expressions, strict=True)]
    own, *others = views_of(scan, name).items()
    rest = f"FROM {own[0]}"
    if scan.rows is not None:
        # One string is parsed far faster than as many literals.
        hits = ",".join(f"{row} {score!r}" for row, score in zip(scan.rows, scan.scores or scan.rows, strict=True))
        rest += f" JOIN (SELECT explode(split('{hits}', ',')) AS `#hit`) hits"
        rest += f" ON {quoted(ROW)} = CAST(split_part(`#hit`, ' ', 1) AS BIGINT)"
    for view, other in others:
        table = other.table
        listed = ", ".join(f"{quoted(each)} AS {quoted(table.name + each)}" for each in scan.looked_up(table))
        matches = " AND ".join(f"{quoted(key)} = {quoted(table.name + key)}" for key in table.key)
        rest += f" LEFT JOIN (SELECT {listed} FROM {view}) {view}_rows ON {matches}"
    return columns, rest, [(columns[-1], "DESC")] if scan.best_first else ()


def _expression(scan: Scan, column: Column) -> str:
    if column.lookup:
        stored = column.lookup in scan.lookups and scan.lookups[column.lookup].segments
        value = quoted(column.lookup + column.name) if stored else f"CAST(NULL AS {Type(column.type).spark})"
        return f"coalesce({value}, false)" if column.type == "BOOLEAN" else value
    substitute = scan.substitutes.get(column.name, WHOLE_OPTIONS)
    # What splices the raw record into `options` means the same in both engines. A name in double quotes does not.
    is_spliced = is_split(scan.table, column) and substitute != identifier(column.name)
    return substitute if is_spliced else quoted(column.name)
