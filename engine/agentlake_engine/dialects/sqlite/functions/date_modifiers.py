"""The modifiers of the date functions, such as ``'-7 days'`` and ``'start of month'``."""

import re
import time
from collections.abc import Sequence

from agentlake_engine.dialects.sqlite.conversions import as_text
from agentlake_engine.dialects.sqlite.values import Value, macro
from agentlake_engine.errors import UnsupportedError

_AMOUNT = re.compile(r"((?:[-+]?\d+\.?\d*|[-+]\.\d+)(?:e[-+]?\d+)?)\s+(second|minute|hour|day|month|year)s?", re.ASCII)
_CLOCK = re.compile(r"([-+]?)([01]\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", re.ASCII)
_CALENDAR = re.compile(r"([-+])(\d{4,5})-(0\d|1[01])-([0-2]\d|30)(?: (\d\d:.*))?", re.ASCII)
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}
#: In months, and in days for what is left of a fraction.
_LENGTHS = {"month": ("1", "30"), "year": ("12", "365")}
_NO_MOMENT = "NULL::BIGINT"


def without_zones(modifiers: Sequence[Value]) -> list[Value]:
    """Where local time is UTC, converting between the two changes nothing."""
    if time.timezone or time.daylight:
        return list(modifiers)
    return [modifier for modifier in modifiers if str(modifier.constant).lower() not in ("localtime", "utc")]


def modified(moment: str, modifiers: Sequence[Value]) -> str:
    if not modifiers:
        return moment
    # A start of something is found from the fields as they were written.
    if not str(modifiers[0].constant).lower().startswith("start of"):
        moment = f"({macro('milliseconds', moment)} * 1000)"
    before = moment
    for modifier in modifiers:
        if not modifier.is_constant:
            before, moment = moment, macro("modify", moment, f"lower({as_text(modifier)})")
        elif (text := str(modifier.constant).lower()) == "floor":
            moment = moment if moment == before else macro("month_floor", before, moment)
        elif text != "ceiling":
            shifts_months = re.search(r"\d\s+(month|year)", text)
            moment, before = (shifted := _apply(moment, text)), moment if shifts_months else shifted
    return macro("in_range", moment)


def _apply(moment: str, modifier: str) -> str:
    if found := _AMOUNT.fullmatch(modifier):
        if found[2] in _SECONDS:
            return _add(moment, float(found[1]) * 1000 * _SECONDS[found[2]])
        return macro("add_calendar", moment, f"'{found[1]}'::DOUBLE", *_LENGTHS[found[2]])
    if found := _CLOCK.fullmatch(modifier):
        seconds = (int(found[2]) * 3600 + int(found[3]) * 60 + float(found[4] or 0)) % 86400
        return _add(moment, seconds * (-1000 if found[1] == "-" else 1000))
    if found := _CALENDAR.fullmatch(modifier):
        sign, months = found[1], int(found[2]) * 12 + int(found[3])
        moment = _apply(_apply(moment, f"{sign}{months} months"), f"{sign}{found[4]} days")
        return _apply(moment, sign + found[5]) if found[5] else moment
    if found := re.fullmatch(r"start of (day|month|year)", modifier):
        return macro("start_of", moment, f"'{found[1]}'")
    if found := re.fullmatch(r"weekday +([0-6])", modifier):
        return macro("next_weekday", moment, found[1])
    if modifier in ("localtime", "utc"):
        raise UnsupportedError(
            f"the modifier '{modifier}' cannot be applied to a column where local time is not UTC",
            hint="Write the offset, as in datetime(createdAt, '+2 hours').",
        )
    return _NO_MOMENT


def _add(moment: str, milliseconds: float) -> str:
    if not abs(milliseconds) < 1e15:
        return _NO_MOMENT
    return f"({moment} + {int(milliseconds + (0.5 if milliseconds > 0 else -0.5)) * 1000})"
