"""GROUP BY, DISTINCT and windows."""

from agentlake_engine.spark.aggregates import ORDERED, Aggregate, Order, is_same_in_any_order, window
from agentlake_engine.spark.expressions import Expressions, name_of
from agentlake_engine.spark.reading import pass_over
from agentlake_engine.spark.relations import Operands, Relation, Steps, listed, order_by
from agentlake_engine.spark.types import BIGINT, Type, unsupported
from agentlake_engine.spark.values import Value
from agentlake_engine.sql.tree import Node

_BOUNDS = {
    "UNBOUNDED_PRECEDING": "UNBOUNDED PRECEDING",
    "UNBOUNDED_FOLLOWING": "UNBOUNDED FOLLOWING",
    "CURRENT_ROW_RANGE": "CURRENT ROW",
    "CURRENT_ROW_ROWS": "CURRENT ROW",
    "EXPR_PRECEDING_ROWS": "{} PRECEDING",
    "EXPR_FOLLOWING_ROWS": "{} FOLLOWING",
}


def aggregate(steps: Steps, node: Node, source: Relation) -> Relation:
    translate, operands = steps.over(source), Operands(source)
    groups = [operands(translate(group), even_constant=True) for group in node.get("groups", ())]
    values = list(groups)
    for call in node.get("expressions", ()):
        arguments, kind, condition = _call(call, translate, operands)
        order: Order = ()
        if name_of(call) in ORDERED:
            order = operands.order(translate.order(call.get("order_bys", {}).get("orders", ()))) or source.order
        elif is_same_in_any_order(name_of(call), arguments):
            pass_over(call, "order_bys")
        is_distinct = call["aggregate_type"] == "DISTINCT"
        values.append(Value(kind, Aggregate(name_of(call), arguments, kind, is_distinct, condition, order).sql()))
    for positions in node.get("grouping_functions", ()):
        bits = (f"CAST(grouping({groups[n]}) AS BIGINT) * {1 << place}" for place, n in enumerate(reversed(positions)))
        values.append(Value(BIGINT, f"({' + '.join(bits)})"))
    sets, clause = node.get("grouping_sets", ()), listed(groups)
    if len(sets) > 1:
        clause = f"GROUPING SETS ({listed(f'({listed(groups[n] for n in chosen)})' for chosen in sets)})"
    return steps.select(values, f"FROM {operands.step(steps)}{clause and f' GROUP BY {clause}'}")


def distinct(steps: Steps, node: Node, source: Relation) -> Relation:
    translate = steps.over(source)
    targets = [translate(target) for target in node.get("distinct_targets", ())] or source.columns
    if set(targets) == set(source.columns):
        return steps.select(source.columns, f"FROM {source.name} GROUP BY {listed(source.columns)}")
    order = translate.order(node.get("order_by", {}).get("orders", ())) or source.order or [(targets[0], "ASC")]
    place = Value(BIGINT, f"row_number() OVER (PARTITION BY {listed(targets)}{order_by(order)})")
    numbered = steps.select([*source.columns, place], f"FROM {source.name}")
    return steps.project(numbered, numbered.columns[:-1], f"{numbered.columns[-1]} = 1")


def windows(steps: Steps, node: Node, source: Relation) -> Relation:
    translate, operands = steps.over(source), Operands(source)
    values = [_window(call, translate, operands) for call in node["expressions"]]
    return steps.select([*source.columns, *values], f"FROM {operands.step(steps)}", source.order)


def _call(call: Node, translate: Expressions, operands: Operands) -> tuple[list[Value], Type, Value | None]:
    if call.get("state_export", "NONE") != "NONE":
        raise unsupported("EXPORT_STATE")
    arguments = [operands(translate(child)) for child in call.get("children", ())]
    condition = call.get("filter") or call.get("filters")
    return arguments, Type.of(call["return_type"]), operands(translate(condition)) if condition else None


def _window(call: Node, translate: Expressions, operands: Operands) -> Value:
    extras = {"DISTINCT": "distinct", "IGNORE NULLS": "ignore_nulls", "ORDER BY among the arguments": "arg_orders"}
    for construct, key in extras.items():
        if call.get(key):
            raise unsupported(f"{construct} of a window function")
    if call["exclude_clause"] != "NO_OTHER" or not {call["start"], call["end"]} <= _BOUNDS.keys():
        raise unsupported("a window frame with EXCLUDE, GROUPS or a RANGE of values")
    partitions = [operands(translate(key), even_constant=True) for key in call.get("partitions", ())]
    order = operands.order(translate.order(call.get("orders", ())))
    unit = "RANGE" if "CURRENT_ROW_RANGE" in (call["start"], call["end"]) else "ROWS"
    start, end = (_bound(call, side, translate) for side in ("start", "end"))
    name = name_of(call) if "qname" in call else call["type"].removeprefix("WINDOW_").lower()
    if not order and unit == "RANGE":
        unit, start, end = "ROWS", _BOUNDS["UNBOUNDED_PRECEDING"], _BOUNDS["UNBOUNDED_FOLLOWING"]
    if not order and not ("rank" in name or name == "cume_dist"):
        order = operands.source.order
    needs_order = call["type"] != "WINDOW_AGGREGATE"
    order = order or [(operands(Value(BIGINT, "0")), "ASC")] * needs_order
    rows = f"{f'PARTITION BY {listed(partitions)}' * bool(partitions)}{order_by(order)}"
    arguments, kind, condition = _call(call, translate, operands)
    frame = f"{unit} BETWEEN {start} AND {end}"
    return Value(kind, window(Aggregate(name, arguments, kind, condition=condition), rows, frame))


def _bound(call: Node, side: str, translate: Expressions) -> str:
    offset = call.get(f"{side}_expr")
    return _BOUNDS[call[side]].format(offset and translate(offset).known("a bound of a window frame"))
