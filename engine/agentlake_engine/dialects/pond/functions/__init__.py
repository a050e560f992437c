"""DataFusion's functions and pond's. A name that neither has is left to DuckDB."""

from dataclasses import replace

from agentlake_engine.dialects.pond.functions import (
    aggregates,
    conditionals,
    json_paths,
    lists,
    numbers,
    regexes,
    strings,
    time_formats,
    times,
)
from agentlake_engine.dialects.pond.functions.base import Call, Function
from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.syntax import DUCKDB_HINT
from agentlake_engine.dialects.pond.types import NULL
from agentlake_engine.dialects.pond.values import Value
from agentlake_engine.dialects.pond.zones import wall_clock
from agentlake_engine.errors import UnsupportedError
from agentlake_engine.sql.text import identifier

_SCALARS: dict[str, Function] = {
    name: function
    for module in (conditionals, json_paths, lists, numbers, regexes, strings, time_formats, times)
    for name, function in module.FUNCTIONS.items()
}
FUNCTIONS = _SCALARS | aggregates.FUNCTIONS
#: Both engines have functions with these beginnings, and those that are not translated may differ in meaning.
UNTRANSLATED = ("array_", "list_", "map", "union_", "element_at", "cast_to_type", "version")
#: DataFusion's other functions, and its words for a comparison with each item of a list.
LACKING = frozenset(
    {
        *("approx_percentile_cont_with_weight", "arrays_zip", "arrow_field", "arrow_metadata", "cosine_distance"),
        *("digest", "dot_product", "get_field", "inner_product", "sha224", "sha384", "sha512", "to_time"),
        *("try_cast_to_type", "with_metadata", "all", "some"),
    }
)


def run(call: Call) -> Value:
    """Only ``Call.apply`` writes a call's clauses, and it writes them all. IGNORE NULLS changes no scalar function."""
    if call.name in _SCALARS and (call.distinct or call.order or call.condition or call.window):
        raise UnsupportedError(
            f"{call.name} is not an aggregate or a window function",
            hint="DISTINCT, ORDER BY, FILTER and OVER go with those.",
        )
    result = FUNCTIONS.get(call.name, _duckdb_function)(call)
    for value in filter(None, (*call.arguments, *(key.value for key in call.order), call.condition)):
        if value.constant is None and value.type != NULL and value.sql not in result.sql:
            raise UnsupportedError(f"{call.name} has no use for {value.label[:200]} here", hint="Leave it out.")
    return result._replace(label=_label(call))


def call_function(name: str, arguments: list[Value], names: Namespace) -> Value:
    return run(Call(name, arguments, names.statement))


def _label(call: Call) -> str:
    if call.name in ("array_element", "array_slice"):
        whole, *indexes = (argument.label for argument in call.arguments)
        return f"{whole}[{':'.join(indexes)}]"
    return replace(call, name="UNNEST").label if call.name == "unnest" else call.label


def _duckdb_function(call: Call) -> Value:
    if call.name.startswith(UNTRANSLATED) or call.name in LACKING:
        raise UnsupportedError(f"the pond dialect has no function {call.name}", hint=DUCKDB_HINT)

    def write(call: Call, arguments: list[Value]) -> str:
        # A bare number fits whichever integer type the function wants.
        bare = [value._replace(sql=f"({value.constant})") if _is_integer(value) else value for value in arguments]
        return call.apply(identifier(call.name), *bare)

    # DuckDB knows one zone, UTC, so it is given the clock of any other.
    arguments = [value if value.type.zone in (None, "UTC") else wall_clock(value) for value in call.arguments]
    probe = replace(call, order=(), condition=None, window=call.window and ("", ""))
    kind = call.statement.type_of(lambda stand_ins: write(probe, stand_ins), arguments)
    return Value(write(call, arguments), kind)


def _is_integer(value: Value) -> bool:
    return value.type.is_integer and value.constant is not None
