"""Aggregate and window functions."""

from dataclasses import replace

from agentlake_engine.dialects.pond import types, zones
from agentlake_engine.dialects.pond.arithmetic import calculate
from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.types import BIGINT, DOUBLE, TEXT, UNSIGNED, Type, decimal
from agentlake_engine.dialects.pond.values import Value, build, literal
from agentlake_engine.errors import QueryError, UnsupportedError

FUNCTIONS = Functions()

_RENAMED = {
    "var": "var_samp",
    "var_sample": "var_samp",
    "var_population": "var_pop",
    "covar": "covar_samp",
    "first_value": "first",
    "any_value": "first",
    "last_value": "last",
}
_REGRESSIONS = "regr_avgx regr_avgy regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy"
# DataFusion's t-digest estimate, for a digest that has kept every value: {0} is the sorted list and {1} the fraction.
_DIGEST = """invoke(lambda _at, _rank: invoke(lambda _below, _above: least(_above, greatest(_below, {0}[_at]
        + (_rank - _at + 0.5) * (_above - _below) / CASE WHEN _at IN (1, len({0})) THEN 1 ELSE 2 END)),
        {0}[greatest(_at - 1, 1)], {0}[least(_at + 1, len({0}))]),
    least(floor({1} * len({0}))::BIGINT + 1, len({0})), {1} * len({0}))"""
# DataFusion cuts the weight off at six digits.
_INTERPOLATION = """invoke(lambda _rank: {0}[floor(_rank)::BIGINT + 1]
        + ({0}[ceil(_rank)::BIGINT + 1] - {0}[floor(_rank)::BIGINT + 1]) * floor((_rank - floor(_rank)) * 1e6) / 1e6,
    {1} * (len({0}) - 1))"""


def _aggregate(call: Call, kind: Type, function: str, *arguments: Value) -> Value:
    return Value(f"{call.apply(function, *arguments)}::{kind.sql}", kind)


def _where_present(call: Call, value: Value) -> Call:
    present = build(types.BOOLEAN, "{0} IS NOT NULL AND {1}", value, call.condition or literal(True))
    return replace(call, condition=present, ignore_nulls=False)


def _number(call: Call, value: Value) -> Value:
    if value.type.is_text:
        raise QueryError(
            f"{call.name} takes numbers, and {value.label} is text",
            hint="Cast it, or read JSON with json_get_int or json_get_float.",
        )
    return value


@FUNCTIONS.define("count")
def _count(call: Call) -> Value:
    counted = [value for value in call.take(0, 1) if call.distinct or value.constant is None]
    return Value(call.apply("count", *counted), BIGINT)


@FUNCTIONS.define("approx_distinct")
def _approx_distinct(call: Call) -> Value:
    return Value(replace(call, distinct=True).apply("count", *call.take(1)), UNSIGNED)


@FUNCTIONS.define("min max bit_and bit_or bit_xor bool_and bool_or")
def _same_type(call: Call) -> Value:
    (value,) = call.take(1)
    return Value(call.apply(call.name, value), value.type)


@FUNCTIONS.define("sum")
def _sum(call: Call) -> Value:
    value = _number(call, *call.take(1))
    kind = value.type
    if kind.is_span:
        return zones.from_micros(_aggregate(call, BIGINT, "sum", zones.micros(value)), kind)
    if kind.kind == "DECIMAL":
        return _aggregate(call, decimal(kind.precision + 10, kind.scale), "sum", value)
    return _aggregate(call, DOUBLE if kind.is_float else UNSIGNED if kind == UNSIGNED else BIGINT, "sum", value)


@FUNCTIONS.define("avg mean")
def _avg(call: Call) -> Value:
    value = _number(call, *call.take(1))
    kind = value.type
    if kind.is_span:
        return zones.from_micros(calculate(zones.micros(_sum(call)), "/", _count(call)), kind)
    if kind.kind == "DECIMAL":
        return cast(calculate(_sum(call), "/", _count(call)), decimal(kind.precision + 4, kind.scale + 4))
    return Value(call.apply("avg", value if kind.is_integer else cast(value, DOUBLE)), DOUBLE)


@FUNCTIONS.define(f"stddev stddev_samp stddev_pop var_samp var_pop covar_samp covar_pop corr {_REGRESSIONS}")
@FUNCTIONS.define("var var_sample var_population covar")
def _statistic(call: Call) -> Value:
    numbers = [cast(_number(call, value), DOUBLE) for value in call.arguments]
    result = Value(call.apply(_RENAMED.get(call.name, call.name), *numbers), DOUBLE)
    if call.name == "regr_r2":
        spread = Value(call.apply("regr_syy", *numbers), DOUBLE)
        result = build(DOUBLE, "CASE WHEN {0} <> 0 THEN {1} END", spread, result)
    return build(DOUBLE, "nullif({0}, 'nan'::DOUBLE)", result) if len(numbers) == 2 else result


@FUNCTIONS.define("median approx_median percentile_cont quantile_cont approx_percentile_cont")
def _percentile(call: Call) -> Value:
    arguments = [*(key.value for key in call.order[:1]), *call.arguments]
    if call.name.endswith("median"):
        arguments = [*call.take(1), literal(0.5)]
    if len(arguments) < 2:
        raise call.wrong_count("2")
    # Keeping every value does at least as well as any number of centroids.
    centroids = arguments[2].constant if call.name == "approx_percentile_cont" and len(arguments) == 3 else None
    if len(arguments) > 2 and not (isinstance(centroids, int) and centroids > 0):
        raise UnsupportedError(f"{call.name} takes one value and one fraction", hint="Leave out the rest.")
    value, fraction = _number(call, arguments[0]), cast(arguments[1], DOUBLE)
    descending = any(key.direction.startswith("DESC") for key in call.order)
    from_below = calculate(literal(1), "-", fraction) if descending else fraction
    call = call if call.name.endswith("median") else replace(call, order=())
    if value.type.is_span or value.type.is_moment or (value.type.kind == "DECIMAL" and call.name == "median"):
        kind = types.TIMESTAMP if value.type == types.DATE else value.type
        return _aggregate(call, kind, "quantile_cont", value, from_below)
    kind, value = types.FLOAT if value.type == types.FLOAT else DOUBLE, cast(value, DOUBLE)
    if call.name == "median":
        return _aggregate(call, kind, "median", value)
    is_digest = call.name.startswith("approx")
    order = "DESC" if descending and not is_digest else "ASC"
    ordered = Value(f"list_sort({_where_present(call, value).apply('list', value)}, '{order}')", types.list_of(DOUBLE))
    if is_digest:
        return cast(build(DOUBLE, _DIGEST, ordered, from_below), kind)
    return cast(build(DOUBLE, _INTERPOLATION, ordered, fraction), kind)


@FUNCTIONS.define("array_agg")
def _array_agg(call: Call) -> Value:
    (value,) = call.take(1)
    call = _where_present(call, value) if call.ignore_nulls else call
    return Value(call.apply("list", value), types.list_of(value.type))


@FUNCTIONS.define("string_agg")
def _string_agg(call: Call) -> Value:
    value, separator = call.take(2)
    separator = separator if separator.type == types.NULL else cast(separator, TEXT)
    if value.type != TEXT:
        items = _array_agg(_where_present(replace(call, arguments=[value]), value))
        return build(TEXT, "array_to_string({0}, {1})", cast(items, types.list_of(TEXT)), separator)
    return Value(call.apply("string_agg", value, literal("") if separator.type == types.NULL else separator), TEXT)


@FUNCTIONS.define("first_value last_value any_value nth_value")
def _pick(call: Call) -> Value:
    value, *position = call.take(2 if call.name == "nth_value" else 1)
    if call.window and position and isinstance(position[0].constant, int) and position[0].constant < 0:
        raise UnsupportedError(
            "nth_value cannot count from a frame's end", hint="Use last_value, or reverse the order."
        )
    if call.window:
        return Value(call.apply(call.name.replace("any", "first"), value, *position), value.type)
    if position:
        return build(value.type, "{0}[{1}]", _array_agg(replace(call, arguments=[value])), *position)
    # Of rows that tie, DuckDB's last keeps the first. Stored rows have no order that would repay gathering them all.
    if call.name == "last_value" and call.order and not call.statement.tables:
        return build(value.type, "{0}[-1]", _array_agg(call))
    call = _where_present(call, value) if call.ignore_nulls else call
    return Value(call.apply(_RENAMED[call.name], value), value.type)


@FUNCTIONS.define("lag lead")
def _neighbour(call: Call) -> Value:
    value, *rest = call.take(1, 3)
    kind = rest[-1].type if value.type == types.NULL and rest[1:] else value.type
    if rest and rest[0].type == types.NULL:
        raise UnsupportedError(f"{call.name} takes no NULL for a number of rows", hint="Write 1.")
    return Value(
        call.apply(call.name, cast(value, kind), *rest[:1], *(cast(default, kind) for default in rest[1:])), kind
    )


@FUNCTIONS.define("row_number rank dense_rank ntile regr_count")
def _rank(call: Call) -> Value:
    return Value(call.apply(call.name, *call.arguments), UNSIGNED)


@FUNCTIONS.define("percent_rank cume_dist")
def _share(call: Call) -> Value:
    return Value(call.apply(call.name, *call.arguments), DOUBLE)


@FUNCTIONS.define("grouping")
def _grouping(call: Call) -> Value:
    return _aggregate(call, types.INTEGER, "grouping", *call.arguments)
