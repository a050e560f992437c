"""Stored tables as SQLite would hold them."""

from dataclasses import replace
from functools import partial

from agentlake_engine.dialects.sqlite.context import SqliteStatement
from agentlake_engine.dialects.sqlite.conversions import affinity_of, from_type
from agentlake_engine.dialects.sqlite.replica.check import ROWID_NAMES
from agentlake_engine.dialects.sqlite.rows import Column, Key, Relation
from agentlake_engine.dialects.sqlite.syntax.tree import Source
from agentlake_engine.dialects.sqlite.values import (
    BLOB,
    INTEGER,
    NUMBERS,
    REAL,
    TEXT,
    TYPES,
    Form,
    StoredJson,
    Value,
    constant,
    from_parts,
    typed,
)
from agentlake_engine.schema import hints
from agentlake_engine.sql.references import RANKING_FUNCTIONS
from agentlake_engine.sql.text import folded_name, identifier, literal
from agentlake_engine.store import manifest
from agentlake_engine.store.manifest import CLASS_CODES, CORE, ROW, ROWID, Table, class_column

#: What ``*`` shows in place of a column that was kept out of the store.
WITHHELD = "[withheld]"


def stored_table(source: Source, statement: SqliteStatement) -> Relation:
    table, alias = statement.checked.tables[source], statement.alias()
    columns = _columns(table, alias, statement)
    relation = Relation(f"{identifier(table.schema)}.{identifier(table.name)}", alias, columns, table=table)
    relation.order, relation.in_order = _stored_order(table, alias, statement), True
    if source in statement.checked.searches:
        _search(relation, source, *statement.checked.searches[source])
    return relation


def _columns(table: Table, alias: str, statement: SqliteStatement) -> dict[str, Column]:
    stored = {}
    for each in table.visible_columns:
        value, kinds_at = _value(each, table, alias), partial(statement.checked.json_kinds, table, each.name)
        stored[folded_name(each.name)] = Column(each.name, replace(value, stored_json=StoredJson(value.sql, kinds_at)))
    declaration = statement.checked.declaration(table)
    columns = {}
    for name in declaration.columns:
        missing = partial(hints.unknown_column, name, [table], statement.checked.manifest)
        columns[folded_name(name)] = stored.get(folded_name(name)) or Column(name, constant(WITHHELD), withheld=missing)
    columns |= stored
    for each in (each for each in table.columns if each.by_name):
        columns[each.name] = Column(each.name, _value(each, table, alias), hidden=True, by_name=True)
    if stored_rowid := _rowid(table, alias, statement):
        rowid = replace(typed(INTEGER, stored_rowid), affinity="integer")
        for name in ROWID_NAMES:
            columns.setdefault(name, Column(declaration.rowid_alias or "rowid", rowid, hidden=True))
    return columns


def _value(column: manifest.Column, table: Table, alias: str) -> Value:
    sql = f"{alias}.{identifier(column.name)}"
    if table.schema == CORE or not column.classes:
        value = from_type(sql, column.type)
    elif len(column.classes) == 1:
        value = typed(column.classes[0], sql)
    else:
        value = _mixed(column, sql, f"{alias}.{identifier(class_column(column.name))}")
    affinity = None if table.kind != "table" and not column.declared else affinity_of(column.declared)
    if table.schema == CORE:
        (affinity,) = value.classes
    # ANY is how a STRICT table says that it converts nothing.
    affinity = "blob" if column.declared.upper() == "ANY" else affinity
    return replace(value, affinity=affinity, collation=column.collation.upper() or "BINARY")


def _mixed(column: manifest.Column, sql: str, code: str) -> Value:
    readings = {INTEGER: f"{sql}::BIGINT", REAL: f"{sql}::DOUBLE", TEXT: sql, BLOB: f"unhex({sql})"}
    parts = {name: f"CASE WHEN {code} = {CLASS_CODES[name]} THEN {readings[name]} END" for name in column.classes}
    is_double = set(column.classes) == NUMBERS and column.type == TYPES[REAL]
    return replace(from_parts(parts), forms={Form.REAL: sql} if is_double else {})


def _rowid(table: Table, alias: str, statement: SqliteStatement) -> str | None:
    stored = {column.name for column in table.columns}
    name = next((each for each in (statement.checked.declaration(table).rowid_alias, ROWID) if each in stored), None)
    return f"{alias}.{identifier(name)}" if name else None


def _stored_order(table: Table, alias: str, statement: SqliteStatement) -> list[Key]:
    if table.schema == CORE:
        return []
    if table.kind == "table" and (rowid := _rowid(table, alias, statement)):
        return [Key(rowid)]
    # Row numbers rise within a segment, but a rewritten segment gets new ones.
    row = f"{alias}.{identifier(ROW)}"
    places = " ".join(
        f"WHEN {row} BETWEEN {segment.first_row} AND {segment.first_row + segment.rows - 1} THEN {place}"
        for place, segment in enumerate(table.segments)
    )
    return [Key(f"CASE {places} END"), Key(row)] if len(table.segments) > 1 else [Key(row)]


def _search(relation: Relation, source: Source, table: str, words: str) -> None:
    relation.sql = f"{folded_name(source.name)}({literal(table)}, {literal(words)})"
    if folded_name(source.name) in RANKING_FUNCTIONS:
        score = f"{relation.alias}._score"
        relation.columns["_score"] = Column("_score", typed(REAL, f"{score}::DOUBLE", {Form.KEY: score}))
        relation.order, relation.in_order = [Key(score, descending=True), *relation.order], False
