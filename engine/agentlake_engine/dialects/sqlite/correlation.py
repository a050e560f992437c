"""Correlated subqueries that would take quadratic time as they are written.

DuckDB joins a subquery to the outer rows by its equalities, and tries its other conditions on every pair that is left.
SQLite walks an index and stops at the first row. So the subquery's rows are first cut down to the few of each key that
can decide, or the one nearest to a bound is found by an ASOF join.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice, product

from agentlake_engine.dialects.sqlite.context import SqliteStatement
from agentlake_engine.dialects.sqlite.conversions import holds
from agentlake_engine.dialects.sqlite.rows import Key, Layer, Query, Selection, order_by, where
from agentlake_engine.dialects.sqlite.values import Comparison, Junction, Value

_ALIAS = re.compile(r"\bt(\d+)\.")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
#: Each branch of an OR reads the subquery's tables again.
_MOST_BRANCHES = 6


@dataclass
class _Conditions:
    """By what they read. A comparison has the subquery's side on the left, and the outer query's on the right."""

    inner: list[str] = field(default_factory=list)
    outer: list[str] = field(default_factory=list)
    keys: list[Comparison] = field(default_factory=list)
    bounds: list[Comparison] = field(default_factory=list)
    unequal: list[Comparison] = field(default_factory=list)


class Correlation:
    """For a subquery that is about to be translated. The aliases made until now are those of the queries around it."""

    def __init__(self, statement: SqliteStatement) -> None:
        self._statement = statement
        self._first_alias = statement.aliases

    def exists(self, query: Query, *further: Value) -> str | None:
        """A test that the query has a row that meets the further conditions too. None if plain EXISTS does as well."""
        if not (rows := self._rows(query)):
            return None
        branches = self._branches_of_all([*rows.conditions, *further])
        if len(branches) > _MOST_BRANCHES:
            return None
        sortings = [self._sorted(branch) for branch in branches]
        tests = [self._witness(rows.tables, found) for found in sortings if found]
        if len(tests) < len(branches) or None in tests:
            return None
        is_plain = len(tests) == 1 and not any(found.bounds or found.unequal for found in filter(None, sortings))
        return None if is_plain else " OR ".join(f"EXISTS ({query.prefix}SELECT 1 {test})" for test in tests)

    def first(self, query: Query, sql: str) -> str | None:
        """An expression in the first row of a query that is ordered by what it bounds, as the previous message is."""
        rows = self._rows(query)
        found = rows and self._sorted(rows.conditions)
        if not (rows and found and found.bounds) or found.unequal or self._reads_outer(sql):
            return None
        order = [key for key in query.order if all(key.sql != equality.left for equality in found.keys)]
        if not order or self._reads_outer(order_by(order)) or any(each.left != order[0].sql for each in found.bounds):
            return None
        starts = [bound for bound in found.bounds if bound.operator[0] == ("<" if order[0].descending else ">")]
        if len(starts) > 1:
            return None
        layer = Layer(self._statement.alias())
        value, partition = layer.add(sql), [each.left for each in (*found.keys, *starts)]
        body = f"{_present(rows.tables, found)} QUALIFY {_rank(partition, order)} = 1"
        return f"({query.prefix}SELECT {value} {self._matched(layer, body, found, *starts)})"

    def _witness(self, tables: str, found: _Conditions) -> str | None:
        """FROM and WHERE that have a row if the conditions are met by any."""
        bounded, sides = {bound.left for bound in found.bounds}, {bound.operator[0] for bound in found.bounds}
        if len(bounded) > 1 or len(found.unequal) > 1:
            return None
        layer, body = Layer(self._statement.alias()), _present(tables, found)
        if len(sides) > 1:
            lower = [bound for bound in found.bounds if bound.operator[0] == ">"]
            if len(lower) > 1:
                return None
            if found.unequal:
                return self._unequal_in_range(layer, body, found, lower[0])
            return self._matched(layer, body, found, lower[0])
        # The most extreme row meets a bound if any does. One of two rows that differ is unequal to anything.
        extreme = "min" if "<" in sides else "max"
        found.bounds = [bound._replace(left=f"{extreme}({bound.left})") for bound in found.bounds]
        if groups := ", ".join(test.left for test in (*found.keys, *found.unequal)):
            body += f" GROUP BY {groups}"
        if found.unequal:
            order = [Key(bound.left, descending=extreme == "max") for bound in found.bounds]
            body += f" QUALIFY {_rank([key.left for key in found.keys], order)} <= 2"
        return self._matched(layer, body, found)

    def _unequal_in_range(self, layer: Layer, body: str, found: _Conditions, lower: Comparison) -> str:
        """If the nearest rows all equal the outer value, one that differs is where the value next changes."""
        (unequal,), groups, marked = found.unequal, Layer(self._statement.alias()), Layer(self._statement.alias())
        grouped = [*(key.left for key in found.keys), lower.left]

        def window(keys: Sequence[str], place: str) -> str:
            return f"{'PARTITION BY ' * bool(keys)}{', '.join(keys)} ORDER BY {place}"

        *keys, place, least, most = map(groups.add, [*grouped, f"min({unequal.left})", f"max({unequal.left})"])
        changes = f"{least} <> {most} OR {least} <> lag({least}) OVER ({window(keys, place)})"
        change = marked.add(f"CASE WHEN {changes} THEN {place} END")
        *keys, place, least, most = map(marked.add, [*keys, place, least, most])
        following = f"min({change}) OVER ({window(keys, place)} ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)"
        differs = f"{layer.add(least)} <> {unequal.right} OR {layer.add(most)} <> {unequal.right}"
        first = f"CASE ({differs}) WHEN true THEN {layer.add(place)} WHEN false THEN {layer.add(following)} END"
        below = [f"{first} {bound.operator} {bound.right}" for bound in found.bounds if bound is not lower]
        matching = [key._replace(left=left) for key, left in zip(found.keys, keys, strict=True)]
        rows = marked.select(groups.select(f"{body} GROUP BY {', '.join(grouped)}"))
        rest = _Conditions(outer=[*found.outer, *below], keys=matching)
        return self._matched(layer, rows, rest, lower._replace(left=place))

    def _matched(self, layer: Layer, body: str, found: _Conditions, nearest: Comparison | None = None) -> str:
        """Joins the rows of a body to the outer row, or with ``nearest`` only the one nearest to that bound."""
        joined = [*found.keys, nearest] if nearest else []
        others = [test for test in (*found.keys, *found.bounds, *found.unequal) if test not in joined]
        tests = [*(f"{layer.add(test.left)} {test.operator} {test.right}" for test in others), *found.outer]
        if not nearest:
            return layer.select(body) + where(tests)
        sought = Layer(self._statement.alias())
        on = " AND ".join(f"{layer.add(test.left)} {test.operator} {sought.add(test.right)}" for test in joined)
        return f"{sought.select('')} ASOF JOIN {layer.select(body).removeprefix('FROM ')} ON {on}{where(tests)}"

    def _rows(self, query: Query) -> Selection | None:
        rows = query.selection
        is_whole = query.limit in ("", " LIMIT 1")
        return rows if rows and rows.tables and is_whole and not self._reads_outer(rows.tables) else None

    def _branches(self, condition: Value) -> list[list[Value]]:
        """Lists of conditions, of which one holds in full wherever this one does."""
        match condition.logic:
            case Junction("OR", operands) if self._reads_outer(condition.sql) and self._reads_inner(condition.sql):
                return [branch for operand in operands for branch in self._branches(operand)]
            case Junction("AND", operands):
                return self._branches_of_all(operands)
        return [[condition]]

    def _branches_of_all(self, conditions: Sequence[Value]) -> list[list[Value]]:
        """It stops at one more than can be used."""
        choices = islice(product(*map(self._branches, conditions)), _MOST_BRANCHES + 1)
        return [[condition for part in choice for condition in part] for choice in choices]

    def _sorted(self, conditions: Sequence[Value]) -> _Conditions | None:
        """None if one mixes the two queries in another way than by comparing them."""
        found, pending = _Conditions(), list(conditions)
        for condition in pending:
            sql, test = holds(condition), condition.logic
            if "random" in sql:
                return None
            if not (self._reads_outer(sql) and self._reads_inner(sql)):
                (found.outer if self._reads_outer(sql) else found.inner).append(sql)
            elif isinstance(test, Junction) and test.operator == "AND":
                pending += test.operands
            elif isinstance(test, Comparison):
                if self._reads_outer(test.left):
                    test = Comparison(test.right, _MIRRORED.get(test.operator, test.operator), test.left)
                if self._reads_outer(test.left) or self._reads_inner(test.right):
                    return None
                kind = found.bounds if test.operator in _MIRRORED else found.keys
                (found.unequal if test.operator == "<>" else kind).append(test)
            else:
                return None
        return found

    def _reads_outer(self, sql: str) -> bool:
        """A string that looks like an alias can only make this true, which at worst leaves the query as it is."""
        return any(int(number) < self._first_alias for number in _ALIAS.findall(sql))

    def _reads_inner(self, sql: str) -> bool:
        return any(int(number) >= self._first_alias for number in _ALIAS.findall(sql))


def _present(tables: str, found: _Conditions) -> str:
    """The rows that can meet the conditions for some outer row."""
    return tables + where([*found.inner, *(f"{test.left} IS NOT NULL" for test in (*found.bounds, *found.unequal))])


def _rank(partition: Sequence[str], order: Sequence[Key]) -> str:
    return f"row_number() OVER ({'PARTITION BY ' * bool(partition)}{', '.join(partition)}{order_by(order)})"
