"""One SELECT, from its FROM to its ORDER BY."""

from collections.abc import Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context, Resolved, Stage
from agentlake_engine.dialects.sqlite.conversions import holds
from agentlake_engine.dialects.sqlite.functions.aggregates import is_aggregate
from agentlake_engine.dialects.sqlite.functions.windows import keys_of, sort_for_windows, window_sorts
from agentlake_engine.dialects.sqlite.operators.comparisons import sort_key
from agentlake_engine.dialects.sqlite.queries.grouping import Grouping
from agentlake_engine.dialects.sqlite.queries.joins import From
from agentlake_engine.dialects.sqlite.queries.results import (
    Items,
    expand_stars,
    resolve_term,
    result_column,
    uncollated,
)
from agentlake_engine.dialects.sqlite.queries.row_order import follow_indexes, group_order, scan_order
from agentlake_engine.dialects.sqlite.rows import Column, Key, Layer, Query, order_by
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.syntax.tree import Expression, Name, Ordering
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import CORE


def simple_query(core: tree.Core, outer: Context, order: Sequence[Ordering] = (), limit: str = "") -> Query:
    subqueries = outer.statement.subqueries
    tables = From(core.sources, outer)
    rows = replace(tables.context(), windows=core.windows)
    items = list(expand_stars(core.items, rows))
    for name in (inner for each, _ in items for inner in each.walk() if isinstance(inner, Name)):
        # A column that is there by name, and that the list uses, does not yield to the list's aliases.
        rows.column(name)
    rows = replace(rows, aliases={folded_name(item.alias): each for each, item in reversed(items) if item.alias})
    follow_indexes(tables.relations, core.where, rows)
    order = [replace(term, operand=resolve_term(term.operand, items, rows, aliases_first=True)) for term in order]
    selection = tables.selection(rows, core.where)
    body = selection.sql

    # A subquery becomes a join, which need not keep the order of the rows.
    joined = outer.statement.subqueries > subqueries

    if core.group or any(is_aggregate(inner) for each, _ in items for inner in each.walk()):
        query = _grouped(core, items, order, rows, body)
    elif limit and not core.distinct and _is_worth_limiting_first(items, order, rows):
        query, limit = _limited_first(items, order, rows, body, limit, joined=joined), ""
    else:
        query = _ungrouped(items, order, rows, body)
        if not window_sorts([*(each for each, _ in items), *order], rows):
            query = replace(query, selection=selection)
    query = _distinct(query, rows) if core.distinct else query
    in_order = query.in_order and outer.statement.subqueries == subqueries
    labels = tuple(label for relation in rows.relations for label in relation.labels)
    return replace(query, in_order=in_order, labels=labels, limit=limit)


def _ungrouped(items: Items, order: Sequence[Ordering], rows: Context, body: str) -> Query:
    sorts = window_sorts([*(each for each, _ in items), *order], rows)
    wanted = _column_keys([*map(Ordering, sorts[-1].partition), *sorts[-1].order] if sorts else order, rows)
    scan = scan_order(rows.relations, wanted, rows.statement.checked.plan)
    columns, keys, arrival = _project(items, order, rows, scan)
    in_order = not keys and arrival == scan and len(rows.relations) == 1 and rows.relations[0].in_order
    return Query(columns, body, keys + arrival, in_order, at_most_one_row=not rows.relations, arrival=arrival)


def _is_worth_limiting_first(items: Items, order: Sequence[Ordering], rows: Context) -> bool:
    """Not for core tables, where the planner reads less of a row if it sees the JSON paths beside the table."""
    expressions = [each for each, _ in items]
    return (
        not all(isinstance(each, Name | Resolved | tree.Literal) for each in expressions)
        and not window_sorts([*expressions, *order], rows)
        and not any(relation.table and relation.table.schema == CORE for relation in rows.relations)
    )


class _Limited(Stage):
    """The rows that are left after LIMIT, so that the select list costs nothing, and cannot fail, on the others."""

    def __init__(self, alias: str) -> None:
        super().__init__()
        self.layer = Layer(alias)

    def carry(self, sql: str) -> str:
        return self.layer.add(sql)


def _limited_first(
    items: Items, order: Sequence[Ordering], rows: Context, body: str, limit: str, *, joined: bool
) -> Query:
    kept = _ungrouped([], order, rows, body)
    stage = _Limited(rows.statement.alias())
    stage.name_terms([term.operand for term in order], [rows.value(term.operand) for term in order])
    columns, _, _ = _project(items, [], replace(rows, stage=stage), [])
    carried = [key._replace(sql=stage.carry(key.sql)) for key in kept.order]
    correlated = any(level.relations for level in list(rows.levels())[1:])
    sort = "" if kept.in_order and not joined and not correlated else order_by(kept.order)
    return Query(columns, stage.layer.select(body + sort + limit), carried)


def _grouped(core: tree.Core, items: Items, order: Sequence[Ordering], rows: Context, body: str) -> Query:
    plan = rows.statement.checked.plan
    terms = [resolve_term(term, items, rows, aliases_first=False) for term in core.group]
    values = [rows.value(term) for term in terms]
    clauses = [*(each for each, _ in items), *order, *filter(None, [core.having])]
    calls = [inner for clause in clauses for inner in clause.walk() if isinstance(inner, tree.Call)]
    aggregates = [call for call in dict.fromkeys(calls) if is_aggregate(call)]
    extremes = [call for call in aggregates if call.name in ("min", "max")]
    scan = scan_order(rows.relations, _column_keys(_indexable_order(terms, order, aggregates), rows), plan)
    grouping = Grouping(rows, values, scan, extremes[-1] if extremes else None)
    grouping.name_terms(terms, values)
    groups = replace(rows, stage=grouping)
    emerging = grouping.order(group_order([*map(sort_key, values)], scan, order, rows.relations, plan))
    columns, keys, arrival = _project(items, order, groups, emerging)
    having = f" WHERE {holds(groups.value(core.having))}" if core.having else ""
    return Query(columns, grouping.body(body) + having, keys + arrival, at_most_one_row=not terms, arrival=arrival)


def _project(
    items: Items, order: Sequence[Ordering], context: Context, arrival: list[Key]
) -> tuple[list[Column], list[Key], list[Key]]:
    """The result's columns, the keys of ORDER BY, and the order in which rows reach that."""
    arrivals, arrival = sort_for_windows([*(each for each, _ in items), *order], context, arrival)
    context = replace(context, arrivals=arrivals)
    unaliased = replace(context, aliases={})
    values: dict[Expression, Value] = {each: unaliased.value(each) for each, _ in items}
    keys = [key for term in order for key in keys_of(values.get(term.operand) or context.value(term.operand), term)]
    return [result_column(each, item, values[each], context) for each, item in items], keys, arrival


def _distinct(query: Query, rows: Context) -> Query:
    query.require_values()
    grouping = Grouping(rows, query.values, query.arrival)
    columns = [replace(column, value=grouping.bare(column.value)) for column in query.columns]
    order = grouping.order(query.order)
    return Query(columns, grouping.body(query.body), order, at_most_one_row=query.at_most_one_row)


def _indexable_order(
    terms: list[Expression], order: Sequence[Ordering], aggregates: Sequence[tree.Call]
) -> Sequence[Ordering]:
    """The order that SQLite tries to read the rows of an aggregate in: that of its groups, or best first for max()."""
    if not terms and [call.name for call in aggregates] == ["max"]:
        return [Ordering(aggregates[0].arguments[0], descending=True)]
    return order if [term.operand for term in order] == terms else []


def _column_keys(order: Sequence[Ordering], context: Context) -> list[Key]:
    """The keys of those terms that an index could serve."""
    plain = (term for term in order if isinstance(uncollated(term.operand), Name | Resolved))
    return [key for term in plain for key in keys_of(context.value(term.operand), term)]
