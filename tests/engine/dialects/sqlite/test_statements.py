"""Which statements are taken, their parameters, and what the errors teach."""

import time

import pytest

from agentlake_engine.errors import (
    LimitError,
    ParseError,
    QueryError,
    QueryTimeoutError,
    RefusedError,
    SeveralStatementsError,
    UnknownColumnError,
    UnknownTableError,
    UnsupportedError,
    WithheldError,
)
from tests.engine.dialects.sqlite.oracle import HERE, statements


@pytest.mark.parametrize("sql", statements(HERE / "writes.sql"))
def test_a_write_is_refused_and_touches_no_file(awkward, sql, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RefusedError) as caught:
        awkward.actual(sql)
    assert caught.value.message == "Only read-only queries are allowed"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("sql", "kind", "message"),
    [
        ("DELETE FROM things RETURNING id", RefusedError, "attempt to write a readonly database"),
        ("SELECT 1; SELECT 2", SeveralStatementsError, "Only one SQL statement is allowed"),
        ("SELECT 1; DROP TABLE things;", SeveralStatementsError, "Only one SQL statement is allowed"),
        (" -- nothing\n;", ParseError, "the text holds no statement"),
        ("SELECT ?0", ParseError, "variable number must be between ?1 and ?32766"),
        ("SELECT * FROM thing", UnknownTableError, "no such table: thing"),
        ("PRAGMA other.table_info(things)", UnknownTableError, "unknown database other"),
        ("SELECT abs(n ORDER BY id) FROM things", QueryError, "ORDER BY may not be used with non-aggregate abs()"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, LimitError, "the statement is nested too deeply"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_have_their_kind_and_text(awkward, sql, kind, message):
    with pytest.raises(kind) as caught:
        awkward.actual(sql)
    assert caught.value.message == message


@pytest.mark.parametrize(
    ("sql", "params", "row"),
    [
        ("SELECT ?, ?, ?, ?, ?", [1, 2.5, "a'b\0", None, True], (1, 2.5, "a'b\0", None, 1)),
        ("SELECT ?2, ?1, ?", [1, 2, 3], (2, 1, 3)),
        ("SELECT :a, $b, :a, @c", [1, 2, 3], (1, 2, 1, 3)),
        ("SELECT $a, :b", [{"$a": 5, "b": 6}], (5, None)),
        ("SELECT $a, :b", {"$a": 5, "b": 6}, (5, 6)),
        ("SELECT ?, ?", [[1, 2]], (1, 2)),
        ("SELECT ?, '?'", [], (None, "?")),
        ("SELECT 1", [1, 2], (1,)),
        ("SELECT ?, ?", [2**70, "\ud83d"], (2.0**70, "\ufffd")),
        ("SELECT n FROM things WHERE n = ? ORDER BY ? LIMIT ?", ["7", 2, 1], (7,)),
        ("SELECT count(*) FROM pragma_table_info(?)", ["tree"], (3,)),
        ("SELECT count(*) FROM things WHERE id IN (SELECT value FROM json_each(?))", ["[1, 2, 4]"], (2,)),
    ],
)
def test_parameters(awkward, sql, params, row):
    assert repr(awkward.actual(sql, params)[1]) == repr([row])


@pytest.mark.parametrize(("params", "message"), [([1], "expected 2 values, received 1"), ([1, {"a": 2}], "not dict")])
def test_wrong_parameters(awkward, params, message):
    with pytest.raises(QueryError, match=message):
        awkward.actual("SELECT ?, ?", params)


def test_explain_is_sqlites_even_of_a_write(awkward):
    names, rows = awkward.actual("EXPLAIN DELETE FROM tree")
    assert names == awkward.expected("EXPLAIN DELETE FROM tree")[0]
    assert "Halt" in [row[1] for row in rows]


def test_now_is_one_moment_and_moves_on(awkward):
    sql = "SELECT DISTINCT julianday('now'), julianday() FROM things"
    [(first, same)] = awkward.actual(sql)[1]
    time.sleep(0.002)
    assert first == same < awkward.actual(sql)[1][0][0]


def test_an_endless_query_on_the_catalog_is_left_to_the_time_limit(awkward):
    sql = "WITH c(x) AS (SELECT 1 FROM sqlite_master UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c"
    with pytest.raises(QueryTimeoutError):
        awkward.lake.sql(sql, dialect="sqlite", timeout=0.2).fetchall()
    assert awkward.difference("SELECT * FROM sqlite_master") is None


def test_a_guessed_column_is_answered_with_the_real_one(swarm):
    with pytest.raises(UnknownColumnError) as caught:
        swarm.actual("SELECT sum(t.cost) FROM agent_tasks t")
    assert caught.value.message == "no such column: t.cost"
    assert "totalCostUsd" in caught.value.hint


def test_star_marks_a_withheld_column(swarm):
    names, rows = swarm.actual("SELECT * FROM (SELECT * FROM pages) ORDER BY id")
    assert names == ["id", "title", "passwordHash"]
    assert [row[2] for row in rows] == ["[withheld]", "[withheld]"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT passwordHash FROM pages",
        'SELECT "passwordHash" FROM pages',
        "SELECT count(*) FROM (SELECT * FROM pages) WHERE passwordHash IS NULL",
        "SELECT DISTINCT * FROM pages",
        "SELECT * FROM pages ORDER BY 3",
        "SELECT * FROM pages ORDER BY passwordHash",
        "SELECT * FROM pages GROUP BY 3",
        "SELECT * FROM pages UNION SELECT * FROM pages",
        "SELECT count(*) FROM pages NATURAL JOIN pages AS other",
        "SELECT count(*) FROM oauth_authorizations",
    ],
)
def test_nothing_is_computed_from_what_is_withheld(swarm, sql):
    with pytest.raises(WithheldError):
        swarm.actual(sql)


def test_a_refusal_at_run_time_is_still_a_refusal(awkward):
    with pytest.raises(UnsupportedError, match="constant"):
        awkward.actual("SELECT date(n, substr('unixepoch', 1, id + 9)) FROM things")
