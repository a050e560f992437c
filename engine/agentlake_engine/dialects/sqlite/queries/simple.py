"""One SELECT, from its FROM to its ORDER BY."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Column, Context, Key, Resolved
from agentlake_engine.dialects.sqlite.conversions import holds
from agentlake_engine.dialects.sqlite.expressions.comparisons import sort_key
from agentlake_engine.dialects.sqlite.functions.aggregates import is_aggregate
from agentlake_engine.dialects.sqlite.functions.windows import keys_of, sort_for_windows, window_sorts
from agentlake_engine.dialects.sqlite.queries.grouping import Grouping
from agentlake_engine.dialects.sqlite.queries.joins import From
from agentlake_engine.dialects.sqlite.queries.query import Query
from agentlake_engine.dialects.sqlite.queries.row_order import follow_indexes, group_order, scan_order
from agentlake_engine.dialects.sqlite.queries.terms import position_of, uncollated, with_operand
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.syntax.tree import Expression, Name, Ordering
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.sql.text import folded_name

_Items = list[tuple[Expression, tree.Item]]


def simple_query(core: tree.Core, order: Sequence[Ordering], outer: Context) -> Query:
    subqueries = outer.statement.subqueries
    tables = From(core.sources, outer)
    rows = replace(tables.context(), windows=core.windows)
    items = list(_expand(core.items, rows))
    rows = replace(rows, aliases={folded_name(item.alias): each for each, item in reversed(items) if item.alias})
    follow_indexes(tables.relations, core.where, rows)
    order = [replace(term, operand=_term(term.operand, items, rows, aliases_first=True)) for term in order]
    body = tables.body(rows, core.where)

    if core.group or any(is_aggregate(inner) for each, _ in items for inner in each.walk()):
        query = _grouped(core, items, order, rows, body)
    else:
        query = _ungrouped(items, order, rows, body)
    if core.distinct:
        query = _distinct(query, rows)
    # A subquery becomes a join, which need not keep the order of the rows.
    in_order = query.in_order and subqueries == outer.statement.subqueries
    return replace(query, in_order=in_order, labels=tuple(label for each in rows.relations for label in each.labels))


def _ungrouped(items: _Items, order: Sequence[Ordering], rows: Context, body: str) -> Query:
    plan = rows.statement.checked.plan
    sorts = window_sorts([*(each for each, _ in items), *order], rows)
    wanted = _column_keys(sorts[-1].order if sorts else order, rows)
    scan = scan_order(rows.relations, wanted, plan)
    columns, keys, arrival = _project(items, order, rows, scan)
    in_order = not keys and arrival == scan and len(rows.relations) == 1 and rows.relations[0].in_order
    return Query(columns, body, keys + arrival, in_order, at_most_one_row=not rows.relations, arrival=arrival)


def _grouped(core: tree.Core, items: _Items, order: Sequence[Ordering], rows: Context, body: str) -> Query:
    plan = rows.statement.checked.plan
    terms = [_term(term, items, rows, aliases_first=False) for term in core.group]
    values = [rows.value(term) for term in terms]
    scan = scan_order(rows.relations, [], plan)
    clauses = [*(each for each, _ in items), *order, *filter(None, [core.having])]
    calls = [inner for clause in clauses for inner in clause.walk() if isinstance(inner, tree.Call)]
    extremes = [call for call in dict.fromkeys(calls) if is_aggregate(call) and call.name in ("min", "max")]
    grouping = Grouping(rows, values, scan, extremes[-1] if extremes else None)
    grouping.name_terms(terms, values)
    groups = replace(rows, grouping=grouping)
    emerging = grouping.order(group_order([*map(sort_key, values)], scan, order, rows.relations, plan))
    columns, keys, arrival = _project(items, order, groups, emerging)
    having = f" WHERE {holds(groups.value(core.having))}" if core.having else ""
    return Query(columns, grouping.body(body) + having, keys + arrival, at_most_one_row=not terms, arrival=arrival)


def _project(
    items: _Items, order: Sequence[Ordering], context: Context, arrival: list[Key]
) -> tuple[list[Column], list[Key], list[Key]]:
    """The result's columns, the keys of ORDER BY, and the order in which rows reach that."""
    arrivals, arrival = sort_for_windows([*(each for each, _ in items), *order], context, arrival)
    context = replace(context, arrivals=arrivals)
    unaliased = replace(context, aliases={})
    values: dict[Expression, Value] = {each: unaliased.value(each) for each, _ in items}
    for term in order:
        if isinstance(shown := uncollated(term.operand), Resolved) and shown.column.withheld:
            raise shown.column.withheld()
    keys = [key for term in order for key in keys_of(values.get(term.operand) or context.value(term.operand), term)]
    return [_column(each, item, values[each], context) for each, item in items], keys, arrival


def _distinct(query: Query, rows: Context) -> Query:
    query.require_values()
    grouping = Grouping(rows, query.values, query.arrival)
    columns = [replace(column, value=grouping.bare(column.value)) for column in query.columns]
    order = grouping.order(query.order)
    return Query(columns, grouping.body(query.body), order, at_most_one_row=query.at_most_one_row)


def _expand(items: Sequence[tree.Item], context: Context) -> Iterator[tuple[Expression, tree.Item]]:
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
                        yield Resolved(shown, (relation.alias, name, shown is column)), tree.Item(None, column.name)


def _column(expression: Expression, item: tree.Item, value: Value, context: Context) -> Column:
    if isinstance(expression, Resolved):
        return Column(expression.column.name, value, withheld=expression.column.withheld)
    if item.alias is not None:
        return Column(item.alias, value)
    named = uncollated(expression)
    found = context.column(expression) if isinstance(expression, Name) else None
    return Column(found.name if found else item.text, value, written=named.column if isinstance(named, Name) else "")


def _term(term: Expression, items: _Items, context: Context, *, aliases_first: bool) -> Expression:
    """A term of GROUP BY or ORDER BY, with a result column's position or name replaced by its expression."""
    bare = uncollated(term)
    if (position := position_of(bare)) is not None:
        return with_operand(term, items[position][0])
    if isinstance(bare, Name) and bare.table is None and (aliases_first or not context.column(bare)):
        return with_operand(term, context.aliases.get(folded_name(bare.column), bare))
    return term


def _column_keys(order: Sequence[Ordering], context: Context) -> list[Key]:
    """The keys of those terms that an index could serve."""
    plain = (term for term in order if isinstance(uncollated(term.operand), Name | Resolved))
    return [key for term in plain for key in keys_of(context.value(term.operand), term)]
