"""Functions of lists. Each ``array_`` name has a ``list_`` twin."""

from dataclasses import replace

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.casts import cast, unify
from agentlake_engine.dialects.pond.functions.base import Call, Functions
from agentlake_engine.dialects.pond.values import Value, build, listing
from agentlake_engine.errors import UnsupportedError

FUNCTIONS = Functions()

MACROS = {
    # DuckDB's list_distinct loses both the order and a NULL.
    "pond_distinct": """(items) AS invoke(
        lambda whole: list_filter(whole, lambda item, place: list_position(whole, item) = place), items)""",
    # DuckDB's array_to_string takes a constant separator only.
    "pond_join": """(items, separator) AS invoke(lambda texts, glue: substr(
        array_to_string(list_transform(texts, lambda text: glue || text), ''), length(glue) + 1), items, separator)""",
    # Unlike a cast, array_to_string writes a float with neither an exponent nor a bare .0.
    "pond_plain_float": """(number) AS invoke(lambda digits: CASE WHEN contains(digits, 'e')
        THEN error('unsupported: array_to_string takes no float as large or as small as ' || digits)
        ELSE regexp_replace(digits, '[.]0$', '') END, pond_float_text(number))""",
}

FUNCTIONS.tabulate(
    {
        "array_length cardinality(list) -> unsigned": "len({0})",
        "array_length(list, int) -> unsigned": "CASE {1} WHEN 1 THEN len({0}) END",
        "array_empty empty(list) -> bool": "len({0}) = 0",
        "array_element array_extract(list, int) -> item": "{0}[{1}]",
        "array_slice(list, int, int) -> list": "{0}[{1}:{2}]",
        "array_has array_contains(list, item) -> bool": "CASE WHEN {1} IS NOT NULL THEN list_contains({0}, {1}) END",
        "array_has_any arrays_overlap(list, list) -> bool": "list_has_any({0}, {1})",
        "array_has_all(list, list) -> bool": "list_has_all({0}, {1})",
        "array_position array_indexof(list, item) -> unsigned": "list_position({0}, {1})",
        "array_append array_push_back(list, item) -> list": "list_append({0}, {1})",
        "array_prepend array_push_front(item, list) -> list": "list_prepend({0}, {1})",
        "array_concat array_cat(list, list) -> list": """CASE WHEN coalesce({0}, {1}) IS NOT NULL
            THEN list_concat({0}, {1}) END""",
        "array_remove_all(list, item) -> list": """CASE WHEN {1} IS NOT NULL
            THEN list_filter({0}, lambda _x: _x IS DISTINCT FROM {1}) END""",
        "array_remove(list, item) -> list": """CASE WHEN {1} IS NOT NULL
            THEN list_filter({0}, lambda _x, _at: _at IS DISTINCT FROM list_position({0}, {1})) END""",
        "array_distinct(list) -> list": "pond_distinct({0})",
        "array_union(list, list) -> list": "pond_distinct({0} || {1})",
        "array_except(list, list) -> list": """CASE WHEN {1} IS NOT NULL
            THEN list_filter(pond_distinct({0}), lambda _x: list_position({1}, _x) IS NULL) END""",
        "array_reverse(list) -> list": "list_reverse({0})",
        "array_sort(list) -> list": "list_sort({0}, 'ASC', 'NULLS FIRST')",
        "array_sort(list, text) -> list": "list_sort({0}, {1}, 'NULLS FIRST')",
        "array_sort(list, text, text) -> list": "list_sort({0}, {1}, {2})",
        "array_min(list) -> item": "list_min({0})",
        "array_max(list) -> item": "list_max({0})",
        "array_any_value(list) -> item": "list_any_value({0})",
        "array_to_string array_join(texts, text) -> text": """CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL
            THEN coalesce(pond_join({0}, {1}), '') END""",
        "array_to_string array_join(texts, text, text) -> text": """pond_join(
            list_transform({0}, lambda _x: coalesce(_x, {2})), {1})""",
    }
)
_join_texts = FUNCTIONS["array_join"]


@FUNCTIONS.define("array_to_string array_join")
def _join(call: Call) -> Value:
    items, *rest = call.take(2, 3)
    if items.type.item and items.type.item.is_float:
        items = build(types.list_of(types.TEXT), "list_transform({0}, lambda _x: pond_plain_float(_x))", items)
    return _join_texts(replace(call, arguments=[items, *rest]))


FUNCTIONS.update({"list" + name[5:]: function for name, function in FUNCTIONS.items() if name.startswith("array_")})


@FUNCTIONS.define("make_array make_list")
def _make_array(call: Call) -> Value:
    items = unify(call.arguments)
    return Value(f"[{listing(items)}]", types.list_of(items[0].type if items else types.NULL))


@FUNCTIONS.define("unnest flatten")
def _unnest(call: Call) -> Value:
    (items,) = call.take(1)
    kind = item_type(items)
    return (
        items
        if call.name == "flatten" and items.type.item and not kind.item
        else build(kind, f"{call.name}({{0}})", items)
    )


def item_type(items: Value) -> types.Type:
    if items.type.kind.startswith("STRUCT"):
        raise UnsupportedError("only a list can be unnested", hint="Name the struct's fields, as in value['c0'].")
    return items.type.item or types.NULL


@FUNCTIONS.define("generate_series range")
def _series(call: Call) -> Value:
    first, *_ = call.take(1, 3)
    kind = first.type if first.type.is_moment else types.BIGINT
    ends = [cast(end, kind) for end in call.arguments[:2]]
    if call.name == "range" and kind == types.DATE:
        # DataFusion stops a whole step before the end.
        step = call.take(3)[2]
        return build(types.list_of(kind), "generate_series({0}, {1} - {2}, {2})::DATE[]", *ends, step)
    return Value(f"{call.name}({listing([*ends, *call.arguments[2:]])})::{kind.sql}[]", types.list_of(kind))
