"""pond's JSON getters, as DuckDB macros.

They sit on the hottest query path, so each parses its document once: ``invoke`` names the extracted value, where a
plain macro would repeat the extraction for every mention.
"""

from agentlake_engine.dialects.base import DUCKDB_READERS, PathReader
from agentlake_engine.schema.extracts import ANY_KIND, BOOLEAN, INTEGER, NULL, SCALARS

_MOST_KEYS = 6
_LETTERED_CONTROL_CODES = ("0B", "0E", "0F", "1A", "1B", "1C", "1D", "1E", "1F")


def _by_keys(function: str) -> str:
    """One overload for each number of keys. In a JSON pointer a key is literal, and a digit also indexes an array."""
    overloads = []
    for count in range(1, _MOST_KEYS + 1):
        keys = [f"key{position}" for position in range(1, count + 1)]
        pointer = " || ".join(f"pond_pointer({key})" for key in keys)
        overloads.append(f"(doc, {', '.join(keys)}) AS {function}(doc, {pointer})")
    return ", ".join(overloads)


def _number_at(kind: str) -> str:
    # DuckDB's cast also takes spaces, underscores and hexadecimal, which pond does not.
    return f"""(doc, pointer) AS invoke(lambda found: CASE found WHEN 'true' THEN 1 WHEN 'false' THEN 0 ELSE TRY_CAST(
        CASE WHEN found ^@ '"' THEN regexp_extract(found, '(?i)^"([-+]?([0-9.]+(e[-+]?[0-9]+)?|nan|inf|infinity))"$', 1)
        ELSE found END AS {kind}) END, json_extract(doc, pointer)::VARCHAR)"""


def _lower_escapes() -> str:
    """Spells control characters as pond and the store do (``\\u001b``), where DuckDB writes ``\\u001B``."""
    # Escaped backslashes are set aside first. chr(1) is free for that, since JSON text never holds it bare.
    text = r"replace(json_text, '\\', chr(1))"
    for code in _LETTERED_CONTROL_CODES:
        text = rf"replace({text}, '\u00{code}', '\u00{code.lower()}')"
    return rf"(json_text) AS replace({text}, chr(1), '\\')"


#: Name to the text that follows it in CREATE MACRO. Each comes after those that it calls.
JSON_GETTERS: dict[str, str] = {
    "pond_pointer": "(key) AS '/' || replace(replace(key::VARCHAR, '~', '~0'), '/', '~1')",
    "pond_lower_escapes": _lower_escapes(),
    "pond_string_at": r"""(doc, pointer) AS invoke(lambda found, whole, place: CASE
        WHEN (found ^@ '[' OR found ^@ '{') AND contains(found, '\u00') AND json_type(whole, place) <> 'VARCHAR'
        THEN pond_lower_escapes(found) ELSE found END, json_extract_string(doc, pointer), doc, pointer)""",
    "pond_int_at": _number_at("BIGINT"),
    "pond_float_at": _number_at("DOUBLE"),
    "pond_bool_at": """(doc, pointer) AS invoke(lambda found: CASE WHEN found IN ('true', '"true"', '"yes"') THEN true
        WHEN found IN ('false', '"false"', '"no"') THEN false END, lower(json_extract(doc, pointer)::VARCHAR))""",
    "json_get": _by_keys("json_extract"),
    "json_get_string": _by_keys("pond_string_at"),
    "json_get_int": _by_keys("pond_int_at"),
    "json_get_float": _by_keys("pond_float_at"),
    "json_get_bool": _by_keys("pond_bool_at"),
    "json_array_contains": """(doc, path, item) AS CASE WHEN doc IS NOT NULL AND item IS NOT NULL THEN list_has_any(
        json_extract(doc, CASE WHEN path ^@ '$' THEN '' ELSE '$.' END || path || '[*]')::VARCHAR[],
        [item::VARCHAR, '"' || item || '"']) END""",
}
GETTER_READERS = {
    **DUCKDB_READERS,
    "json_get": PathReader(),
    "json_get_string": PathReader(quick=((SCALARS, "{0}"),), same_length=ANY_KIND),
    "json_get_int": PathReader(quick=((INTEGER + NULL, "{0}::BIGINT"),)),
    "json_get_float": PathReader(quick=((INTEGER + NULL, "{0}::DOUBLE"),)),
    "json_get_bool": PathReader(quick=((BOOLEAN + NULL, "{0} = 'true'"),)),
}
