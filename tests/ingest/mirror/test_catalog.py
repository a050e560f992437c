import sqlite3
from contextlib import closing

import msgspec
import pytest

from agentlake_engine.store.manifest import ROWID, SqliteSchema
from agentlake_ingest.mirror import rows
from tests.support.databases import fetch

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def test_odd_names(mirror):
    mirror.sync(
        """CREATE TABLE "a ""b"" `c`.d" ("select", "x.y", "é ", "", "#ROW", "_#row", "#rowid", "#class:x.y");
        INSERT INTO "a ""b"" `c`.d" VALUES (1, 2, 3, 4, 5, 6, 7, 8), (1, 'two', 3, 4, 5, 6, 7, 8);
        CREATE TABLE "" (v)"""
    )
    name = 'a "b" `c`.d'
    assert mirror.names(name) == ["select", "x.y", "é ", "_", "_#ROW_", "_#row", "_#rowid", "_#class:x.y"]
    assert mirror.rows(name) == [(1, 2, 3, 4, 5, 6, 7, 8), (1, "two", 3, 4, 5, 6, 7, 8)]
    assert mirror.names("table") == ["v"]
    assert len(mirror.notices) == 5


@pytest.mark.parametrize(
    ("columns", "rowids"),
    [
        ("rowid, b, c, d", [1, 2]),
        ("ROWID, _rowid_, oid, d INTEGER PRIMARY KEY", [4, 8]),
        ("rowid, _rowid_, oid, d", None),
    ],
)
def test_columns_that_shadow_the_rowid(mirror, columns, rowids):
    mirror.sync(f"CREATE TABLE t ({columns}); INSERT INTO t VALUES (9, 9, 9, 4), (5, 5, 5, 8)")
    assert mirror.rows("t") == [(9, 9, 9, 4), (5, 5, 5, 8)]
    has_rowid = any(column.name == ROWID for column in mirror.tables["t"].columns)
    assert ([row[0] for row in mirror.rows("t", rowid=True)] if has_rowid else None) == rowids


def test_rows_keep_the_tables_order_beside_a_covering_index(mirror):
    mirror.sync(
        """CREATE TABLE t (k TEXT COLLATE NOCASE, v, wide, PRIMARY KEY (k DESC)) WITHOUT ROWID;
        CREATE INDEX by_v ON t (v); INSERT INTO t VALUES ('a', 1, 0), ('C', 2, 0), ('b', 3, 0)""",
        exclude=("t.wide",),
    )
    assert mirror.rows("t") == [("C", 2), ("b", 3), ("a", 1)]


def test_declarations_and_collations_are_kept(mirror):
    mirror.sync(
        """CREATE TABLE t (a VARCHAR(9) COLLATE nocase, b COLLATE RTRIM, c INT CHECK (c COLLATE NOCASE <> 'x'));
        CREATE VIEW v AS SELECT a, c COLLATE NOCASE AS c, a || '' AS d FROM t; PRAGMA user_version = 7"""
    )
    described = [(column.declared, column.collation) for column in mirror.tables["t"].visible_columns]
    assert described == [("VARCHAR(9)", "NOCASE"), ("", "RTRIM"), ("INT", "")]
    assert [column.collation for column in mirror.tables["v"].columns] == ["NOCASE", "NOCASE", ""]
    schema = msgspec.json.decode(mirror.store.read(mirror.source.schema), type=SqliteSchema)
    assert list(map(msgspec.structs.astuple, schema.entries)) == fetch(mirror.path, "SELECT * FROM sqlite_master")
    assert schema.pragmas["user_version"] == 7


def test_the_applications_own_collations_and_functions(mirror):
    with closing(sqlite3.connect(mirror.path)) as database:
        database.create_collation("backwards", lambda left, right: (left < right) - (left > right))
        database.create_function("twice", 1, lambda value: 2 * value, deterministic=True)
        database.executescript(
            """CREATE TABLE t (a TEXT COLLATE backwards UNIQUE, n, kept AS (twice(n)) STORED, lost AS (twice(n)));
            CREATE TABLE w (a TEXT COLLATE backwards PRIMARY KEY) WITHOUT ROWID;
            CREATE VIEW sorted AS SELECT a FROM t WHERE a > 'x'; CREATE VIEW later AS SELECT * FROM w WHERE a > 'x';
            INSERT INTO t VALUES ('x', 1), ('y', 2); INSERT INTO w VALUES ('x'), ('z'), ('y')"""
        )
    mirror.sync()
    assert mirror.rows("t") == [("x", 1, 2), ("y", 2, 4)]
    assert mirror.rows("w") == [("z",), ("y",), ("x",)]
    assert mirror.tables["t"].columns[0].collation == "backwards"
    assert mirror.notices.keys() == {"t.lost", "sorted", "later"}


def test_views_and_generated_columns_are_evaluated(mirror):
    mirror.sync(
        """CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, n, half AS (n / 2)); INSERT INTO t (n) VALUES (7), (9);
        CREATE VIEW v AS SELECT half, half, date('now') > '2000' AS late FROM t ORDER BY n DESC; ANALYZE"""
    )
    assert mirror.tables.keys() == {"t", "v", "sqlite_sequence"}
    assert (mirror.tables["v"].kind, mirror.rows("v")) == ("view", [(4, 4, 1), (3, 3, 1)])
    assert mirror.names("v") == ["half", "half:1", "late"]
    assert [note.table for note in mirror.source.notes] == ["v"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("SELECT * FROM gone", "no such table"),
        ("SELECT nope(1)", "no such function"),
        ("SELECT * FROM v", "circularly defined"),
        ("SELECT json(column1) FROM (VALUES ('1'), ('2'), ('{'))", "malformed JSON"),
        (f"{ENDLESS} SELECT count(*) FROM n", "did not finish"),
        (f"{ENDLESS}, m AS MATERIALIZED (SELECT * FROM n) SELECT (SELECT max(i) FROM m), * FROM m", "did not finish"),
        (f"SELECT * FROM ({ENDLESS} SELECT max(i) FROM n), ({ENDLESS} SELECT min(i) FROM n)", "did not finish"),
        (f"{ENDLESS} SELECT zeroblob(100000) FROM n", "gave more than"),
    ],
)
def test_a_bad_view_is_a_notice(mirror, monkeypatch, body, cause):
    monkeypatch.setattr(rows, "VIEW_SECONDS", 0.1 if cause == "did not finish" else 60)
    monkeypatch.setattr(rows, "VIEW_BYTES", 1 << 20)
    mirror.sync(f"CREATE VIEW v AS {body}; CREATE TABLE t (a COLLATE NOCASE); INSERT INTO t VALUES (1)")
    assert cause in mirror.notices["v"]
    assert (list(mirror.tables), mirror.rows("t")) == (["t"], [(1,)])


def test_virtual_tables_are_stored_without_their_shadows(mirror):
    mirror.sync(
        """CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f (rowid, body) VALUES (5, 'some words');
        CREATE VIRTUAL TABLE r USING rtree(id, low, high); INSERT INTO r VALUES (3, 0.5, 1.5);
        CREATE TABLE f_notes (a); CREATE TABLE vec_chunks (a); CREATE TABLE vec_vector_chunks00 (a);
        PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES ('table', 'vec', 'vec', 0, 'CREATE VIRTUAL TABLE vec USING vec0(e)')"""
    )
    assert {name: table.kind for name, table in mirror.tables.items()} == {
        "f": "virtual",
        "r": "virtual",
        "f_notes": "table",
    }
    assert (mirror.rows("f", rowid=True), mirror.rows("r")) == ([(5, "some words")], [(3, 0.5, 1.5)])
    assert mirror.notices == {"vec": "left out: no such module: vec0"}
    assert mirror.withheld["vec_chunks"] == "a shadow table of vec"


def test_tables_that_fill_the_core_tables_are_left_out(mirror):
    mirror.sync("CREATE TABLE Sessions (a); CREATE TABLE other (a)", leave_out=["sessions"])
    assert (list(mirror.tables), mirror.withheld) == (["other"], {})
