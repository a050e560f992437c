"""The result's columns: what ``*`` stands for, their names, and the terms of other clauses that point at them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context, Resolved
from agentlake_engine.dialects.sqlite.rows import Column
from agentlake_engine.dialects.sqlite.syntax.tree import Collate, Expression, Item, Literal, Name, Operation
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.sql.text import folded_name

Items = list[tuple[Expression, Item]]


def expand_stars(items: Sequence[Item], context: Context) -> Iterator[tuple[Expression, Item]]:
    for item in items:
        if item.expression:
            yield item.expression, item
            continue
        seen: set[str] = set()
        for relation in context.relations:
            if item.table is None or relation.name == folded_name(item.table):
                for name, column in relation.columns.items():
                    if not column.hidden and (item.table or name not in relation.merged):
                        shown = column if item.table or name in seen else context.joined.get(name, column)
                        seen.add(name)
                        yield Resolved(shown, (relation.alias, name, shown is column)), Item(None, column.name)


def result_column(expression: Expression, item: Item, value: Value, context: Context) -> Column:
    if isinstance(expression, Resolved):
        return Column(expression.column.name, value, withheld=expression.column.withheld)
    if item.alias is not None:
        return Column(item.alias, value)
    named = uncollated(expression)
    found = context.column(expression) if isinstance(expression, Name) else None
    return Column(found.name if found else item.text, value, written=named.column if isinstance(named, Name) else "")


def resolve_term(term: Expression, items: Items, context: Context, *, aliases_first: bool) -> Expression:
    """A term of GROUP BY or ORDER BY, with a result column's position or name replaced by its expression."""
    bare = uncollated(term)
    if (position := position_of(bare)) is not None:
        bare = items[position][0]
    elif isinstance(bare, Name) and bare.table is None and (aliases_first or not context.column(bare)):
        bare = context.aliases.get(folded_name(bare.column), bare)
    if isinstance(bare, Resolved) and bare.column.withheld:
        raise bare.column.withheld()
    return replace(term, operand=bare) if isinstance(term, Collate) else bare


def uncollated(term: Expression) -> Expression:
    return uncollated(term.operand) if isinstance(term, Collate) else term


def position_of(term: Expression) -> int | None:
    """The index of the result column that a number means. A parameter or a large number is just a constant."""
    match term:
        case Operation("unary +", (operand,)):
            return position_of(operand)
        case Literal(int(number), text) if not text.startswith("?") and 0 < number < 2**31:
            return number - 1
    return None
