"""Expressions without a column are computed by DuckDB, and reach the cluster as literals."""

from decimal import Decimal
from typing import Any

import duckdb

from agentlake_engine.spark.types import EXACT_NUMBERS, FLOATS, TEXTS, TIMESTAMPS, Type, unsupported
from agentlake_engine.spark.values import Constant, Value, string
from agentlake_engine.sql.text import literal
from agentlake_engine.sql.tree import Node

DAY_MICROS = 86_400_000_000
#: The years 1 to 9999, which every server has.
_DAYS = range(-719_162, 2_932_897)

_FETCHED = {
    **dict.fromkeys(TIMESTAMPS, "epoch_us({0})"),
    "DATE": "{0} - DATE '1970-01-01'",
    "INTERVAL": "(year({0}) * 12 + month({0}), day({0}),"
    " hour({0}) * 3600000000 + minute({0}) * 60000000 + microsecond({0}))",
}


def evaluate(cursor: duckdb.DuckDBPyConnection, source: str, kind: Type) -> Value:
    """``source`` is an expression in DuckDB's SQL."""
    source = source if kind.id == "NULL" else f"CAST({source} AS {kind})"
    fetched = _FETCHED.get(kind.id, "{0}").format("it")
    value, is_null = cursor.execute(f"SELECT {fetched}, it IS NULL FROM (SELECT {source} AS it)").fetchall()[0]
    if value is None and not is_null:
        raise unsupported(f"an infinite {kind}")
    value = None if is_null else value
    return Value(kind, _literal(value, kind), Constant(value, source))


def source_of(value: Node, kind: Type) -> str:
    """A constant of the plan, in DuckDB's SQL."""
    if value.get("is_null"):
        return "NULL"
    held = value.get("value", "")
    if isinstance(held, dict) and "upper" in held:
        held = (held["upper"] << 64) + held["lower"]
    match kind.id:
        case "DECIMAL":
            return literal(f"{Decimal(f'{held}e-{kind.scale}'):f}")
        case "DATE":
            return f"DATE '1970-01-01' + {held}"
        case "INTERVAL":
            return f"to_months({held['months']}) + to_days({held['days']}) + to_microseconds({held['micros']})"
        case "LIST":
            item = kind.children[0]
            items = (f"CAST({source_of(child, item)} AS {item})" for child in (held or {}).get("children", ()))
            return f"[{', '.join(items)}]"
        case name if name in TIMESTAMPS:
            return f"make_timestamp({held})"
        case name if name in {"BOOLEAN", "BLOB", *EXACT_NUMBERS, *FLOATS, *TEXTS}:
            return literal(str(held))
    raise unsupported(f"a constant of type {kind}")


def _literal(value: Any, kind: Type) -> str | None:
    if value is None:
        return f"CAST(NULL AS {kind.spark})"
    match kind.id:
        case "BOOLEAN":
            return str(value).upper()
        case "BLOB":
            return f"X'{value.hex()}'"
        case "DATE" if value in _DAYS:
            return f"date_from_unix_date({value})"
        case "INTERVAL" if not value[0] and abs(value[2]) < DAY_MICROS and value[1] * value[2] >= 0:
            return f"CAST({value[1] * DAY_MICROS + value[2]} AS BIGINT)"
        case "LIST" if kind.children[0].id not in {*_FETCHED, "LIST"}:
            items = [_literal(item, kind.children[0]) for item in value]
            return None if None in items else f"CAST(array({', '.join(map(str, items))}) AS {kind.spark})"
        case name if name in TIMESTAMPS and value // DAY_MICROS in _DAYS:
            return f"timestamp_micros({value})"
        case name if name in TEXTS:
            return string(value)
        case name if name in EXACT_NUMBERS:
            return f"CAST('{Decimal(value):f}' AS {kind.spark})"
        case name if name in FLOATS:
            return f"CAST('{repr(value).replace('nan', 'NaN').replace('inf', 'Infinity')}' AS {kind.spark})"
    return None
