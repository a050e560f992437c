"""Translates the operators of DuckDB's logical plan."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from agentlake_engine.plan.scans import Scan
from agentlake_engine.spark import grouping, joins
from agentlake_engine.spark.constants import evaluate, source_of
from agentlake_engine.spark.expressions import name_of
from agentlake_engine.spark.relations import Relation, Steps, listed
from agentlake_engine.spark.scans import read_scan
from agentlake_engine.spark.types import BIGINT, Type, unsupported
from agentlake_engine.spark.values import Value, fresh
from agentlake_engine.sql.tree import Node

_CONSTRUCTS = {
    "LOGICAL_CHUNK_GET": "DESCRIBE",
    "LOGICAL_DELIM_JOIN": "this correlated subquery",
    "LOGICAL_RECURSIVE_CTE": "WITH RECURSIVE",
}


class Operators:
    def __init__(self, steps: Steps, scans: Mapping[str, Scan]) -> None:
        self._steps = steps
        self._scans = scans
        self._ctes: dict[int, Relation] = {}

    def __call__(self, node: Node) -> Relation:
        kind, children = node["type"], node.get("children", [])
        if kind == "LOGICAL_MATERIALIZED_CTE":
            self._ctes[node["table_index"]] = self(children[0])
            return self(children[1])
        if kind == "LOGICAL_CTE_REF":
            defined = self._ctes[node["cte_index"]]
            return self._steps.project(defined, defined.columns)
        if kind == "LOGICAL_GET":
            return self._get(node)
        if kind not in _OPERATORS:
            raise unsupported(_CONSTRUCTS.get(kind, kind.removeprefix("LOGICAL_").replace("_", " ")))
        return _OPERATORS[kind](self._steps, node, *map(self, children))

    def _get(self, node: Node) -> Relation:
        name, types = name_of(node), list(map(Type.of, node["returned_types"]))
        positions = [column["index"] for column in node.get("column_indexes", ())]
        if name == "seq_scan":
            scan = self._scans[node["function_data"]["table"]]
            columns, rest, order = read_scan(scan, node["function_data"]["table"], types)
        elif name in ("range", "generate_series", "unnest") and node["source_ordinality"] == "WITHOUT_ORDINALITY":
            return self._series(name, node, types)
        else:
            raise unsupported(f"the table function {name}")
        if any(n >= len(columns) for n in positions[1:]):
            raise unsupported("rowid")
        # A query that needs no column asks for the row id.
        chosen = [columns[n] if n < len(columns) else Value(BIGINT, "0") for n in positions]
        return self._steps.select(chosen, rest, order)

    def _series(self, name: str, node: Node, types: list[Type]) -> Relation:
        given = [(value, Type.of(value["type"])) for value in node.get("parameters", ())]
        if node.get("children") or not given or len(types) != 1 or (name != "unnest" and types != [BIGINT]):
            raise unsupported(f"{name}() in FROM with these arguments")
        arguments = [evaluate(self._steps.cursor, source_of(value, kind), kind) for value, kind in given]
        if name == "unnest":
            return _exploded(self._steps, _one_row(self._steps, node), arguments[0], [], ordered=True)
        numbers = [argument.known(f"an argument of {name}()") for argument in arguments]
        start, stop, step = [*([0] if len(numbers) == 1 else []), *numbers, 1][:3]
        stop += (name == "generate_series") * (1 if step > 0 else -1)
        number = Value(BIGINT, "id")
        order = [(number, "ASC" if step > 0 else "DESC")]
        return self._steps.select([number], f"FROM range({start}, {stop}, {step})", order)


def _one_row(steps: Steps, node: Node) -> Relation:
    return steps.select([Value(BIGINT, "0")], "")


def _no_rows(steps: Steps, node: Node) -> Relation:
    nulls = [Value(kind, f"CAST(NULL AS {kind.spark})") for kind in map(Type.of, node["return_types"])]
    return steps.select(nulls, "FROM range(0)")


def _project(steps: Steps, node: Node, source: Relation) -> Relation:
    return steps.project(source, list(map(steps.over(source), node["expressions"])))


def _filter(steps: Steps, node: Node, source: Relation) -> Relation:
    conditions = list(map(steps.over(source), node.get("expressions", ())))
    where = " AND ".join(condition.sql for condition in conditions if not steps.has_lambda(condition))
    if late := " AND ".join(condition.sql for condition in conditions if steps.has_lambda(condition)):
        # Sail fails on a lambda that it has pushed down into a scan, and no filter is pushed past an explode.
        keep = fresh("c")
        tested = f"SELECT *, explode(array({late})) AS {keep} FROM {source.name} WHERE {where or 'TRUE'}"
        source, where = replace(source, name=steps.define(tested)), keep
    return steps.project(source, source.only(node.get("projection_map")).columns, where)


def _order(steps: Steps, node: Node, source: Relation) -> Relation:
    order = steps.over(source).order(node["orders"])
    return steps.select(source.only(node.get("projections")).columns, f"FROM {source.name}", order)


def _limit(steps: Steps, node: Node, source: Relation) -> Relation:
    clauses = source.order_by
    for word, bound in (("LIMIT", node["limit_val"]), ("OFFSET", node["offset_val"])):
        if bound["type"] not in ("UNSET", "CONSTANT_VALUE") or bound["constant_integer"] >= 2**31:
            raise unsupported(f"{word} with a percentage, a subquery or more than 2,147,483,647 rows")
        clauses += f" {word} {bound['constant_integer']}" * (bound["type"] != "UNSET")
    return replace(source, name=steps.define(f"SELECT * FROM {source.name}{clauses}"))


def _values(steps: Steps, node: Node, source: Relation) -> Relation:
    rows = [listed([*map(steps.over(), row), place]) for place, row in enumerate(node["expressions"])]
    *columns, place = (Value(kind, fresh("c")) for kind in [*map(Type.of, node["expr_types"]), BIGINT])
    table = f"VALUES {listed(f'({row})' for row in rows)} AS {fresh('r')}({listed([*columns, place])})"
    return steps.select(columns, f"FROM {table}", [(place, "ASC")])


def _unnest(steps: Steps, node: Node, source: Relation) -> Relation:
    if len(node["expressions"]) > 1:
        raise unsupported("more than one unnest() in a SELECT")
    items = steps.over(source)(node["expressions"][0]["child"])
    return _exploded(steps, source, items, list(source.columns), ordered=bool(source.order or items.constant))


def _exploded(steps: Steps, source: Relation, items: Value, kept: list[Value], *, ordered: bool) -> Relation:
    if items.type.id != "LIST":
        raise unsupported(f"unnest() of a {items.type}")
    place, item = Value(BIGINT, fresh("c")), Value(items.type.children[0], fresh("c"))
    rows = steps.define(f"SELECT *, posexplode({items}) AS ({place}, {item}) FROM {source.name}")
    return steps.select([*kept, item], f"FROM {rows}", [*source.order, (place, "ASC")] if ordered else ())


def _set_operation(steps: Steps, node: Node, *sides: Relation) -> Relation:
    word = node["type"].removeprefix("LOGICAL_")
    if word != "UNION" and node.get("setop_all"):
        raise unsupported(f"{word} ALL")
    operator = f" {word} ALL " if node.get("setop_all") else f" {word} "
    combined = steps.define(operator.join(f"SELECT {listed(side.columns)} FROM {side.name}" for side in sides))
    return Relation(combined, sides[0].columns)


_OPERATORS: dict[str, Callable[..., Relation]] = {
    "LOGICAL_AGGREGATE_AND_GROUP_BY": grouping.aggregate,
    "LOGICAL_ANY_JOIN": joins.join,
    "LOGICAL_COMPARISON_JOIN": joins.join,
    "LOGICAL_CROSS_PRODUCT": joins.cross_product,
    "LOGICAL_DISTINCT": grouping.distinct,
    "LOGICAL_DUMMY_SCAN": _one_row,
    "LOGICAL_EMPTY_RESULT": _no_rows,
    "LOGICAL_EXCEPT": _set_operation,
    "LOGICAL_EXPRESSION_GET": _values,
    "LOGICAL_FILTER": _filter,
    "LOGICAL_INTERSECT": _set_operation,
    "LOGICAL_LIMIT": _limit,
    "LOGICAL_ORDER_BY": _order,
    "LOGICAL_PROJECTION": _project,
    "LOGICAL_UNION": _set_operation,
    "LOGICAL_UNNEST": _unnest,
    "LOGICAL_WINDOW": grouping.windows,
}
