"""UNION, INTERSECT and EXCEPT."""

from collections.abc import Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context, SqliteStatement
from agentlake_engine.dialects.sqlite.functions.windows import keys_of
from agentlake_engine.dialects.sqlite.operators.comparisons import sort_key
from agentlake_engine.dialects.sqlite.queries.grouping import Grouping
from agentlake_engine.dialects.sqlite.queries.results import position_of, uncollated
from agentlake_engine.dialects.sqlite.rows import Key, Query, packed
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.values import Value, all_classes, widen
from agentlake_engine.dialects.translating import balanced
from agentlake_engine.errors import UnsupportedError
from agentlake_engine.sql.text import folded_name


def combine(arms: Sequence[Query], operators: Sequence[str], context: Context) -> Query:
    pending = [arms[0]]
    for operator, following, arm in zip(operators, [*operators[1:], ""], arms[1:], strict=False):
        # Of several UNIONs in a row, the last drops all the repeats.
        if operator == "UNION ALL" or operator == following == "UNION":
            pending.append(arm)
        else:
            pending = [_as_sets(operator, _chain(pending, context.statement), arm, context)]
    return _chain(pending, context.statement)


def compound_order(select: tree.Select, arms: Sequence[Query], query: Query) -> list[Key]:
    keys = []
    for term in select.order:
        value = query.values[_position(uncollated(term.operand), select, arms)]
        keys += keys_of(replace(value, collation=term.operand.collation_inside or value.collation), term)
    return keys


def united(values: Sequence[Value], sql: str) -> Value:
    """A column that holds the values of several arms."""
    affinities = {value.affinity for value in values if value.classes}
    collation = next((value.collation for value in values if value.collation), "")
    return Value(sql, all_classes(values), affinities.pop() if len(affinities) == 1 else None, collation)


def _chain(arms: Sequence[Query], statement: SqliteStatement) -> Query:
    """UNION ALL. Its first key is the number of the arm."""
    if len(arms) == 1:
        return arms[0]
    alias, width = statement.alias(), len(arms[0].columns)
    columns = [
        replace(
            across[0],
            value=united([column.value for column in across], f"{alias}.c{place}"),
            withheld=next((column.withheld for column in across if column.withheld), None),
        )
        for place, across in enumerate(zip(*(arm.columns for arm in arms), strict=True))
    ]
    classes = [column.value.classes for column in columns]
    selects = (
        arm.select([*map(widen, arm.values, classes), str(number), packed(arm.order)], ordered=False)
        for number, arm in enumerate(arms)
    )
    return Query(
        columns,
        f"FROM ({balanced([*selects], 'UNION ALL')}) AS {alias}",
        [Key(f"{alias}.c{width}"), Key(f"{alias}.c{width + 1}")],
        labels=tuple(label for arm in arms for label in arm.labels),
    )


def _as_sets(operator: str, left: Query, right: Query, context: Context) -> Query:
    """SQLite gathers the distinct rows in an index, so they come out sorted, and the last of equal rows stays."""
    both = _chain([left, right], context.statement)
    both.require_values()
    side, place = both.order
    grouping = Grouping(context, both.values, [side.reversed() if operator == "UNION" else side, place.reversed()])
    columns = [replace(column, value=grouping.bare(column.value)) for column in both.columns]
    order = grouping.order([Key(sort_key(value)) for value in both.values])
    lowest, highest = (grouping.over_group(function, side.sql) for function in ("min", "max"))
    kept = {"UNION": "", "INTERSECT": f" WHERE {lowest} < {highest}", "EXCEPT": f" WHERE {highest} = 0"}[operator]
    return Query(columns, grouping.body(both.body) + kept, order, labels=both.labels)


def _position(term: tree.Expression, select: tree.Select, arms: Sequence[Query]) -> int:
    if (position := position_of(term)) is not None:
        return position
    for arm, query in zip(select.arms, arms, strict=True):
        items = arm.items if isinstance(arm, tree.Core) and len(arm.items) == len(query.columns) else []
        names = [folded_name(column.name) for column in query.columns]
        spelled = [item.expression and _spelling(uncollated(item.expression)) for item in items]
        wanted = _spelling(term)
        qualified = [item.expression for item in items] if isinstance(term, tree.Name) and term.table else []
        for candidates, sought in ((qualified, term), (names, wanted), (spelled, wanted)):
            if sought in candidates:
                return [*candidates].index(sought)
    raise UnsupportedError(
        "a term of this compound's ORDER BY could not be matched to a column", hint="Order by the column's position."
    )


def _spelling(expression: tree.Expression) -> object:
    return folded_name(expression.column) if isinstance(expression, tree.Name) else expression
