"""Rounding and mathematics."""

from collections.abc import Callable
from functools import partial

from agentlake_engine.dialects.sqlite.conversions import as_integer, as_real, by_class, with_numeric_affinity, without
from agentlake_engine.dialects.sqlite.functions.registry import function
from agentlake_engine.dialects.sqlite.values import (
    INTEGER,
    REAL,
    Value,
    from_parts,
    let,
    let_values,
    macro,
    typed,
)

#: Outside a function's domain DuckDB gives NaN, which becomes NULL, or an error, which the CASE prevents.
_MATHEMATICS = {
    **{name: f"{name}({{0}})" for name in ("exp", "sqrt", "atan", "sinh", "cosh", "tanh", "asinh")},
    **{name: f"CASE WHEN isfinite({{0}}) THEN {name}({{0}}) END" for name in ("sin", "cos", "tan")},
    **{name: f"CASE WHEN abs({{0}}) <= 1 THEN {name}({{0}}) END" for name in ("asin", "acos", "atanh")},
    **{name: f"CASE WHEN {{0}} > 0 THEN {name}({{0}}) END" for name in ("ln", "log2", "log10")},
    "acosh": "CASE WHEN {0} >= 1 THEN acosh({0}) END",
    "degrees": "{0} * (180 / pi())",
    "radians": "{0} * (pi() / 180)",
    "atan2": "atan2({0}, {1})",
    "pow": "pow({0}, {1})",
    "power": "pow({0}, {1})",
    "mod": "CASE WHEN {1} <> 0 THEN {0} % {1} END",
}
_MOST_DIGITS = 30


@function("abs")
def absolute(value: Value) -> Value:
    def convert(held: Value) -> Value:
        parts = {INTEGER: f"abs({held.part(INTEGER)})"} if INTEGER in held.classes else {}
        if held.classes - {INTEGER}:
            parts[REAL] = f"abs({as_real(without(held, INTEGER))})"
        return from_parts(parts)

    return let_values(convert, value)


@function("round")
def round_(value: Value, digits: Value | None = None) -> Value:
    if digits is None or (isinstance(digits.constant, int) and digits.constant <= 0):
        return typed(REAL, macro("round_whole", as_real(value)))
    if isinstance(digits.constant, int):
        return typed(REAL, rounded(as_real(value), digits.constant))
    return typed(REAL, macro("round", as_real(value), f"pow(10, {macro('digit_count', as_integer(digits))})"))


def rounded(real: str, digits: int) -> str:
    return macro("round", real, f"'1e{min(digits, _MOST_DIGITS)}'::DOUBLE")


@function("sign")
def sign(value: Value) -> Value:
    return typed(INTEGER, f"sign({_strict_real(value)})::BIGINT")


@function("log")
def logarithm(first: Value, second: Value | None = None) -> Value:
    if second is None:
        return _calculate(_MATHEMATICS["log10"], first)
    return _calculate("CASE WHEN {0} > 1 AND {1} > 0 THEN ln({1}) / ln({0}) END", first, second)


@function("random", folds=False)
def random() -> Value:
    return typed(INTEGER, "(hash(random())::HUGEINT - 9223372036854775808)::BIGINT")


def _strict_real(value: Value) -> str:
    """These functions take only text that is wholly a number."""
    return by_class(with_numeric_affinity(value), "DOUBLE", {INTEGER: "({})::DOUBLE", REAL: "{}"})


def _calculate(template: str, *arguments: Value) -> Value:
    return typed(REAL, f"sqlite_not_nan({let(template.format, *map(_strict_real, arguments))})")


def _to_whole(name: str) -> Callable[[Value], Value]:
    def convert(held: Value) -> Value:
        parts = {INTEGER: held.part(INTEGER), REAL: f"{name}({held.part(REAL)})"}
        return from_parts({each: sql for each, sql in parts.items() if each in held.classes})

    return lambda value: let_values(convert, with_numeric_affinity(value))


for _name, _template in _MATHEMATICS.items():
    function(_name)(partial(_calculate, _template))
for _name in ("ceil", "ceiling", "floor", "trunc"):
    function(_name)(_to_whole(_name))
