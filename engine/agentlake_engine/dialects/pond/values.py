"""A translated expression, and the ways to build SQL around one."""

import datetime
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.types import Type
from agentlake_engine.errors import UsageError
from agentlake_engine.sql.text import literal as quote_text

_SLOT = re.compile(r"\{(\d+)\}")


class Value(NamedTuple):
    #: DuckDB's SQL, of exactly ``type.sql``, and safe to use as an operand without more parentheses.
    sql: str
    type: Type
    #: What DataFusion calls the expression in a result without an alias.
    label: str = ""
    #: A literal's value.
    constant: Any = None
    #: A column or a literal, which costs nothing to mention twice.
    plain: bool = False


def literal(value: object) -> Value:
    match value:
        case None:
            sql, kind, label = "NULL", types.NULL, "NULL"
        case bool():
            sql, kind, label = str(value), types.BOOLEAN, f"Boolean({str(value).lower()})"
        case int() if -(2**63) <= value < 2**63:
            sql, kind, label = f"({value})::BIGINT", types.BIGINT, f"Int64({value})"
        case int() if 0 < value < 2**64:
            sql, kind, label = f"{value}::UBIGINT", types.UNSIGNED, f"UInt64({value})"
        case int() | float() | Decimal():
            digits = format(Decimal(repr(float(value))).normalize(), "f")
            sql, kind, label = f"'{value}'::DOUBLE", types.DOUBLE, f"Float64({digits})"
        case str():
            sql, kind, label = quote_text(value), types.TEXT, f'Utf8("{value}")'
        case datetime.datetime():
            sql, kind, label = f"'{value}'::TIMESTAMPTZ", types.TIMESTAMP._replace(zone="UTC"), str(value)
        case datetime.date():
            sql, kind, label = f"'{value}'::DATE", types.DATE, str(value)
        case _:
            raise UsageError(
                f"the pond dialect takes no {type(value).__name__} parameter",
                hint="Pass text, a number, a boolean, a date, a datetime or None.",
            )
    return Value(sql, kind, label, value, plain=True)


def fill(template: str, *values: Value) -> str:
    """Puts the values in the slots ``{0}``, ``{1}``... Each is computed once, however often the template names it."""
    slots = [int(slot) for slot in _SLOT.findall(template)]
    repeats = any(slots.count(slot) > 1 and not values[slot].plain for slot in slots)
    if not repeats:
        return "(" + _SLOT.sub(lambda slot: values[int(slot[1])].sql, template) + ")"
    named = {slot: f"_{slot}" for slot in sorted(slots) if values[slot].constant is None}
    body = _SLOT.sub(lambda slot: named.get(int(slot[1]), values[int(slot[1])].sql), template)
    return f"invoke(lambda {', '.join(named.values())}: {body}, {', '.join(values[slot].sql for slot in named)})"


def build(kind: Type, template: str, *values: Value) -> Value:
    return Value(fill(template, *values), kind)


def listing(values: Iterable[Value]) -> str:
    return ", ".join(value.sql for value in values)
