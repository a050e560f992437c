"""Translated rows: their columns and order, as a member of FROM and as a query."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from agentlake_engine.dialects.sqlite.conversions import holds
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.errors import Error
from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import Table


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


class Selection(NamedTuple):
    """FROM and WHERE, apart."""

    tables: str
    conditions: Sequence[Value]

    @property
    def sql(self) -> str:
        return self.tables + where(map(holds, self.conditions))


def where(conditions: Iterable[str]) -> str:
    return f" WHERE {joined}" if (joined := " AND ".join(conditions)) else ""


@dataclass(frozen=True)
class Query:
    """A SELECT, kept apart from its select list so that a caller can ask for its values in any form."""

    columns: list[Column]
    #: FROM and WHERE, over which the columns and keys are written.
    body: str
    order: list[Key] = field(default_factory=list)
    #: DuckDB gives the rows in that order unasked, where this is the outermost query.
    in_order: bool = False
    #: It does so wherever this query stands, and its rows may have no end, so they must not be sorted.
    streams: bool = False
    at_most_one_row: bool = False
    labels: tuple[str, ...] = ()
    #: A WITH clause.
    prefix: str = ""
    limit: str = ""
    #: The order without the keys of ORDER BY.
    arrival: list[Key] = field(default_factory=list)
    #: The body, if each of its rows makes one of the query's by itself.
    selection: Selection | None = None

    @property
    def values(self) -> list[Value]:
        return [column.value for column in self.columns]

    def select(self, expressions: Sequence[str], *, ordered: bool = True, outermost: bool = False) -> str:
        sorts = (ordered or self.limit) and not (self.in_order and (outermost or self.streams))
        order = order_by(self._keys) if sorts else ""
        listed = ", ".join(f"{sql} AS c{place}" for place, sql in enumerate(expressions))
        return f"{self.prefix}SELECT {listed} {self.body}{order}{self.limit}"

    def as_table(self) -> str:
        """Its values and then its keys, as the columns c0, c1 and so on."""
        return self.select([*(value.sql for value in self.values), *(key.sql for key in self._keys)], ordered=False)

    def read_from(self, source: str, alias: str) -> Query:
        """The same rows, from a subquery or CTE that holds ``as_table``."""
        columns = [replace(each, value=each.value.at(f"{alias}.c{place}")) for place, each in enumerate(self.columns)]
        order = [key._replace(sql=f"{alias}.c{place}") for place, key in enumerate(self._keys, len(columns))]
        in_order = self.in_order and (self.streams or not self.limit)
        return Query(columns, f"FROM {source} AS {alias}", order, in_order, False, self.at_most_one_row, self.labels)

    def wrapped(self, alias: str) -> Query:
        return self.read_from(f"({self.as_table()})", alias)

    def as_relation(self, source: str, alias: str, names: Sequence[str] = ()) -> Relation:
        """A member of FROM that reads ``as_table`` from the source."""
        outside = self.read_from(source, alias)
        columns: dict[str, Column] = {}
        for place, column in enumerate(outside.columns):
            name = stem = names[place] if names else column.written or column.name
            repeats = 0
            while folded_name(name) in columns:
                name = f"{stem}:{(repeats := repeats + 1)}"
            value = replace(column.value, collation=column.value.collation or "BINARY", collation_stated=False)
            columns[folded_name(name)] = Column(name, value, withheld=column.withheld)
        return Relation(source, alias, columns, outside.order, in_order=outside.in_order, labels=self.labels)

    def require_values(self) -> None:
        """For a query whose rows are compared with each other."""
        for column in self.columns:
            if column.withheld:
                raise column.withheld()

    @property
    def _keys(self) -> list[Key]:
        return [] if self.at_most_one_row else distinct_keys(self.order)


def packed(keys: Sequence[Key]) -> str:
    """One BLOB that sorts as the keys do."""
    terms = ", ".join(f"{key.sql}, '{key.direction}'" for key in keys)
    return f"create_sort_key({terms})" if keys else "''::BLOB"
