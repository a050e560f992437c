"""What a translation knows at one point of a statement: its tables, their columns and the order of their rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from agentlake_engine.dialects.sqlite.replica.check import Checked
from agentlake_engine.dialects.sqlite.rows import Column, Key, Query, Relation
from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.errors import QueryError
from agentlake_engine.sql.text import folded_name


@dataclass(frozen=True)
class Resolved(tree.Expression):
    """A column that ``*`` stands for."""

    column: Column = field(compare=False)
    identity: tuple[str, str, bool]


@dataclass
class SqliteStatement:
    """What all parts of one translation share. The two functions are here because their callers are their callees."""

    checked: Checked
    translate_expression: Callable[[tree.Expression, Context], Value]
    translate_select: Callable[[tree.Select, Context], Query]
    cte_readers: dict[tree.Cte, Callable[[tree.Cte], Relation]] = field(default_factory=dict)
    #: What 'now' means throughout the statement, once that is asked.
    moment: datetime | None = None
    subqueries: int = 0
    #: How many there are. They are numbered in turn.
    aliases: int = 0

    def now(self) -> datetime:
        self.moment = self.moment or datetime.now(UTC)
        return self.moment

    def alias(self) -> str:
        self.aliases += 1
        return f"t{self.aliases - 1}"


@dataclass(frozen=True)
class Context:
    statement: SqliteStatement
    outer: Context | None = None
    relations: Sequence[Relation] = ()
    #: What a bare name means where USING joined several columns of that name.
    joined: Mapping[str, Column] = field(default_factory=dict)
    #: The result's named columns, where a clause may use them.
    aliases: Mapping[str, tree.Expression] = field(default_factory=dict)
    #: Set in the clauses that do not see the relations' own rows, but groups or what LIMIT left.
    stage: Stage | None = None
    windows: Mapping[str, tree.Window] = field(default_factory=dict)
    #: The order in which rows reach each window, by its partition and order.
    arrivals: Mapping[tree.Window, list[Key]] = field(default_factory=dict)
    #: The SQL of texts that json_valid has passed, in the branch of a CASE that this is.
    valid_json: tuple[str, ...] = ()
    #: The columns that were found here so far.
    used: list[Column] = field(default_factory=list)

    def value(self, expression: tree.Expression) -> Value:
        return self.statement.translate_expression(expression, self)

    def query(self, select: tree.Select) -> Query:
        return self.statement.translate_select(select, self)

    def levels(self) -> Iterator[Context]:
        """This context, and those of the enclosing queries."""
        yield self
        if self.outer:
            yield from self.outer.levels()

    def column(self, name: tree.Name) -> Column | None:
        """The column of this query's own relations that a name means. SQLite has ruled out most ambiguous ones."""
        key = folded_name(name.column)
        if name.table is None and key in self.joined:
            return self.joined[key]
        relations = (each for each in self.relations if name.table is None or each.name == folded_name(name.table))
        found = [relation.columns[key] for relation in relations if key in relation.columns]
        checked = self.statement.checked
        if found and all(column.by_name for column in found):
            if key not in checked.new_names and self._means_more(name):
                return None
            checked.new_names.add(key)
        else:
            found = [column for column in found if not column.by_name]
        if len(found) > 1 and key in checked.unjudged:
            raise QueryError(f"ambiguous column name: {name.column}")
        return min(found, key=lambda column: column.hidden, default=None)

    def _means_more(self, name: tree.Name) -> bool:
        """Whether a name has a meaning apart from the columns that are there by name."""
        key = folded_name(name.column)
        return name.may_be_string or any(
            (name.table is None and key in level.aliases)
            or any(
                key in each.columns and not each.columns[key].by_name
                for each in level.relations
                if name.table is None or each.name == folded_name(name.table)
            )
            for level in self.levels()
        )


class Stage(ABC):
    """A subquery that changes which rows there are, and carries up only what the clauses above it ask for."""

    def __init__(self) -> None:
        self._terms: dict[tree.Expression, Value] = {}

    @abstractmethod
    def carry(self, sql: str) -> str:
        """An expression over the rows below the stage, as a column above it."""

    def bare(self, value: Value) -> Value:
        return value if value.is_constant else value.at(self.carry(value.sql))

    def name_terms(self, terms: Sequence[tree.Expression], values: Sequence[Value]) -> None:
        """Says which expressions are computed below the stage, so that they are not computed again above it."""
        self._terms = {term: value for term, value in zip(terms, values, strict=True) if not value.is_constant}

    def term(self, expression: tree.Expression) -> Value | None:
        return self.bare(self._terms[expression]) if expression in self._terms else None

    def aggregate(self, call: tree.Call) -> Value:
        raise misplaced_aggregate(call)


def misplaced_aggregate(call: tree.Call) -> QueryError:
    return QueryError(
        f"misuse of aggregate function {call.name}()",
        hint="To use an outer query's aggregate here, compute it in a CTE first.",
    )
