"""Dates and times: reading a moment, modifying it and writing it. The macros are in ``dates.sql``."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime

from agentlake_engine.dialects.sqlite.conversions import as_text, by_class, with_numeric_affinity
from agentlake_engine.dialects.sqlite.functions.date_modifiers import modified, without_zones
from agentlake_engine.dialects.sqlite.functions.registry import constant_text, function
from agentlake_engine.dialects.sqlite.replica.constants import evaluate
from agentlake_engine.dialects.sqlite.values import (
    BLOB,
    INTEGER,
    NULL,
    REAL,
    TEXT,
    Form,
    Period,
    Value,
    constant,
    let,
    macro,
    typed,
)
from agentlake_engine.errors import UnsupportedError
from agentlake_engine.sql.text import literal

#: The position of each function's time value.
TIME_ARGUMENT = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}

_SUBSECOND = ("subsec", "subsecond")
_NUMBER_READINGS = {"unixepoch": "unix_moment", "julianday": "day_moment", "auto": "auto_moment"}
_SHORTHAND = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M"}
#: The substitutions that DuckDB's strftime makes alike.
_SHARED = "%dHIjmMpSuUVwWYG"
#: By the substitutions that a format has.
_PERIODS = {"Y": "year", "Ym": "month", "Ymd": "day", "YmdH": "hour", "YmdHM": "minute"}
_UNIX_SECONDS = "(sqlite_milliseconds({0}) // 1000 - 210866760000)"
_UNIX_FRACTION = "((sqlite_milliseconds({0}) - 210866760000000) / 1000)"
_JULIAN_DAY = "(sqlite_milliseconds({0}) / 86400000)"
_OWN = {
    "e": "lpad(day(sqlite_stamp({0}))::VARCHAR, 2, ' ')",
    "f": "sqlite_seconds_text({0})",
    "g": "right(strftime(sqlite_stamp({0}), '%G'), 2)",
    "J": f"printf('%.16g', {_JULIAN_DAY})",
    "k": "lpad(hour(sqlite_stamp({0}))::VARCHAR, 2, ' ')",
    "l": "lpad(strftime(sqlite_stamp({0}), '%-I'), 2, ' ')",
    "P": "lower(strftime(sqlite_stamp({0}), '%p'))",
    "s": f"{_UNIX_SECONDS}::VARCHAR",
}


def with_clock(name: str, arguments: Sequence[Value], clock: Callable[[], datetime]) -> list[Value]:
    """The arguments with 'now', written or implied, as the statement's own moment."""
    place = TIME_ARGUMENT[name]
    subject, *modifiers = arguments[place:] or [constant("now")]
    if _word(subject) in _SUBSECOND:
        modifiers.append(subject)
    if _word(subject) in ("now", *_SUBSECOND):
        now = clock()
        subject = constant(f"{now:%Y-%m-%d %H:%M:%S}.{now.microsecond // 1000:03}")
    return [*arguments[:place], subject, *without_zones(modifiers)]


@function("date", folds=False)
def date(*arguments: Value) -> Value:
    return _folded("date", arguments) or _write("%F", arguments)


@function("time", folds=False)
def time(*arguments: Value) -> Value:
    return _folded("time", arguments) or _write("%R:%f" if _is_precise(arguments) else "%T", arguments)


@function("datetime", folds=False)
def datetime_(*arguments: Value) -> Value:
    return _folded("datetime", arguments) or _write("%F %R:%f" if _is_precise(arguments) else "%F %T", arguments)


@function("julianday", folds=False)
def julianday(*arguments: Value) -> Value:
    return _folded("julianday", arguments) or typed(REAL, let(_JULIAN_DAY.format, _moment(*arguments)))


@function("unixepoch", folds=False)
def unixepoch(*arguments: Value) -> Value:
    if _is_precise(arguments):
        return typed(REAL, let(_UNIX_FRACTION.format, _moment(*arguments)))
    return _folded("unixepoch", arguments) or typed(INTEGER, let(_UNIX_SECONDS.format, _moment(*arguments)))


@function("strftime", folds=False)
def strftime(*arguments: Value) -> Value:
    if len(arguments) < 2 or not arguments[0].classes:
        return NULL
    template = constant_text(arguments[0], "the format of strftime()")
    return _folded("strftime", arguments) or _write(template, arguments[1:])


@function("timediff")
def timediff(_later: Value, _earlier: Value) -> Value:
    raise UnsupportedError(
        "timediff() is not available", hint="Write unixepoch(a) - unixepoch(b) for seconds, or use julianday for days."
    )


def _folded(name: str, arguments: Sequence[Value]) -> Value | None:
    """An older SQLite gives NULL for a modifier or substitution that it lacks, so its NULL is not trusted."""
    result = evaluate(f"{name}({', '.join('?' * len(arguments))})", arguments)
    return result if result and result.classes else None


def _word(value: Value) -> str:
    return value.constant.lower() if isinstance(value.constant, str) else ""


def _is_precise(arguments: Sequence[Value]) -> bool:
    return any(_word(modifier) in _SUBSECOND for modifier in arguments[1:])


def _moment(subject: Value, *modifiers: Value) -> str:
    reading = _NUMBER_READINGS.get(_word(modifiers[0])) if modifiers else None
    rest = [modifier for modifier in modifiers[bool(reading) :] if _word(modifier) not in _SUBSECOND]
    if reading in ("unix_moment", "day_moment"):
        number = by_class(with_numeric_affinity(subject), "DOUBLE", {INTEGER: "({})::DOUBLE", REAL: "{}"})
        return modified(macro(reading, number), rest)
    return modified(subject.forms.get(Form.MOMENT) or _read(subject, reading or "day_moment"), rest)


def _read(subject: Value, from_number: str) -> str:
    def from_text(text: str) -> str:
        return f"sqlite_text_moment({text}, {macro(from_number, f'sqlite_text_as_number({text})')})"

    return by_class(
        subject,
        "BIGINT",
        {
            INTEGER: lambda number: macro(from_number, f"({number})::DOUBLE"),
            REAL: lambda number: macro(from_number, number),
            TEXT: lambda text: let(from_text, text),
            BLOB: lambda blob: let(from_text, as_text(typed(BLOB, blob))),
        },
    )


def _write(template: str, arguments: Sequence[Value]) -> Value:
    moment = _moment(*arguments)
    own = {**_OWN, "s": f"printf('%.3f', {_UNIX_FRACTION})"} if _is_precise(arguments) else _OWN
    runs: list[str] = [""]
    for piece in re.findall(r"%.?|[^%]+", template, re.DOTALL):
        if piece[0] != "%" or piece in _SHORTHAND or (piece[1:] and piece[1] in _SHARED):
            runs[-1] += _SHORTHAND.get(piece, piece)
        elif piece[1:] in own:
            runs += [own[piece[1]], ""]
        else:
            return NULL

    def write(held: str) -> str:
        pieces = (
            run.format(held) if place % 2 else f"strftime(sqlite_stamp({held}), {literal(run)})"
            for place, run in enumerate(runs)
            if run
        )
        return f"({' || '.join(pieces)})" if template else f"left({held}::VARCHAR, 0)"

    spells_seconds = template == "%s" and own is _OWN
    text = typed(TEXT, let(write, moment), {Form.INTEGER: let(_UNIX_SECONDS.format, moment)} if spells_seconds else {})
    if len(runs) == 1 and (unit := _PERIODS.get("".join(re.findall("%(.)", runs[0])))):
        return replace(text, period=Period(text.sql, f"date_trunc('{unit}', sqlite_stamp({moment}))", literal(runs[0])))
    return text
