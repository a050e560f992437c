"""What names mean at one place in a query."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from sqlglot import exp

from agentlake_engine.dialects.base import Scope, Translation
from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.types import Type
from agentlake_engine.dialects.pond.values import Value
from agentlake_engine.errors import QueryError
from agentlake_engine.schema.catalog import new_names
from agentlake_engine.sql.text import identifier
from agentlake_engine.store.manifest import Table


class Column(NamedTuple):
    name: str
    type: Type
    #: Its name in the translation. DuckDB needs one that is unique whatever the case.
    stored_as: str
    #: How a query over this one names it, if a subquery without an alias passes on a table's column.
    label: str = ""


class Relation(NamedTuple):
    """A translated query or table."""

    sql: str
    columns: list[Column]
    #: A table's further columns, which are there only when named.
    by_name: Sequence[Column] = ()


class Field(NamedTuple):
    """A column as a FROM clause offers it."""

    table: str | None
    name: str
    value: Value
    in_star: bool = True
    #: False for the second copy of a USING column, which only its table's name reaches.
    bare: bool = True
    by_name: bool = False


def name_columns(pairs: Sequence[tuple[str, Type]]) -> list[Column]:
    columns: dict[str, Column] = {}
    for position, (name, kind) in enumerate(pairs):
        stored_as = name if name.isprintable() and name.lower() not in ("", *columns) else f"#{position}"
        columns[stored_as.lower()] = Column(name, kind, stored_as)
    return list(columns.values())


@dataclass(frozen=True)
class PondStatement:
    """What all parts of one statement share."""

    scope: Scope
    params: Mapping[str, Any]
    #: Queries and expressions hold each other, so each reaches the other's translation through these.
    translate_query: Callable[[exp.Expr, "Namespace"], Relation]
    translate_expression: Callable[[exp.Expr, "Namespace"], Value]
    serials: Iterator[int] = field(default_factory=count)
    #: The tables named so far, for the hint of an unknown column.
    tables: list[Table] = field(default_factory=list)
    #: A column that is there by name yields to an alias or an outer query's column, unless its name is one of these.
    new_names: set[str] = field(default_factory=set)

    def resolve(self, schema: str | None, name: str) -> Relation:
        table = self.scope.resolve(schema, name)
        self.tables.append(table)
        columns = name_columns([(column.name, types.from_duckdb(column.type)) for column in table.visible_columns])
        by_name = name_columns([(each.name, types.from_duckdb(each.type)) for each in table.columns if each.by_name])
        self.new_names.update(new_names([table]))
        return Relation(f"{identifier(table.schema)}.{identifier(table.name)}", columns, by_name)

    def describe(self, sql: str) -> list[Column]:
        """Asks DuckDB for the columns of something that DataFusion does not have."""
        return name_columns([(name, types.from_duckdb(kind)) for name, kind in self.scope.describe(Translation(sql))])

    def type_of(self, write: Callable[[list[Value]], str], values: list[Value]) -> Type:
        """Asks DuckDB for the type of the expression that ``write`` makes of the values."""
        stand_ins = [
            value if value.constant is not None else Value(f"_{slot}", value.type) for slot, value in enumerate(values)
        ]
        nulls = "".join(f", NULL::{value.type.sql} AS _{slot}" for slot, value in enumerate(values))
        return self.describe(f"SELECT {write(stand_ins)} FROM (SELECT 1{nulls})")[0].type


@dataclass(frozen=True)
class Namespace:
    statement: PondStatement
    ctes: Mapping[str, Relation] = field(default_factory=dict)
    fields: Sequence[Field] = ()
    #: The select list, by name. ORDER BY looks here before the fields; other clauses look here after them.
    aliases: Mapping[str, Value] = field(default_factory=dict)
    aliases_first: bool = False
    windows: Mapping[str, exp.Expr] = field(default_factory=dict)
    outer: "Namespace | None" = None

    def translate(self, node: exp.Expr) -> Value:
        return self.statement.translate_expression(node, self)

    def subquery(self, node: exp.Expr) -> Relation:
        return self.statement.translate_query(node, Namespace(self.statement, self.ctes, outer=self))

    def find(self, table: str | None, name: str) -> Value | None:
        alias = None if table else self.aliases.get(name)
        if alias and self.aliases_first:
            return alias
        is_new = name.lower() in self.statement.new_names
        found = self.find_field(table, name, outward=True, by_name=is_new)
        if not (found or alias) and (found := self.find_field(table, name, outward=True)):
            self.statement.new_names.add(name.lower())
        return found.value if found else alias

    def find_field(self, table: str | None, name: str, *, outward: bool = False, by_name: bool = True) -> Field | None:
        reached = [field for field in self.fields if (field.table == table if table else field.bare)]
        found = [field for field in reached if field.name == name and not field.by_name]
        # Source tables keep their own spelling, which an unquoted name could not reach otherwise.
        found = found or [field for field in reached if field.name.lower() == name.lower()]
        found = [field for field in found if not field.by_name] or (found if by_name else [])
        if len({field.table for field in found}) > 1:
            choices = " or ".join(f"{field.table}.{name}" for field in found)
            raise QueryError(f"the column name {name} is ambiguous", hint=f"Write {choices}.")
        if not found and outward and self.outer:
            return self.outer.find_field(table, name, outward=True, by_name=by_name)
        return found[0] if found else None

    def has_table(self, table: str | None) -> bool:
        here = any(field.table == table for field in self.fields)
        return here or (self.outer is not None and self.outer.has_table(table))

    def from_table_on(self, path: list[str]) -> list[str]:
        """A column's path without the catalog and schema that may stand before its table."""
        return next((path[place:] for place, part in enumerate(path[:-1]) if self.has_table(part)), path)

    def offer(self, table: str | None, columns: Sequence[Column]) -> tuple[str, list[Field]]:
        """The alias that a relation gets in the translation, and its fields."""
        hides_outer = self.outer is not None and self.outer.has_table(table)
        alias = identifier(table if table and not hides_outer else f"#{next(self.statement.serials)}")

        def label_of(name: str, inherited: str) -> str:
            return f"{table}.{name}" if table else inherited or name

        return alias, [
            Field(table, name, Value(f"{alias}.{identifier(stored_as)}", kind, label_of(name, label), plain=True))
            for name, kind, stored_as, label in columns
        ]
