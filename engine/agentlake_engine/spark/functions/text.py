"""Functions of text. Both sides count in code points."""

from functools import partial

from agentlake_engine.spark.functions.registry import TEXT, WHOLE, function, template
from agentlake_engine.spark.types import Type, unsupported
from agentlake_engine.spark.values import Value, let, refusal, replaced, string

_LONGEST = 2**30
#: What DuckDB trims by default: Unicode's space separators.
_SPACES = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

template("||", "concat({}, {})", TEXT, TEXT)
template("length len char_length character_length", "length({})", TEXT)
template("strlen", "octet_length({})", TEXT)
template("octet_length", "octet_length({})", ("BLOB",))
template("contains", "contains({}, {})", TEXT, TEXT)
template("starts_with prefix ^@", "startswith({}, {})", TEXT, TEXT)
template("ends_with suffix", "endswith({}, {})", TEXT, TEXT)
template("instr strpos position", "instr({}, {})", TEXT, TEXT)
template("replace", "replace({}, {}, {})", TEXT, TEXT, TEXT)
template("md5", "md5(CAST({} AS BINARY))", TEXT)
template("sha256", "sha2(CAST({} AS BINARY), 256)", TEXT)


def escaped(text: str) -> str:
    """For a regular expression, in the one spelling that every server reads as plain characters."""
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


@function("lower lcase", TEXT)
def lower(kind: Type, text: Value | str) -> str:
    # DuckDB maps each letter alone. Spark gives İ a combining dot, and Σ another form at the end of a word.
    return f"lower({replaced(text, ('İ', 'i'), ('Σ', 'σ'))})"


@function("upper ucase", TEXT)
def _upper(kind: Type, text: Value) -> str:
    expands = refusal("upper() of a letter whose capital is several letters")
    return let(replaced(text, ("ß", "ẞ")), lambda x: f"IF(length(upper({x})) <> length({x}), {expands}, upper({x}))")


@function("concat", TEXT, repeated=True)
def _concat(kind: Type, *pieces: Value) -> str:
    return f"concat_ws('', {', '.join(map(str, pieces))})"


@function("concat_ws", TEXT, TEXT, repeated=True)
def _concat_with(kind: Type, separator: Value, *pieces: Value) -> str:
    return f"concat_ws({string(separator.known('a separator'))}, {', '.join(map(str, pieces))})"


def _count(number: Value, name: str) -> int:
    count: int = number.known(f"a count in {name}()")
    return max(-_LONGEST, min(count, _LONGEST))


@function("left", TEXT, WHOLE)
def _left(kind: Type, text: Value, number: Value) -> str:
    count = _count(number, "left")
    return f"substring({text}, 1, {count if count >= 0 else f'greatest(length({text}) - {-count}, 0)'})"


@function("right", TEXT, WHOLE)
def _right(kind: Type, text: Value, number: Value) -> str:
    count = _count(number, "right")
    return f"substring({text}, {1 - count if count < 0 else f'greatest(length({text}) - {count}, 0) + 1'})"


@function("substring substr", TEXT, WHOLE, WHOLE, optional=1)
def _substring(kind: Type, text: Value, start: Value, length: Value | None = None) -> str:
    def piece(whole: str, at: str, count: str) -> str:
        """Between two offsets. A negative start counts from the end, and a negative length goes backwards."""
        offset = f"IF({at} < 0, length({whole}) + {at}, {at} - 1)"
        low, high = (f"least(greatest({offset} + {side}({count}, 0), 0), {_LONGEST})" for side in ("least", "greatest"))
        found = f"substring({whole}, CAST({low} + 1 AS INT), CAST({high} - {low} AS INT))"
        return f"CASE WHEN {at} IS NOT NULL AND {count} IS NOT NULL THEN {found} END"

    return let(text, lambda x: let(start, lambda at: let(length or f"{2**32}L", lambda count: piece(x, at, count))))


def _trim(side: str, kind: Type, text: Value, characters: Value | None = None) -> str:
    return f"trim({side} {string(characters.known('what to trim') if characters else _SPACES)} FROM {text})"


for _name, _side in (("trim", "BOTH"), ("ltrim", "LEADING"), ("rtrim", "TRAILING")):
    function(_name, TEXT, TEXT, optional=1)(partial(_trim, _side))


@function("string_split str_split string_to_array split", TEXT, TEXT)
def _split(kind: Type, text: Value, separator: Value) -> str:
    if not (mark := separator.known("a separator")):
        raise unsupported("splitting at an empty separator")
    return f"split({text}, {string(escaped(mark))}, -1)"
