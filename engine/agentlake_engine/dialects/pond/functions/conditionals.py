"""Functions that choose between values, or that deal in types."""

import re

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast, try_cast, unify
from agentlake_engine.dialects.pond.catalog import ARROW_NAMES
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.types import Type
from agentlake_engine.dialects.pond.values import Value, build, listing, literal
from agentlake_engine.errors import UnsupportedError
from agentlake_engine.sql.text import identifier

FUNCTIONS = Functions()

_UNITS = {0: ("s", "Second"), 3: ("ms", "Millisecond"), 6: ("µs", "Microsecond"), 9: ("ns", "Nanosecond")}
_BY_ARROW_NAME = {name: kind for kind, name in ARROW_NAMES.items()} | dict.fromkeys(
    ("Utf8View", "LargeUtf8"), types.TEXT
)
_MAY_FAIL = re.compile(r" // | % |\b(pond_not_a|strptime|error)\(")


@FUNCTIONS.define("coalesce greatest least nullif nvl ifnull")
def _choose(call: Call) -> Value:
    is_nvl = call.name in ("nvl", "ifnull")
    values = unify(call.take(2) if is_nvl or call.name == "nullif" else call.take(1, 10_000), text_wins=is_nvl)
    name, (first, *rest) = "coalesce" if is_nvl else call.name, values
    if name == "coalesce" and any(_MAY_FAIL.search(value.sql) for value in rest):
        # Outside a CASE, DuckDB computes what a query mentions twice for every row, needed or not.
        return Value(f"(CASE WHEN {first.sql} IS NULL THEN coalesce({listing(rest)}) ELSE {first.sql} END)", first.type)
    return Value(f"{name}({listing(values)})", first.type)


@FUNCTIONS.define("nvl2")
def _nvl2(call: Call) -> Value:
    values = unify(call.take(3), text_wins=True)
    return build(values[0].type, "CASE WHEN {0} IS NOT NULL THEN {1} ELSE {2} END", *values)


@FUNCTIONS.define("struct row named_struct")
def _struct(call: Call) -> Value:
    if call.name == "named_struct":
        fields = {call.text(place - 1): call.arguments[place] for place in range(1, len(call.arguments), 2)}
        call.take(2 * len(fields))
    else:
        fields = {f"c{place}": value for place, value in enumerate(call.arguments)}
    members = ", ".join(f"{identifier(name)} := {value.sql}" for name, value in fields.items())
    kinds = tuple((name, value.type) for name, value in fields.items())
    return Value(f"struct_pack({members})", Type("STRUCT", fields=kinds))


@FUNCTIONS.define("arrow_cast arrow_try_cast")
def _arrow_cast(call: Call) -> Value:
    value, _ = call.take(2)
    return (cast if call.name == "arrow_cast" else try_cast)(value, _read_arrow_name(call.text(1)))


@FUNCTIONS.define("arrow_typeof")
def _arrow_typeof(call: Call) -> Value:
    (value,) = call.take(1)
    name = literal(_arrow_name(value.type))
    # Mentioning the value keeps an aggregate's query at one row.
    return build(types.TEXT, "CASE WHEN {0} IS NULL THEN {1} ELSE {1} END", value, name)


def _read_arrow_name(name: str) -> Type:
    if name in _BY_ARROW_NAME:
        return _BY_ARROW_NAME[name]
    if digits := re.fullmatch(r"Decimal128\((\d+), *(\d+)\)", name):
        return types.decimal(int(digits[1]), int(digits[2]))
    time = re.fullmatch(r'(Timestamp|Duration)\((\w+)(?:, *(?:None|(?:Some\()?"([^"]+)"\)?))?\)', name)
    for scale, spellings in _UNITS.items():
        if time and time[2] in spellings:
            return Type(time[1].upper(), scale, zone=time[3])
    raise UnsupportedError(f"arrow_cast cannot make a {name}", hint="Write CAST(value AS type).")


def _arrow_name(kind: Type) -> str:
    if kind.item:
        return f"List({_arrow_name(kind.item)})"
    if kind.fields:
        return "Struct(" + ", ".join(f'"{name}": {_arrow_name(field)}' for name, field in kind.fields) + ")"
    if kind.kind == "DECIMAL":
        return f"Decimal128({kind.precision}, {kind.scale})"
    if kind.kind in ("TIMESTAMP", "DURATION") and kind.scale in _UNITS:
        zone = f', "{kind.zone}"' if kind.zone else ""
        return f"{kind.kind.title()}({_UNITS[kind.scale][0]}{zone})"
    others = {types.UNSIGNED: "UInt64", types.NULL: "Null", types.TIME: "Time64(ns)"}
    return (ARROW_NAMES | others | {types.INTERVAL: "Interval(MonthDayNano)"}).get(kind, kind.kind)
