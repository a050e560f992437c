"""A whole SELECT: its WITH clause, its arms, and its ORDER BY and LIMIT."""

from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.queries.compounds import combine, compound_order
from agentlake_engine.dialects.sqlite.queries.constant_rows import values_query
from agentlake_engine.dialects.sqlite.queries.ctes import WithClause
from agentlake_engine.dialects.sqlite.queries.limits import limit_clause
from agentlake_engine.dialects.sqlite.queries.query import Query
from agentlake_engine.dialects.sqlite.queries.simple import simple_query
from agentlake_engine.dialects.sqlite.syntax import tree


def translate_select(select: tree.Select, outer: Context) -> Query:
    ctes = WithClause(outer)
    outer.statement.with_clauses.update(dict.fromkeys(select.ctes, ctes))
    arms = [
        values_query(arm, outer)
        if isinstance(arm, tree.Values)
        else simple_query(arm, () if select.operators else select.order, outer)
        for arm in select.arms
    ]
    query = combine(arms, select.operators, outer)
    if select.operators:
        query = replace(query, order=compound_order(select, arms, query) + query.order)
    limit = limit_clause(select, outer)
    return replace(query, limit=limit, prefix=ctes.prefix)
