"""Describes a database's tables and views, as SQLite sees them."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from agentlake_engine.sql.text import folded_name
from agentlake_engine.store.manifest import SchemaEntry, SqliteSchema
from agentlake_ingest.mirror.ddl import Item, items, quote, words
from agentlake_ingest.mirror.live import primary_code

BUILT_IN_COLLATIONS = {"binary": "", "nocase": "NOCASE", "rtrim": "RTRIM"}
_PRAGMAS = (
    "application_id",
    "auto_vacuum",
    "encoding",
    "freelist_count",
    "journal_mode",
    "page_count",
    "page_size",
    "user_version",
)
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_FTS3_SHADOWS = "content|segments|segdir|docsize|stat"
_RTREE_SHADOWS = "node|parent|rowid"
#: What follows a virtual table's name and ``_`` in the names of its shadow tables. Unknown modules may use anything.
_SHADOWS = {
    "fts3": _FTS3_SHADOWS,
    "fts4": _FTS3_SHADOWS,
    "fts5": "data|idx|content|docsize|config",
    "rtree": _RTREE_SHADOWS,
    "rtree_i32": _RTREE_SHADOWS,
    "geopoly": _RTREE_SHADOWS,
    "vec0": r"info|chunks|rowids|auxiliary|(vector_chunks|metadatachunks|metadatatext)\d+",
} | dict.fromkeys(("dbstat", "fts3tokenize", "fts4aux", "fts5vocab"), "")
#: ``hidden`` in ``pragma_table_xinfo``.
_HIDDEN, _COMPUTED, _STORED = 1, 2, 3


class UnreadableError(Exception):
    """One table, view or column cannot be read, though the database is sound."""


@contextmanager
def own_faults() -> Iterator[None]:
    """Tells a missing module, function or table, or a failing expression, from a fault of the whole file."""
    try:
        yield
    except sqlite3.Error as error:
        if primary_code(error) not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH):
            raise
        raise UnreadableError(str(error)) from error
    except UnicodeDecodeError as error:
        raise UnreadableError("a name in it is not UTF-8") from error


@dataclass(frozen=True)
class SourceColumn:
    name: str
    declared: str
    #: Empty for BINARY.
    collation: str
    #: Evaluated at each read, which can fail.
    computed: bool = False
    #: For a generated column, the folded words of its definition, among which are the columns that it reads.
    mentions: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Relation:
    name: str
    kind: Literal["table", "view", "virtual"]
    sql: str
    columns: tuple[SourceColumn, ...] = ()
    #: A name that gives the rowid, if there is one and no column shadows it.
    rowid: str | None = None
    #: The INTEGER PRIMARY KEY, or an R-tree's first column.
    rowid_alias: str | None = None
    #: The index that a WITHOUT ROWID table is stored in.
    primary_index: str | None = None
    #: Why it cannot be read.
    fault: str | None = None

    def column(self, name: str) -> SourceColumn | None:
        return next((column for column in self.columns if folded_name(column.name) == folded_name(name)), None)


def read_schema(database: sqlite3.Connection) -> SqliteSchema:
    rows = database.execute("SELECT type, name, tbl_name, rootpage, CAST(sql AS TEXT) FROM sqlite_master")
    return SqliteSchema(
        entries=tuple(SchemaEntry(**dict(zip(SchemaEntry.__struct_fields__, row, strict=True))) for row in rows),
        pragmas={name: database.execute(f"PRAGMA {name}").fetchone()[0] for name in _PRAGMAS},
    )


def read_relations(database: sqlite3.Connection, schema: SqliteSchema) -> list[Relation]:
    return [_describe(database, entry) for entry in schema.entries if entry.type in ("table", "view")]


def _describe(database: sqlite3.Connection, entry: SchemaEntry) -> Relation:
    name, sql = entry.name, entry.sql or ""
    kind: Literal["table", "view", "virtual"] = "view" if entry.type == "view" else "table"
    if kind == "table" and not entry.rootpage:
        kind = "virtual"
    try:
        with own_faults():
            found = database.execute("SELECT name, type, pk, hidden FROM pragma_table_xinfo(?)", [name]).fetchall()
            index = database.execute("SELECT name FROM pragma_index_list(?) WHERE origin = 'pk'", [name]).fetchone()
        if not found:
            raise UnreadableError("its name is not UTF-8")
    except UnreadableError as error:
        return Relation(name, kind, sql, fault=str(error))
    definitions = list(items(sql)) if kind == "table" else [Item([], "")] * len(found)
    columns = tuple(
        SourceColumn(
            column,
            declared,
            _view_collation(database, name, column) if kind == "view" else _usual_name(definition.collation),
            computed=hidden == _COMPUTED,
            mentions=frozenset(definition.words if hidden else ()),
        )
        for (column, declared, _, hidden), definition in zip(found, definitions, strict=False)
        if hidden != _HIDDEN
    )
    if kind == "view":
        return Relation(name, kind, sql, columns)
    if index and database.execute("SELECT min(cid) >= 0 FROM pragma_index_xinfo(?)", index).fetchone()[0]:
        return Relation(name, kind, sql, columns, primary_index=index[0])
    taken = {folded_name(column) for column, *_ in found}
    alias = None if index else next((column for column, _, key, _ in found if key), None)
    if kind == "virtual" and module_of(sql).startswith("rtree"):
        alias = columns[0].name
    rowid = next((word for word in _ROWID_NAMES if word not in taken), alias)
    return Relation(name, kind, sql, columns, rowid, alias)


def module_of(sql: str) -> str:
    """The table's own name, the fourth word, may be ``using`` too."""
    tokens = words(sql)
    return tokens[tokens.index("using", 4) + 1]


def shadow_owners(relations: list[Relation]) -> dict[str, str]:
    """For each table in which a virtual table keeps its data, that virtual table."""
    owners: dict[str, str] = {}
    for owner in relations:
        if owner.kind == "virtual" and (suffixes := _SHADOWS.get(module_of(owner.sql), ".+")):
            pattern = re.compile(f"{re.escape(folded_name(owner.name))}_({suffixes})")
            owners |= {
                r.name: owner.name for r in relations if r.kind == "table" and pattern.fullmatch(folded_name(r.name))
            }
    return owners


def _usual_name(collation: str) -> str:
    return BUILT_IN_COLLATIONS.get(folded_name(collation), collation)


def _view_collation(database: sqlite3.Connection, view: str, column: str) -> str:
    """No pragma tells, but a UNION compares by the collation of its first SELECT."""
    spellings = " UNION ".join(f"SELECT '{text}'" for text in ("a", "A", "a ", "a  "))
    # An OFFSET keeps SQLite from merging the view into the outer query, which would evaluate its subqueries.
    unevaluated = f"SELECT {quote(column)} FROM {quote(view)} LIMIT 1 OFFSET 1"
    try:
        with own_faults():
            distinct = database.execute(f"SELECT * FROM ({unevaluated}) WHERE 0 UNION {spellings}")
            return {3: "NOCASE", 2: "RTRIM"}.get(len(distinct.fetchall()), "")
    except UnreadableError as error:
        return str(error).partition("no such collation sequence: ")[2]
