"""SQLite's conversions between storage classes: for operators, for CAST and for affinity."""

import re
from collections.abc import Callable, Mapping

from agentlake_engine.dialects.sqlite.syntax.tree import fits_integer
from agentlake_engine.dialects.sqlite.values import (
    BLOB,
    INTEGER,
    NULL,
    NUMBERS,
    REAL,
    TEXT,
    TYPES,
    Affinity,
    Form,
    Value,
    constant,
    first_of,
    from_parts,
    let,
    let_values,
    macro,
    typed,
)
from agentlake_engine.store.manifest import StorageClass

_NUMBER = re.compile(r"\s*[-+]?(?:(\d{1,30})|\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+(?:[eE][-+]?\d+)?)\s*", re.ASCII)
_AFFINITY_WORDS: dict[str, Affinity] = {
    "INT": "integer",
    "CHAR|CLOB|TEXT": "text",
    "BLOB|^$": "blob",
    "REAL|FLOA|DOUB": "real",
}
NUMERIC_AFFINITIES = ("integer", "real", "numeric")


def affinity_of(declared: str) -> Affinity:
    return next((name for words, name in _AFFINITY_WORDS.items() if re.search(words, declared.upper())), "numeric")


def by_class(value: Value, result_type: str, conversions: Mapping[StorageClass, str | Callable[[str], str]]) -> str:
    """Applies the conversion for the value's class: a template or a function, which must keep NULL as NULL."""

    def convert(held: Value) -> str:
        parts = ((conversions[name], part) for name, part in held.parts().items() if name in conversions)
        return first_of(how.format(part) if isinstance(how, str) else how(part) for how, part in parts)

    if value.classes.isdisjoint(conversions):
        return f"NULL::{result_type}"
    if value.fields or len(value.classes.intersection(conversions)) == 1:
        return convert(value)
    return let(lambda sql: convert(value.at(sql)), value.sql)


def as_text(value: Value) -> str:
    if isinstance(value.constant, int):
        return f"'{value.constant}'"
    return value.forms.get(Form.TEXT) or by_class(
        value, "VARCHAR", {INTEGER: "({})::VARCHAR", REAL: "sqlite_real_text({})", TEXT: "{}", BLOB: "decode({})"}
    )


def as_real(value: Value) -> str:
    return value.forms.get(Form.REAL) or by_class(
        _spelled(value),
        "DOUBLE",
        {INTEGER: "({})::DOUBLE", REAL: "{}", TEXT: "sqlite_text_real({})", BLOB: "sqlite_text_real(decode({}))"},
    )


def as_integer(value: Value) -> str:
    return by_class(
        _spelled(value),
        "BIGINT",
        {
            INTEGER: "{}",
            REAL: lambda real: macro("real_integer", real),
            TEXT: "sqlite_text_integer({})",
            BLOB: "sqlite_text_integer(decode({}))",
        },
    )


def as_blob(value: Value) -> str:
    if BLOB not in value.classes:
        return f"encode({as_text(value)})"
    return let_values(lambda held: typed(BLOB, first_of([held.part(BLOB), as_blob(without(held, BLOB))])), value).sql


def as_json(value: Value) -> str:
    """As a member of a JSON array or object, or NULL."""
    return value.forms.get(Form.JSON) or by_class(
        value,
        "VARCHAR",
        {
            INTEGER: "({})::VARCHAR",
            REAL: "sqlite_real_text({})",
            TEXT: "sqlite_json_quote({})",
            BLOB: "CASE WHEN {} IS NOT NULL THEN error('JSON cannot hold BLOB values')::VARCHAR END",
        },
    )


def as_number(value: Value) -> Value:
    """As arithmetic reads it: text counts as the number that it starts with."""
    value = _spelled(value)
    if value.classes <= NUMBERS:
        return value
    return let_values(lambda held: _merged(without(held, TEXT, BLOB), _text_number(held)), value)


def as_truth(value: Value) -> str:
    if value.classes == {INTEGER}:
        return value.forms.get(Form.TRUTH) or f"({value.sql} <> 0)"
    return f"({as_real(value)} <> 0)"


def holds(value: Value) -> str:
    """As a condition, where false and NULL come to the same."""
    return value.forms.get(Form.HOLDS) or as_truth(value)


def is_null(value: Value) -> str:
    if not value.dynamic:
        return f"({value.sql} IS NULL)"
    return f"({by_class(value, 'BOOLEAN', dict.fromkeys(TYPES, 'nullif({} IS NULL, true)'))} IS NULL)"


def cast(value: Value, affinity: Affinity) -> Value:
    if affinity == "numeric":
        return let_values(lambda held: _merged(without(held, TEXT, BLOB), _narrowed(_text_number(held))), value)
    convert = {INTEGER: as_integer, REAL: as_real, TEXT: as_text, BLOB: as_blob}[affinity]
    return value if value.classes == {affinity} else typed(affinity, convert(value))


def with_numeric_affinity(value: Value) -> Value:
    """Text that is a number and nothing else becomes that number."""
    if TEXT not in value.classes:
        return value
    if isinstance(value.constant, str):
        if not (found := _NUMBER.fullmatch(value.constant)):
            return value
        return constant(int(found[0]) if found[1] and fits_integer(int(found[0])) else float(found[0]))

    def convert(held: Value) -> Value:
        converted = Value(f"sqlite_numeric_affinity({held.part(TEXT)})", NUMBERS | {TEXT})
        return _merged(without(held, TEXT), converted)

    return let_values(convert, value) if Form.INTEGER not in value.forms else _spelled(value)


def with_text_affinity(value: Value) -> Value:
    if value.classes.isdisjoint(NUMBERS):
        return value
    if isinstance(value.constant, int):
        return constant(str(value.constant))
    if BLOB not in value.classes:
        return typed(TEXT, as_text(value))
    return let_values(lambda held: from_parts({TEXT: as_text(without(held, BLOB)), BLOB: held.part(BLOB)}), value)


def as_result(value: Value) -> str:
    """As a result column, which the engine reads in each row's own type."""
    return macro("result", value.sql) if value.dynamic else value.sql


def _spelled(value: Value) -> Value:
    return typed(INTEGER, value.forms[Form.INTEGER]) if Form.INTEGER in value.forms else value


def without(held: Value, *dropped: StorageClass) -> Value:
    """NULL where the value has one of these classes. The value must be cheap to repeat."""
    return from_parts({name: part for name, part in held.parts().items() if name not in dropped})


def _text_number(held: Value) -> Value:
    text = without(held, INTEGER, REAL)
    return Value(f"sqlite_text_number({as_text(text)})", NUMBERS) if text.classes else NULL


def _narrowed(number: Value) -> Value:
    return Value(macro("narrow", number.sql), NUMBERS) if number.classes else NULL


def _merged(kept: Value, converted: Value) -> Value:
    """Whichever of the two is not NULL."""
    if not kept.classes:
        return converted

    def merge(held: Value) -> Value:
        both = (kept.parts(), held.parts())
        classes = kept.classes | held.classes
        return from_parts({name: first_of(parts[name] for parts in both if name in parts) for name in classes})

    return let_values(merge, converted)


def from_type(sql: str, kind: str) -> Value:
    """A value of one of DuckDB's types, as SQLite would have stored it."""
    if kind.startswith("TIMESTAMP") and not kind.endswith("]"):
        sql = sql if kind == "TIMESTAMP WITH TIME ZONE" else f"{sql}::TIMESTAMPTZ"
        return typed(TEXT, f"sqlite_iso_text({sql})", {Form.MOMENT: f"(sqlite_moment({sql}) // 1000 * 1000)"})
    if kind == "JSON":
        return typed(TEXT, f"{sql}::VARCHAR", {Form.STORED: sql})
    if stored := next((name for name, each in TYPES.items() if each == kind), None):
        return typed(stored, sql)
    if re.fullmatch(r"BOOLEAN|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER", kind):
        return typed(INTEGER, f"{sql}::BIGINT")
    if re.fullmatch(r"FLOAT|DECIMAL\([^)]*\)", kind):
        return typed(REAL, f"{sql}::DOUBLE")
    is_nested = kind.endswith("]") or kind.startswith(("STRUCT", "MAP", "TUPLE"))
    return typed(TEXT, f"to_json({sql})::VARCHAR" if is_nested else f"{sql}::VARCHAR")
