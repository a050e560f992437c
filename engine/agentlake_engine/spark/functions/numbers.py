"""Arithmetic. Servers differ on overflow and on zero divisors, so neither is left to them."""

from functools import partial

from agentlake_engine.spark.functions.registry import TEXT, WHOLE, function, template
from agentlake_engine.spark.types import EXACT_NUMBERS, FLOATS, INTEGERS, MOMENTS, NUMBERS, Type, unsupported
from agentlake_engine.spark.values import Value, failure, let

DOUBLE = ("DOUBLE",)
_INFINITY = "CAST('Infinity' AS DOUBLE)"
#: From here on a double has no fraction.
_ALL_WHOLE = "4503599627370496D"


def _widened(number: Value) -> str:
    """A cast back from a decimal fails on overflow, where a server's own integers may wrap around."""
    return number.sql if number.type.spark.startswith("DECIMAL") else f"CAST({number} AS DECIMAL(19,0))"


def _exact(operator: str, kind: Type, left: Value, right: Value) -> str:
    return f"CAST({_widened(left)} {operator} {_widened(right)} AS {kind.spark})"


for _operator in "+-*":
    function(_operator, EXACT_NUMBERS, EXACT_NUMBERS)(partial(_exact, _operator))
    template(_operator, f"{{}} {_operator} {{}}", FLOATS, FLOATS)
template("-", "-({})", FLOATS)
template("abs @", "abs({})", FLOATS)
template("isnan", "isnan({0}) OR (isnull({0}) AND CAST(NULL AS BOOLEAN))", FLOATS)
template("floor", "floor({})", ("DECIMAL",))
template("ceil ceiling", "ceil({})", ("DECIMAL",))
template("round trunc", "{}", INTEGERS)


@function("-", EXACT_NUMBERS)
def _negated(kind: Type, number: Value) -> str:
    return f"CAST(-({_widened(number)}) AS {kind.spark})"


@function("abs @", EXACT_NUMBERS)
def _absolute(kind: Type, number: Value) -> str:
    return f"CAST(abs({_widened(number)}) AS {kind.spark})"


@function("/", DOUBLE, DOUBLE)
def _divided(kind: Type, left: Value, right: Value) -> str:
    if right.constant and right.constant.value:
        return f"({left} / {right})"

    def quotient(a: str, b: str) -> str:
        infinite = f"{a} * IF(startswith(CAST({b} AS STRING), '-'), -{_INFINITY}, {_INFINITY})"
        by_zero = f"IF({a} = 0D, CAST('NaN' AS DOUBLE), {infinite})"
        return f"CASE WHEN {b} = 0D THEN {by_zero} ELSE {a} / nullif({b}, 0D) END"

    return let(left, lambda a: let(right, lambda b: quotient(a, b)))


def _whole_division(operator: str, kind: Type, left: Value, right: Value) -> str:
    if right.constant and right.constant.value:
        return f"CAST({left} {operator} {right} AS {kind.spark})"
    by_zero = f"WHEN {right} = 0 AND {left} IS NOT NULL THEN {failure('Division by zero', kind.spark)}"
    return f"CASE {by_zero} ELSE CAST({left} {operator} nullif({right}, 0) AS {kind.spark}) END"


function("//", INTEGERS, INTEGERS)(partial(_whole_division, "DIV"))
function("% mod", INTEGERS, INTEGERS)(partial(_whole_division, "%"))


def _to_whole(name: str, kind: Type, number: Value | str) -> str:
    # Spark's floor gives a BIGINT, and its round has no negative zero.
    def whole(x: str) -> str:
        rounded = f"CAST({name}(IF(abs({x}) < {_ALL_WHOLE}, {x}, 0D)) AS DOUBLE)"
        return f"IF(abs({x}) < {_ALL_WHOLE} AND {x} <> 0D, abs({rounded}) * signum({x}), {x})"

    return let(number, whole)


function("floor", DOUBLE)(partial(_to_whole, "floor"))
function("ceil ceiling", DOUBLE)(partial(_to_whole, "ceil"))


@function("round", DOUBLE, WHOLE, optional=1)
def _rounded(kind: Type, number: Value, places: Value | None = None) -> str:
    """DuckDB scales, rounds and scales back in binary, where Spark would round the decimal digits."""
    count = places.known("a number of decimal places") if places else 0
    if abs(count) > 22:
        raise unsupported(f"rounding to {count} places")
    there, back = "*/" if count >= 0 else "/*"
    scale = f"1E{abs(count)}D"
    return let(
        number,
        lambda x: (
            f"IF(abs({x} {there} {scale}) < {_INFINITY},"
            f" {_to_whole('round', kind, f'{x} {there} {scale}')} {back} {scale}, {x})"
        ),
    )


@function("round", ("DECIMAL",), WHOLE, optional=1)
def _rounded_decimal(kind: Type, number: Value, places: Value | None = None) -> str:
    return f"CAST(round({number}, {places.known('a number of decimal places') if places else 0}) AS {kind.spark})"


@function("sqrt", DOUBLE)
def _square_root(kind: Type, number: Value) -> str:
    negative = failure("cannot take square root of a negative number", "DOUBLE")
    return let(number, lambda x: f"CASE WHEN {x} < 0D THEN {negative} ELSE sqrt({x}) END")


def _extreme(name: str, kind: Type, *arguments: Value) -> str:
    return f"{name}({', '.join(map(str, arguments))})"


for _name in ("greatest", "least"):
    function(_name, *[{*NUMBERS, *MOMENTS, *TEXT}] * 2, repeated=True)(partial(_extreme, _name))


@function("error", TEXT)
def _error(kind: Type, message: Value) -> str:
    return failure(message.known("an error's message").partition("\n")[0].replace("<", "").replace(">", ""), kind.spark)
