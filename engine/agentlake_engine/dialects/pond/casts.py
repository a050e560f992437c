"""Casts as Arrow makes them, whether written or implied."""

from agentlake_engine.dialects.pond import types, zones
from agentlake_engine.dialects.pond.rendering import render
from agentlake_engine.dialects.pond.types import BIGINT, DATE, TEXT, TIMESTAMP, Type
from agentlake_engine.dialects.pond.values import Value, build, literal
from agentlake_engine.errors import UnsupportedError

MACROS = {
    "pond_not_a": """(text, kind) AS
        CASE WHEN text IS NOT NULL THEN error('Cannot cast string ''' || left(text, 200) || ''' to ' || kind) END""",
}

_DAY = r"\d{4}-\d\d-\d\d"
_OFFSET = r" ?([Zz]|[-+]\d\d(:?\d\d)?|[A-Z][A-Za-z_/]{2,})"
_MOMENT = rf"{_DAY}([Tt ]\d\d:\d\d:\d\d(\.\d+)?({_OFFSET})?)?"
_DIGITS = r"[-+]?(\d+\.?\d*|\.\d+)"
#: The text that Arrow reads as each kind. DuckDB reads more: '1.5' as an integer, spaces, underscores, hexadecimal.
_SPELLINGS = {
    "integer": r"[-+]?\d+",
    "float": rf"(?i){_DIGITS}(e[-+]?\d+)?|[-+]?(nan|inf|infinity)",
    "DECIMAL": rf"\s*{_DIGITS}\s*",
    "TIMESTAMP": _MOMENT,
    "DATE": rf"{_MOMENT}|\d{{4}}-\d\d?-\d\d?|\d{{8}}",
}
_TRUTH = """CASE WHEN {0} IN ('t', 'tr', 'tru', 'true', 'y', 'ye', 'yes', 'on', '1') THEN true
    WHEN {0} IN ('f', 'fa', 'fal', 'fals', 'false', 'n', 'no', 'of', 'off', '0') THEN false
    ELSE pond_not_a({0}, 'BOOLEAN') END"""


def cast(value: Value, target: Type) -> Value:
    source = value.type
    if source == target:
        return value
    if source == types.NULL:
        return build(target, f"{{0}}::{target.sql}", value)
    if target == TEXT:
        return render(value)
    if _differs(source, target):
        raise _no_cast(source, target)
    if source.is_text:
        return _read_text(cast(value, TEXT), target)
    if source.item and target.item:
        item = cast(Value("_item", source.item, plain=True), target.item)
        return build(target, f"list_transform({{0}}, lambda _item: {item.sql})", value)
    if source.kind in ("TIMESTAMP", "DURATION"):
        return _from_time(value, target)
    if target.kind in ("TIMESTAMP", "DURATION"):
        return _to_time(value, target)
    return build(target, _template(source, target), value)


def try_cast(value: Value, target: Type) -> Value:
    if target.item and value.type == TEXT:
        raise _no_cast(value.type, target)
    spelling = _spelling(target)
    if value.type.is_text and spelling:
        value = build(TEXT, "CASE WHEN regexp_full_match({0}, {1}) THEN {0} END", cast(value, TEXT), literal(spelling))
        if target.is_number:
            return build(target, f"TRY_CAST({{0}} AS {target.sql})", value)
    if value.type.is_text and target == types.BOOLEAN:
        return build(target, _TRUTH.replace("pond_not_a({0}, 'BOOLEAN')", "NULL"), _folded(value))
    # TRY takes no aggregate or subquery, so the value is computed outside it.
    attempt = cast(Value("_tried", value.type, plain=True), target)
    return build(target, f"invoke(lambda _tried: TRY({attempt.sql}), {{0}})", value)


def unify(values: list[Value], *, text_wins: bool = False) -> list[Value]:
    kind = types.common_type(*(value.type for value in values), text_wins=text_wins)
    return [cast(value, kind) for value in values]


def _differs(source: Type, target: Type) -> bool:
    """Whether Arrow's cast is one that DuckDB lacks or means otherwise, such as that of a value to a list of one."""
    if target.item:
        return not (source.item or source == types.JSON or (source == TEXT and not target.item.is_text))
    return (source.is_number and target in (types.BLOB, types.TIME)) or (source == types.TIME and target.is_number)


def _no_cast(source: Type, target: Type) -> UnsupportedError:
    return UnsupportedError(f"cannot cast {source.sql} to {target.sql}", hint="Build the value with a function.")


def _template(source: Type, target: Type) -> str:
    if target.is_integer and source.is_number and not source.is_integer:
        return f"trunc({{0}})::{target.sql}"
    if source == DATE and target.is_number:
        return f"({{0}} - DATE '1970-01-01')::{target.sql}"
    if source.is_integer and target == DATE:
        return "DATE '1970-01-01' + {0}::INTEGER"
    return f"{{0}}::{target.sql}"


def _spelling(target: Type) -> str | None:
    return _SPELLINGS.get("integer" if target.is_integer else "float" if target.is_float else target.kind)


def _folded(text: Value) -> Value:
    return build(TEXT, "lower(trim({0}))", text)


def _read_text(text: Value, target: Type) -> Value:
    if target.is_integer:
        # DuckDB would round '1.5', and so answer another question than the one asked.
        whole = "CASE WHEN contains({0}, '.') THEN pond_not_a({0}, 'an integer') ELSE {0} END"
        return build(target, f"({whole})::{target.sql}", text)
    if target == types.BOOLEAN:
        return build(target, _TRUTH, _folded(text))
    if target == types.BLOB:
        return build(target, "encode({0})", text)
    if target == types.INTERVAL:
        refusal = "error('unsupported: a computed interval must end with its unit')"
        months = r"WHEN regexp_full_match({0}, '-?\d+') THEN {0} || ' months'"
        bare = rf"WHEN regexp_full_match({{0}}, '[-+.\d ]+') THEN {refusal}"
        return build(target, f"(CASE {months} {bare} ELSE {{0}} END)::INTERVAL", text)
    if target == DATE:
        dashed = build(TEXT, r"regexp_replace({0}, '^(\d{4,4})(\d\d)(\d\d)$', '\1-\2-\3')", text)
        return cast(_read_text(dashed, TIMESTAMP), DATE)
    if target.kind == "TIMESTAMP":
        return _read_timestamp(text, target)
    return build(target, f"{{0}}::{target.sql}", text)


def _read_timestamp(text: Value, target: Type) -> Value:
    """An offset in the text counts. Without one, the text is a time in the target's zone."""
    instant = cast(build(TIMESTAMP._replace(zone="UTC"), "{0}::TIMESTAMPTZ", text), target)
    if target.zone in (None, "UTC"):
        return instant
    local = zones.from_wall_clock(build(TIMESTAMP, "{0}::TIMESTAMP", text), target)
    has_offset = literal(rf":\d\d(\.\d+)?{_OFFSET}$")
    return build(target, "CASE WHEN regexp_matches({0}, {1}) THEN {2} ELSE {3} END", text, has_offset, instant, local)


def _rescale(count: Value, scale: int, target_scale: int) -> Value:
    operator = "*" if target_scale >= scale else "//"
    return build(BIGINT, f"{{0}} {operator} {10 ** abs(target_scale - scale)}", count)


def _from_time(value: Value, target: Type) -> Value:
    source = value.type
    if target.is_number:
        return cast(_rescale(zones.micros(value), 6, source.scale), target)
    if target in (DATE, types.TIME):
        return build(target, f"{{0}}::{target.sql}", zones.wall_clock(value))
    if target.is_span != source.is_span or not (target.is_span or target.is_moment):
        raise UnsupportedError(f"cannot cast {source.kind} to {target.kind}", hint="Use extract(epoch FROM ...).")
    if target != types.INTERVAL and target.scale < min(source.scale, 6):
        ticks = _rescale(zones.micros(value), 6, target.scale)
        value = zones.from_micros(_rescale(ticks, target.scale, 6), source)
    if target.zone and not source.zone:
        return zones.from_wall_clock(value, target)
    if source.zone and not target.zone:
        return zones.from_micros(zones.micros(value), target)
    return Value(value.sql, target, plain=value.plain)


def _to_time(value: Value, target: Type) -> Value:
    if value.type.is_number:
        return zones.from_micros(_rescale(cast(value, BIGINT), target.scale, 6), target)
    if target.is_span:
        return build(target, "{0}::INTERVAL", value)
    return zones.from_wall_clock(build(TIMESTAMP, "{0}::TIMESTAMP", value), target)
