"""Dates and timestamps, in UTC. Where it can, the arithmetic is done on microseconds."""

import re
from functools import partial

from agentlake_engine.spark.constants import DAY_MICROS
from agentlake_engine.spark.functions.registry import TEXT, WHOLE, function, template
from agentlake_engine.spark.types import MOMENTS, TIMESTAMPS, Type, unsupported
from agentlake_engine.spark.values import Value, let, string

DATE, INTERVAL = ("DATE",), ("INTERVAL",)

_MICROS = {"millisecond": 1000, "second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6, "day": DAY_MICROS}
_PARTS = {
    **{name: f"{name}({{}})" for name in ("year", "quarter", "month", "day", "hour", "minute", "second", "dayofyear")},
    "dayofmonth": "day({})",
    "week weekofyear": "weekofyear({})",
    "dayofweek weekday": "dayofweek({}) - 1",
    "isodow": "pmod(dayofweek({}) + 5, 7) + 1",
    "dayname": "date_format({}, 'EEEE')",
    "monthname": "date_format({}, 'MMMM')",
    "epoch": "CAST(unix_micros({}) AS DOUBLE) / 1E6D",
    "epoch_us": "unix_micros({})",
}
_FORMATS = {"%Y": "yyyy", "%y": "yy", "%m": "MM", "%d": "dd", "%H": "HH", "%M": "mm", "%S": "ss", "%f": "SSSSSS"}
_FORMATS |= {"%a": "EEE", "%A": "EEEE", "%b": "MMM", "%B": "MMMM"}

for _names, _sql in _PARTS.items():
    template(_names, _sql.format("CAST({} AS TIMESTAMP)"), MOMENTS)
template("-", "unix_micros({}) - unix_micros({})", TIMESTAMPS, TIMESTAMPS)
template("-", "unix_date({}) - unix_date({})", DATE, DATE)
template("+", "date_add({}, {})", DATE, ("INTEGER",))
template("-", "date_sub({}, {})", DATE, ("INTEGER",))
template("epoch", "CAST({} AS DOUBLE) / 1E6D", INTERVAL)
template("normalized_interval", "{}", INTERVAL)
template("epoch_ms", "timestamp_millis({})", WHOLE)
template("make_timestamp make_timestamptz", "timestamp_micros({})", ("BIGINT",))
template("to_timestamp", "timestamp_micros(CAST(bround({} * 1E6D) AS BIGINT))", ("DOUBLE",))


def _micros(moment: Value | str) -> str:
    return f"unix_micros(CAST({moment} AS TIMESTAMP))"


def _unit(part: Value) -> str:
    name: str = part.known("a date part")
    return name.lower().removesuffix("s")


def _floored(moment: Value, step: int) -> str:
    return let(_micros(moment), lambda micros: f"({micros} - pmod({micros}, {step}L))")


def _shifted(sign: int, kind: Type, moment: Value, interval: Value) -> str:
    months, days, micros = (sign * count for count in interval.known("an interval"))
    start = f"{_micros(moment)} + {days * DAY_MICROS + micros}L"
    if months and (days or micros):
        raise unsupported("an interval of both months and a shorter unit")
    if months:
        day = f"CAST({moment} AS DATE)"
        start += f" + CAST(datediff(add_months({day}, {months}), {day}) AS BIGINT) * {DAY_MICROS}L"
    return f"timestamp_micros({start})"


function("+", MOMENTS, INTERVAL)(partial(_shifted, 1))
function("-", MOMENTS, INTERVAL)(partial(_shifted, -1))


@function("date_trunc datetrunc", TEXT, MOMENTS)
def _truncated(kind: Type, part: Value, moment: Value) -> str:
    if (unit := _unit(part)) in _MICROS:
        return f"CAST(timestamp_micros({_floored(moment, _MICROS[unit])}) AS {kind.spark})"
    if unit not in ("week", "month", "quarter", "year"):
        raise unsupported(f"date_trunc to a {unit}")
    return f"CAST(trunc(CAST({moment} AS DATE), '{unit}') AS {kind.spark})"


@function("date_diff datediff", TEXT, MOMENTS, MOMENTS)
def _boundaries_between(kind: Type, part: Value, start: Value, end: Value) -> str:
    if (unit := _unit(part)) not in _MICROS:
        raise unsupported(f"date_diff in {unit}s")
    return f"(({_floored(end, _MICROS[unit])} - {_floored(start, _MICROS[unit])}) DIV {_MICROS[unit]}L)"


@function("strftime", MOMENTS, TEXT)
def _formatted(kind: Type, moment: Value, layout: Value) -> str:
    pieces = [piece for piece in re.split(r"(%.?)", layout.known("a format")) if piece]
    if unknown := [piece for piece in pieces if piece.startswith("%") and piece not in _FORMATS]:
        raise unsupported(f"{unknown[0]} in strftime")

    def written(at: str) -> str:
        texts = (f"date_format({at}, '{_FORMATS[p]}')" if p in _FORMATS else string(p) for p in pieces)
        return f"CASE WHEN {at} IS NOT NULL THEN concat({', '.join([string(''), *texts])}) END"

    return let(f"CAST({moment} AS TIMESTAMP)", written)
