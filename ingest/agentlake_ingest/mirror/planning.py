"""Turns a database's catalog and a user's selection into the readings that fill its source tables."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import ROW, ROWID, Note, Notice, Selection, Withheld, class_column
from agentlake_ingest.mirror.catalog import (
    BUILT_IN_COLLATIONS,
    Relation,
    SourceColumn,
    UnreadableError,
    own_faults,
    read_relations,
    read_schema,
)
from agentlake_ingest.mirror.ddl import literal, quote, words
from agentlake_ingest.mirror.following import Follower, key_of
from agentlake_ingest.mirror.lineage import Lineage, reads_clock
from agentlake_ingest.mirror.platforms import Platform, recognise, session_column
from agentlake_ingest.mirror.reading import Field, Reading
from agentlake_ingest.mirror.selection import Patterns, unmatched
from agentlake_ingest.mirror.withholding import (
    EMBEDDED,
    EXCLUDED,
    FLAGGED,
    FORGOTTEN,
    Withholding,
    mask_embedded,
    secret_flags,
)

_CLOCK_NOTE = "This view reads the clock, and its rows are those of the last sync that found the database changed."


class Plan:
    def __init__(
        self,
        database: sqlite3.Connection,
        selection: Selection,
        leave_out: Collection[str],
        forgotten: Collection[str],
        follower: Follower,
        platform: Platform | None = None,
    ) -> None:
        self.database, self._forgotten, self.follower = database, forgotten, follower
        self.schema = read_schema(database)
        relations = read_relations(database, self.schema)
        self._names = {relation.name: [column.name for column in relation.columns] for relation in relations}
        self.platform = platform or recognise({folded_name(relation.name) for relation in relations})
        self.readings: list[Reading] = []
        self.withheld: list[Withheld] = []
        self.notices: list[Notice] = []
        self.notes: list[Note] = []

        triggers = [entry for entry in self.schema.entries if entry.type == "trigger"]
        self._lineage = Lineage(database, relations, triggers, self.platform.full_text_copies)
        self._withholding = Withholding(self._has_embedded, relations, self._lineage, self.platform, selection)
        logs = (table for table, columns in self._names.items() if session_column(table, columns))
        self._session_copies = self._lineage.made_from([*leave_out, *logs])
        left_out = set(map(folded_name, leave_out))
        for relation in relations:
            if folded_name(relation.name) not in left_out and not _is_internal(relation):
                self._take(relation)
        self._add_helpers(Patterns(selection.exclude))
        self.notices += unmatched(selection, self._names)
        stored = {folded_name(reading.name): reading.name for reading in self.readings}
        self.notes += [
            Note(table=stored[note.table], text=note.text, guesses=note.guesses)
            for note in self.platform.notes
            if note.table in stored
        ]

    def _take(self, relation: Relation) -> None:
        copies_sessions = folded_name(relation.name) in self._session_copies
        if copies_sessions and self._forgotten and not self._withholding.of(relation.name):
            self.withheld.append(Withheld(table=relation.name, reason=FORGOTTEN))
            return
        self.withheld += self._withholding.entries(relation)
        if self._withholding.of(relation.name):
            return
        if relation.fault:
            self.notices.append(left_out_notice(relation.name, relation.fault))
            return
        fields = list(self._fields(relation))
        if not fields:
            return
        rowid = self._rowid(relation, len(fields))
        origin = quote(relation.name)
        if relation.kind == "table":
            # Left to itself, SQLite may scan a narrower index, in another order.
            origin += f" INDEXED BY {quote(relation.primary_index)}" if relation.primary_index else " NOT INDEXED"
        holder = relation if relation.kind == "table" else self._lineage.content_of(relation)
        reading = Reading(
            name=relation.name or self._rename("", "table", self._names),
            kind=relation.kind,
            fields=(*fields, Field(ROWID, rowid, type="BIGINT")) if rowid else tuple(fields),
            origin=origin,
            condition=self._condition(relation),
            key=rowid if holder else None,
            missing_collations=self._missing_collations(relation),
            copies_sessions=copies_sessions,
        )
        if holder:
            self.readings.append(replace(reading, inputs=(holder.name,), definitions=relation.sql + holder.sql))
        else:
            self._add(reading)
        if relation.kind == "view" and reads_clock(words(relation.sql)):
            self.notes.append(Note(table=relation.name, text=_CLOCK_NOTE))

    def _add(self, reading: Reading) -> None:
        """For one whose rows are not those of a single table."""
        if (relations := self._lineage.dependencies(reading.select)) is not None:
            tables = tuple(relation.name for relation in relations if relation.kind == "table")
            reading = replace(reading, inputs=tables, definitions="".join(relation.sql for relation in relations))
        self.readings.append(reading)

    def _fields(self, relation: Relation) -> Iterator[Field]:
        taken = list(self._names[relation.name])
        for column in relation.columns:
            entry = self._withholding.of(relation.name, column.name)
            if (entry and not entry.partly) or not self._is_readable(relation, column):
                continue
            field = Field(column.name, quote(column.name), column.declared, column.collation)
            if folded_name(column.name) in ("", ROW, ROWID) or folded_name(column.name).startswith(class_column("")):
                field = replace(field, name=self._rename(f"{relation.name}.{column.name}", f"_{column.name}", taken))
                taken.append(field.name)
            if entry and entry.reason == FLAGGED:
                flags = secret_flags(relation, column)
                plain = " AND ".join(
                    f"lower(coalesce({quote(flag)}, 0)) IN ('0', '0.0', '', 'false')" for flag in flags
                )
                field = replace(field, expression=f"CASE WHEN {plain} THEN {field.expression} END")
            elif entry and entry.reason == EMBEDDED:
                field = replace(field, convert=mask_embedded)
            yield field

    def _is_readable(self, relation: Relation, column: SourceColumn) -> bool:
        def fault(rows: str) -> str:
            try:
                with own_faults():
                    self.database.execute(f"SELECT count({quote(column.name)}) FROM {rows}").fetchall()
            except UnreadableError as error:
                return str(error)
            return ""

        if cause := column.computed and self._search(relation, f"fault in {column.name}", fault):
            self.notices.append(left_out_notice(f"{relation.name}.{column.name}", cause))
        return not cause

    def _has_embedded(self, relation: Relation, column: SourceColumn) -> bool:
        def credential(rows: str) -> str:
            values = self.database.execute(f"SELECT {quote(column.name)} FROM {rows}")
            return "found" if any(mask_embedded(value) != value for (value,) in values) else ""

        return bool(self._search(relation, f"credential in {column.name}", credential))

    def _search(self, relation: Relation, subject: str, look: Callable[[str], str]) -> str:
        """What ``look`` finds in any row of a table. Rows in which it once found nothing are not looked at again."""
        key, table = key_of(subject, relation.sql), quote(relation.name)
        changed, found = self.follower.changed(relation.name), self.follower.recall(key, str)
        if found is None or (changed and (found or relation.rowid is None)):
            found = look(table)
        elif changed:
            between = f"{table} WHERE {quote(relation.rowid or '')} BETWEEN"
            found = next(filter(None, (look(f"{between} {first} AND {last}") for first, last in changed)), "")
        self.follower.note(key, found)
        return found

    def _rename(self, place: str, name: str, taken: Collection[str]) -> str:
        while folded_name(name) in map(folded_name, taken):
            name += "_"
        self.notices.append(Notice(place=place, message=f"stored as {name}, since its own name is empty or reserved"))
        return name

    def _rowid(self, relation: Relation, width: int) -> str | None:
        if relation.rowid_alias and self._withholding.of(relation.name, relation.rowid_alias):
            return None
        has_room = width < self.database.getlimit(sqlite3.SQLITE_LIMIT_COLUMN)
        return quote(relation.rowid) if relation.rowid is not None and has_room else None

    def _condition(self, relation: Relation) -> str:
        if self._forgotten and (column := session_column(relation.name, self._names[relation.name])):
            return f"coalesce({quote(column)} NOT IN ({', '.join(map(literal, sorted(self._forgotten)))}), 1)"
        return "1"

    def _missing_collations(self, relation: Relation) -> tuple[str, ...]:
        found = self.database.execute("SELECT DISTINCT coll FROM pragma_index_xinfo(?)", [relation.primary_index])
        return tuple(name for (name,) in found if folded_name(name) not in BUILT_IN_COLLATIONS)

    def _add_helpers(self, exclude: Patterns) -> None:
        """A helper is built from the stored fields alone, and so shows nothing that is withheld."""
        tables = {
            folded_name(reading.name): {
                folded_name(field.name): field for field in reading.fields if field.name != ROWID
            }
            for reading in self.readings
        }
        for helper in self.platform.helpers(tables):
            if helper.name in map(folded_name, self._names):
                self.notices.append(left_out_notice(helper.name, "the database has a table of this helper's name"))
                continue
            names = self._names[helper.name] = [field.name for field in helper.fields]
            excluded = [name for name in names if exclude.column(helper.name, name)]
            if excluded == names:
                self.withheld.append(Withheld(table=helper.name, reason=EXCLUDED))
                continue
            self.withheld += [Withheld(table=helper.name, column=name, reason=EXCLUDED) for name in excluded]
            self._add(replace(helper, fields=tuple(f for f in helper.fields if f.name not in excluded)))


def left_out_notice(place: str, cause: str) -> Notice:
    return Notice(place=place, message=f"left out: {cause}")


def _is_internal(relation: Relation) -> bool:
    return folded_name(relation.name).startswith("sqlite_") and relation.name != "sqlite_sequence"
