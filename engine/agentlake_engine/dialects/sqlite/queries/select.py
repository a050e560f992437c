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
    limit = limit_clause(select, outer)
    if isinstance(first := select.arms[0], tree.Core) and not select.operators:
        query = simple_query(first, outer, select.order, limit)
    else:
        arms = [
            simple_query(arm, outer) if isinstance(arm, tree.Core) else values_query(arm, outer) for arm in select.arms
        ]
        query = combine(arms, select.operators, outer)
        query = replace(query, order=compound_order(select, arms, query) + query.order, limit=limit)
    return replace(query, prefix=ctes.prefix)
