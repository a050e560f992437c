"""The order in which SQLite would meet the rows.

SQL leaves it open, but real queries lean on it: for ties under LIMIT, for group_concat, for a bare column. It follows
from SQLite's plan, which says how the loops nest and which index each walks.
"""

from collections.abc import Mapping, Sequence

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import holds
from agentlake_engine.dialects.sqlite.operators.comparisons import COLLATIONS, sort_key
from agentlake_engine.dialects.sqlite.replica.database import IndexTerm
from agentlake_engine.dialects.sqlite.replica.loops import JoinOrder, Walk
from agentlake_engine.dialects.sqlite.rows import Key, Relation
from agentlake_engine.dialects.sqlite.syntax.tree import Expression, In, Name, Ordering, Source, operands
from agentlake_engine.sql.text import folded_name


def follow_indexes(relations: Mapping[Source, Relation], where: Expression | None, context: Context) -> None:
    """Puts before each stored table's own order that of the index through which SQLite reads it."""
    checked = context.statement.checked
    for source, relation in relations.items():
        if relation.table is None or (loop := checked.plan.loops.get(source.label)) is None:
            continue
        walk = loop.walks[0]
        if walk.automatic:
            used = checked.mentioned_columns(source)
            names = [name for name, column in relation.columns.items() if not column.hidden and used & {name, "*"}]
            keys = _index_keys(relation, [IndexTerm(name, False, "BINARY") for name in names])
            keys = [key for key in keys if key not in relation.order]
        elif len(loop.walks) == 1:
            terms = walk.terms or checked.declaration(relation.table).clustered
            keys, relation.fixed_keys = _index_keys(relation, terms), _fixed_terms(walk, where)
        else:
            keys = _branch_keys(relation, loop.walks, [where, *(each.on for each in relations)], context)
        relation.order, relation.in_order = keys + relation.order, relation.in_order and not keys


def scan_order(relations: Sequence[Relation], wanted: Sequence[Key], plan: JoinOrder) -> list[Key]:
    """``wanted`` is the order that the query asks for, which SQLite may get by walking an index backwards."""
    positions = [-1 if relation.outermost else plan.position(relation.labels) for relation in relations]
    if None not in positions:
        relations = [
            relations[place] for place in sorted(range(len(relations)), key=lambda place: positions[place] or 0)
        ]
    may_reverse = not any(plan.sorts(_labels(relations), clause) for clause in ("GROUP BY", "ORDER BY"))
    return [
        key.reversed() if may_reverse and _runs_backwards(relation, wanted) else key
        for relation in relations
        for key in relation.order
    ]


def group_order(
    keys: Sequence[str], scan: Sequence[Key], order: Sequence[Ordering], relations: Sequence[Relation], plan: JoinOrder
) -> list[Key]:
    """The order in which groups come out."""
    # SQLite sorts groups in the directions of an ORDER BY that has as many terms, whatever those terms are.
    directions = [term.descending for term in order] if len(order) == len(keys) else [False] * len(keys)
    by_keys = [Key(key, descending, not descending) for key, descending in zip(keys, directions, strict=True)]
    labels = _labels(relations)
    if plan.position(labels) is None or plan.sorts(labels, "GROUP BY"):
        return by_keys
    return [key for key in scan if key.sql in keys] + [Key(key) for key in keys]


def _index_keys(relation: Relation, terms: Sequence[IndexTerm]) -> list[Key]:
    keys = []
    for term in terms:
        column = relation.columns.get(folded_name(term.column or ""))
        if column is None or column.withheld or term.collation not in COLLATIONS:
            break
        keys.append(Key(sort_key(column.value, term.collation), term.descending, not term.descending))
    return keys


def _fixed_terms(walk: Walk, where: Expression | None) -> int:
    """The plan shows IN as an equality, but its values are stepped through in order."""
    tested = (each.operand for each in operands(where, "AND") if isinstance(each, In))
    listed = {folded_name(operand.column) for operand in tested if isinstance(operand, Name)}
    places = (place for place, term in enumerate(walk.terms) if folded_name(term.column or "") in listed)
    return min([walk.equalities, *places])


def _branch_keys(
    relation: Relation, walks: Sequence[Walk], clauses: Sequence[Expression | None], context: Context
) -> list[Key]:
    """For an OR whose branches are searched one after another: a row comes with the first branch that it meets."""
    conditions = (condition for clause in clauses for condition in operands(clause, "AND"))
    for branches in (operands(condition, "OR") for condition in conditions):
        if len(branches) == len(walks) and all(map(_could_serve, walks, branches)):
            whens = (f"WHEN {holds(context.value(branch))} THEN {place}" for place, branch in enumerate(branches))
            first = f"CASE {' '.join(whens)} END"
            return [Key(first)] + [
                key._replace(sql=f"CASE WHEN {first} = {place} THEN {key.sql} END")
                for place, walk in enumerate(walks)
                for key in _index_keys(relation, walk.terms)
            ]
    return []


def _could_serve(walk: Walk, branch: Expression) -> bool:
    named = {folded_name(inner.column) for inner in branch.walk() if isinstance(inner, Name)}
    return not walk.terms or folded_name(walk.terms[0].column or "") in named


def _labels(relations: Sequence[Relation]) -> list[str]:
    return [label for relation in relations for label in relation.labels]


def _runs_backwards(relation: Relation, wanted: Sequence[Key]) -> bool:
    if relation.table is None:
        return False
    directions = {key.sql: key.descending for key in relation.order[relation.fixed_keys :]}
    return next((key.descending != directions[key.sql] for key in wanted if key.sql in directions), False)
