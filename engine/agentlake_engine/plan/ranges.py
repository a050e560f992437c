"""Leaves out the files whose least and greatest values rule out a query's conditions."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb

from agentlake_engine.plan.conditions import Conditions, compared
from agentlake_engine.plan.recent import Recent
from agentlake_engine.plan.scans import Scan
from agentlake_engine.schema.declaring import TEXT, TIME
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import Segment

_BELOW = ("COMPARE_LESSTHAN", "COMPARE_LESSTHANOREQUALTO")
_ABOVE = ("COMPARE_GREATERTHAN", "COMPARE_GREATERTHANOREQUALTO")
_CLOCKS = frozenset({"now", "today", "current_date", "current_timestamp", "get_current_timestamp"})
_UNITS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")
#: None of these gives an earlier time for a later one, but for the last days of a month.
_STEADY = frozenset({"+", "-", "date_trunc", "epoch_us", "make_timestamp", "make_timestamptz", "trunc"})
_STEADY |= _CLOCKS | {f"to_{unit}" for unit in _UNITS}
_DAY_MICROS = 86_400_000_000
#: With fewer files, asking DuckDB for a time costs more than letting it read their footers.
_FEW_FILES = 2
#: What the bounds of recent statements came to. One that reads the clock only gets looser while it is kept.
_known_times = Recent[int](200_000)
_KEPT_SECONDS = 600


def skip_files(scan: Scan, conditions: Conditions, cursor: duckdb.DuckDBPyConnection) -> None:
    ranges = _Ranges(conditions, cursor)
    for condition in conditions.all:
        scan.segments = ranges.possible(condition, scan.segments)


class _Ranges:
    def __init__(self, conditions: Conditions, cursor: duckdb.DuckDBPyConnection) -> None:
        self._conditions = conditions
        self._cursor = cursor

    def possible(self, condition: Node, segments: list[Segment]) -> list[Segment]:
        """Those that may have a row for which the condition is true."""
        if condition.get("type") == "CONJUNCTION_OR":
            kept = {id(each) for child in condition["children"] for each in self.possible(child, segments)}
            return [segment for segment in segments if id(segment) in kept]
        if condition.get("type") == "CONJUNCTION_AND":
            for child in condition["children"]:
                segments = self.possible(child, segments)
            return segments
        for subject, bounds in _bounds(condition):
            column = self._conditions.column(subject)
            if column and any(column in segment.ranges for segment in segments):
                segments = self._within(column, bounds, segments)
        return segments

    def _within(
        self, column: str, bounds: list[tuple[Node | None, Node | None]], segments: list[Segment]
    ) -> list[Segment]:
        kind = next(each.type for each in self._conditions.table.columns if each.name == column)
        if kind == TEXT:
            params = self._conditions.params
            spans = [[end and tree.constant_text(end, params) for end in pair] for pair in bounds]
            return [segment for segment in segments if _overlaps(segment, column, spans)]
        if kind == TIME and len(bounds) == 1 and len(segments) > _FEW_FILES:
            span = [self._micros(bounds[0][0], lower=True), self._micros(bounds[0][1], lower=False)]
            return [segment for segment in segments if _overlaps(segment, column, [span])]
        return segments

    def _micros(self, node: Node | None, *, lower: bool) -> int | None:
        """A time that is no tighter than the bound. A result may be read later, so the clock gives no upper one."""
        if node is None or not all(map(_is_steady, nodes := tree.walk(node))):
            return None
        moves = any(map(_is_clock, nodes))
        if moves and not lower:
            return None
        params = {name: self._conditions.params[name] for name in tree.placeholders(nodes)}
        key = repr((node, params)), moves and time.time() // _KEPT_SECONDS
        if (micros := _known_times.get(key)) is None:
            sql = f"SELECT epoch_us(({parser.unparse_expression(self._cursor, node)})::TIMESTAMPTZ)"
            # If it is no time, the statement itself says so.
            with suppress(duckdb.DataError, duckdb.ProgrammingError):
                micros = self._cursor.execute(sql, params).fetchall()[0][0]
            if micros is None:
                return None
            _known_times.put(key, micros, len(key[0]))
        return micros + (-1 if lower else 1) * (_DAY_MICROS if moves else 1)


def _bounds(node: Node) -> Iterator[tuple[Node, list[tuple[Node | None, Node | None]]]]:
    """The readings of a comparison as a subject, and the stretches in one of which it lies."""
    for subject, values in compared(node):
        yield subject, [(value, value) for value in values]
    if node.get("class") == "BETWEEN" and node["type"] == "COMPARE_BETWEEN":
        yield node["input"], [(node["lower"], node["upper"])]
    elif node.get("class") == "COMPARISON" and node["type"] in _BELOW + _ABOVE:
        less, more = (node["left"], node["right"]) if node["type"] in _BELOW else (node["right"], node["left"])
        yield less, [(None, more)]
        yield more, [(less, None)]


def _overlaps(segment: Segment, column: str, spans: list[list[Any]]) -> bool:
    if column not in segment.ranges:
        return True
    least, greatest = segment.ranges[column]
    return any((low is None or low <= greatest) and (high is None or least <= high) for low, high in spans)


def _is_steady(node: Node) -> bool:
    """Whether a node can be part of a bound that reads no row, and that does not fall as the clock moves on."""
    name, arguments = tree.call(node)
    if name == "-":
        return len(arguments) == 2 and not any(map(_is_clock, tree.walk(arguments[1])))
    return name in _STEADY or node.get("class") in (None, "CAST", "CONSTANT", "PARAMETER", "TYPE")


def _is_clock(node: Node) -> bool:
    return tree.call(node)[0] in _CLOCKS
