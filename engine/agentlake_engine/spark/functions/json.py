"""Reads paths of JSON.

``get_json_object`` finds a value and decodes a string, and a variant tells what kind of value it is. Each server
spells other values in its own way, so their text is brought to DuckDB's spelling, or refused where that is in doubt.
"""

import re

from agentlake_engine.spark.functions.registry import TEXT, function
from agentlake_engine.spark.types import INTEGERS, Type, unsupported
from agentlake_engine.spark.values import Value, failure, let, matches, refusal, replaced

_PATH = (*TEXT, *INTEGERS)
_KEY = r"(?!\d+\b(?!-))[\w-]+"
_JSON_PATH = re.compile(rf'\$(?:\.{_KEY}|\."{_KEY}"|\[\d{{1,9}}\])+', re.A)
#: How a container or a fraction begins. All other text is spelled in one way only.
_MAY_BE_RESPELLED = r"\A(?:[\[{]|-?[0-9]+[.eE]|-0\z)"
_ODD_ESCAPE = r"\\u00(?:[^01]|0[89aAcCdD])"
_ODD_LAYOUT = r"\s|[0-9][eE]|-0(?:[^.]|\z)"
_LETTERED_CONTROLS = [(f"\\u00{code:02x}", f"\\u00{code:02X}") for code in (11, 14, 15, *range(26, 32))]


def is_valid(text: Value | str) -> str:
    # The brace makes text after the value an error.
    return f"""(try_parse_json(concat('{{"a":', {text}, '}}')) IS NOT NULL)"""


def checked(text: Value) -> str:
    malformed = failure("Malformed JSON, or JSON that Spark cannot read, such as a repeated key", "STRING")
    return let(text, lambda x: f"IF({x} IS NULL OR {is_valid(x)}, {x}, {malformed})")


def found_at(document: Value, path: str) -> str:
    """The value's text in the server's spelling, which will do for reading a number from."""
    found = f"get_json_object({document}, '{path}')"
    if not path.endswith("]"):
        return found
    return let(found, lambda x: f"IF({x} = 'null', IF({_as_json(document, path)} = 'null', NULL, {x}), {x})")


@function("->> json_extract_string json_extract_path_text", TEXT, _PATH)
def _extract_text(kind: Type, source: Value, place: Value) -> Value:
    document, path = _locate(source, place)

    def text(found: str) -> str:
        unless_string = f"""IF(startswith({_as_json(document, path)}, '"'), {found}, {_respelled(found)})"""
        return f"IF({matches(found, _MAY_BE_RESPELLED)}, {unless_string}, {found})"

    return Value(kind, let(found_at(document, path), text), origin=(document, path))


@function("-> json_extract json_extract_path", TEXT, _PATH)
def _extract(kind: Type, source: Value, place: Value) -> Value:
    document, path = _locate(source, place)
    # A variant sorts keys and rewrites numbers, so it only gives strings and null.
    found = let(
        _as_json(document, path),
        lambda x: f"""IF(startswith({x}, '"') OR {x} = 'null', {x}, get_json_object({document}, '{path}'))""",
    )
    return Value(kind, let(found, _respelled), origin=(document, path))


@function("json_exists", TEXT, TEXT)
def _exists(kind: Type, source: Value, place: Value) -> str:
    return f"CASE WHEN {source} IS NOT NULL THEN {_as_json(*_locate(source, place))} IS NOT NULL END"


@function("json_type", TEXT, TEXT)
def _type(kind: Type, source: Value, place: Value) -> str:
    document, path = _locate(source, place)
    starts = {'"': "VARCHAR", "{": "OBJECT", "[": "ARRAY", "t": "BOOLEAN", "f": "BOOLEAN", "n": "NULL"}
    numbers = {r"\A[0-9]{1,19}\z": "UBIGINT", r"\A-[1-9][0-9]{0,17}\z": "BIGINT", "[.eE]": "DOUBLE"}

    def named(x: str) -> str:
        cases = [f"WHEN startswith({x}, '{start}') THEN '{name}'" for start, name in starts.items()]
        cases += [f"WHEN {matches(found_at(document, path), form)} THEN '{name}'" for form, name in numbers.items()]
        return f"CASE {' '.join(cases)} WHEN {x} IS NOT NULL THEN {refusal('json_type of a very long number')} END"

    return let(_as_json(document, path), named)


@function("json_array_length", TEXT, TEXT, optional=1)
def _array_length(kind: Type, source: Value, place: Value | None = None) -> str:
    document, path = _locate(source, place)
    length = "IF(startswith({0}, '['), json_array_length({0}), IF({0} IS NULL, NULL, 0))"
    return f"CAST({let(_as_json(document, path), length.format)} AS {kind.spark})"


@function("json_valid", TEXT)
def _valid(kind: Type, text: Value) -> str:
    # DuckDB also reads repeated keys, trailing commas and NaN.
    doubtful = r"(?i)\A\s*(?:[\[{][\s\S]*[\]}]|-?(?:nan|inf|infinity))\s*\z"
    unsure = refusal("json_valid of text that is nearly JSON", "BOOLEAN")
    return let(
        text,
        lambda x: (
            f"CASE WHEN {is_valid(x)} THEN TRUE WHEN {matches(x, doubtful)} THEN {unsure}"
            f" WHEN {x} IS NOT NULL THEN FALSE END"
        ),
    )


def _locate(source: Value, place: Value | None) -> tuple[Value, str]:
    """The outermost document, and the whole path from it."""
    if source.type.id != "JSON":
        source = Value(Type("JSON"), checked(source))
    document, before = source.origin or (source, "$")
    return document, before + (_steps(place.known("a JSON path")) if place else "")


def _steps(written: str | int) -> str:
    if isinstance(written, int):
        path = f"$[{written}]"
    elif written.startswith("$"):
        path = written
    else:
        keys = written[1:].split("/") if written.startswith("/") else [written]
        path = "$" + "".join(f'."{key}"' for key in keys) if '"' not in written else ""
    if not _JSON_PATH.fullmatch(path):
        raise unsupported(f"the JSON path {written}, which has more than plain keys and [indexes],")
    return path[1:].replace('"', "")


def _as_json(document: Value, path: str) -> str:
    unreadable = refusal("JSON with a repeated key")
    found = f"to_json(try_variant_get(try_parse_json({document}), '{path}'))"
    return let(
        found, lambda x: f"IF({x} IS NULL AND {document} IS NOT NULL AND NOT {is_valid(document)}, {unreadable}, {x})"
    )


def _respelled(json: str) -> str:
    # JSON text never holds chr(1) bare, so that stands for an escaped backslash meanwhile.
    text = replaced(json, ("\\\\", "\x01"), ("\\/", "/"))
    unquoted = replaced(text, ('\\"', ""))
    bare = f"""regexp_replace({unquoted}, '"[^"]*"', '')"""
    fractions = f"regexp_extract_all({bare}, '[0-9]+[.][0-9]+', 0)"
    long_fraction = f"exists({fractions}, digits -> CAST(CAST(digits AS DOUBLE) AS STRING) <> digits)"
    odd = f"{matches(text, _ODD_ESCAPE)} OR {matches(bare, _ODD_LAYOUT)} OR {long_fraction}"
    # To turn \u escapes into characters, the text is made a JSON string in which only they are escapes.
    inner = replaced(
        text,
        *_LETTERED_CONTROLS,
        ("\\", "\\\\"),
        ('"', '\\"'),
        ("\\\\u", "\\u"),
        ("\\u00", "\\\\u00"),
        ("\x01", "\\" * 4),
    )
    decoded = f"""get_json_object(concat('{{"a":"', {inner}, '"}}'), '$.a')"""
    doubt = refusal("the text of a JSON number, array or object that Spark may spell differently")
    return f"IF({odd}, {doubt}, {decoded})"
