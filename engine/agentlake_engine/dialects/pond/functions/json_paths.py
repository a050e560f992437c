"""pond's JSON functions. A document is passed on as it is, so that the planner sees which column is read."""

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.functions.json_syntax import read_path
from agentlake_engine.dialects.pond.types import BOOLEAN, JSON, TEXT
from agentlake_engine.dialects.pond.values import Value, build, listing, literal

FUNCTIONS = Functions()

MACROS = {
    "pond_json_extract": r"""(doc, path) AS invoke(
        lambda found: CASE WHEN contains(found, '\u00') THEN pond_lower_escapes(found) ELSE found END,
        json_extract(doc, path)::VARCHAR)""",
    "pond_computed_path": r"""(path) AS CASE
        WHEN NOT regexp_full_match(path, '(\$|\w+)(\.\w+|\."[^"*\\]*"|\[\d+\])*')
        THEN error('unsupported: a computed JSON path may hold only keys and positions, unlike ' || path)
        WHEN path ^@ '$' THEN path ELSE '$.' || path END""",
}
_GETTERS = {
    "json_get": JSON,
    "json_get_string": TEXT,
    "json_get_int": types.BIGINT,
    "json_get_float": types.DOUBLE,
    "json_get_bool": BOOLEAN,
    # What -> and ->> are read as.
    "json_extract_path": JSON,
    "json_extract_string": TEXT,
}


@FUNCTIONS.define(" ".join(_GETTERS))
def _get(call: Call) -> Value:
    arguments = call.take(2, 7 if call.name.startswith("json_get") else None)
    return Value(f"{call.name}({listing(arguments)})", _GETTERS[call.name])


def _find(document: Value, path: Value) -> Value:
    """The JSON text at the path: its one match as it is, or its several matches as an array."""
    if not isinstance(path.constant, str):
        return build(TEXT, "pond_json_extract({0}, pond_computed_path({1}))", document, cast(path, TEXT))
    head, steps = read_path(path.constant)
    found = build(TEXT, "pond_json_extract({0}, {1})", document, literal(head))
    if not steps:
        return found
    sql = f"[{found.sql}::JSON]"
    for step in steps:
        sql = f"list_filter(flatten(list_transform({sql}, lambda _v: {step})), lambda _v: _v IS NOT NULL)"
    together = "pond_lower_escapes((CASE WHEN len({0}) > 1 THEN to_json({0}) ELSE {0}[1] END)::VARCHAR)"
    return build(TEXT, together, Value(sql, types.list_of(JSON)))


@FUNCTIONS.define("json_extract")
def _extract(call: Call) -> Value:
    return _find(*call.take(2))


@FUNCTIONS.define("json_exists")
def _exists(call: Call) -> Value:
    document, path = call.take(2)
    if isinstance(path.constant, str) and not (parsed := read_path(path.constant)).steps:
        return build(BOOLEAN, "json_exists({0}, {1})", document, literal(parsed.head))
    return build(BOOLEAN, "CASE WHEN {1} IS NOT NULL THEN {0} IS NOT NULL END", _find(document, path), document)


@FUNCTIONS.define("json_array_length")
def _array_length(call: Call) -> Value:
    document, *path = call.take(1, 2)
    return build(types.BIGINT, "json_array_length({0})::BIGINT", _find(document, *path) if path else document)


@FUNCTIONS.define("json_array_contains")
def _array_contains(call: Call) -> Value:
    document, path, item = call.take(3)
    template = "CASE WHEN {0} IS NOT NULL THEN json_array_contains(coalesce({1}, '[]'), '$', {2}) END"
    return build(BOOLEAN, template, document, _find(document, path), cast(item, TEXT))
