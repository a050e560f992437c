"""Pipe syntax. Each operator becomes a query over the one before it.

sqlglot merges the operators into one SELECT, which would filter before a LIMIT that was written first.
"""

from typing import Any

from sqlglot import exp
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import TokenType

from agentlake_engine.errors import UnsupportedError

#: In the ``meta`` of a subquery whose columns can still be named by the tables that they came from.
PIPED = "piped"

_SET_OPERATIONS: dict[TokenType, type[exp.SetOperation]] = {
    TokenType.UNION: exp.Union,
    TokenType.EXCEPT: exp.Except,
    TokenType.INTERSECT: exp.Intersect,
}


class PipeParser(Parser):
    def _parse_pipe_syntax_query(self, query: exp.Query) -> exp.Query:
        ctes = query.args.pop("with_", None)
        while self._match(TokenType.PIPE_GT):
            query = self._parse_pipe(query)
        query.set("with_", ctes)
        return query

    def _parse_pipe(self, query: exp.Query) -> exp.Query:
        if self._match(TokenType.SELECT):
            return _over(query, expressions=self._parse_expressions())
        if self._match_text_seq("EXTEND"):
            return _over(query, expressions=[exp.Star(), *self._parse_expressions()])
        if self._match_text_seq("AGGREGATE"):
            totals = [] if self._match(TokenType.GROUP_BY, advance=False) else self._parse_expressions()
            keys = self._parse_expressions() if self._match(TokenType.GROUP_BY) else []
            places = [exp.Literal.number(place + 1) for place in range(len(keys))]
            return _over(query, expressions=[*keys, *totals], group=exp.Group(expressions=places) if keys else None)
        if self._match(TokenType.ALIAS, advance=False):
            named = exp.Subquery(this=query, alias=self._parse_table_alias())
            return exp.Select(expressions=[exp.Star()], from_=exp.From(this=named))
        if self._match_set(_SET_OPERATIONS):
            return self._parse_other_queries(_over(query), _SET_OPERATIONS[self._prev.token_type])
        if where := self._parse_where():
            return _over(query, where=where)
        if order := self._parse_order():
            return _over(query, order=order)
        if limit := self._parse_limit():
            return _over(query, limit=limit, offset=self._parse_offset())
        if join := self._parse_join():
            return _over(query, joins=[join])
        raise UnsupportedError(
            f"the pond dialect has no pipe operator {self._curr.text[:200] if self._curr else 'without a name'}",
            hint="Use SELECT, EXTEND, WHERE, AGGREGATE, JOIN, ORDER BY, LIMIT, AS, UNION, INTERSECT or EXCEPT.",
        )

    def _parse_other_queries(self, query: exp.Query, kind: type[exp.SetOperation]) -> exp.Query:
        distinct = bool(self._match(TokenType.DISTINCT) or not self._match(TokenType.ALL))
        by_name = self._match_text_seq("BY", "NAME")
        others = self._parse_csv(lambda: self._parse_wrapped(self._parse_select))
        if not others:
            self.raise_error("Expected a query")
        for other in others:
            query = kind(this=query, expression=exp.Subquery(this=other), distinct=distinct, by_name=by_name)
        return query


def _over(query: exp.Query, **clauses: Any) -> exp.Query:
    """A table stays in the SELECT that filters it, where an index can serve."""
    taken = {name for name, part in query.args.items() if part} - {"expressions", "from_"}
    is_whole = isinstance(query, exp.Select) and query.expressions == [exp.Star()]
    if not is_whole or taken - ({"joins", "where"} - clauses.keys()) or (taken and "joins" in clauses):
        rows = exp.Subquery(this=query)
        rows.meta[PIPED] = True
        query = exp.Select(expressions=[exp.Star()], from_=exp.From(this=rows))
    for name, part in clauses.items():
        query.set(name, part)
    return query
