"""Arithmetic: integers stay integers, text counts as a number, and dividing by zero gives NULL."""

from agentlake_engine.dialects.sqlite.conversions import as_integer, as_number, as_real, as_text
from agentlake_engine.dialects.sqlite.values import (
    INTEGER,
    NULL,
    REAL,
    TEXT,
    Value,
    from_parts,
    let_values,
    macro,
    typed,
)

_ON_INTEGERS = {"+": "({} + {})", "-": "({} - {})", "*": "({} * {})", "/": "({} // {})", "%": "({} % {})"}
_ON_REALS = {**_ON_INTEGERS, "/": "({} / {})"}
BITWISE = ("&", "|", "<<", ">>")


def calculate(operator: str, left: Value, right: Value) -> Value:
    numbers = as_number(left), as_number(right)
    if not all(number.classes for number in numbers):
        return NULL
    if operator == "%":
        return let_values(_remainder, left, right)
    if any(number.classes == {REAL} for number in numbers):
        return typed(REAL, _on_reals(operator, left, right))
    if all(number.classes == {INTEGER} for number in numbers):
        return typed(INTEGER, _on_integers(operator, *numbers))

    def either(one: Value, other: Value) -> Value:
        real = f"CASE WHEN {_either_is_real(one, other)} THEN {_on_reals(operator, one, other)} END"
        return from_parts({INTEGER: _on_integers(operator, one, other), REAL: real})

    return let_values(either, *numbers)


def combine_bits(operator: str, left: Value, right: Value) -> Value:
    one, other = as_integer(left), as_integer(right)
    if operator in ("&", "|"):
        return typed(INTEGER, f"({one} {operator} {other})")
    return typed(INTEGER, macro("shift_left", one, other if operator == "<<" else f"(0 - {other})"))


def concatenate(left: Value, right: Value) -> Value:
    return typed(TEXT, f"({as_text(left)} || {as_text(right)})") if left.classes and right.classes else NULL


def _on_integers(operator: str, left: Value, right: Value) -> str:
    return _ON_INTEGERS[operator].format(left.part(INTEGER), _divisor(operator, right.part(INTEGER)))


def _on_reals(operator: str, left: Value, right: Value) -> str:
    result = _ON_REALS[operator].format(as_real(left), _divisor(operator, as_real(right)))
    # Infinities can make NaN, which SQLite calls NULL. A constant that is not zero cannot.
    return result if left.constant or right.constant else f"sqlite_not_nan({result})"


def _divisor(operator: str, sql: str) -> str:
    return macro("nonzero", sql) if operator in "/%" else sql


def _either_is_real(one: Value, other: Value) -> str:
    return f"coalesce({one.part(REAL)}, {other.part(REAL)}) IS NOT NULL"


def _remainder(left: Value, right: Value) -> Value:
    """It is taken of integers, and is a real if either operand was."""
    whole = _on_integers("%", typed(INTEGER, as_integer(left)), typed(INTEGER, as_integer(right)))
    one, other = as_number(left), as_number(right)
    if one.classes == other.classes == {INTEGER}:
        return typed(INTEGER, whole)
    if {REAL} in (one.classes, other.classes):
        return typed(REAL, f"{whole}::DOUBLE")
    real = _either_is_real(one, other)
    return from_parts({INTEGER: f"if({real}, NULL, {whole})", REAL: f"if({real}, {whole}::DOUBLE, NULL)"})
