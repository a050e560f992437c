"""The steps of a Spark query, each a CTE whose columns have names that no other has."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import duckdb

from agentlake_engine.spark.aggregates import Order
from agentlake_engine.spark.expressions import Expressions
from agentlake_engine.spark.values import Value, fresh


@dataclass(frozen=True)
class Relation:
    name: str
    columns: Sequence[Value]
    #: DuckDB keeps a subquery's order and Spark does not, so the keys are carried along until they are needed.
    order: Order = ()

    @property
    def order_by(self) -> str:
        return order_by(self.order)

    def only(self, positions: Sequence[int] | None) -> "Relation":
        return replace(self, columns=[self.columns[n] for n in positions]) if positions else self


def order_by(order: Order) -> str:
    return f" ORDER BY {', '.join(f'{key} {direction}' for key, direction in order)}" if order else ""


def listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


@dataclass
class Steps:
    cursor: duckdb.DuckDBPyConnection
    definitions: list[str] = field(default_factory=list)
    #: The columns that a lambda computes.
    _from_lambdas: set[str] = field(default_factory=set)

    def has_lambda(self, value: Value) -> bool:
        return " -> " in value.sql or not self._from_lambdas.isdisjoint(re.findall(r"\w+", value.sql))

    def over(self, *relations: Relation) -> Expressions:
        return Expressions(self.cursor, [column for relation in relations for column in relation.columns])

    def define(self, query: str) -> str:
        name = fresh("r")
        self.definitions.append(f"{name} AS ({query})")
        return name

    def select(self, values: Sequence[Value], rest: str, order: Order = ()) -> Relation:
        """``rest`` is the query from its FROM on. The keys of ``order`` are expressions, as ``values`` are."""
        given = [*values, *(key for key, _ in order)]
        named = [Value(value.type, fresh("c")) for value in given]
        self._from_lambdas |= {name.sql for value, name in zip(given, named, strict=True) if self.has_lambda(value)}
        items = listed(f"{value} AS {name}" for value, name in zip(given, named, strict=True))
        items = items or f"1 AS {fresh('c')}"
        keys = [(key, direction) for key, (_, direction) in zip(named[len(values) :], order, strict=True)]
        return Relation(self.define(f"SELECT {items} {rest}"), named[: len(values)], keys)

    def project(self, source: Relation, values: Sequence[Value], where: str = "") -> Relation:
        return self.select(values, f"FROM {source.name}{where and f' WHERE {where}'}", source.order)


@dataclass
class Operands:
    """Computes values in a step of their own, so that GROUP BY, OVER and ON only ever hold names."""

    source: Relation
    items: list[str] = field(default_factory=list)

    def __call__(self, value: Value, *, even_constant: bool = False) -> Value:
        if value.constant and not even_constant:
            return value
        named = Value(value.type, fresh("c"))
        self.items.append(f"{value} AS {named}")
        return named

    def order(self, order: Order) -> Order:
        return [(self(key), direction) for key, direction in order]

    def step(self, steps: Steps) -> str:
        return steps.define(f"SELECT {listed(['*', *self.items])} FROM {self.source.name}")
