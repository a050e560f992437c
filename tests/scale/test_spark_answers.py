"""The cluster against local DuckDB, on the same rows."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

import agentlake
from agentlake_engine.errors import QueryError, UnsupportedError
from bench.corpus.swarm import write_swarm
from bench.corpus.transcripts import write_transcripts
from bench.queries import QUERIES
from tests.support.edges import statements, write_edges
from tests.support.named import write_named

pytestmark = pytest.mark.scale
SAME = Path(__file__).parents[1] / "engine/spark/same.sql"


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    with agentlake.open(write_edges(tmp_path_factory.mktemp("edges") / "store")) as lake:
        yield lake


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, s3):
    """One store, opened locally and from S3."""
    folder, url = tmp_path_factory.mktemp("corpus"), f"s3://{s3.bucket}/benchmark"
    write_transcripts(folder / "transcripts", 5_000_000)
    write_swarm(folder / "swarm.db", 2000)
    agentlake.sync([folder / "transcripts", f"swarm={folder / 'swarm.db'}"], folder / "store")
    agentlake.publish(url, store=folder / "store")
    with agentlake.open(folder / "store") as local, agentlake.open(url) as published:
        yield local, published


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


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.name)
def test_the_benchmark_gives_the_same_rows_from_s3(corpus, sail, query):
    local, published = corpus
    found = published.sql(query.duckdb, engine="spark", remote=sail.remote)
    assert_same(local.sql(query.duckdb), found, sorted if query.ranked else list)


@pytest.mark.parametrize("report", ["failures", "cost", "activity", "sessions"])
def test_a_report_gives_the_same_rows(corpus, sail, report):
    local, _ = corpus
    sql = local.report_sql(report)
    # Costs are added in another order, so a sum that lies on a tie may round to the next millionth.
    assert_same(local.sql(sql), local.sql(sql, engine="spark", remote=sail.remote), within=1.1e-6)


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
