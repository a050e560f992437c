"""The cluster against local DuckDB, on the same rows."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.errors import QueryError, UnsupportedError
from tests.support.edges import statements, write_edges
from tests.support.models import write_model
from tests.support.named import write_named
from tests.support.transcripts import claude_user, write_claude

pytestmark = pytest.mark.scale
SAME = Path(__file__).parents[1] / "engine/spark/same.sql"


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    with agentlake.open(write_edges(tmp_path_factory.mktemp("edges") / "store")) as lake:
        yield lake


def assert_same(expected, found, order=list, within=0):
    def near(value):
        return pytest.approx(value, rel=1e-12, abs=within, nan_ok=True) if isinstance(value, float) else value

    assert (found.columns, found.types) == (expected.columns, expected.types)
    assert order(found.fetchall()) == [tuple(map(near, row)) for row in order(expected.fetchall())]


@pytest.mark.parametrize("sql", statements(SAME), ids=lambda sql: sql[:60])
def test_a_construct_means_the_same(edges, sail, sql):
    assert_same(edges.sql(sql), edges.sql(sql, engine="spark", remote=sail.remote))


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT *, seq, repo, is_copy, machine FROM notes ORDER BY body",
        "SELECT n.repo, count(*) FROM notes n WHERE NOT n.is_copy GROUP BY 1 ORDER BY 1",
        "SELECT * FROM core.steps ORDER BY turn",
        "SELECT body, repo FROM fts('notes', 'tea') ORDER BY seq",
    ],
)
def test_columns_by_name_mean_the_same(tmp_path, sail, sql):
    with agentlake.open(write_named(tmp_path / "store")) as lake:
        assert_same(lake.sql(sql), lake.sql(sql, engine="spark", remote=sail.remote))


def test_a_search_by_meaning_ranks_the_same(tmp_path, sail):
    write_claude(tmp_path / "projects", "s", [claude_user("1", "One walrus."), claude_user("2", "The invoice.", 1)])
    agentlake.sync(tmp_path / "projects", tmp_path / "store", embed=write_model(tmp_path / "model"))
    sql = "SELECT message_id, _score FROM semantic('messages', 'payment') ORDER BY _score DESC"
    with agentlake.open(tmp_path / "store") as lake:
        assert_same(lake.sql(sql), found := lake.sql(sql, engine="spark", remote=sail.remote))
        assert [message_id for message_id, _ in found] == ["2", "1"]


def test_parameters_are_values(edges, sail):
    sql = "SELECT id, s || ?, n + ?, t::TIMESTAMPTZ > ?, ?::INT FROM lab.edges WHERE id > ? ORDER BY 1"
    params = ["'\\${x}", 0.5, datetime(2026, 1, 2, tzinfo=UTC), None, "2"]
    assert_same(edges.sql(sql, params), edges.sql(sql, params, engine="spark", remote=sail.remote))


@pytest.mark.parametrize("expression", ["n + 9223372036854775807", "n::TINYINT", "s::DATE", "s ->> 'a'", "n // m"])
def test_what_fails_locally_fails_there(edges, sail, expression):
    for options in ({}, {"engine": "spark", "remote": sail.remote}):
        with pytest.raises(QueryError):
            edges.sql(f"SELECT {expression} FROM lab.edges", **options).fetchall()


@pytest.mark.parametrize("expression", ["x::VARCHAR", "j ->> 'small'", "upper(s || 'ﬁ')"])
def test_a_row_that_could_differ_is_refused(edges, sail, expression):
    with pytest.raises(UnsupportedError, match="a row needs"):
        edges.sql(f"SELECT {expression} FROM lab.edges", engine="spark", remote=sail.remote).fetchall()
