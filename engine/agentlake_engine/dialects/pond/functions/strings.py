"""Text functions."""

from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.types import BLOB, TEXT
from agentlake_engine.dialects.pond.values import Value, build, listing
from agentlake_engine.errors import QueryError, UnsupportedError

FUNCTIONS = Functions()

_PAD = "CASE WHEN {2} = '' AND {1} > 0 THEN left({0}, {1}) ELSE NAME({0}, {1}::INTEGER, {2}) END"
_PIECES = "string_split({0}, {1})"
_CHARACTERS = "list_filter(string_split({0}, ''), lambda _c: _c <> '')"

FUNCTIONS.tabulate(
    {
        "length char_length character_length(text) -> int32": "length({0})",
        "octet_length(text) -> int32": "strlen({0})",
        "bit_length ascii(text) -> int32": "NAME({0})",
        "lower md5(text) -> text": "NAME({0})",
        "upper(text) -> text": "upper(replace({0}, 'ß', 'SS'))",
        "initcap(text) -> text": r"""array_to_string(list_transform(
            regexp_extract_all({0}, '[\pL\pN]+|[^\pL\pN]+'), lambda _w: upper(_w[1]) || lower(_w[2:])), '')""",
        # DuckDB's reverse keeps a letter and its accents together.
        "reverse(text) -> text": "array_to_string(list_reverse(string_split({0}, '')), '')",
        "btrim(text) -> text": "trim({0}, ' ')",
        "btrim(text, text) -> text": "trim({0}, {1})",
        "ltrim rtrim(text) -> text": "NAME({0}, ' ')",
        "ltrim rtrim(text, text) -> text": "NAME({0}, {1})",
        "lpad rpad(text, int) -> text": "NAME({0}, {1}::INTEGER, ' ')",
        "lpad rpad(text, int, text) -> text": _PAD,
        "left right repeat(text, int) -> text": "NAME({0}, {1})",
        "replace(text, text, text) -> text": "replace({0}, {1}, {2})",
        "translate(text, text, text) -> text": "translate({0}, {1}, {2})",
        # A start before the text counts towards the length, where DuckDB counts from the end.
        "substr(text, int) -> text": "substr({0}, CASE WHEN {1} < 1 THEN 1 ELSE {1} END)",
        "substr(text, int, int) -> text": """substr({0}, CASE WHEN {1} < 1 THEN 1 ELSE {1} END, CASE
            WHEN {2} < 0 THEN error('negative substring length not allowed')
            WHEN {1} >= 1 THEN {2} WHEN {1} + {2} < 1 THEN 0 ELSE {1} + {2} - 1 END)""",
        "overlay(text, text, int) -> text": "left({0}, {2} - 1) || {1} || substr({0}, {2} + length({1}))",
        "overlay(text, text, int, int) -> text": "left({0}, {2} - 1) || {1} || substr({0}, {2} + {3})",
        "strpos instr position(text, text) -> int32": "strpos({0}, {1})",
        "contains starts_with ends_with contains_tokens(text, text) -> bool": "NAME({0}, {1})",
        "like(text, text) -> bool": r"like_escape({0}, {1}, '\')",
        "ilike(text, text) -> bool": r"ilike_escape({0}, {1}, '\')",
        "split_part(text, text, int) -> text": """CASE WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL
            WHEN {1} <> '' THEN split_part({0}, {1}, {2}) WHEN abs({2}) = 1 THEN {0} ELSE '' END""",
        "substr_index substring_index(text, text, int) -> text": f"""CASE WHEN {{1}} = '' THEN left({{0}}, 0 * {{2}})
            WHEN {{2}} >= 0 THEN pond_join({_PIECES}[:{{2}}], {{1}})
            ELSE pond_join({_PIECES}[{{2}}:], {{1}}) END""",
        "string_to_array string_to_list(text, text) -> texts": f"""CASE WHEN {{1}} IS NULL THEN {_CHARACTERS}
            WHEN {{0}} = '' THEN [] WHEN {{1}} <> '' THEN {_PIECES} WHEN {{0}} IS NOT NULL THEN [{{0}}] END""",
        "find_in_set(text, text) -> int32": """CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL
            THEN coalesce(list_position(string_split({1}, ','), {0}), 0) END""",
        # DuckDB counts edits in bytes.
        "levenshtein(text, text) -> int32": """CASE WHEN strlen({0} || {1}) > length({0} || {1})
            THEN error('unsupported: levenshtein takes ASCII text only') ELSE levenshtein({0}, {1}) END""",
        "chr(int) -> text": "chr({0}::INTEGER)",
        "to_hex(int) -> text": "lower(to_hex({0}))",
        "sha256(text) -> blob": "unhex(sha256({0}))",
        "uuid() -> text": "uuid()::VARCHAR",
    }
)


@FUNCTIONS.define("concat concat_ws")
def _concat(call: Call) -> Value:
    return Value(f"{call.name}({listing([cast(piece, TEXT) for piece in call.arguments])})", TEXT)


@FUNCTIONS.define("encode decode")
def _recode(call: Call) -> Value:
    data, _ = call.take(2)
    templates = {
        "encode": {"hex": "lower(hex({0}))", "base64": "rtrim(base64({0}), '=')", "base64pad": "base64({0})"},
        "decode": {"hex": "unhex({0})", "base64": "from_base64({0} || repeat('=', -length({0}) & 3))"},
    }[call.name]
    if call.text(1) not in templates:
        raise UnsupportedError(f"{call.name} has no format {call.text(1)!r}", hint=f"Use {' or '.join(templates)}.")
    source, result = (BLOB, TEXT) if call.name == "encode" else (TEXT, BLOB)
    return build(result, templates[call.text(1)], cast(data, source))


@FUNCTIONS.define("fts")
def _misplaced_fts(call: Call) -> Value:
    raise QueryError(
        "fts is a table function, and cannot be part of an expression",
        hint="Filter with contains_tokens(search_text, 'words'), or rank with FROM fts('messages', '...').",
    )
