"""Gives a search's rows to DuckDB as constants, where the indexes' cells hold all that the query reads of them."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence

import msgspec

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.plan.scans import Scan
from agentlake_engine.search.reader import SegmentIndex
from agentlake_engine.sql.text import identifier, literal, number_list
from agentlake_engine.store.manifest import CORE

#: Writing out a value and reading it back costs as much as scanning this many rows of Parquet.
_COST_OF_A_VALUE = 12
_ALWAYS_HELD = 1000


def hold_rows(dialect: Dialect, scan: Scan, opened: Sequence[SegmentIndex], unread: Collection[str] = ()) -> None:
    """``unread`` are columns that the query names only in conditions which the index has answered."""
    # A dialect that sees a source table's hidden columns keeps its rows in their stored order.
    if scan.rows is None or scan.lookups or (dialect.sees_hidden and scan.table.schema != CORE):
        return
    named = {column.name: column.type for column in scan.columns().values()}
    names = [name for name in named if name not in unread]
    cells = {index.segment.first_row: index.cells for index in opened}
    most = max(_ALWAYS_HELD, sum(segment.rows for segment in scan.segments) // _COST_OF_A_VALUE)
    if scan.scores and len(scan.scores) * len(names) > most:
        return
    columns: list[list[str | None]] = [[] for _ in names]
    repeats: list[int] = []
    for segment in sorted(scan.segments, key=lambda segment: segment.first_row):
        held, first = cells[segment.first_row], segment.first_row
        if held is None or not held.holds(names):
            return
        rows = scan.rows[bisect_left(scan.rows, first) : bisect_left(scan.rows, first + segment.rows)]
        codes = held.codes(names, [row - first for row in rows])
        # Most aggregates read a few columns with few values, so that thousands of rows are a handful, repeated.
        counted = Counter(codes) if scan.scores is None else None
        repeats += counted.values() if counted else ()
        if len(repeats) * len(names) > most:
            return
        for values, name, own in zip(columns, names, zip(*(counted or codes), strict=True), strict=True):
            values += held.values(name, own)
    listed = [
        f"{_typed(values, named[name])} AS {identifier(name)}" for name, values in zip(names, columns, strict=True)
    ]
    listed += [f"NULL::VARCHAR AS {identifier(name)}" for name in unread]
    if scan.scores is None:
        counts = f'unnest({number_list(repeats, "INTEGER")}) AS "#repeats"'
        scan.held = f'SELECT *, unnest(range("#repeats")) FROM (SELECT {", ".join([*listed, counts])})'
    else:
        scores = f'unnest({number_list(scan.scores, "FLOAT")}) AS "#score"'
        scan.held = f"SELECT {', '.join([*listed, scores])}"
    scan.remark += ", and holds their values"


def _typed(values: list[str | None], kind: str) -> str:
    text = f"""unnest(from_json({literal(msgspec.json.encode(values).decode())}, '["VARCHAR"]'))"""
    return f"make_timestamptz({text}::BIGINT)" if kind.startswith("TIMESTAMP") else f"{text}::{kind}"
