"""Turns a database's catalog and a user's selection into the readings that fill its source tables."""

import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import ROW, ROWID, Note, Notice, Selection, SqliteSchema, Withheld, class_column
from agentlake_ingest.mirror.catalog import (
    BUILT_IN_COLLATIONS,
    Relation,
    SourceColumn,
    read_relations,
)
from agentlake_ingest.mirror.ddl import literal, quote, words
from agentlake_ingest.mirror.findings import Question, computing_fault, embedded_credential, find
from agentlake_ingest.mirror.following import Follower, key_of
from agentlake_ingest.mirror.lineage import Lineage, reads_clock
from agentlake_ingest.mirror.platforms import Platform, recognise, row_ids, session_column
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
#: A watcher plans the same few databases again and again.
_MOST_REMEMBERED = 8


@dataclass(frozen=True)
class Plan:
    platform: str | None
    readings: tuple[Reading, ...]
    withheld: tuple[Withheld, ...]
    notices: tuple[Notice, ...]
    notes: tuple[Note, ...]
    #: All that it takes from the rows: each question, its table and column, and what was found.
    findings: tuple[tuple[Question, Relation, str, str], ...]


_remembered: dict[str, Plan] = {}


def make_plan(
    database: sqlite3.Connection,
    schema: SqliteSchema,
    selection: Selection,
    leave_out: Collection[str],
    forgotten: Collection[str],
    follower: Follower,
    platform: Platform | None = None,
) -> Plan:
    """Without a ``platform``, the database's tables tell which it is."""
    key = key_of(schema.entries, selection, sorted(leave_out), sorted(forgotten), platform)
    plan = _remembered.get(key)
    if plan is None or any(find(database, follower, *each[:3]) != each[3] for each in plan.findings):
        plan = _Planner(database, schema, selection, leave_out, forgotten, follower, platform).plan()
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = plan
    return plan


class _Planner:
    def __init__(
        self,
        database: sqlite3.Connection,
        schema: SqliteSchema,
        selection: Selection,
        leave_out: Collection[str],
        forgotten: Collection[str],
        follower: Follower,
        platform: Platform | None,
    ) -> None:
        self._database, self._forgotten, self._follower = database, forgotten, follower
        relations = read_relations(database, schema)
        self._names = {relation.name: [column.name for column in relation.columns] for relation in relations}
        self._platform = platform or recognise({folded_name(relation.name) for relation in relations})
        self._readings: list[Reading] = []
        self._withheld: list[Withheld] = []
        self._notices: list[Notice] = []
        self._notes: list[Note] = []
        self._findings: list[tuple[Question, Relation, str, str]] = []

        triggers = [entry for entry in schema.entries if entry.type == "trigger"]
        self._lineage = Lineage(database, relations, triggers, self._platform.full_text_copies)
        self._withholding = Withholding(
            partial(self._ask, embedded_credential), relations, self._lineage, self._platform, selection
        )
        logs = (table for table, columns in self._names.items() if session_column(table, columns))
        self._session_copies = self._lineage.made_from([*leave_out, *logs])
        left_out = set(map(folded_name, leave_out))
        for relation in relations:
            if folded_name(relation.name) not in left_out and not _is_internal(relation):
                self._take(relation)
        self._add_helpers(Patterns(selection.exclude))
        self._notices += unmatched(selection, self._names)
        stored = {folded_name(reading.name): reading.name for reading in self._readings}
        self._notes += [
            Note(table=stored[note.table], text=note.text, guesses=note.guesses)
            for note in self._platform.notes
            if note.table in stored
        ]

    def plan(self) -> Plan:
        return Plan(
            self._platform.name,
            tuple(self._readings),
            tuple(self._withheld),
            tuple(self._notices),
            tuple(self._notes),
            tuple(self._findings),
        )

    def _take(self, relation: Relation) -> None:
        copies_sessions = folded_name(relation.name) in self._session_copies
        if copies_sessions and self._forgotten and not self._withholding.of(relation.name):
            self._withheld.append(Withheld(table=relation.name, reason=FORGOTTEN))
            return
        self._withheld += self._withholding.entries(relation)
        if self._withholding.of(relation.name):
            return
        if relation.fault:
            self._notices.append(left_out_notice(relation.name, relation.fault))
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
            self._readings.append(replace(reading, inputs=(holder.name,), definitions=relation.sql + holder.sql))
        else:
            self._add(reading)
        if relation.kind == "view" and reads_clock(words(relation.sql)):
            self._notes.append(Note(table=relation.name, text=_CLOCK_NOTE))

    def _add(self, reading: Reading) -> None:
        """For one whose rows are not those of a single table."""
        if (relations := self._lineage.dependencies(reading.select)) is not None:
            tables = tuple(relation.name for relation in relations if relation.kind == "table")
            reading = replace(reading, inputs=tables, definitions="".join(relation.sql for relation in relations))
        self._readings.append(reading)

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
        if cause := column.computed and self._ask(computing_fault, relation, column):
            self._notices.append(left_out_notice(f"{relation.name}.{column.name}", cause))
        return not cause

    def _ask(self, question: Question, relation: Relation, column: SourceColumn) -> str:
        found = find(self._database, self._follower, question, relation, column.name)
        self._findings.append((question, relation, column.name, found))
        return found

    def _rename(self, place: str, name: str, taken: Collection[str]) -> str:
        while folded_name(name) in map(folded_name, taken):
            name += "_"
        self._notices.append(Notice(place=place, message=f"stored as {name}, since its own name is empty or reserved"))
        return name

    def _rowid(self, relation: Relation, width: int) -> str | None:
        if relation.rowid_alias and self._withholding.of(relation.name, relation.rowid_alias):
            return None
        has_room = width < self._database.getlimit(sqlite3.SQLITE_LIMIT_COLUMN)
        return quote(relation.rowid) if relation.rowid is not None and has_room else None

    def _condition(self, relation: Relation) -> str:
        if self._forgotten and (column := session_column(relation.name, self._names[relation.name])):
            return f"coalesce({quote(column)} NOT IN ({', '.join(map(literal, row_ids(self._forgotten)))}), 1)"
        return "1"

    def _missing_collations(self, relation: Relation) -> tuple[str, ...]:
        found = self._database.execute("SELECT DISTINCT coll FROM pragma_index_xinfo(?)", [relation.primary_index])
        return tuple(name for (name,) in found if folded_name(name) not in BUILT_IN_COLLATIONS)

    def _add_helpers(self, exclude: Patterns) -> None:
        """A helper is built from the stored fields alone, and so shows nothing that is withheld."""
        tables = {
            folded_name(reading.name): {
                folded_name(field.name): field for field in reading.fields if field.name != ROWID
            }
            for reading in self._readings
        }
        for helper in self._platform.helpers(tables):
            if helper.name in map(folded_name, self._names):
                self._notices.append(left_out_notice(helper.name, "the database has a table of this helper's name"))
                continue
            names = self._names[helper.name] = [field.name for field in helper.fields]
            excluded = [name for name in names if exclude.column(helper.name, name)]
            if excluded == names:
                self._withheld.append(Withheld(table=helper.name, reason=EXCLUDED))
                continue
            self._withheld += [Withheld(table=helper.name, column=name, reason=EXCLUDED) for name in excluded]
            self._add(replace(helper, fields=tuple(f for f in helper.fields if f.name not in excluded)))


def left_out_notice(place: str, cause: str) -> Notice:
    return Notice(place=place, message=f"left out: {cause}")


def _is_internal(relation: Relation) -> bool:
    return folded_name(relation.name).startswith("sqlite_") and relation.name != "sqlite_sequence"
