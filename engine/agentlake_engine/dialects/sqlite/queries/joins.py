"""FROM: its relations, and the joins between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import holds
from agentlake_engine.dialects.sqlite.operators.choices import coalesce
from agentlake_engine.dialects.sqlite.operators.comparisons import compare
from agentlake_engine.dialects.sqlite.queries.constant_rows import rows_query
from agentlake_engine.dialects.sqlite.queries.json_tables import json_table
from agentlake_engine.dialects.sqlite.queries.tables import stored_table
from agentlake_engine.dialects.sqlite.replica.check import is_json_table
from agentlake_engine.dialects.sqlite.rows import Column, Relation, Selection, where
from agentlake_engine.dialects.sqlite.syntax.tree import Expression, Name, Source, operands
from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.errors import QueryError
from agentlake_engine.sql.text import folded_name


@dataclass
class From:
    sources: Sequence[Source]
    #: Of the query around this one.
    outer: Context
    relations: dict[Source, Relation] = field(default_factory=dict)
    joined: dict[str, Column] = field(default_factory=dict)
    _equalities: dict[Source, list[Value]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._add(self.sources)

    def context(self) -> Context:
        return Context(self.outer.statement, self.outer, list(self.relations.values()), self.joined)

    def selection(self, context: Context, clause: Expression | None) -> Selection:
        """An inner join's condition may name any relation, so it joins the WHERE if no right join forbids that."""
        movable = all(source.join in ("INNER", "LEFT") for source in self.sources)
        moved = [source for source in self.sources if movable and source.join == "INNER"]
        clauses = [*(source.on for source in moved), clause]
        pending = [_condition(each, context) for written in clauses for each in operands(written, "AND")]
        conditions = [*self._unnest(pending, context), *(test for each in moved for test in self._equalities[each])]
        tables = f"FROM {self._joins(self.sources, context, moved)}" if self.sources else ""
        return Selection(tables, conditions)

    def _unnest(self, conditions: list[tuple[Value, list[Column]]], context: Context) -> list[Value]:
        """Adds each hosted json_each to the first relation, and gives the conditions that are left.

        As in SQLite, a condition is tested as soon as it can be, so json_each never sees a row that it rules out.
        """
        for place, relation in enumerate(context.relations):
            if relation.unnested:
                host = context.relations[0]
                known = {id(column) for each in context.relations[:place] for column in each.columns.values()}
                early = [test for test, used in conditions if used and known.issuperset(map(id, used))]
                conditions = [condition for condition in conditions if condition[0] not in early]
                host.sql = f"(SELECT *, {relation.unnested} FROM {host.sql} AS {host.alias}{where(map(holds, early))})"
        return [test for test, _ in conditions]

    def _add(self, sources: Sequence[Source]) -> list[Relation]:
        added: list[Relation] = []
        for source in sources:
            if source.nested:
                right = self._add(source.nested)
            else:
                right = [relation := self._relation(source)]
                relation.name = folded_name(source.alias or source.name)
                relation.labels = (source.label, *relation.labels)
                self.relations[source] = relation
            self._equalities[source] = [
                self._merge(name, source, added, right) for name in _shared(source, added, right)
            ]
            added += right
        return added

    def _relation(self, source: Source) -> Relation:
        statement = self.outer.statement
        if source.cte:
            return statement.cte_readers[source.cte](source.cte)
        if is_json_table(source):
            return json_table(source, self.context(), self._host(source))
        if source in statement.checked.tables:
            return stored_table(source, statement)
        if source.select:
            query = self.outer.query(source.select)
        else:
            query = rows_query(statement.checked.catalog_rows(source), statement.alias())
        return query.as_relation(f"({query.as_table()})", statement.alias())

    def _host(self, source: Source) -> Relation | None:
        """The only relation before this one, if no outer join is involved."""
        hosts = [relation for relation in self.relations.values() if relation.sql]
        plain = all(each.join in ("INNER", "LEFT") and not each.nested for each in self.sources)
        return hosts[0] if len(hosts) == 1 and plain and source.join == "INNER" else None

    def _merge(self, name: str, source: Source, left: list[Relation], right: list[Relation]) -> Value:
        """Makes one column of those that USING names, and gives the condition."""
        sides = (Context(self.outer.statement, None, left, self.joined), Context(self.outer.statement, None, right))
        one, other = (side.column(Name(name)) for side in sides)
        if not (one and other):
            raise QueryError(f"cannot join using column {name} - column not present in both tables")
        for column in (one, other):
            if column.withheld:
                raise column.withheld()
        merged = {"RIGHT": other.value, "FULL": coalesce(one.value, other.value)}.get(source.join, one.value)
        self.joined[folded_name(name)] = replace(one, value=merged)
        if not one.by_name:
            next(each for each in right if folded_name(name) in each.columns).merged.add(folded_name(name))
        return compare("=", one.value, other.value)

    def _joins(self, sources: Sequence[Source], context: Context, moved: Sequence[Source]) -> str:
        text = ""
        for source in sources:
            if source.nested:
                member = f"({self._joins(source.nested, context, [])})"
            elif (relation := self.relations[source]).unnested:
                continue
            else:
                member = f"{relation.sql} AS {relation.alias}"
            if not text:
                text = member
            elif source in moved:
                text += f" CROSS JOIN {member}"
            else:
                conditions = self._equalities[source] + ([context.value(source.on)] if source.on else [])
                text += f" {source.join} JOIN {member} ON {' AND '.join(map(holds, conditions)) or 'true'}"
        return text


def _condition(expression: Expression, context: Context) -> tuple[Value, list[Column]]:
    """Its value, and the columns of this query that it reads."""
    before = len(context.used)
    return context.value(expression), context.used[before:]


def _shared(source: Source, left: list[Relation], right: list[Relation]) -> Sequence[str]:
    if not source.natural:
        return source.using
    before, after = (
        [name for relation in side for name, column in relation.columns.items() if not column.hidden]
        for side in (left, right)
    )
    return [name for name in dict.fromkeys(after) if name in before]
