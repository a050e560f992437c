import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from agentlake_engine.store.manifest import ROWID
from tests.support.databases import fetch
from tests.support.mirrors import Mirror, exactly

INTEGERS = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([0, 2**53, 2**53 + 1, -(2**53) - 1])
KINDS = [st.none(), st.integers(-9, 9), INTEGERS, st.floats(allow_nan=False), st.text(), st.binary(), st.just("a b c")]
DECLARED = st.sampled_from(["", "INTEGER", "TEXT", "REAL", "BLOB", "NUMERIC", "DATETIME"])
KEYS = st.integers(-5, 400) | st.sampled_from([-(2**63), 2**63 - 1])


@st.composite
def changes(draw):
    values = st.one_of(draw(st.lists(st.sampled_from(KINDS), min_size=1, max_size=2)))
    first, count = draw(st.integers(-5, 300)), draw(st.integers(0, 120))
    series = f"WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {first + count})"
    statements = [
        (f"{series} INSERT OR REPLACE INTO t (k, a, b) SELECT i, ?, ? FROM n", [draw(values), draw(values)]),
        ("INSERT OR REPLACE INTO t (k, a) VALUES (?, ?)", [draw(KEYS), draw(values)]),
        ("INSERT OR REPLACE INTO t (k, b) VALUES (?, CAST(x'61ff' AS TEXT))", [draw(KEYS)]),
        (f"UPDATE t SET a = ? WHERE k BETWEEN {first} AND {first + count}", [draw(values)]),
        ("UPDATE t SET b = ?", [draw(values)]),
        (f"DELETE FROM t WHERE k BETWEEN {first} AND {first + count}", []),
        ("DELETE FROM t WHERE typeof(a) = typeof(?)", [draw(values)]),
    ]
    return draw(st.sampled_from(statements[:1] * 2 + statements))


@pytest.mark.parametrize("shape", ["", "WITHOUT ROWID"])
@settings(max_examples=40)
@given(declared=st.tuples(DECLARED, DECLARED), history=st.lists(changes(), min_size=2, max_size=7))
def test_any_history_gives_sqlites_values_and_a_fresh_syncs_tables(
    tmp_path_factory, small_segments, shape, declared, history
):
    folder = tmp_path_factory.mktemp("history")
    mirror = Mirror(folder / "app.db", folder / "store")
    mirror.sync(f"CREATE TABLE t (k INTEGER PRIMARY KEY, a {declared[0]}, b {declared[1]}) {shape}")
    for statement in history:
        with closing(sqlite3.connect(mirror.path, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(*statement)
        assert exactly(mirror.sync().rows("t")) == exactly(fetch(mirror.path, "SELECT * FROM t"))
    fresh = Mirror(mirror.path, folder / "fresh").sync()
    assert replace(mirror.tables["t"], segments=()) == replace(fresh.tables["t"], segments=())
    assert mirror.source.notices == fresh.source.notices


@pytest.mark.parametrize(
    ("values", "kind", "classes"),
    [
        ("(1), (NULL)", "BIGINT", ("integer",)),
        ("(1.5), (9e999)", "DOUBLE", ("real",)),
        ("('a' || char(0) || 'b'), ('')", "VARCHAR", ("text",)),
        ("(x''), (x'00ff')", "BLOB", ("blob",)),
        ("(9007199254740992), (0.5)", "DOUBLE", ("integer", "real")),
        ("(9007199254740993), (0.5)", "VARCHAR", ("integer", "real")),
        ("(1234567.891), ('1'), (1), (x'31')", "VARCHAR", ("integer", "real", "text", "blob")),
    ],
)
def test_values_decide_the_type_however_late_they_come(mirror, values, kind, classes):
    mirror.sync(
        "CREATE TABLE t (v); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)"
        f" INSERT INTO t SELECT NULL FROM n; INSERT INTO t VALUES {values}"
    )
    column = mirror.tables["t"].columns[0]
    assert (column.type, column.classes) == (kind, classes)
    assert exactly(mirror.rows("t", rowid=True)) == exactly(fetch(mirror.path, "SELECT rowid, v FROM t"))
    assert mirror.progress["t"] == mirror.tables["t"].rows


def test_a_column_becomes_a_double_again_when_its_wide_integer_goes(mirror):
    mirror.sync("CREATE TABLE t (v); INSERT INTO t VALUES (1), (0.5), (9007199254740993)")
    assert mirror.sync("DELETE FROM t WHERE v > 1").types("t") == ["DOUBLE"]


def test_an_empty_table_takes_its_types_from_the_declarations(mirror):
    mirror.sync("CREATE TABLE t (a BIGINT, b VARCHAR(9), c FLOAT, d BLOB, e DECIMAL(9, 2), f DATETIME, g BOOLEAN, h)")
    assert mirror.types("t") == ["BIGINT", "VARCHAR", "DOUBLE", "BLOB", "DOUBLE", "VARCHAR", "BIGINT", "VARCHAR"]
    assert mirror.tables["t"].segments == ()
    assert [column.name for column in mirror.tables["t"].columns if column.hidden] == [ROWID]


def test_invalid_text_is_replaced_and_counted_without_losing_a_row(mirror):
    bad = "CAST(x'61ff62' AS TEXT)"
    mirror.sync(
        f"CREATE TABLE t (a, b); INSERT INTO t VALUES ('x', 1), ('y', 2), ({bad}, 3), ('\ufffd', {bad}), ({bad}, 5)"
    )
    assert mirror.rows("t") == [("x", 1), ("y", 2), ("a\ufffdb", 3), ("\ufffd", "a\ufffdb"), ("a\ufffdb", 5)]
    for _ in range(2):
        assert [(notice.place, notice.count) for notice in mirror.sync().source.notices] == [("t.a", 2), ("t.b", 1)]


@pytest.mark.parametrize("encoding", ["UTF-16le", "UTF-16be"])
def test_utf16_databases(mirror, encoding):
    mirror.sync(f"PRAGMA encoding = '{encoding}'; CREATE TABLE é (ü COLLATE NOCASE); INSERT INTO é VALUES ('日本🙂')")
    assert (mirror.names("é"), mirror.rows("é")) == (["ü"], [("日本🙂",)])


@pytest.mark.parametrize("width", [1000, 2000])
def test_wide_tables(mirror, width):
    mirror.sync(
        f"CREATE TABLE t ({', '.join(f'c{n}' for n in range(width))});"
        f"INSERT INTO t VALUES ({', '.join(repr(f'some words {n}') for n in range(width))})"
    )
    assert mirror.rows("t") == fetch(mirror.path, "SELECT * FROM t")
    assert len(mirror.tables["t"].indexed) == 32
    assert "only the first 32" in mirror.notices["t"]
