"""The aggregate functions, over a group or over a window's frame alike."""

from collections.abc import Callable
from typing import Protocol

from agentlake_engine.dialects.sqlite.conversions import as_real, as_text, is_null, with_numeric_affinity
from agentlake_engine.dialects.sqlite.functions.json import json_text, member
from agentlake_engine.dialects.sqlite.operators.comparisons import is_own_key, sort_key
from agentlake_engine.dialects.sqlite.syntax.tree import Call, Expression
from agentlake_engine.dialects.sqlite.values import (
    INTEGER,
    NULL,
    REAL,
    TEXT,
    Value,
    constant,
    from_parts,
    typed,
)
from agentlake_engine.sql.text import literal

_COMMA = constant(",")


class Rows(Protocol):
    """The rows that an aggregate reads."""

    def hold(self, sql: str) -> str:
        """Computes an expression for each row. The arguments of the next two are made of these."""

    def fold(self, function: str, *arguments: str, ordered: bool = False) -> str:
        """One of DuckDB's aggregates over them, perhaps in SQLite's order."""

    def first_by(self, value: str, key: str, *, descending: bool) -> str:
        """The value in the first row that has the least or greatest key that is not NULL."""


def is_aggregate(expression: Expression) -> bool:
    if isinstance(expression, Call) and expression.macro:
        return expression.macro == "aggregate"
    if not isinstance(expression, Call) or expression.window or expression.name not in AGGREGATES:
        return False
    return expression.name not in ("min", "max") or len(expression.arguments) == 1


def count(rows: Rows, value: Value | None = None) -> Value:
    if value is None:
        return typed(INTEGER, rows.fold("count", "*"))
    return typed(INTEGER, _count(rows, value.at(rows.hold(value.sql))))


def sum_(rows: Rows, value: Value) -> Value:
    """An integer as long as every value is one."""
    number = with_numeric_affinity(value)
    if INTEGER not in number.classes:
        return typed(REAL, _real_sum(rows, rows.hold(as_real(value)))) if number.classes else NULL
    number = number.at(rows.hold(number.sql))
    if not number.dynamic:
        return typed(INTEGER, f"{rows.fold('sum', number.sql)}::BIGINT")
    exact = f"{rows.fold('count', number.part(INTEGER))} = {_count(rows, number)}"
    whole, real = rows.fold("sum", number.part(INTEGER)), _real_sum(rows, as_real(number))
    return from_parts({INTEGER: f"if({exact}, {whole}, NULL)::BIGINT", REAL: f"if({exact}, NULL, {real})"})


def total(rows: Rows, value: Value) -> Value:
    return typed(REAL, f"coalesce({_real_sum(rows, rows.hold(as_real(value)))}, 0)")


def average(rows: Rows, value: Value) -> Value:
    return typed(REAL, f"sqlite_not_nan({rows.fold('avg', rows.hold(as_real(value)))})")


def group_concat(rows: Rows, value: Value, separator: Value = _COMMA) -> Value:
    text = rows.hold(as_text(value))
    if isinstance(separator.constant, str):
        return typed(TEXT, rows.fold("string_agg", text, separator.sql, ordered=True))
    # Each value brings the separator that goes before it, and the first one's is cut off.
    before = rows.hold(f"coalesce({as_text(separator)}, '')")
    joined = rows.fold("string_agg", f"{before} || {text}", "''", ordered=True)
    first = rows.fold("any_value", f"length({before} || left({text}, 0))", ordered=True)
    return typed(TEXT, f"substr({joined}, {first} + 1)")


def json_group_array(rows: Rows, value: Value) -> Value:
    return json_text(
        f"concat('[', {rows.fold('string_agg', rows.hold(member(value)), literal(','), ordered=True)}, ']')"
    )


def json_group_object(rows: Rows, name: Value, value: Value) -> Value:
    pair = f"sqlite_json_quote({as_text(name)}) || ':' || {member(value)}"
    return json_text(f"concat('{{', {rows.fold('string_agg', rows.hold(pair), literal(','), ordered=True)}, '}}')")


def _extreme(name: str) -> Callable[[Rows, Value], Value]:
    def aggregate(rows: Rows, value: Value) -> Value:
        held = value.at(rows.hold(value.sql))
        if is_own_key(value):
            return Value(rows.fold(name, held.sql), value.classes)
        return Value(rows.first_by(held.sql, sort_key(held), descending=name == "max"), value.classes)

    return aggregate


def _count(rows: Rows, held: Value) -> str:
    return rows.fold("count", f"CASE WHEN NOT {is_null(held)} THEN 1 END" if held.dynamic else held.sql)


def _real_sum(rows: Rows, real: str) -> str:
    return f"sqlite_not_nan({rows.fold('sum', real)})"


AGGREGATES: dict[str, Callable[..., Value]] = {
    "avg": average,
    "count": count,
    "group_concat": group_concat,
    "json_group_array": json_group_array,
    "json_group_object": json_group_object,
    "max": _extreme("max"),
    "min": _extreme("min"),
    "string_agg": group_concat,
    "sum": sum_,
    "total": total,
}
