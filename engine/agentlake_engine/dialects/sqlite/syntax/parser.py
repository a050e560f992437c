"""Queries. The parser is lenient, since SQLite itself judges the statement afterwards."""

from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.syntax.expression_parser import SELECT_STARTS, ExpressionParser
from agentlake_engine.dialects.sqlite.syntax.tokens import Token
from agentlake_engine.sql.text import folded_name

_JOIN_WORDS = ("NATURAL", "LEFT", "RIGHT", "FULL", "OUTER", "INNER", "CROSS")


class Parser(ExpressionParser):
    def statement(self) -> tree.Select:
        select = self.select()
        return select if self.token.kind == "end" else self.fail()

    def select(self) -> tree.Select:
        first_source = len(self.outline.sources)
        select = tree.Select([])
        if self.take("WITH"):
            self.take("RECURSIVE")
            select.ctes += self.series(self._cte)
        while True:
            first_qualifier = len(self.outline.qualifiers)
            select.arms.append(arm := self._arm())
            if self.token.key not in ("UNION", "INTERSECT", "EXCEPT"):
                break
            self._link_qualifiers(arm, first_qualifier)
            select.operators.append("UNION ALL" if self.take("UNION", "ALL") else self.advance().key)
        select.order = self.order_by()
        for arm in reversed(select.arms):
            self._link_qualifiers(arm, first_qualifier)
        self._limit(select)
        ctes = {folded_name(cte.name): cte for cte in select.ctes}
        for source in self.outline.sources[first_source:]:
            if source.cte is None and source.schema is None and source.select is None:
                source.cte = ctes.get(folded_name(source.name))
        return select

    def whole_table(self) -> tree.Select:
        source = self._named_source(self.token.start)
        source.alias_start = source.end = self.peek(-1).end
        source.aliasable = False
        self.outline.sources.append(source)
        return tree.Select([tree.Core([tree.Item(None)], sources=[source])])

    def note_qualifier(self, start: int, table: Token) -> None:
        self.outline.qualifiers.append(tree.Qualifier(start, table))

    def _link_qualifiers(self, arm: tree.Core | tree.Values, first: int) -> None:
        if isinstance(arm, tree.Core):
            members = [member for source in arm.sources for member in source.members()]
            named = {folded_name(member.alias or member.name): member for member in members}
            for qualifier in self.outline.qualifiers[first:]:
                qualifier.source = qualifier.source or named.get(folded_name(qualifier.table.content))

    def _cte(self) -> tree.Cte:
        name = self.name()
        columns = self.enclosed(self.name) if self.token.key == "(" else ()
        self.expect("AS")
        self.take("NOT")
        self.take("MATERIALIZED")
        self.expect("(")
        select = self.select()
        self.expect(")")
        return tree.Cte(name, columns, select)

    def _limit(self, select: tree.Select) -> None:
        if self.take("LIMIT"):
            select.limit = self.expression()
            if self.take("OFFSET"):
                select.offset = self.expression()
            elif self.take(","):
                select.offset, select.limit = select.limit, self.expression()

    def _arm(self) -> tree.Core | tree.Values:
        if self.take("VALUES"):
            return tree.Values(self.series(lambda: self.enclosed(self.expression)))
        self.expect("SELECT")
        core = tree.Core(distinct=not self.take("ALL") and self.take("DISTINCT"))
        core.items += self.series(self._item)
        if self.take("FROM"):
            core.sources = self._sources()
        if self.take("WHERE"):
            core.where = self.expression()
        if self.take("GROUP", "BY"):
            core.group = self.series(self.expression)
        if self.take("HAVING"):
            core.having = self.expression()
        if self.take("WINDOW"):
            core.windows = dict(self.series(self._named_window))
        return core

    def _named_window(self) -> tuple[str, tree.Window]:
        name = folded_name(self.name())
        self.expect("AS")
        return name, self.window()

    def _item(self) -> tree.Item:
        first = self.token
        if self.take("*"):
            return tree.Item(None)
        if (self.peek(1).key, self.peek(2).key) == (".", "*"):
            self.position += 3
            self.note_qualifier(first.start, first)
            return tree.Item(None, table=first.content)
        expression = self.expression()
        text = self.sql[first.start : self.token.start].rstrip()
        return tree.Item(expression, self._alias(), text)

    def _alias(self) -> str | None:
        if self.take("AS"):
            return self.name()
        starts_clause = self.token.key == "WINDOW" and self.peek(2).key == "AS"
        if self.at_name() and self.token.key not in (*_JOIN_WORDS, "INDEXED") and not starts_clause:
            return self.name()
        return None

    def _sources(self) -> list[tree.Source]:
        sources = [self._source()]
        while self.token.key in (",", "JOIN", *_JOIN_WORDS):
            words = []
            while (word := self.advance().key) not in (",", "JOIN"):
                words.append(word)
            source = self._source()
            source.join = next((word for word in words if word in ("LEFT", "RIGHT", "FULL")), "INNER")
            source.natural = "NATURAL" in words
            if self.take("ON"):
                source.on = self.expression()
            elif self.take("USING"):
                start, source.using = self.peek(-1).start, self.enclosed(self.name)
                self.outline.usings.append((start, self.peek(-1).end, source.using))
            sources.append(source)
        return sources

    def _source(self) -> tree.Source:
        start = self.token.start
        if not self.take("("):
            source = self._named_source(start)
        elif self.token.key in SELECT_STARTS:
            source = tree.Source(select=self.select(), start=start)
            self.expect(")")
        else:
            nested = self._sources()
            self.expect(")")
            source = nested[0] if len(nested) == 1 else tree.Source(nested=nested)
            source.alias = self._alias() or source.alias
            return source
        source.alias_start = self.peek(-1).end
        source.alias = self._alias()
        source.end = self.peek(-1).end
        if self.take("INDEXED", "BY"):
            self.name()
        self.take("NOT", "INDEXED")
        self.outline.sources.append(source)
        return source

    def _named_source(self, start: int) -> tree.Source:
        source = tree.Source(self.name(), start=start)
        if self.take("."):
            source.schema, source.name = source.name, self.name()
        if self.token.key == "(":
            source.arguments = self.enclosed(self.expression)
        return source
