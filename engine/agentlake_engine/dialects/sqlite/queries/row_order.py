"""The order in which SQLite would meet the rows.

SQL leaves it open, but real queries lean on it: for ties under LIMIT, for group_concat, for a bare column. It follows
from SQLite's plan, which says how the loops nest and which index each walks.
"""

from collections.abc import Sequence

from agentlake_engine.dialects.sqlite.context import Key, Relation
from agentlake_engine.dialects.sqlite.replica.plan import Plan
from agentlake_engine.dialects.sqlite.syntax.tree import Ordering


def scan_order(relations: Sequence[Relation], wanted: Sequence[Key], plan: Plan) -> list[Key]:
    """``wanted`` is the order that the query asks for, which SQLite may get by walking an index backwards."""
    positions = [-1 if relation.outermost else plan.position(relation.labels) for relation in relations]
    if None not in positions:
        relations = [
            relations[place] for place in sorted(range(len(relations)), key=lambda place: positions[place] or 0)
        ]
    may_reverse = not plan.sorts(_labels(relations), "ORDER BY")
    return [
        key.reversed() if may_reverse and _runs_backwards(relation, wanted) else key
        for relation in relations
        for key in relation.order
    ]


def group_order(
    keys: Sequence[str], scan: Sequence[Key], order: Sequence[Ordering], relations: Sequence[Relation], plan: Plan
) -> list[Key]:
    """The order in which groups come out."""
    # SQLite sorts groups in the directions of an ORDER BY that has as many terms, whatever those terms are.
    directions = [term.descending for term in order] if len(order) == len(keys) else [False] * len(keys)
    by_keys = [Key(key, descending, not descending) for key, descending in zip(keys, directions, strict=True)]
    labels = _labels(relations)
    if plan.position(labels) is None or plan.sorts(labels, "GROUP BY"):
        return by_keys
    return [key for key in scan if key.sql in keys] + [Key(key) for key in keys]


def _labels(relations: Sequence[Relation]) -> list[str]:
    return [label for relation in relations for label in relation.labels]


def _runs_backwards(relation: Relation, wanted: Sequence[Key]) -> bool:
    if relation.table is None:
        return False
    for keys in (relation.order[relation.fixed_keys :], relation.order):
        directions = {key.sql: key.descending for key in keys}
        if first := next((key for key in wanted if key.sql in directions), None):
            return first.descending != directions[first.sql]
    return False
