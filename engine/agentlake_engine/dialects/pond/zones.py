"""Moving between instants and the clock of a timestamp's zone.

Calendar work is done on plain timestamps, and UTC is reached through the epoch: DuckDB's zoned functions are many
times slower.
"""

import re

from agentlake_engine.dialects.pond.types import BIGINT, TIMESTAMP, Type
from agentlake_engine.dialects.pond.values import Value, build, literal


def micros(moment: Value) -> Value:
    """Microseconds since 1970, or the length of a span."""
    return build(BIGINT, "epoch_us({0})", moment)


def from_micros(count: Value, kind: Type) -> Value:
    if kind.is_span:
        return build(kind, "make_timestamp({0}) - make_timestamp(0)", count)
    return build(kind, "make_timestamptz({0})" if kind.zone else "make_timestamp({0})", count)


def wall_clock(moment: Value) -> Value:
    """The plain timestamp that a clock shows in the value's zone."""
    zone, plain = moment.type.zone, moment.type._replace(zone=None)
    if zone is None:
        return moment
    if (offset := _fixed_offset(zone)) is None:
        return build(plain, "timezone({1}, {0})", moment, literal(zone))
    return from_micros(build(BIGINT, f"{{0}} + {offset}", micros(moment)), plain)


def from_wall_clock(clock: Value, kind: Type) -> Value:
    if kind.zone is None:
        return Value(clock.sql, kind)
    if (offset := _fixed_offset(kind.zone)) is None:
        return build(kind, "timezone({1}, {0})", clock, literal(kind.zone))
    return from_micros(build(BIGINT, f"{{0}} - {offset}", micros(clock)), kind)


def on_wall_clock(template: str, moment: Value, *others: Value) -> Value:
    """A timestamp computed from the clock in slot 0, back in its zone."""
    return from_wall_clock(build(TIMESTAMP, template, wall_clock(moment), *others), moment.type)


def offset_minutes(moment: Value) -> Value:
    return build(BIGINT, "({0} - {1}) // 60000000", micros(wall_clock(moment)), micros(moment))


def _fixed_offset(zone: str) -> int | None:
    """In microseconds, for UTC and for zones such as ``+05:30``."""
    if zone == "UTC":
        return 0
    parts = re.fullmatch(r"([-+])(\d\d):?(\d\d)?", zone)
    return int(f"{parts[1]}1") * (int(parts[2]) * 60 + int(parts[3] or 0)) * 60_000_000 if parts else None
