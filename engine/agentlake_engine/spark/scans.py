"""Reads a table on the cluster, from a view of its Parquet files."""

import re

from agentlake_engine.errors import UsageError
from agentlake_engine.plan.scans import WHOLE_OPTIONS, Scan, is_split
from agentlake_engine.schema.core import RAW_RECORD
from agentlake_engine.spark.aggregates import Order
from agentlake_engine.spark.types import Type
from agentlake_engine.spark.values import Value, quoted
from agentlake_engine.store.manifest import ROW, Column, Table

SCORE = "_score"


def view_name(scan_name: str) -> str:
    return f"agentlake_{scan_name.lstrip('#')}"


def cluster_path(path: str) -> str:
    """Apache Spark knows S3 only as s3a."""
    if found := re.search(r"[*?\[\]{}\\%#]", path):
        raise UsageError(f"Spark would not take the {found[0]} in {path} literally", hint="Use a plainer name.")
    return re.sub("^s3://", "s3a://", path)


def stored_schema(table: Table) -> str:
    return ", ".join(f"{quoted(column.name)} {Type(column.type).spark}" for column in table.columns if _is_read(column))


def _is_read(column: Column) -> bool:
    return not column.hidden or column.name in (ROW, RAW_RECORD)


def read_scan(scan: Scan, name: str, types: list[Type]) -> tuple[list[Value], str, Order]:
    """The visible columns, the query from its FROM on, and the order of its rows."""
    if not scan.segments:
        return [Value(kind, f"CAST(NULL AS {kind.spark})") for kind in types], "FROM range(0)", ()
    # The expressions that splice the raw record into `options` mean the same in both engines.
    expressions = [
        scan.substitutes.get(column.name, WHOLE_OPTIONS) if is_split(scan.table, column) else quoted(column.name)
        for column in scan.table.visible_columns
    ]
    expressions += ["CAST(split_part(`#hit`, ' ', 2) AS FLOAT)"] * (scan.scores is not None)
    columns = [Value(kind, sql) for kind, sql in zip(types, expressions, strict=True)]
    rest = f"FROM {view_name(name)}"
    if scan.rows is not None:
        # One string is parsed far faster than as many literals.
        hits = ",".join(f"{row} {score!r}" for row, score in zip(scan.rows, scan.scores or scan.rows, strict=True))
        rest += f" JOIN (SELECT explode(split('{hits}', ',')) AS `#hit`) hits"
        rest += f" ON {quoted(ROW)} = CAST(split_part(`#hit`, ' ', 1) AS BIGINT)"
    return columns, rest, [(columns[-1], "DESC")] if scan.best_first else ()
