"""Joins, among them those that DuckDB has made of subqueries."""

from agentlake_engine.spark.expressions import comparison
from agentlake_engine.spark.relations import Operands, Relation, Steps, listed
from agentlake_engine.spark.types import BIGINT, BOOLEAN, unsupported
from agentlake_engine.spark.values import Value, failure
from agentlake_engine.sql.tree import Node

_KINDS = {"INNER": "INNER", "LEFT": "LEFT", "RIGHT": "RIGHT", "FULL": "FULL", "SEMI": "LEFT SEMI", "ANTI": "LEFT ANTI"}
_EQUAL, _SAME = "COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM"

#: A kind of comparison, with a column of each side.
Key = tuple[str, Value, Value]


def cross_product(steps: Steps, node: Node, left: Relation, right: Relation) -> Relation:
    # DuckDB joins a scalar subquery in this way, which keeps the order of the other side.
    order = left.order or right.order
    return steps.select([*left.columns, *right.columns], f"FROM {left.name} CROSS JOIN {right.name}", order)


def join(steps: Steps, node: Node, left: Relation, right: Relation) -> Relation:
    kind, conditions = node["join_type"], node.get("conditions", [])
    lefts, rights = Operands(left), Operands(right)
    keys = [
        (
            condition["comparison"],
            lefts(steps.over(left)(condition["left"]), even_constant=True),
            rights(steps.over(right)(condition["right"]), even_constant=True),
        )
        for condition in conditions
        if "right" in condition
    ]
    others = [c["left"] for c in conditions if "right" not in c] + ([node["condition"]] if "condition" in node else [])
    tests = [steps.over(left, right)(other).sql for other in others]
    left = Relation(lefts.step(steps), left.only(node.get("left_projection_map")).columns, left.order)
    right = Relation(rights.step(steps), right.only(node.get("right_projection_map")).columns)
    if kind in ("MARK", "SINGLE"):
        if tests or any(how not in (_EQUAL, _SAME) for how, _, _ in keys):
            raise unsupported("a subquery that is compared by anything but equality")
        return (_mark if kind == "MARK" else _single)(steps, left, right, keys)
    if kind not in _KINDS:
        raise unsupported(f"a {kind} join")
    columns = [*left.columns, *(() if kind in ("SEMI", "ANTI") else right.columns)]
    order = left.order if kind in ("SEMI", "ANTI", "LEFT") else ()
    return steps.select(columns, f"FROM {left.name} {_KINDS[kind]} JOIN {right.name} ON {_on(keys, *tests)}", order)


def _on(keys: list[Key], *tests: str) -> str:
    return " AND ".join([*(comparison(*key) for key in keys), *tests]) or "TRUE"


def _grouped(steps: Steps, right: Relation, keys: list[Key], *totals: Value) -> tuple[str, list[Value]]:
    """A LEFT JOIN to one row for each key of the right side, and the totals in that row."""
    columns = [column for _, _, column in keys]
    groups = steps.select([*columns, *totals], f"FROM {right.name}{f' GROUP BY {listed(columns)}' * bool(keys)}")
    on = _on([(how, own, other) for (how, own, _), other in zip(keys, groups.columns, strict=False)])
    return f" LEFT JOIN {groups.name} ON {on}" if keys else f" CROSS JOIN {groups.name}", [*groups.columns[len(keys) :]]


def _mark(steps: Steps, left: Relation, right: Relation, keys: list[Key]) -> Relation:
    """EXISTS or IN as a column. IN is NULL where there is no match, but a NULL that might have been one."""
    rows = Value(BIGINT, "count(1)")
    joined, (found,) = _grouped(steps, right, keys, rows)
    mark = f"coalesce({found} > 0, FALSE)"
    match [key for key in keys if key[0] == _EQUAL]:
        case [(_, wanted, offered)]:
            correlated = [key for key in keys if key[0] == _SAME]
            more, (every, known) = _grouped(steps, right, correlated, rows, Value(BIGINT, f"count({offered})"))
            unknown = f"{every} > 0 AND ({wanted} IS NULL OR {known} < {every})"
            joined, mark = joined + more, f"CASE WHEN {found} > 0 THEN TRUE WHEN {unknown} THEN NULL ELSE FALSE END"
        case [_, _, *_]:
            raise unsupported("IN with a subquery of several columns")
    return steps.select([*left.columns, Value(BOOLEAN, mark)], f"FROM {left.name}{joined}", left.order)


def _single(steps: Steps, left: Relation, right: Relation, keys: list[Key]) -> Relation:
    """A correlated scalar subquery."""
    firsts = [Value(column.type, f"first({column})") for column in right.columns]
    joined, (rows, *found) = _grouped(steps, right, keys, Value(BIGINT, "count(1)"), *firsts)
    message = "More than one row returned by a subquery used as an expression"
    values = [Value(its.type, f"IF({rows} > 1, {failure(message, its.type.spark)}, {its})") for its in found]
    return steps.select([*left.columns, *values], f"FROM {left.name}{joined}", left.order)
