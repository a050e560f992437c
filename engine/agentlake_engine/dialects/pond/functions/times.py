"""Date and time functions."""

from agentlake_engine.dialects.pond import types, zones
from agentlake_engine.dialects.pond.arithmetic import calculate
from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.functions.time_formats import read_time
from agentlake_engine.dialects.pond.intervals import read_interval
from agentlake_engine.dialects.pond.types import BIGINT, DATE, DOUBLE, INTEGER, TIMESTAMP, Type
from agentlake_engine.dialects.pond.values import Value, build, literal
from agentlake_engine.errors import UnsupportedError

FUNCTIONS = Functions()

_NOW = "make_timestamp(epoch_us(now()))"
FUNCTIONS.tabulate(
    {
        "now current_timestamp() -> timestamp": _NOW,
        "current_date today() -> date": _NOW,
        "current_time() -> time": _NOW,
        "date(date) -> date": "{0}",
        "make_date(int, int, int) -> date": "make_date({0}, {1}, {2})",
        "make_time(int, int, int) -> time": "make_time({0}, {1}, {2})",
    }
)

_MICROS = {
    "week": 604_800 * 10**6,
    "day": 86_400 * 10**6,
    "hour": 3600 * 10**6,
    "minute": 60 * 10**6,
    "second": 10**6,
    "millisecond": 1000,
    "microsecond": 1,
}
_SCALES = {"seconds": 0, "millis": 3, "micros": 6, "nanos": 9}
_SHORT_UNITS = {
    "y": "year", "yr": "year", "mon": "month", "w": "week", "d": "day", "h": "hour", "hr": "hour", "m": "minute",
    "min": "minute", "s": "second", "sec": "second", "ms": "millisecond", "us": "microsecond", "qtr": "quarter",
}  # fmt: skip


def _unit(call: Call) -> str:
    unit = call.text(0).lower()
    return _SHORT_UNITS.get(unit) or _SHORT_UNITS.get(unit.removesuffix("s"), unit.removesuffix("s"))


def _timestamp(value: Value) -> Value:
    return value if value.type.kind == "TIMESTAMP" else cast(value, TIMESTAMP)


@FUNCTIONS.define("date_trunc datetrunc")
def _date_trunc(call: Call) -> Value:
    _, moment = call.take(2)
    moment, unit = _timestamp(moment), _unit(call)
    if moment.type.zone in (None, "UTC") or _MICROS.get(unit, _MICROS["day"]) >= _MICROS["day"]:
        return zones.on_wall_clock("date_trunc({1}, {0})", moment, literal(unit))
    # Stepping back keeps the offset in the hour that repeats when the clocks change.
    excess = build(types.INTERVAL, "{0} - date_trunc({1}, {0})", zones.wall_clock(moment), literal(unit))
    return build(moment.type, "{0} - {1}", moment, excess)


@FUNCTIONS.define("date_part datepart")
def _date_part(call: Call) -> Value:
    _, value = call.take(2)
    unit = _unit(call)
    if value.type.kind == "DURATION":
        return _duration_part(unit, value)
    if value.type not in (types.INTERVAL, types.TIME):
        value = _timestamp(value)
    if unit == "epoch":
        return build(DOUBLE, "{0} / 1e6", zones.micros(value))
    if unit == "nanosecond":
        return build(BIGINT, "microsecond({0}) * 1000", zones.wall_clock(value))
    if value.type == types.INTERVAL and unit == "week":
        return build(INTEGER, "(day({0}) // 7)::INTEGER", value)
    return build(INTEGER, "date_part({1}, {0})::INTEGER", zones.wall_clock(value), literal(unit))


def _duration_part(unit: str, duration: Value) -> Value:
    """The whole length in that unit, not one field of it."""
    # Arrow loses the fraction of a second once the length in nanoseconds outgrows 32 bits.
    template = "CASE WHEN abs({0}) <= 2147483 THEN {0} ELSE {0} // 1000000 * 1000000 END"
    length = build(BIGINT, template, zones.micros(duration))
    if unit == "epoch":
        return build(DOUBLE, "{0} / 1e6", length)
    if unit in _MICROS:
        return build(INTEGER, f"({{0}} // {_MICROS[unit]})::INTEGER", length)
    raise UnsupportedError(f"a duration has no {unit}", hint="Extract epoch, day, hour, minute or second.")


@FUNCTIONS.define("date_bin")
def _date_bin(call: Call) -> Value:
    stride, moment, *rest = call.take(2, 3)
    moment = _timestamp(moment)
    kind = moment.type._replace(scale=9)
    origin = zones.micros(cast(rest[0], kind)) if rest else literal(0)
    months, days, micros = (stride if isinstance(stride.constant, tuple) else read_interval(call.text(0))).constant
    if not months:
        width = literal(days * _MICROS["day"] + micros)
        start = build(BIGINT, "{0} - (({0} - {1}) % {2} + {2}) % {2}", zones.micros(moment), origin, width)
        return zones.from_micros(start, kind)
    if days or micros:
        raise UnsupportedError("a date_bin stride cannot mix months with days or time", hint="Give it in days.")
    clocks = [zones.from_micros(count, TIMESTAMP) for count in (zones.micros(moment), origin)]
    passed = build(INTEGER, f"floor(date_diff('month', {{1}}, {{0}}) / {months})::INTEGER * {months}", *clocks)
    # A bin that starts in the moment's own month may start after it.
    template = f"{{1}} + to_months({{2}} - CASE WHEN {{1}} + to_months({{2}}) > {{0}} THEN {months} ELSE 0 END)"
    return zones.from_micros(zones.micros(build(TIMESTAMP, template, *clocks, passed)), kind)


@FUNCTIONS.define("to_timestamp " + " ".join(f"to_timestamp_{unit}" for unit in _SCALES))
def _to_timestamp(call: Call) -> Value:
    value, *_ = call.take(1, 100)
    if call.name == "to_timestamp" and value.type.is_number:
        return zones.from_micros(cast(calculate(value, "*", literal(1_000_000)), BIGINT), TIMESTAMP)
    return cast(read_time(call), Type("TIMESTAMP", _SCALES.get(call.name.rpartition("_")[2], 9)))


@FUNCTIONS.define("to_date")
def _to_date(call: Call) -> Value:
    call.take(1, 100)
    return cast(read_time(call), DATE)


@FUNCTIONS.define("to_unixtime")
def _to_unixtime(call: Call) -> Value:
    call.take(1, 100)
    return cast(cast(read_time(call), Type("TIMESTAMP")), BIGINT)


@FUNCTIONS.define("from_unixtime")
def _from_unixtime(call: Call) -> Value:
    seconds, *zone = call.take(1, 2)
    return cast(cast(seconds, BIGINT), Type("TIMESTAMP", zone=call.text(1) if zone else None))


@FUNCTIONS.define("to_local_time")
def _to_local_time(call: Call) -> Value:
    return zones.wall_clock(_timestamp(*call.take(1)))
