"""``+ - * / %`` on integers, floats, decimals and times, with DataFusion's result types."""

from agentlake_engine.dialects.pond import types, zones
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.types import BIGINT, DATE, INTERVAL, Type, decimal
from agentlake_engine.dialects.pond.values import Value, build
from agentlake_engine.errors import QueryError

MACROS = {
    "pond_calendar_part": "(span) AS to_months(year(span) * 12 + month(span)) + to_days(day(span))",
    "pond_unscaled": "(number) AS replace(number::VARCHAR, '.', '')::HUGEINT",
}


def calculate(left: Value, operator: str, right: Value) -> Value:
    kinds = (left.type, right.type)
    if any(kind.is_moment or kind.is_span or kind == types.TIME for kind in kinds):
        return _on_times(left, operator, right)
    if not all(kind.is_number or kind == types.NULL for kind in kinds):
        raise _mismatch(
            left, operator, right, "Cast text to a number, or read JSON with json_get_int or json_get_float."
        )
    if any(kind.is_float for kind in kinds):
        result = types.DOUBLE if types.DOUBLE in kinds else types.FLOAT
    else:
        result = types.common_type(*kinds)
    if result.kind == "DECIMAL" and types.NULL not in kinds:
        return _on_decimals(_as_decimal(left), operator, _as_decimal(right))
    if result == types.NULL:
        result = BIGINT
    if operator == "/" and result.is_integer:
        operator = "//"
    return build(result, f"({{0}} {operator} {{1}})::{result.sql}", cast(left, result), cast(right, result))


def _mismatch(left: Value, operator: str, right: Value, hint: str) -> QueryError:
    return QueryError(f"cannot compute {left.type.kind} {operator} {right.type.kind}", hint=hint)


def _as_decimal(number: Value) -> Value:
    return cast(number, types.as_decimal(number.type))


def _on_decimals(left: Value, operator: str, right: Value) -> Value:
    one, other = left.type, right.type
    scale = max(one.scale, other.scale)
    whole_digits = (one.precision - one.scale, other.precision - other.scale)
    if operator == "/":
        # The quotient has four more decimals and is cut off there. DuckDB's own would be a float.
        result = decimal(one.precision + 4 + other.scale, one.scale + 4)
        digits = f"pond_unscaled({{0}}) * {10 ** (4 + other.scale)} // pond_unscaled({{1}})"
        last_place = f"'1e-{result.scale}'::DECIMAL(38, {result.scale})"
        return build(result, f"(({digits})::DECIMAL(38, 0) * {last_place})::{result.sql}", left, right)
    if operator == "*":
        result = decimal(one.precision + other.precision + 1, one.scale + other.scale)
    else:
        result = decimal((min(whole_digits) if operator == "%" else max(whole_digits) + 1) + scale, scale)
    wide = decimal(38, one.scale if operator == "*" else scale)
    other_wide = decimal(38, other.scale if operator == "*" else scale)
    return build(result, f"({{0}}::{wide.sql} {operator} {{1}}::{other_wide.sql})::{result.sql}", left, right)


def _on_times(left: Value, operator: str, right: Value) -> Value:
    if operator in "+*" and (right.type.is_moment or (left.type.is_number and right.type.is_span)):
        left, right = right, left
    one, other = left.type, right.type
    if operator == "-" and not one.is_span and (other.is_moment or other.is_text):
        return _difference(left, right)
    if operator in "+-" and one == DATE and other.is_integer:
        return build(DATE, f"{{0}} {operator} {{1}}::INTEGER", left, right)
    if operator in "+-" and not one.is_number and not other.is_number and not other.is_moment:
        return _shift(left, operator, right if other.is_span else cast(right, INTERVAL))
    if operator in "*/" and one.is_span and other.is_number:
        return build(one, f"{{0}} {operator} {{1}}", left, right)
    raise _mismatch(left, operator, right, "Add an INTERVAL, or take seconds with extract(epoch FROM ...).")


def _difference(left: Value, right: Value) -> Value:
    # DataFusion converts nothing where the precisions agree, so a timestamp without a zone is then in UTC.
    if left.type._replace(zone=None) != right.type._replace(zone=None):
        left, right = unify([left, right])
    if left.type == DATE:
        return build(BIGINT, "{0} - {1}", left, right)
    length = build(BIGINT, "{0} - {1}", zones.micros(left), zones.micros(right))
    return zones.from_micros(length, Type("DURATION", left.type.scale))


def _shift(start: Value, operator: str, span: Value) -> Value:
    kind = start.type
    if kind == DATE:
        whole_days = "pond_calendar_part({1}) + to_days(hour({1}) // 24)"
        return build(DATE, f"({{0}} {operator} ({whole_days}))::DATE", start, span)
    if kind.kind != "TIMESTAMP":
        return build(
            kind if kind == types.TIME or kind == span.type else INTERVAL, f"{{0}} {operator} {{1}}", start, span
        )
    if span.type != INTERVAL and kind.scale < span.type.scale:
        span = cast(span, span.type._replace(scale=kind.scale))
    if kind.zone in (None, "UTC"):
        return zones.on_wall_clock(f"{{0}} {operator} {{1}}", start, span)
    if span.type != INTERVAL or (span.constant and span.constant[:2] == (0, 0)):
        return build(kind, f"{{0}} {operator} {{1}}", start, span)
    # Months and days follow the zone's calendar; hours are elapsed time, also across a change of the clocks.
    day = zones.on_wall_clock(f"{{0}} {operator} pond_calendar_part({{1}})", start, span)
    return build(kind, f"{{0}} {operator} ({{1}} - pond_calendar_part({{1}}))", day, span)
