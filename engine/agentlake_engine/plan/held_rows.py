"""Gives a search's rows to DuckDB as constants, where the indexes' cells hold all that the query reads of them."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

import msgspec
from tantivy import Query

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.plan.scans import Scan
from agentlake_engine.search.reader import SegmentIndex
from agentlake_engine.sql.text import identifier, literal, number_list
from agentlake_engine.store.manifest import CORE

#: Writing out a value and reading it back costs as much as scanning this many rows of Parquet.
_COST_OF_A_VALUE = 12
_ALWAYS_HELD = 1000


def hold_rows(dialect: Dialect, scan: Scan, opened: Sequence[SegmentIndex], unread: str = "") -> None:
    """For a scan with its rows. ``unread`` is a column that only a condition names, which the index has answered."""
    rows, names = scan.rows or [], _names(scan, unread)
    kept = {segment.first_row for segment in scan.segments}
    opened = sorted(
        (index for index in opened if index.segment.first_row in kept), key=lambda index: index.segment.first_row
    )
    if _can_hold(dialect, scan, opened, names) and len(scan.scores or ()) * len(names) <= _most_values(scan):
        _hold(scan, names, unread, [(index, dict.fromkeys(_positions(index, rows), 1)) for index in opened])


def hold_counts(
    dialect: Dialect,
    scan: Scan,
    matches: Sequence[tuple[SegmentIndex, Query]],
    further_rows: Sequence[int],
    unread: str,
) -> int | None:
    """Where only columns that repeat are read, tantivy counts the rows of each likeness, and none has to be listed.

    Gives the number of rows, if they are held.
    """
    names = _names(scan, unread)
    if not _can_hold(dialect, scan, [index for index, _ in matches], names, repeating=True):
        return None
    groups = []
    for index, query in matches:
        if (counts := index.likenesses(query)) is None:
            return None
        counts |= {position: counts.get(position, 0) + 1 for position in _positions(index, further_rows)}
        groups.append((index, counts))
    _hold(scan, names, unread, groups)
    return sum(sum(counts.values()) for _, counts in groups) if scan.held else None


def _names(scan: Scan, unread: str) -> list[str]:
    stored = (column.name for column in scan.columns().values() if not column.lookup)
    return list(dict.fromkeys(name for name in stored if name != unread))


def _can_hold(
    dialect: Dialect, scan: Scan, opened: Sequence[SegmentIndex], names: Sequence[str], *, repeating: bool = False
) -> bool:
    # A dialect that sees a source table's hidden columns keeps its rows in their stored order.
    if scan.lookups or scan.extracts or (dialect.sees_hidden and scan.table.schema != CORE):
        return False
    return all(index.cells and index.cells.holds(names, repeating=repeating) for index in opened)


def _most_values(scan: Scan) -> int:
    return max(_ALWAYS_HELD, sum(segment.rows for segment in scan.segments) // _COST_OF_A_VALUE)


def _positions(index: SegmentIndex, rows: Sequence[int]) -> list[int]:
    first = index.segment.first_row
    return [row - first for row in rows[bisect_left(rows, first) : bisect_left(rows, first + index.segment.rows)]]


def _hold(
    scan: Scan, names: Sequence[str], unread: str, groups: Sequence[tuple[SegmentIndex, Mapping[int, int]]]
) -> None:
    """``groups`` says how many rows each position stands for."""
    columns: list[list[str | None]] = [[] for _ in names]
    repeats: list[int] = []
    most = _most_values(scan)
    for index, counts in groups:
        assert index.cells, "only rows with cells are held"
        codes = index.cells.codes(names, list(counts))
        if scan.scores is None:
            merged = dict.fromkeys(codes, 0)
            for row, count in zip(codes, counts.values(), strict=True):
                merged[row] += count
            codes, repeats = list(merged), [*repeats, *merged.values()]
        if len(repeats) * len(names) > most:
            return
        for values, name, own in zip(columns, names, zip(*codes, strict=True), strict=False):
            values += index.cells.values(name, own)
    kinds = {column.name: column.type for column in scan.columns().values()}
    listed = [
        f"{_typed(values, kinds[name])} AS {identifier(name)}" for name, values in zip(names, columns, strict=True)
    ]
    listed += [f"NULL::VARCHAR AS {identifier(unread)}"] * bool(unread)
    if scan.scores is None:
        listed.append(f'unnest({number_list(repeats, "INTEGER")}) AS "#repeats"')
        scan.held = f'SELECT *, unnest(range("#repeats")) FROM (SELECT {", ".join(listed)})'
    else:
        listed.append(f'unnest({number_list(scan.scores, "FLOAT")}) AS "#score"')
        scan.held = f"SELECT {', '.join(listed)}"


def _typed(values: list[str | None], kind: str) -> str:
    text = f"""unnest(from_json({literal(msgspec.json.encode(values).decode())}, '["VARCHAR"]'))"""
    return f"make_timestamptz({text}::BIGINT)" if kind.startswith("TIMESTAMP") else f"{text}::{kind}"
