"""Decides what stays out of the store: what the user excluded, credentials, and whatever is made from those."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import Selection, Withheld
from agentlake_ingest.mirror.catalog import Relation, SourceColumn
from agentlake_ingest.mirror.lineage import Lineage
from agentlake_ingest.mirror.platforms import Platform
from agentlake_ingest.mirror.selection import Patterns
from agentlake_ingest.redact.layers import Finder, replaced
from agentlake_ingest.redact.names import credential_kind, names_credentials, original_name, snake

#: Raise this with any change to what is withheld or masked. The next sync then reads every database again.
RULES_VERSION = 3
MASK = "[withheld]"

EXCLUDED = "excluded from the sync"
NOT_INCLUDED = "not included in the sync"
CREDENTIALS = "holds credentials"
FORGOTTEN = "made from conversations, and so may show a forgotten session"
FLAGGED = "NULL in the rows that are flagged as secret"
EMBEDDED = f"credentials inside its text read {MASK}"
#: SQLite's own tables that hold samples or pages of all the others.
_RAW_TABLES = ("sqlite_dbdata", "sqlite_dbpage", "sqlite_stat3", "sqlite_stat4")
_NUMERIC = re.compile("INT|BOOL|REAL|FLOA|DOUB", re.IGNORECASE)
_FLAGS = ("is_secret", "secret", "encrypted", "is_encrypted", "sensitive", "is_sensitive")


class Withholding:
    """What is withheld of each relation, and why."""

    def __init__(
        self,
        has_embedded: Callable[[Relation, SourceColumn], str],
        relations: list[Relation],
        lineage: Lineage,
        platform: Platform,
        selection: Selection,
    ) -> None:
        self._has_embedded, self._platform, self._lineage = has_embedded, platform, lineage
        self._include = Patterns(selection.include or ["*"])
        self._exclude, self._wanted = Patterns(selection.exclude), Patterns(selection.secrets)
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
        secret = _is_among(self._platform.secret_tables, table) or _is_secret_table(relation)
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
        place = relation.name, column.name
        if _is_among(self._platform.secret_columns, *place) or _is_secret_column(relation, column):
            return CREDENTIALS
        if secret_flags(relation, column):
            return FLAGGED
        if _is_among(self._platform.embedding_columns, *place) and self._has_embedded(relation, column):
            return EMBEDDED
        return None

    def _by_origin(self, relation: Relation) -> Iterator[Withheld]:
        if self.of(relation.name):
            return
        for table, column in sorted(self._lineage.origins(relation.name)):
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

    def _unselected(self, relation: Relation) -> Iterator[Withheld]:
        table, names = relation.name, [column.name for column in relation.columns]
        if owner := self._lineage.owners.get(table):
            self._found.pop((folded_name(table), None), None)
            yield Withheld(table=table, reason=f"a shadow table of {owner}")
        if not self._include.touches(table, names):
            yield Withheld(table=table, reason=NOT_INCLUDED)
        for name in names:
            if not self._include.column(table, name):
                yield Withheld(table=table, column=name, reason=NOT_INCLUDED)
        if names and all((entry := self.of(table, name)) and not entry.partly for name in names):
            yield Withheld(table=table, reason="all its columns are withheld")


def _is_among(places: tuple[str, ...], *path: str) -> bool:
    """Whether a table or column is one of those, or a copy of one, in any style of writing."""
    return _plain(path) in _plain_places(places)


@cache
def _plain_places(places: tuple[str, ...]) -> frozenset[tuple[str, ...]]:
    return frozenset(_plain(place.split(".")) for place in places)


def _plain(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(original_name(name).replace("_", "") for name in names)


def _is_secret_table(relation: Relation) -> bool:
    if original_name(relation.name) in ("account", "control_account"):
        # opencode's, and not a ledger's.
        return relation.column("access_token") is not None
    return names_credentials(relation.name)


def _is_secret_column(relation: Relation, column: SourceColumn) -> bool:
    kind = credential_kind(column.name)
    if _NUMERIC.search(column.declared):
        return kind == "password"
    of_tokens = original_name(relation.name).split("_")[-1] in ("token", "tokens")
    return bool(kind) or (of_tokens and original_name(column.name) in ("value", "hash"))


def secret_flags(relation: Relation, column: SourceColumn) -> list[str]:
    """In a table of settings, the columns that say which rows' ``value`` is a secret."""
    if original_name(column.name) != "value":
        return []
    return [flag.name for flag in relation.columns if snake(flag.name) in _FLAGS]


def mask_embedded(value: object) -> object:
    """Masks the credentials inside a text or blob, and leaves every other character as it is."""
    if isinstance(value, bytes):
        return _masked(value.decode("latin-1")).encode("latin-1")
    return _masked(value) if isinstance(value, str) else value


def _masked(text: str) -> str:
    return replaced(text, Finder().find(text), lambda _: MASK)
