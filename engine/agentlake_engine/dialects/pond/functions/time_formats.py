"""Writing and reading times by the ``%`` formats of Rust's chrono."""

import re
from itertools import groupby

from agentlake_engine.dialects.pond import zones
from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.types import TEXT, TIME, TIMESTAMP
from agentlake_engine.dialects.pond.values import Value, build, literal
from agentlake_engine.errors import UnsupportedError

FUNCTIONS = Functions()

_CODE = re.compile(r"(%[-_0.:]?\d?.?)", re.DOTALL)
_SHORTHANDS = {
    "%F": "%Y-%m-%d",
    "%T": "%H:%M:%S",
    "%X": "%H:%M:%S",
    "%R": "%H:%M",
    "%D": "%m/%d/%y",
    "%x": "%m/%d/%y",
    "%r": "%I:%M:%S %p",
    "%c": "%a %b %e %H:%M:%S %Y",
    "%v": "%e-%b-%Y",
    "%+": "%Y-%m-%dT%H:%M:%S%.f%:z",
    "%h": "%b",
    "%n": "\n",
    "%t": "\t",
}
_ALIKE = "%Y %m %d %H %M %S %y %b %B %a %A %j %I %p %U %W %V %G %u %w %% %-d %-m %-H %-I %-M %-S %-j %-y"
#: Codes that DuckDB has too, with its spelling.
_SHARED = {code: code for code in _ALIKE.split()} | {"%3f": "%g", "%6f": "%f", "%.3f": ".%g", "%.6f": ".%f"}
#: The others as SQL: {0} is the wall clock, {1} the offset in minutes and {2} the microseconds since 1970.
_COMPUTED = {
    "%e": "lpad(day({0})::VARCHAR, 2, ' ')",
    "%k": "lpad(hour({0})::VARCHAR, 2, ' ')",
    "%l": "lpad(strftime({0}, '%-I'), 2, ' ')",
    "%P": "lower(strftime({0}, '%p'))",
    "%q": "quarter({0})::VARCHAR",
    "%s": "floor({2} / 1e6)::BIGINT::VARCHAR",
    "%f": "strftime({0}, '%f000')",
    "%9f": "strftime({0}, '%f000')",
    "%.9f": "strftime({0}, '.%f000')",
    "%.f": "pond_fraction({0})",
    "%z": "pond_offset({1}, '')",
    "%:z": "pond_offset({1}, ':')",
    "%Z": "pond_offset({1}, ':')",
}
_READ = _SHARED | {"%e": "%d", "%k": "%H", "%l": "%I", "%P": "%p", "%z": "%z", "%:z": "%z", "%.f": ".%f"}


def _pieces(time_format: str) -> list[str]:
    """Text and codes, in turn."""
    return _CODE.split(_CODE.sub(lambda code: _SHORTHANDS.get(code[0], code[0]), time_format))


def _duckdb_format(pieces: list[str], codes: dict[str, str]) -> Value:
    for piece in pieces:
        if piece.startswith("%") and piece not in codes:
            raise UnsupportedError(
                f"the time format code {piece} is not supported", hint="Build the format from %Y %m %d %H %M %S %.f %z."
            )
    return literal("".join(codes.get(piece, piece) for piece in pieces))


@FUNCTIONS.define("to_char date_format")
def _to_char(call: Call) -> Value:
    moment, _ = call.take(2)
    if moment.type.is_span or moment.type.is_number:
        raise UnsupportedError(f"{call.name} formats dates and times only", hint="Use CAST(value AS VARCHAR).")
    if moment.type == TIME:
        moment = build(TIMESTAMP, "DATE '1970-01-01' + {0}", moment)
    elif moment.type.kind != "TIMESTAMP":
        moment = cast(moment, TIMESTAMP)
    values = [zones.wall_clock(moment), zones.offset_minutes(moment), zones.micros(moment)]
    terms = []
    for is_computed, pieces in groupby(filter(None, _pieces(call.text(1))), key=_COMPUTED.__contains__):
        if is_computed:
            terms += [_COMPUTED[piece] for piece in pieces]
        else:
            terms.append(f"strftime({{0}}, {{{len(values)}}})")
            values.append(_duckdb_format(list(pieces), _SHARED))
    return build(TEXT, " || ".join(terms) or "left({0}::VARCHAR, 0)", *values)


def read_time(call: Call) -> Value:
    """The first argument, read by the first of the formats after it that fits."""
    value = call.arguments[0]
    formats = [_pieces(call.text(position)) for position in range(1, len(call.arguments))]
    if not formats or not value.type.is_text:
        return value
    # %.f also matches where there is no fraction.
    formats += [[piece for piece in pieces if piece != "%.f"] for pieces in formats if "%.f" in pieces]
    choices = ", ".join(_duckdb_format(pieces, _READ).sql for pieces in formats)
    return zones.from_micros(zones.micros(Value(f"strptime({value.sql}, [{choices}])", TIMESTAMP)), TIMESTAMP)
