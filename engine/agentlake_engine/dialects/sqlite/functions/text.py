"""Functions on text and blobs."""

from collections.abc import Callable

from agentlake_engine.dialects.sqlite.conversions import as_blob, as_integer, as_text, by_class, without
from agentlake_engine.dialects.sqlite.functions.registry import function
from agentlake_engine.dialects.sqlite.operators.choices import case
from agentlake_engine.dialects.sqlite.values import (
    BLOB,
    INTEGER,
    TEXT,
    Form,
    Value,
    boolean,
    constant,
    first_of,
    from_parts,
    let_values,
    macro,
    typed,
)

#: What substr takes without a length: SQLite's longest string.
_TO_THE_END = constant(10**9)
_SPACE = constant(" ")


@function("length")
def length(value: Value) -> Value:
    if BLOB not in value.classes:
        return typed(INTEGER, macro("length", as_text(value)))
    return let_values(
        lambda held: typed(INTEGER, first_of([f"octet_length({held.part(BLOB)})", length(without(held, BLOB)).sql])),
        value,
    )


@function("octet_length")
def octet_length(value: Value) -> Value:
    return typed(INTEGER, f"octet_length({as_blob(value)})")


@function("lower")
def lower(value: Value) -> Value:
    return _recased("lower", value)


@function("upper")
def upper(value: Value) -> Value:
    return _recased("upper", value)


@function("substr", "substring")
def substr(value: Value, start: Value, amount: Value = _TO_THE_END) -> Value:
    bounds = as_integer(start), as_integer(amount)
    if BLOB not in value.classes:
        if all(isinstance(bound.constant, int) and 0 < bound.constant <= 10**9 for bound in (start, amount)):
            return typed(TEXT, f"substr({as_text(value)}, {', '.join(bounds)})")
        return typed(TEXT, macro("substr", as_text(value), *bounds))

    def cut(held: Value) -> Value:
        text = {TEXT: substr(without(held, BLOB), start, amount).sql} if held.dynamic else {}
        return from_parts({**text, BLOB: macro("subblob", held.part(BLOB), *bounds)})

    return let_values(cut, value)


@function("instr")
def instr(haystack: Value, needle: Value) -> Value:
    texts = f"{as_text(haystack)}, {as_text(needle)}"
    position = typed(
        INTEGER, f"strpos({texts})", {Form.TRUTH: f"contains({texts})", Form.POSITIVE: f"contains({texts})"}
    )
    if BLOB not in haystack.classes or BLOB not in needle.classes:
        return position
    blobs = haystack.part(BLOB), needle.part(BLOB)
    both = boolean(" AND ".join(f"{blob} IS NOT NULL" for blob in blobs))
    return case([both], [typed(INTEGER, macro("blob_position", *blobs)), position])


@function("replace")
def replace_(value: Value, old: Value, new: Value) -> Value:
    replaced = typed(TEXT, f"replace({as_text(value)}, {as_text(old)}, {as_text(new)})")
    if old.constant:
        return replaced
    # With nothing to look for, a number stays a number, and a blob is read as text.
    untouched = typed(TEXT, as_text(value)) if value.classes <= {TEXT, BLOB} else _blobs_as_text(value)
    return case([boolean(f"{as_text(old)} = ''")], [untouched, replaced])


@function("concat")
def concat(first: Value, *rest: Value) -> Value:
    return typed(TEXT, f"concat({', '.join(map(as_text, (first, *rest)))})")


@function("concat_ws")
def concat_ws(separator: Value, first: Value, *rest: Value) -> Value:
    return typed(TEXT, f"concat_ws({', '.join(map(as_text, (separator, first, *rest)))})")


@function("hex")
def hex_(value: Value) -> Value:
    return typed(TEXT, f"coalesce(hex({as_blob(value)}), '')")


@function("unhex")
def unhex(digits: Value, ignored: Value | None = None) -> Value:
    text = f"translate({as_text(digits)}, {as_text(ignored)}, '')" if ignored else as_text(digits)
    return typed(BLOB, macro("unhex", text))


@function("unicode")
def unicode(value: Value) -> Value:
    return typed(INTEGER, f"unicode(nullif({as_text(value)}, ''))::BIGINT")


@function("char")
def char(*points: Value) -> Value:
    characters = (macro("character", f"coalesce({as_integer(point)}, 0)") for point in points)
    return typed(TEXT, f"concat({', '.join(characters)})")


@function("zeroblob")
def zeroblob(size: Value) -> Value:
    return typed(BLOB, f"unhex(repeat('00', coalesce({as_integer(size)}, 0)))")


@function("randomblob", folds=False)
def randomblob(size: Value) -> Value:
    return typed(BLOB, f"sqlite_random_blob(greatest({as_integer(size)}, 1))")


def _recased(name: str, value: Value) -> Value:
    text = as_text(value)
    return typed(TEXT, macro(name, text), {Form.CASELESS: value.forms.get(Form.CASELESS, text)})


def _blobs_as_text(value: Value) -> Value:
    def convert(held: Value) -> Value:
        text = by_class(held, "VARCHAR", {TEXT: "{}", BLOB: "decode({})"})
        return from_parts({**without(held, BLOB).parts(), TEXT: text})

    return let_values(convert, value)


def _trimmer(name: str) -> Callable[..., Value]:
    return lambda value, marks=_SPACE: typed(TEXT, f"{name}({as_text(value)}, {as_text(marks)})")


for _name in ("trim", "ltrim", "rtrim"):
    function(_name)(_trimmer(_name))
