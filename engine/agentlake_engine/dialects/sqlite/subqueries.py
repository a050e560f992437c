"""Subqueries inside expressions: scalar ones, EXISTS and IN."""

from collections.abc import Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import as_truth, holds
from agentlake_engine.dialects.sqlite.operators.comparisons import comparable, comparands, compare, matchable
from agentlake_engine.dialects.sqlite.rows import Query
from agentlake_engine.dialects.sqlite.syntax.tree import Select
from agentlake_engine.dialects.sqlite.values import Form, Value, boolean


def first_row(select: Select, context: Context) -> list[Value]:
    query = _subquery(select, context)
    query.require_values()
    if not query.at_most_one_row:
        query = replace(query.wrapped(context.statement.alias()) if query.limit else query, limit=" LIMIT 1")

    def scalar(value: Value) -> Value:
        forms = {Form.JSON: f"({query.select([value.forms[Form.JSON]])})"} if Form.JSON in value.forms else {}
        return Value(f"({query.select([value.sql])})", value.classes, value.affinity, forms=forms)

    return [scalar(value) for value in query.values]


def exists(select: Select, context: Context) -> Value:
    return boolean(f"EXISTS ({_subquery(select, context).select(['1'], ordered=False)})")


def is_in_query(subjects: Sequence[Value], select: Select, context: Context) -> Value:
    query = _subquery(select, context)
    query.require_values()
    if len(subjects) > 1:
        return _row_is_in(subjects, query.wrapped(context.statement.alias()))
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


def _subquery(select: Select, context: Context) -> Query:
    context.statement.subqueries += 1
    return context.query(select)
