"""Subqueries inside expressions: scalar ones, EXISTS and IN."""

from collections.abc import Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import as_truth, holds, is_null
from agentlake_engine.dialects.sqlite.correlation import Correlation
from agentlake_engine.dialects.sqlite.operators.comparisons import comparable, comparands, compare, matchable
from agentlake_engine.dialects.sqlite.rows import Query
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.values import Form, Value, boolean


def first_row(select: tree.Select, context: Context) -> list[Value]:
    if nearest := _nearest_row(select, context):
        return [nearest]
    query = _subquery(select, context)
    query.require_values()
    if not query.at_most_one_row:
        query = replace(query.wrapped(context.statement.alias()) if query.limit else query, limit=" LIMIT 1")

    def scalar(value: Value) -> Value:
        forms = {Form.JSON: f"({query.select([value.forms[Form.JSON]])})"} if Form.JSON in value.forms else {}
        return Value(f"({query.select([value.sql])})", value.classes, value.affinity, forms=forms)

    return [scalar(value) for value in query.values]


def _nearest_row(select: tree.Select, context: Context) -> Value | None:
    """For the first row beyond a bound that the outer query sets, be it asked for by ORDER BY, min() or max()."""
    core = select.arms[0]
    if not isinstance(core, tree.Core) or select.operators or select.offset or core.group or core.having:
        return None
    tests = (test.operator for test in tree.operands(core.where, "AND") if isinstance(test, tree.Operation))
    if len(core.items) > 1 or not {"<", "<=", ">", ">="}.intersection(tests) or not context.relations:
        return None
    if select.limit and not (isinstance(select.limit, tree.Literal) and select.limit.value == 1):
        return None
    match core.items[0].expression:
        case tree.Call("min" | "max" as name, (argument,), order=(), filter=None, window=None):
            items, order = [tree.Item(argument)], (tree.Ordering(argument, descending=name == "max"),)
            select, is_extreme = replace(select, arms=[replace(core, items=items)], order=order), True
        case _:
            is_extreme = False
    correlation = Correlation(context.statement)
    query = _subquery(replace(select, limit=None), context)
    query.require_values()
    value = query.values[0]
    # A constant is no key, so an extreme of one would be taken in the order of the rows.
    if len(query.values) > 1 or value.is_constant or not (sql := correlation.first(query, value.sql)):
        return None
    as_json = correlation.first(query, value.forms[Form.JSON]) if Form.JSON in value.forms and not is_extreme else None
    return Value(
        sql, value.classes, None if is_extreme else value.affinity, forms={Form.JSON: as_json} if as_json else {}
    )


def exists(select: tree.Select, context: Context) -> Value:
    correlation = Correlation(context.statement)
    query = _subquery(select, context)
    return boolean(correlation.exists(query) or f"EXISTS ({query.select(['1'], ordered=False)})")


def is_in_query(subjects: Sequence[Value], select: tree.Select, context: Context) -> Value:
    correlation = Correlation(context.statement)
    query = _subquery(select, context)
    query.require_values()
    if len(subjects) > 1:
        return _row_is_in(subjects, query.wrapped(context.statement.alias()))
    if not query.limit and (has_rows := correlation.exists(query)):
        subject, value = subjects[0], query.values[0]
        matched = correlation.exists(query, compare("=", subject, value))
        has_null = correlation.exists(query, boolean(is_null(value)))
        if matched and has_null:
            unknown = f"({has_null}) OR ({is_null(subject)} AND ({has_rows}))"
            return boolean(f"CASE WHEN {matched} THEN true WHEN NOT ({unknown}) THEN false END", matched)
    pair = comparands(subjects[0], query.values[0])
    truth, found = (
        f"{subject} IN ({query.select([candidate], ordered=False)})"
        for subject, candidate in (comparable(pair), matchable(pair))
    )
    return boolean(truth, found)


def _row_is_in(subjects: Sequence[Value], query: Query) -> Value:
    tests = [compare("=", subject, value) for subject, value in zip(subjects, query.values, strict=True)]
    matched, unknown = (
        f"EXISTS (SELECT 1 {query.body} WHERE {condition})"
        for condition in (" AND ".join(map(holds, tests)), f"({' AND '.join(map(as_truth, tests))}) IS NULL")
    )
    return boolean(f"CASE WHEN {matched} THEN true WHEN NOT {unknown} THEN false END", matched)


def _subquery(select: tree.Select, context: Context) -> Query:
    context.statement.subqueries += 1
    return context.query(select)
