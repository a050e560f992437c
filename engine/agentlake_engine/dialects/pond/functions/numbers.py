"""Functions of numbers. An integer becomes a float in all but ``abs``."""

from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.types import BIGINT, DOUBLE, FLOAT, decimal
from agentlake_engine.dialects.pond.values import Value, build, literal
from agentlake_engine.errors import UnsupportedError

FUNCTIONS = Functions()

_ALIKE = "sqrt cbrt exp ln log2 log10 sin cos tan cot asin acos atan sinh cosh tanh asinh acosh atanh degrees radians"
FUNCTIONS.tabulate(
    {
        f"{_ALIKE}(float) -> float": "NAME({0})",
        "log(float) -> float": "ln({0}) / ln(10)",
        "log(float, float) -> float": "ln({1}) / ln({0})",
        "atan2(float, float) -> float": "atan2({0}, {1})",
        "signum sign(float) -> float": "CASE WHEN isnan({0}) THEN {0} ELSE sign({0}) END",
        "isnan(double) -> bool": "isnan({0})",
        "iszero(double) -> bool": "{0} = 0",
        "nanvl(float, float) -> float": "CASE WHEN isnan({0}) THEN {1} ELSE {0} END",
        "gcd lcm(int, int) -> int": "NAME({0}, {1})",
        "factorial(int32) -> int": "factorial({0})",
        "pi() -> double": "pi()",
        "random rand() -> double": "random()",
    }
)


@FUNCTIONS.define("abs")
def _abs(call: Call) -> Value:
    (number,) = call.take(1)
    return build(number.type, "abs({0})", number)


@FUNCTIONS.define("power pow")
def _power(call: Call) -> Value:
    base, exponent = call.take(2)
    result = build(DOUBLE, "pow({0}, {1})", cast(base, DOUBLE), cast(exponent, DOUBLE))
    return cast(result, base.type) if base.type.kind == "DECIMAL" else result


@FUNCTIONS.define("round trunc floor ceil")
def _round(call: Call) -> Value:
    number, *rest = call.take(1, 2 if call.name in ("round", "trunc") else None)
    places = cast(rest[0], BIGINT) if rest else literal(0)
    kind = number.type
    if kind.kind == "DECIMAL" and call.name == "round":
        if places.constant is None:
            raise UnsupportedError("a decimal is rounded to a literal number of places", hint="Cast it to DOUBLE.")
        result = decimal(
            kind.precision + (not kind.scale and places.constant < 0), max(min(kind.scale, places.constant), 0)
        )
        return build(result, f"round({{0}}, {places.constant})::{result.sql}", number)
    if kind.kind == "DECIMAL" and call.name in ("floor", "ceil"):
        return build(kind, f"{call.name}({{0}})::{kind.sql}", number)
    kind = FLOAT if kind == FLOAT else DOUBLE
    if not rest:
        return build(kind, f"{call.name}({{0}})", cast(number, kind))
    scale = build(kind, f"pow(10, {{0}})::{kind.sql}", places)._replace(plain=places.plain)
    return build(kind, f"{call.name}({{0}} * {{1}}) / {{1}}", cast(number, kind), scale)
