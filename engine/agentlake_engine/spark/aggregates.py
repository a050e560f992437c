"""Aggregate and window functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agentlake_engine.spark.types import EXACT_NUMBERS, FLOATS, INTEGERS, Type, unsupported
from agentlake_engine.spark.values import Value, fresh, sortable, string

Order = Sequence[tuple[Value, str]]

_SAME = {
    **{name: name for name in ("count", "bool_and", "bool_or", "stddev_pop", "stddev_samp", "var_pop", "var_samp")},
    "stddev": "stddev_samp",
    "variance": "var_samp",
}
_BY_KEY = {
    **dict.fromkeys(("arg_min", "argmin", "min_by"), "min_by"),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), "max_by"),
}
_RANKS = frozenset({"row_number", "rank", "dense_rank", "percent_rank", "cume_dist"})


@dataclass(frozen=True)
class Aggregate:
    name: str
    arguments: Sequence[Value]
    type: Type
    distinct: bool = False
    condition: Value | None = None
    order: Order = ()
    #: The OVER clause of a window.
    over: str = ""

    def sql(self) -> str:
        translate = _AGGREGATES.get(self.name)
        found = translate(self) if translate else None
        if found is None:
            listed = ", ".join(str(argument.type) for argument in self.arguments)
            raise unsupported(f"the {'window' if self.over else 'aggregate'} {self.name}({listed})")
        return found if self.type.children else f"CAST({found} AS {self.type.spark})"

    def call(self, name: str, *arguments: Value | str, distinct: bool = True) -> str:
        """All that are called skip a row whose last argument is NULL, which is how FILTER leaves it out."""
        *others, last = map(str, arguments)
        last = f"CASE WHEN {self.condition} THEN {last} END" if self.condition else last
        return f"{name}({'DISTINCT ' * (distinct and self.distinct)}{', '.join([*others, last])}){self.over}"

    def ranked(self) -> tuple[str, bool]:
        """The fields of a struct that sorts in the aggregate's order, and whether that is ascending."""
        directions = {direction.startswith("ASC") for _, direction in self.order}
        if len(directions) > 1:
            raise unsupported(f"{self.name}() ordered both ascending and descending")
        ascending = directions != {False}
        fields = (
            f"'n{n}', {key} IS {'' if direction.endswith('LAST') == ascending else 'NOT '}NULL, 'k{n}', {key}, "
            for n, (key, direction) in enumerate(self.order)
        )
        return "".join(fields), ascending


def _total(call: Aggregate) -> str | None:
    number = call.arguments[0]
    if number.type.id == "BOOLEAN":
        return call.call("sum", f"CAST({number} AS INT)")
    if number.type.id in EXACT_NUMBERS:
        return call.call("sum", f"CAST({number} AS DECIMAL(38,{number.type.scale}))")
    return call.call("sum", number) if number.type.id in FLOATS else None


def _mean(call: Aggregate) -> str | None:
    # Spark would round the mean of decimals, and add integers as doubles.
    total = _total(call)
    return total and f"CAST({total} AS DOUBLE) / nullif({call.call('count', call.arguments[0])}, 0)"


def _extreme(call: Aggregate) -> str | None:
    return call.call(call.name, sortable(call.arguments[0]), distinct=False) if len(call.arguments) == 1 else None


def _by_key(call: Aggregate) -> str | None:
    if len(call.arguments) != 2:
        return None
    value, key = call.arguments
    return call.call(_BY_KEY[call.name], value, f"CASE WHEN {value} IS NOT NULL THEN {sortable(key)} END")


def _first(call: Aggregate) -> str | None:
    value = call.arguments[0]
    if call.over or (call.distinct and call.name == "last"):
        return None
    fields, ascending = call.ranked()
    key = f"named_struct({fields}'k', 0)" if fields else "0"
    if call.name == "any_value":
        key = f"CASE WHEN {value} IS NOT NULL THEN {key} END"
    return call.call("min_by" if ascending == (call.name != "last") else "max_by", value, key, distinct=False)


def _collected(call: Aggregate) -> str | None:
    """In structs, since Spark would leave NULLs out."""
    if call.over:
        return None
    fields, ascending = call.ranked()
    rows, row = (
        call.call("collect_list", f"named_struct({fields}'item', {call.arguments[0]})", distinct=False),
        fresh("v"),
    )
    items = f"transform({f'sort_array({rows}, {ascending})' if fields else rows}, {row} -> {row}.item)"
    count = call.call("count", "1" if call.name != "string_agg" else call.arguments[0], distinct=False)
    return f"CASE WHEN {count} > 0 THEN {f'array_distinct({items})' if call.distinct else items} END"


def _joined(call: Aggregate) -> str | None:
    separator = call.arguments[1].known("a separator") if len(call.arguments) > 1 else ","
    items = _collected(Aggregate("string_agg", call.arguments, call.type, call.distinct, call.condition, call.order))
    return None if call.over else f"array_join({items}, {string(separator)})"


def _quantile(call: Aggregate) -> str | None:
    number, *share = call.arguments
    fraction = share[0].known("a quantile") if share else 0.5
    if number.type.id not in {*INTEGERS, "DOUBLE"} or call.type.id != "DOUBLE" or fraction < 0:
        return None
    if call.over or call.distinct:
        return None
    kept = f"CASE WHEN {call.condition} THEN {number} END" if call.condition else number
    return f"percentile(CAST({kept} AS DOUBLE), {float(fraction)}D)"


_AGGREGATES: dict[str, Callable[[Aggregate], str | None]] = {
    **dict.fromkeys(_SAME, lambda call: call.call(_SAME[call.name], call.arguments[0] if call.arguments else "1")),
    **dict.fromkeys(_BY_KEY, _by_key),
    **dict.fromkeys(("count_if", "countif"), _total),
    **dict.fromkeys(("avg", "mean"), _mean),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("any_value", "arbitrary", "first", "last"), _first),
    **dict.fromkeys(("list", "array_agg"), _collected),
    **dict.fromkeys(("string_agg", "group_concat", "listagg"), _joined),
    **dict.fromkeys(("median", "quantile_cont"), _quantile),
    "count_star": lambda call: call.call("count", "1"),
    "sum": _total,
}
#: Only these are given the order of their rows.
ORDERED = frozenset(name for name, translate in _AGGREGATES.items() if translate in (_first, _collected, _joined))


def is_same_in_any_order(name: str, arguments: Sequence[Value]) -> bool:
    """A sum of floats is not, nor the choice between rows whose keys tie."""
    if _AGGREGATES.get(name) in (_total, _mean):
        return arguments[0].type.id not in FLOATS
    return _AGGREGATES.get(name) in (_extreme, _quantile) or name in ("count", "count_star", "bool_and", "bool_or")


def window(call: Aggregate, rows: str, frame: str) -> str:
    """``rows`` is the window's partition and order. Only some functions take its ``frame``."""
    match call.name.replace("rank_dense", "dense_rank"), call.arguments:
        case name, [] if name in _RANKS:
            found = f"{name}() OVER ({rows})"
        case "ntile", [count]:
            found = f"ntile({count.known('a number of tiles')}) OVER ({rows})"
        case "lag" | "lead", [value, *others]:
            steps = others[0].known(f"an offset of {call.name}()") if others else 1
            if others[1:] and not others[1].constant:
                raise unsupported(f"a default of {call.name}() that is not a constant")
            found = f"{call.name}({', '.join(map(str, [value, steps, *others[1:]]))}) OVER ({rows})"
        case "first_value" | "last_value", [value]:
            found = f"{call.name}({value}) OVER ({rows} {frame})"
        case _:
            return Aggregate(
                call.name, call.arguments, call.type, False, call.condition, (), f" OVER ({rows} {frame})"
            ).sql()
    return f"CAST({found} AS {call.type.spark})"
