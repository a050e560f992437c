"""Finds the tables and columns whose values can show in a view or a virtual table. In doubt, it names too many."""

import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise, takewhile

from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import SchemaEntry
from agentlake_ingest.mirror.catalog import Relation, UnreadableError, module_of, own_faults, shadow_owners
from agentlake_ingest.mirror.ddl import items, quote, words

#: A folded table and column. The column is empty where only the table's rows count.
Origin = tuple[str, str]

#: A subquery's column gets such a name only by having it written out. Others, like ``column1``, SQLite can make up.
_WRITTEN_NAME = re.compile(r"(?!column\d)[^\W\d]\w*")
_CLOCK_WORDS = {"now", "current_date", "current_time", "current_timestamp"}
_TIME_FUNCTIONS = ("date", "datetime", "julianday", "strftime", "time", "unixepoch")
#: Chance, the time zone, and what SQLite says of itself and its file.
_VOLATILE = re.compile(r"random(blob)?|localtime|utc|subsec(ond)?|dbstat|bytecode|tables_used|pragma_.*|sqlite_.*")


class Lineage:
    def __init__(
        self,
        database: sqlite3.Connection,
        relations: list[Relation],
        triggers: Sequence[SchemaEntry],
        full_text_copies: Mapping[str, str],
    ) -> None:
        self._database, self._triggers, self._copies = database, triggers, full_text_copies
        self._relations = {folded_name(relation.name): relation for relation in relations}
        #: For each shadow table, its virtual table.
        self.owners = shadow_owners(relations)
        self._origins = {name: set(self._find(relation)) for name, relation in self._relations.items()}

    def origins(self, relation: str) -> set[Origin]:
        return self._origins[folded_name(relation)]

    def made_from(self, tables: Collection[str]) -> set[str]:
        """The folded names of the views and virtual tables that show values of those tables, at any remove."""
        given, found = set(map(folded_name, tables)), set[str]()
        reads = {name: {table for table, _ in origins} for name, origins in self._origins.items() if origins}
        while new := {name for name, read in reads.items() if read & (given | found)} - found:
            found |= new
        return found

    def dependencies(self, sql: str) -> list[Relation] | None:
        """The relations on which a query depends, at any remove. None if it may give other rows although they stay."""
        found: dict[str, Relation] = {}
        waiting = [words(sql)]
        while waiting:
            if _is_volatile(tokens := waiting.pop()):
                return None
            # A virtual table's arguments are read as a list of tables.
            for name in (self._relations.keys() & _table_names(tokens)) - found.keys():
                relation = found[name] = self._relations[name]
                if relation.kind == "view":
                    waiting.append(words(relation.sql))
                elif relation.kind == "virtual":
                    shadows = [folded_name(table) for table, owner in self.owners.items() if owner == relation.name]
                    waiting.append([each for word in (*words(relation.sql), *shadows) for each in (",", word)])
        return [found[name] for name in sorted(found)]

    def content_of(self, relation: Relation) -> Relation | None:
        """The table whose rows a full-text table shows, under the same rowids."""
        if relation.kind != "virtual" or module_of(relation.sql) != "fts5":
            return None
        options = _options(relation)
        content = self._relations.get(options.get("content", f"{folded_name(relation.name)}_content"))
        if content is None or content.kind != "table" or content.rowid != "rowid":
            return None
        same_rowids = options.get("content_rowid", "rowid") in ("rowid", folded_name(content.rowid_alias or "rowid"))
        return content if same_rowids else None

    def _find(self, relation: Relation) -> Iterator[Origin]:
        if relation.kind == "view":
            yield from self._of_view(relation)
        elif relation.kind == "virtual":
            yield from self._of_virtual(relation)
        elif owner := self.owners.get(relation.name):
            yield from self._whole(folded_name(owner))

    def _of_view(self, view: Relation) -> Iterator[Origin]:
        read = self._authorized(view)
        for tokens in self._definitions(view):
            read.update(self._joined(tokens))
            # A full-text query, also in the form of a call, can ask about any column.
            called = {name for name, following in pairwise(tokens) if following == "(" or "match" in tokens}
            read.update((name, "*") for name in called if self._is(name, "virtual"))
        yield from read
        for table, column in read:
            # Through a hidden column, `highlight` and `snippet` give the text of any other.
            if self._is(table, "virtual") and column and not self._relations[table].column(column):
                yield from self._whole(table)

    def _authorized(self, view: Relation) -> set[Origin]:
        """What SQLite asks permission to read, through other views too."""
        read = set()

        def record(action: int, table: str | None, column: str | None, *_: str | None) -> int:
            if action == sqlite3.SQLITE_READ:
                read.add((folded_name(table or ""), folded_name(column or "")))
            return sqlite3.SQLITE_OK

        self._database.set_authorizer(record)
        try:
            with suppress(UnreadableError), own_faults():
                self._database.execute(f"EXPLAIN SELECT * FROM {quote(view.name)}").close()
        finally:
            self._database.set_authorizer(None)
        return read

    def _definitions(self, view: Relation) -> Iterator[list[str]]:
        """The words of the view, and of each view that it may read."""
        waiting, seen = [view], {folded_name(view.name)}
        while waiting:
            yield (tokens := words(waiting.pop().sql))
            new = {name for name in _table_names(tokens) if self._is(name, "view")} - seen
            seen |= new
            waiting += (self._relations[name] for name in new)

    def _joined(self, tokens: list[str]) -> Iterator[Origin]:
        """SQLite asks no permission for the columns of USING and NATURAL, though a FULL JOIN gives their values."""
        if "using" not in tokens and "natural" not in tokens:
            return
        tables = _table_names(tokens)
        columns = {table: self._columns(table) for table in tables}
        shared = {name for at, word in enumerate(tokens) if word == "using" for name in _listed(tokens, at + 2)}
        if "natural" in tokens:
            holders = Counter(name for table in tables for name in columns[table])
            shared |= {name for name in holders if holders[name] > 1 or name in tokens}
            shared |= {name for name in holders if not _WRITTEN_NAME.fullmatch(name)}
        yield from ((table, name) for table, names in columns.items() for name in names if name in shared)

    def _columns(self, table: str) -> list[str]:
        """Also those of a table-valued function, and none of any other word."""
        with suppress(UnreadableError), own_faults():
            found = self._database.execute("SELECT name FROM pragma_table_xinfo(?)", [table]).fetchall()
            return [folded_name(name) for (name,) in found]
        return []

    def _of_virtual(self, relation: Relation) -> Iterator[Origin]:
        name, module = folded_name(relation.name), module_of(relation.sql)
        options = _options(relation)
        columns = [folded_name(column.name) for column in relation.columns]
        columns += [options[option] for option in ("content_rowid", "languageid") if option in options]
        copied = {options.get("content"), self._copies.get(name) or self._namesake(name)} - {name}
        yield module, ""
        yield from ((table, column) for table in copied if table for column in columns)
        if module in ("fts5vocab", "fts4aux"):
            yield from (origin for item in items(relation.sql) for word in item.words for origin in self._whole(word))
        yield from self._filled(name)

    def _namesake(self, name: str) -> str | None:
        """An application that fills a full-text table itself calls it ``notes_fts``, ``search_notes`` or the like."""
        tables = (table for table in self._relations if name.startswith(f"{table}_") or name.endswith(f"_{table}"))
        return max(tables, key=len, default=None)

    def _filled(self, name: str) -> Iterator[Origin]:
        """What triggers may write to a table, also by way of a view that has triggers of its own."""
        waiting, seen = [name], {name}
        while waiting:
            target = waiting.pop()
            for trigger in self._triggers:
                tokens, owner = words(trigger.sql or ""), folded_name(trigger.tbl_name)
                if target not in tokens:
                    continue
                takes_all = "natural" in tokens or any(
                    word == "*" and before in ("select", "distinct", "all", ",", ".")
                    for before, word in pairwise(tokens)
                )
                for table in (self._relations.keys() & tokens) - {name}:
                    yield from self._whole(table) if takes_all else ((table, word) for word in tokens)
                    if (alias := self._relations[table].rowid_alias) and {"rowid", "_rowid_", "oid"} & set(tokens):
                        yield table, folded_name(alias)
                if self._is(owner, "view") and owner not in seen:
                    seen.add(owner)
                    waiting.append(owner)

    def _whole(self, table: str) -> Iterator[Origin]:
        if relation := self._relations.get(table):
            yield table, ""
            yield from ((table, folded_name(column.name)) for column in relation.columns)

    def _is(self, name: str, kind: str) -> bool:
        return name in self._relations and self._relations[name].kind == kind


def _options(virtual: Relation) -> dict[str, str]:
    return {item.words[0]: item.words[-1] for item in items(virtual.sql) if item.words[1:2] == ["="]}


def reads_clock(tokens: Sequence[str]) -> bool:
    """A function of time that is given no time takes the present."""
    calls = ((word, tokens[at + 1 : at + 4]) for at, word in enumerate(tokens) if word in _TIME_FUNCTIONS)
    return not _CLOCK_WORDS.isdisjoint(tokens) or any(
        following[:1] == ["("] and ")" in following[1 : 3 if word == "strftime" else 2] for word, following in calls
    )


def _is_volatile(tokens: Sequence[str]) -> bool:
    return reads_clock(tokens) or any(map(_VOLATILE.fullmatch, tokens))


def _table_names(tokens: Sequence[str]) -> list[str]:
    """Each word that stands where a table's name can, as often as it does."""
    places = zip(tokens, tokens[1:], [*tokens[2:], ""], strict=False)
    return [word for before, word, after in places if before in ("from", "join", "in", ",", "(", ".") and after != "."]


def _listed(tokens: Sequence[str], start: int) -> Iterator[str]:
    """The names of a list in parentheses, whose first is at ``start``."""
    ends = takewhile(lambda at: at == start or tokens[at - 1] == ",", range(start, len(tokens), 2))
    return (tokens[at] for at in ends)
