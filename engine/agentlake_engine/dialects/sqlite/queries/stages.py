"""Stages: subqueries that change which rows there are, and carry up only what the clauses above them ask for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from agentlake_engine.dialects.sqlite.syntax.tree import Call, Expression
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.errors import QueryError


class Layer:
    """A select list that grows as expressions are asked of it."""

    def __init__(self, alias: str) -> None:
        self.alias = alias
        self._names: dict[str, str] = {}

    def add(self, sql: str) -> str:
        return f"{self.alias}.{self._names.setdefault(sql, f'c{len(self._names)}')}"

    def select(self, body: str, otherwise: str = "1") -> str:
        listed = ", ".join(f"{sql} AS {name}" for sql, name in self._names.items())
        return f"FROM (SELECT {listed or otherwise} {body}) AS {self.alias}"


class Stage(ABC):
    def __init__(self) -> None:
        self._terms: dict[Expression, Value] = {}

    @abstractmethod
    def carry(self, sql: str) -> str:
        """An expression over the rows below the stage, as a column above it."""

    def bare(self, value: Value) -> Value:
        return value if value.is_constant else value.at(self.carry(value.sql))

    def name_terms(self, terms: Sequence[Expression], values: Sequence[Value]) -> None:
        """Says which expressions are computed below the stage, so that they are not computed again above it."""
        self._terms = {term: value for term, value in zip(terms, values, strict=True) if not value.is_constant}

    def term(self, expression: Expression) -> Value | None:
        return self.bare(self._terms[expression]) if expression in self._terms else None

    def aggregate(self, call: Call) -> Value:
        raise misplaced_aggregate(call)


class Limited(Stage):
    """The rows that are left after LIMIT, so that the select list costs nothing, and cannot fail, on the others."""

    def __init__(self, alias: str) -> None:
        super().__init__()
        self.layer = Layer(alias)

    def carry(self, sql: str) -> str:
        return self.layer.add(sql)


def misplaced_aggregate(call: Call) -> QueryError:
    return QueryError(
        f"misuse of aggregate function {call.name}()",
        hint="To use an outer query's aggregate here, compute it in a CTE first.",
    )
