"""Lists and tuples."""

from agentlake_engine.spark.functions.registry import LIST, WHOLE, function, template
from agentlake_engine.spark.types import Type
from agentlake_engine.spark.values import Value, let, sortable

_EXTRACT = "array_extract list_extract list_element"

template("length len array_length", "array_size({})", LIST)


@function("list_value list_pack", None, repeated=True)
def _list(kind: Type, *items: Value) -> str:
    return f"array({', '.join(map(str, items))})"


@function(_EXTRACT, LIST, WHOLE)
def _item(kind: Type, items: Value, position: Value) -> str:
    return f"try_element_at({items}, CAST(nullif({position}, 0) AS INT))"


@function("contains list_contains list_has array_contains array_has", LIST, None)
def _has(kind: Type, items: Value, item: Value) -> str:
    return f"array_contains(array_compact({items}), {sortable(item)})"


@function("list_has_all array_has_all", LIST, LIST)
def _has_all(kind: Type, items: Value, wanted: Value) -> str:
    return f"(array_size(array_except(array_compact({wanted}), {items})) = 0)"


@function("row", None, repeated=True)
def _tuple(kind: Type, *fields: Value) -> str:
    """A flag before each field sorts its NULLs last, as DuckDB does."""
    members = (f"'n{n}', {field} IS NULL, 'f{n}', {field}" for n, field in enumerate(fields))
    return f"named_struct({', '.join(members)})"


@function(f"{_EXTRACT} struct_extract", ("TUPLE",), WHOLE)
def _field(kind: Type, fields: Value, position: Value) -> str:
    return let(fields, lambda row: f"IF({row} IS NULL, NULL, {row}.f{position.known('a position') - 1})")
