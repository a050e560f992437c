"""What a translation knows at one point of a statement: its tables, their columns and the order of their rows."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.errors import Error, QueryError
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import Table

if TYPE_CHECKING:
    from agentlake_engine.dialects.sqlite.queries.ctes import WithClause
    from agentlake_engine.dialects.sqlite.queries.query import Query
    from agentlake_engine.dialects.sqlite.queries.stages import Stage
    from agentlake_engine.dialects.sqlite.replica.check import Checked


class Key(NamedTuple):
    """A term of DuckDB's ORDER BY."""

    sql: str
    descending: bool = False
    nulls_first: bool = True

    @property
    def direction(self) -> str:
        return f"{'DESC' if self.descending else 'ASC'} NULLS {'FIRST' if self.nulls_first else 'LAST'}"

    def reversed(self) -> Key:
        return Key(self.sql, not self.descending, not self.nulls_first)


def distinct_keys(keys: Sequence[Key]) -> list[Key]:
    first: dict[str, Key] = {}
    for key in keys:
        first.setdefault(key.sql, key)
    return list(first.values())


def order_by(keys: Sequence[Key]) -> str:
    return " ORDER BY " + ", ".join(f"{key.sql} {key.direction}" for key in distinct_keys(keys)) if keys else ""


@dataclass(frozen=True)
class Column:
    name: str
    value: Value
    #: Left out of ``*``.
    hidden: bool = False
    #: Hidden, and yields to any other column of its name.
    by_name: bool = False
    #: As the query spelled it, which is its name to a query around that one.
    written: str = ""
    #: Set if the store does not hold its values: makes the error for a statement that depends on them.
    withheld: Callable[[], Error] | None = None


@dataclass(eq=False)
class Relation:
    """A member of FROM."""

    #: What follows FROM or JOIN, up to the alias.
    sql: str
    alias: str
    #: By folded name.
    columns: dict[str, Column]
    #: The order in which SQLite reads its rows.
    order: list[Key] = field(default_factory=list)
    #: The first of those keys are fixed by the search, and say nothing of its direction.
    fixed_keys: int = 0
    #: DuckDB gives the rows in that order unasked.
    in_order: bool = False
    #: For a json_each without ``sql``: the column that adds its rows to those of the first relation.
    unnested: str = ""
    #: A recursive CTE within itself, where SQLite takes its rows one by one.
    outermost: bool = False
    #: The labels by which SQLite's plan may know it: its own, and those of the sources inside it.
    labels: tuple[str, ...] = ()
    table: Table | None = None
    #: The folded name that qualifies its columns.
    name: str = ""
    #: Columns that USING made one with an earlier relation's.
    merged: set[str] = field(default_factory=set)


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
    with_clauses: dict[tree.Cte, WithClause] = field(default_factory=dict)
    #: What 'now' means throughout the statement.
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    subqueries: int = 0
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def alias(self) -> str:
        return f"t{next(self._numbers)}"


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
