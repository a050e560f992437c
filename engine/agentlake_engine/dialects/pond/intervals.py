"""Interval literals, read as Arrow reads them."""

import re
from fractions import Fraction

from agentlake_engine.dialects.pond.types import INTERVAL
from agentlake_engine.dialects.pond.values import Value
from agentlake_engine.errors import QueryError

_TERM = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*([a-z]*)\s*")
_MONTHS, _DAYS, _NANOS = range(3)
_UNITS = {
    name: size
    for names, size in {
        "c cent century centuries": (_MONTHS, 1200),
        "dec decade": (_MONTHS, 120),
        "y yr year": (_MONTHS, 12),
        "mon month": (_MONTHS, 1),
        "w week": (_DAYS, 7),
        "d day": (_DAYS, 1),
        "h hr hour": (_NANOS, 3600 * 10**9),
        "m min minute": (_NANOS, 60 * 10**9),
        "s sec second": (_NANOS, 10**9),
        "ms msec msecond millisecond": (_NANOS, 10**6),
        "us usec usecond microsecond": (_NANOS, 10**3),
        "nanosecond": (_NANOS, 1),
    }.items()
    for name in names.split()
}


def is_unit(word: str) -> bool:
    return word.lower() in _UNITS or word.lower().removesuffix("s") in _UNITS


def read_interval(text: str, bare_unit: str = "second") -> Value:
    """Its constant is months, days and microseconds. A fraction of a month spills into days, and of a day into time."""
    terms = _TERM.findall(text.lower())
    sizes = [_UNITS.get(unit or bare_unit) or _UNITS.get(unit.removesuffix("s")) for _, unit in terms]
    if not terms or _TERM.sub("", text.lower()) or None in sizes or not all(unit for _, unit in terms[:-1]):
        raise QueryError(f"{text!r} is not an interval", hint="Write it as in INTERVAL '1 day 2 hours'.")
    fields = [0, 0, 0]
    for (number, _), (field, size) in zip(terms, filter(None, sizes), strict=True):
        amount = Fraction(number) * size
        for place, spill in list(enumerate((30, 86_400 * 10**9, 0)))[field:]:
            fields[place] += int(amount)
            amount = (amount - int(amount)) * spill
    months, days, nanos = fields
    micros = int(Fraction(nanos, 1000))
    label = f'IntervalMonthDayNano("IntervalMonthDayNano {{ months: {months}, days: {days}, nanoseconds: {nanos} }}")'
    sql = f"'{months} months {days} days {micros} microseconds'::INTERVAL"
    return Value(sql, INTERVAL, label, (months, days, micros), plain=True)
