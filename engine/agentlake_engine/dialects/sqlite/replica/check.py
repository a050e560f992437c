"""Has SQLite judge and plan a query.

The query is respelled for the replica: tables that it lacks get stand-ins, and for the plan every source gets a label
of its own, by which its loop can be recognised.
"""

import sqlite3
from collections.abc import Sequence

from agentlake_engine.dialects.base import Scope
from agentlake_engine.dialects.sqlite.replica import catalog
from agentlake_engine.dialects.sqlite.replica.database import (
    Declaration,
    Rows,
    column_definitions,
    is_harmless,
    refusal,
)
from agentlake_engine.dialects.sqlite.replica.loops import JoinOrder, read_plan
from agentlake_engine.dialects.sqlite.replica.sources import as_error, described_source, refused_full_text, replica_of
from agentlake_engine.dialects.sqlite.syntax.cursor import Cursor
from agentlake_engine.dialects.sqlite.syntax.parameters import respell
from agentlake_engine.dialects.sqlite.syntax.tree import Literal, Scalar, Source
from agentlake_engine.dialects.sqlite.values import constant
from agentlake_engine.errors import QueryError, UnsupportedError
from agentlake_engine.schema.catalog import new_names
from agentlake_engine.sql.references import RANKING_FUNCTIONS, SEARCH_FUNCTIONS
from agentlake_engine.sql.text import folded_name, identifier, literal
from agentlake_engine.store.manifest import CORE, Table

ROWID_NAMES = ("rowid", "_rowid_", "oid")

_MASTERS = ("sqlite_master", "sqlite_schema", "sqlite_temp_master", "sqlite_temp_schema")


def is_json_table(source: Source) -> bool:
    return source.arguments is not None and folded_name(source.name) in ("json_each", "json_tree")


def _is_catalog(source: Source) -> bool:
    return folded_name(source.name) in _MASTERS or folded_name(source.name).startswith("pragma_")


class Checked:
    """A parsed query that SQLite accepts, and what its names mean."""

    def __init__(self, parsed: Cursor, scope: Scope) -> None:
        self.manifest = scope.manifest
        self.json_kinds = scope.json_kinds
        self.describe = scope.describe
        self.tables: dict[Source, Table] = {}
        #: The arguments of ``fts`` and ``contains_tokens``.
        self.searches: dict[Source, tuple[str, str]] = {}
        self._parsed = parsed
        self._scope = scope
        self._catalogs: list[Source] = []
        for source in parsed.outline.sources:
            if not (source.cte or source.select or is_json_table(source)):
                self._resolve(source)
        schemas = (table.schema for table in self.tables.values() if table.schema != CORE and table.kind != "file")
        self._source = described_source(self._catalogs[0].schema, scope) if self._catalogs else next(schemas, None)
        self._replica = replica_of(self._source, scope)
        self._spellings = {source: self._catalog_spelling(source) for source in self._catalogs}
        self._stand_ins = catalog.mentioned_tables(parsed.tokens, self._replica, scope) if self._catalogs else {}
        for source, table in self.tables.items():
            self._spellings[source] = self._table_spelling(source, table)
        #: The names that SQLite has not judged, since the replica's tables lack the columns that are there by name.
        self.unjudged: set[str] = set()
        #: Such a column yields to an alias, a string or an outer query's column, unless its name is one of these.
        self.new_names = new_names(self.tables.values())
        self.plan = self._judge()

    def declaration(self, table: Table) -> Declaration:
        if table.schema == CORE or table.kind in ("helper", "file"):
            return Declaration()
        return replica_of(table.schema, self._scope).declaration(table.name)

    def mentioned_columns(self, source: Source) -> set[str]:
        """The folded names, and ``*``, that may mean a column of this source."""
        tokens = self._parsed.tokens
        others = {each.table for each in self._parsed.outline.qualifiers if each.source is not source}
        return {
            folded_name(token.content)
            for qualifier, before, token in zip([tokens[0], *tokens], tokens, tokens[1:], strict=False)
            if not (before.key == "." and qualifier in others)
            and (token.key != "*" or before.key in ("SELECT", "DISTINCT", ",", "."))
        }

    def answer(self) -> Rows | None:
        """The result of a query that reads the catalog alone, unless this SQLite lacks something that it needs."""
        if self.tables or not self._catalogs or self._parsed.outline.recent:
            return None
        try:
            return self._run(*self._respelled(labelled=False))
        except sqlite3.Error:
            return None

    def catalog_rows(self, source: Source) -> Rows:
        arguments = [argument.value for argument in source.arguments or () if isinstance(argument, Literal)]
        if len(arguments) < len(source.arguments or ()):
            raise UnsupportedError(
                f"{source.name}() takes a column only in a short query that reads the catalog alone",
                hint="Ask for the names first, and then for the data.",
            )
        name = self._spellings[source] or f"{identifier(source.name)}({', '.join('?' * len(arguments))})"
        try:
            return self._run(f"SELECT * FROM {name}", arguments)
        except sqlite3.Error as error:
            raise as_error(error, [], self._scope) from error

    def _resolve(self, source: Source) -> None:
        if _is_catalog(source):
            self._catalogs.append(source)
        elif source.arguments is not None and folded_name(source.name) in SEARCH_FUNCTIONS:
            texts = [
                each.value for each in source.arguments if isinstance(each, Literal) and isinstance(each.value, str)
            ]
            if len(texts) != 2 or len(source.arguments) != 2:
                raise QueryError(f"in FROM, {source.name}() takes two strings: a table's name, and what to look for")
            schema, _, name = texts[0].rpartition(".")
            self.tables[source], self.searches[source] = self._scope.resolve(schema or None, name), (texts[0], texts[1])
        elif source.arguments is not None and self._parsed.macros.get(folded_name(source.name)) == "table":
            constants = [each.value for each in source.arguments if isinstance(each, Literal)]
            if len(constants) < len(source.arguments):
                raise UnsupportedError(
                    f"the table macro {source.name} takes only literals and parameters here",
                    hint="The duckdb dialect passes it any expression (--dialect duckdb).",
                )
            written = (str(each) if isinstance(each, int) else constant(each).sql for each in constants)
            call = f"{identifier(folded_name(source.name))}({', '.join(written)})"
            self.tables[source] = self._scope.resolve(None, call)
        else:
            self.tables[source] = self._scope.resolve(source.schema, source.name)
            if source.arguments and self.tables[source].kind == "virtual":
                raise refused_full_text()

    def _catalog_spelling(self, source: Source) -> str:
        """What to write for it, or nothing to leave a call as it is."""
        if described_source(source.schema, self._scope) != self._source:
            raise UnsupportedError("a query can read one source's catalog", hint="Ask about each in its own query.")
        if folded_name(source.name) in _MASTERS:
            return "sqlite_temp_master" if folded_name(source.schema or "") == "temp" else source.name
        name = folded_name(source.name).removeprefix("pragma_")
        if name in self._replica.pragmas:
            value = self._replica.pragmas[name]
            return f"(SELECT {literal(value) if isinstance(value, str) else value} AS {name})"
        if not is_harmless(name, None) and isinstance(error := refusal(name, None), UnsupportedError):
            raise error
        return ""

    def _table_spelling(self, source: Source, table: Table) -> str:
        is_own = table.schema == (self._source or CORE) and self._replica.has(table.name)
        if is_own and source.arguments is not None and source not in self.searches:
            return ""
        if is_own and source not in self.searches:
            return f"main.{identifier(table.name)}"
        stored = {folded_name(column.name) for column in table.visible_columns}
        withheld = [identifier(name) for name in self.declaration(table).columns if folded_name(name) not in stored]
        score = ["_score"] if source in self.searches and folded_name(source.name) in RANKING_FUNCTIONS else []
        self._stand_ins[f"{source.label}_table"] = column_definitions(table) + withheld + score
        return f"{source.label}_table"

    def _judge(self) -> JoinOrder:
        for labelled in (True, False):
            sql, values = self._respelled(labelled=labelled)
            try:
                return read_plan(self._run(f"EXPLAIN QUERY PLAN {sql}", values), self._replica)
            except sqlite3.Error as error:
                failure = error
        by_name = {column.name for table in self.tables.values() for column in table.columns if column.by_name}
        if by_name != self.unjudged:
            self.unjudged = by_name
            return self._judge()
        raise as_error(failure, list(self.tables.values()), self._scope)

    def _run(self, sql: str, values: Sequence[Scalar]) -> Rows:
        with self._replica.standing_in(self._stand_ins):
            return self._replica.run(sql, values)

    def _respelled(self, *, labelled: bool) -> tuple[str, list[Scalar]]:
        outline = self._parsed.outline
        edits = [(start, end, " ") for start, end in outline.recent]
        for start, first, last, kind in outline.macros:
            # char() takes any number of arguments, and so can stand for any macro.
            edits += [(start, first, f" {'count' * (kind == 'aggregate')}(char("), (last, last + 1, "))")]
        unjudged = [(start, end) for start, end, name in outline.names if name in self.unjudged]
        edits += [(start, end, " NULL ") for start, end in unjudged]
        for start, end, names in outline.usings if self.unjudged else ():
            kept = ", ".join(identifier(name) for name in names if folded_name(name) not in self.unjudged)
            edits.append((start, end, f" USING ({kept}) " if kept else " ON 1 "))
        for source in outline.sources:
            if spelling := self._spellings.get(source):
                edits.append((source.start, source.alias_start, f" {spelling} "))
            if source.aliasable and (labelled or (spelling and source.alias is None)):
                edits.append(
                    (source.alias_start, source.end, f" AS {source.label if labelled else identifier(source.name)} ")
                )
        for each in (each for each in outline.qualifiers if each.start not in dict(unjudged)):
            spelling = f" {each.source.label}" if labelled and each.source else each.table.text
            edits.append((each.start, each.table.end, spelling))
        return respell(self._parsed.sql, self._parsed.tokens, self._parsed.parameters, edits)
