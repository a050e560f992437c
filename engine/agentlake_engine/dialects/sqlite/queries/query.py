"""A translated SELECT, kept apart from its select list so that a caller can ask for its values in any form."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agentlake_engine.dialects.sqlite.context import Column, Key, Relation, SqliteStatement, distinct_keys, order_by
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.sql.text import folded_name


@dataclass(frozen=True)
class Query:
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

    def read_from(self, source: str, alias: str) -> "Query":
        """The same rows, from a subquery or CTE that holds ``as_table``."""
        columns = [replace(each, value=each.value.at(f"{alias}.c{place}")) for place, each in enumerate(self.columns)]
        order = [key._replace(sql=f"{alias}.c{place}") for place, key in enumerate(self._keys, len(columns))]
        in_order = self.in_order and (self.streams or not self.limit)
        return Query(columns, f"FROM {source} AS {alias}", order, in_order, False, self.at_most_one_row, self.labels)

    def wrapped(self, statement: SqliteStatement) -> "Query":
        return self.read_from(f"({self.as_table()})", statement.alias())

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
