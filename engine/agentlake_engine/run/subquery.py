"""The guard's second layer: a planned statement only ever runs as a subquery, where nothing can write."""

from collections.abc import Sequence
from dataclasses import dataclass

import duckdb
from duckdb.sqltypes import DuckDBPyType

from agentlake_engine.plan.plans import Plan
from agentlake_engine.run.database import Database
from agentlake_engine.run.values import Render, for_columns, for_python, iso_duration
from agentlake_engine.sql.text import folded_name, identifier


@dataclass(frozen=True)
class Subquery:
    plan: Plan
    names: Sequence[str]
    type_names: Sequence[str]
    database: Database

    def select(self, expressions: Sequence[str], limit: int | None = None, names: Sequence[str] | None = None) -> str:
        """A query for expressions over the result's columns, which :meth:`values` names by position."""
        if names is not None:
            aliases = map(identifier, distinct_names(names))
            expressions = [f"{expression} AS {alias}" for expression, alias in zip(expressions, aliases, strict=True)]
        rows = f"({self.plan.body}\n) AS result({', '.join(self.values())})"
        query = f"{self.plan.prelude} SELECT {', '.join(expressions)} FROM {rows}"
        return query if limit is None else f"{query} LIMIT {limit:d}"

    def values(self) -> list[str]:
        return [f"c{position}" for position in range(len(self.names))]

    def for_python(self, cursor: duckdb.DuckDBPyConnection) -> list[str]:
        if not any("INTERVAL" in name for name in self.type_names):
            return self.values()
        return list(map(for_python, self.values(), self.types(cursor)))

    def types(self, cursor: duckdb.DuckDBPyConnection) -> list[DuckDBPyType]:
        parsed = {name: cursor.sqltype(name) for name in set(self.type_names)}
        return [parsed[name] for name in self.type_names]

    def rendered(self, cursor: duckdb.DuckDBPyConnection, render: Render) -> list[str]:
        def column(value: str, kind: DuckDBPyType) -> str:
            if self.database.dialect.json_as_text and str(kind) == "JSON":
                return render(f"{value}::VARCHAR", cursor.sqltype("VARCHAR"))
            if self.database.dialect.iso_durations and kind.id == "interval" and render is not for_columns:
                return render(iso_duration(value), cursor.sqltype("VARCHAR"))
            return render(value, kind)

        return list(map(column, self.values(), self.types(cursor)))

    def run(self, cursor: duckdb.DuckDBPyConnection, sql: str) -> duckdb.DuckDBPyConnection:
        return cursor.execute(self.database.parsed(cursor, sql), self.plan.params)

    def count(self, cursor: duckdb.DuckDBPyConnection) -> int:
        total: int = self.run(cursor, self.select(["count(*)"])).fetchall()[0][0]
        return total


def distinct_names(names: Sequence[str]) -> list[str]:
    """For formats in which a column is found by its name: a repeated ``id`` becomes ``id_1``."""
    reserved = set(map(folded_name, names))
    taken: set[str] = set()
    chosen = []
    for name in names:
        candidate, number = name, 0
        while not candidate or folded_name(candidate) in taken or (number and folded_name(candidate) in reserved):
            number += 1
            candidate = f"{name}_{number}"
        taken.add(folded_name(candidate))
        chosen.append(candidate)
    return chosen
