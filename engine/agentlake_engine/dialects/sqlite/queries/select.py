"""A whole SELECT: its WITH clause, its arms, and its ORDER BY and LIMIT."""

from collections.abc import Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import with_numeric_affinity
from agentlake_engine.dialects.sqlite.queries.compounds import combine, compound_order, united
from agentlake_engine.dialects.sqlite.queries.constant_rows import values_query
from agentlake_engine.dialects.sqlite.queries.simple import simple_query
from agentlake_engine.dialects.sqlite.rows import Key, Query, Relation, order_by, packed
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.syntax.tree import Expression, Select
from agentlake_engine.dialects.sqlite.values import NUMBERS, macro, widen
from agentlake_engine.errors import UnsupportedError

#: DuckDB takes no larger limit.
_ENDLESS = 2**62


def translate_select(select: tree.Select, outer: Context) -> Query:
    ctes = _WithClause(outer)
    outer.statement.cte_readers.update(dict.fromkeys(select.ctes, ctes.relation))
    limit = _limit_clause(select, outer)
    if isinstance(first := select.arms[0], tree.Core) and not select.operators:
        query = simple_query(first, outer, select.order, limit)
    else:
        arms = [
            simple_query(arm, outer) if isinstance(arm, tree.Core) else values_query(arm, outer) for arm in select.arms
        ]
        query = combine(arms, select.operators, outer)
        query = replace(query, order=compound_order(select, arms, query) + query.order, limit=limit)
    return replace(query, prefix=ctes.prefix)


class _WithClause:
    """A CTE is translated when it is first read, since SQLite does not look into one that nothing reads."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._definitions: list[str] = []
        #: DuckDB's name for each CTE, and the query whose ``as_table`` it holds.
        self._defined: dict[tree.Cte, tuple[str, Query]] = {}
        self._recurring: set[tree.Cte] = set()

    @property
    def prefix(self) -> str:
        return f"WITH RECURSIVE {', '.join(self._definitions)} " if self._definitions else ""

    def relation(self, cte: tree.Cte) -> Relation:
        if cte not in self._defined:
            first_step = next((place for place, arm in enumerate(cte.select.arms) if _reads(arm, cte)), None)
            query = self._context.query(cte.select) if first_step is None else self._recursion(cte, first_step)
            self._defined[cte] = (
                self._define(query.as_table()),
                replace(query, in_order=query.streams and query.in_order),
            )
        name, query = self._defined[cte]
        relation = query.as_relation(name, self._context.statement.alias(), cte.columns)
        relation.outermost = cte in self._recurring
        return relation

    def _define(self, sql: str, name: str | None = None) -> str:
        name = name or self._context.statement.alias()
        self._definitions.append(f"{name} AS ({sql})")
        return name

    def _recursion(self, cte: tree.Cte, first_step: int) -> Query:
        """SQLite works through a queue, so rows come by depth, and within one depth in the order of their parents."""
        select, statement = cte.select, self._context.statement
        keeps_repeats = select.operators[-1] == "UNION ALL"
        if select.order or (keeps_repeats and any(getattr(arm, "distinct", False) for arm in select.arms[first_step:])):
            raise UnsupportedError(
                f"the recursive part of {cte.name} cannot have ORDER BY or DISTINCT",
                hint="Build a path column and order the outer query by it. Write UNION to drop repeated rows.",
            )
        for inner in select.ctes:
            statement.cte_readers[inner] = self.relation
        seed = self._context.query(tree.Select(select.arms[:first_step], select.operators[: first_step - 1]))
        name, width = statement.alias(), len(seed.columns)
        keys = [Key(f"{name}.c{width}"), Key(f"{name}.c{width + 1}")] if keeps_repeats else []
        shape, steps = self._steps(cte, select.arms[first_step:], Query(seed.columns, "", keys), name)
        if not keeps_repeats:
            for query in (seed, *steps):
                query.require_values()
            selects = (f"({_select(query, shape)})" for query in steps)
            self._define(f"{_select(seed, shape)} UNION ({' UNION ALL '.join(selects)})", name)
            return replace(
                shape, order=[Key("row_number() OVER ()")], in_order=True, streams=True, limit=self._limit(select)
            )
        first = _select(seed, shape, "0", f"row_number() OVER ({order_by(seed.order)})")
        self._define(f"{first} UNION ALL {_next_depth(steps, shape)}", name)
        in_order = seed.at_most_one_row and _is_chain(steps)
        return replace(shape, in_order=in_order, streams=True, limit=self._limit(select))

    def _steps(
        self, cte: tree.Cte, arms: Sequence[tree.Core | tree.Values], start: Query, name: str
    ) -> tuple[Query, list[Query]]:
        """Translates the recursive arms until the classes that they give are those that they were given."""
        shape = start.read_from(name, name)
        self._recurring.add(cte)
        while True:
            self._defined[cte] = name, shape
            steps = [self._context.query(tree.Select([arm])) for arm in arms]
            columns = [
                replace(column, value=united([column.value, *(step.values[place] for step in steps)], column.value.sql))
                for place, column in enumerate(shape.columns)
            ]
            if all(new.value.classes == old.value.classes for new, old in zip(columns, shape.columns, strict=True)):
                self._recurring.remove(cte)
                return shape, steps
            shape = replace(shape, columns=columns)

    def _limit(self, select: tree.Select) -> str:
        return _limit_clause(select, self._context)


def _reads(arm: tree.Core | tree.Values, cte: tree.Cte) -> bool:
    return isinstance(arm, tree.Core) and any(each.cte is cte for source in arm.sources for each in source.members())


def _select(query: Query, shape: Query, *more: str) -> str:
    widened = map(widen, query.values, (value.classes for value in shape.values))
    return query.select([*widened, *more], ordered=False)


def _is_chain(steps: Sequence[Query]) -> bool:
    """Whether a row has at most one successor, which can then keep its place."""
    return len(steps) == 1 and len(steps[0].labels) == 1


def _next_depth(steps: Sequence[Query], shape: Query) -> str:
    """The first two keys of a step are its parent's depth and place."""
    if _is_chain(steps):
        depth, place = steps[0].order
        return _select(steps[0], shape, f"{depth.sql} + 1", place.sql)
    width = len(shape.columns)
    selects = (
        _select(step, shape, f"{step.order[0].sql} + 1", packed([step.order[1], Key(str(number)), *step.order[2:]]))
        for number, step in enumerate(steps)
    )
    kept = ", ".join(f"c{place}" for place in range(width + 1))
    return f"SELECT {kept}, row_number() OVER (ORDER BY c{width + 1}) FROM ({' UNION ALL '.join(selects)})"


def _limit_clause(select: Select, context: Context) -> str:
    """A negative number means none."""
    clauses = (("LIMIT", select.limit), ("OFFSET", select.offset))
    return "".join(f" {word} {_row_count(count, context)}" for word, count in clauses if count)


def _row_count(expression: Expression, context: Context) -> str:
    value = with_numeric_affinity(context.value(expression))
    if isinstance(value.constant, int):
        return "NULL" if value.constant < 0 else str(min(value.constant, _ENDLESS))
    return f"(SELECT {macro('row_count', widen(value, value.classes | NUMBERS))})"
