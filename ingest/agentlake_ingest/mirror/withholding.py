"""Decides what stays out of the store: what the user excluded, credentials, and whatever is made from those."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import suppress

from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import SchemaEntry, Selection, Withheld
from agentlake_ingest.mirror import credentials
from agentlake_ingest.mirror.catalog import Relation, SourceColumn, UnreadableError, columns_read, shadow_owners
from agentlake_ingest.mirror.ddl import items, quote, words
from agentlake_ingest.mirror.platforms import Platform
from agentlake_ingest.mirror.selection import Patterns

EXCLUDED = "excluded from the sync"
NOT_INCLUDED = "not included in the sync"
CREDENTIALS = "holds credentials"
FORGOTTEN = "made from conversations, and so may show a forgotten session"
FLAGGED = "NULL in the rows that are flagged as secret"
EMBEDDED = f"credentials inside its text read {credentials.MASK}"
#: SQLite's own tables that hold samples or pages of all the others.
_RAW_TABLES = ("sqlite_dbpage", "sqlite_stat3", "sqlite_stat4")


class Withholding:
    """What is withheld of each relation, and why."""

    def __init__(
        self,
        database: sqlite3.Connection,
        relations: list[Relation],
        triggers: list[SchemaEntry],
        platform: Platform,
        selection: Selection,
    ) -> None:
        self._database, self._platform, self._triggers = database, platform, triggers
        self._include = Patterns(selection.include or ["*"])
        self._exclude, self._wanted = Patterns(selection.exclude), Patterns(selection.secrets)
        self._relations = {folded_name(relation.name): relation for relation in relations}
        self._owners = shadow_owners(relations)
        self._found: dict[tuple[str, str | None], Withheld] = {}
        for relation in relations:
            self._add(self._by_name(relation))
        # A view may read a full-text table that is filled from a generated column, and so on.
        while self._add(entry for relation in relations for entry in self._by_origin(relation)):
            pass
        # These come last since they do not spread: a view can be included without its tables.
        for relation in relations:
            self._add(self._unselected(relation))

    def of(self, table: str, column: str | None = None) -> Withheld | None:
        return self._found.get((folded_name(table), None if column is None else folded_name(column)))

    def entries(self, relation: Relation) -> list[Withheld]:
        if whole := self.of(relation.name):
            return [whole]
        return [entry for column in relation.columns if (entry := self.of(relation.name, column.name))]

    def made_from(self, tables: Collection[str]) -> set[str]:
        """The folded names of the views and virtual tables that show values of those tables, at any remove."""
        given, found = set(map(folded_name, tables)), set[str]()
        reads = {name: {table for table, _ in self._origins(relation)} for name, relation in self._relations.items()}
        while new := {name for name, read in reads.items() if read & (given | found)} - found:
            found |= new
        return found

    def _add(self, entries: Iterator[Withheld]) -> bool:
        added = False
        for entry in entries:
            known = self.of(entry.table, entry.column)
            if known is None or (known.partly and not entry.partly):
                self._found[folded_name(entry.table), None if entry.column is None else folded_name(entry.column)] = (
                    entry
                )
                added = True
        return added

    def _by_name(self, relation: Relation) -> Iterator[Withheld]:
        table = relation.name
        secret = folded_name(table) in self._platform.secret_tables or credentials.is_secret_table(relation)
        if self._exclude.table(table):
            yield Withheld(table=table, reason=EXCLUDED)
        elif secret and not self._wanted.touches(table, (column.name for column in relation.columns)):
            yield Withheld(table=table, reason=CREDENTIALS)
        for column in relation.columns:
            if self._exclude.column(table, column.name):
                yield Withheld(table=table, column=column.name, reason=EXCLUDED)
            elif not self._wanted.column(table, column.name):
                reason = CREDENTIALS if secret else self._secret_reason(relation, column)
                if reason:
                    yield Withheld(table=table, column=column.name, reason=reason, partly=reason != CREDENTIALS)

    def _secret_reason(self, relation: Relation, column: SourceColumn) -> str | None:
        place = folded_name(f"{relation.name}.{column.name}")
        if place in self._platform.secret_columns or credentials.is_secret_column(relation, column):
            return CREDENTIALS
        if credentials.secret_flags(relation, column):
            return FLAGGED
        if place in self._platform.embedding_columns:
            values = self._database.execute(f"SELECT {quote(column.name)} FROM {quote(relation.name)}")
            if any(credentials.mask_embedded(value) != value for (value,) in values):
                return EMBEDDED
        return None

    def _by_origin(self, relation: Relation) -> Iterator[Withheld]:
        if self.of(relation.name):
            return
        for table, column in sorted(self._origins(relation)):
            if place := self._withheld_place(table, column):
                yield Withheld(table=relation.name, reason=f"made from {place}, which is withheld")
                return
        for generated in relation.columns:
            for word in sorted(generated.mentions - {folded_name(generated.name)}):
                if entry := self.of(relation.name, word):
                    reason = f"generated from {entry.column}, which is withheld"
                    yield Withheld(table=relation.name, column=generated.name, reason=reason)

    def _withheld_place(self, table: str, column: str) -> str | None:
        if table in _RAW_TABLES:
            return table
        entry = self.of(table) or self.of(table, column)
        if entry is None:
            return None
        return entry.table if entry.column is None else f"{entry.table}.{entry.column}"

    def _origins(self, relation: Relation) -> Iterator[tuple[str, str]]:
        """The folded tables and columns whose values may show in the relation."""
        if relation.kind == "view":
            with suppress(UnreadableError):
                yield from columns_read(self._database, relation.name)
        elif relation.kind == "virtual":
            yield from self._virtual_origins(relation)
        elif owner := self._owners.get(relation.name):
            yield from self._whole(folded_name(owner))

    def _virtual_origins(self, relation: Relation) -> Iterator[tuple[str, str]]:
        name = folded_name(relation.name)
        copied = [self._platform.full_text_copies.get(name, name.removesuffix("_fts").removeprefix("fts_"))]
        options = [item.words for item in items(relation.sql)]
        copied += [option[-1] for option in options if option[:2] == ["content", "="]]
        yield from (
            (table, folded_name(column.name)) for table in copied if table != name for column in relation.columns
        )
        if {"fts5vocab", "fts4aux"} & set(words(relation.sql)):
            yield from (origin for option in options for word in option for origin in self._whole(word))
        for trigger in self._triggers:
            mentioned = set(words(trigger.sql or ""))
            if name in mentioned:
                yield from (
                    (table, word) for table in mentioned & self._relations.keys() - {name} for word in mentioned
                )

    def _whole(self, table: str) -> Iterator[tuple[str, str]]:
        if relation := self._relations.get(table):
            yield from ((table, folded_name(column.name)) for column in relation.columns)

    def _unselected(self, relation: Relation) -> Iterator[Withheld]:
        table, names = relation.name, [column.name for column in relation.columns]
        if owner := self._owners.get(table):
            self._found.pop((folded_name(table), None), None)
            yield Withheld(table=table, reason=f"a shadow table of {owner}")
        if not self._include.touches(table, names):
            yield Withheld(table=table, reason=NOT_INCLUDED)
        for name in names:
            if not self._include.column(table, name):
                yield Withheld(table=table, column=name, reason=NOT_INCLUDED)
        if names and all((entry := self.of(table, name)) and not entry.partly for name in names):
            yield Withheld(table=table, reason="all its columns are withheld")
