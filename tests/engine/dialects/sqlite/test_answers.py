"""The dialect against SQLite itself: the same names, rows, types and order, or the same error."""

import os

import pytest

from agentlake_engine.errors import UnsupportedError
from tests.engine.dialects.sqlite.generator import generate
from tests.engine.dialects.sqlite.oracle import HERE, same, statements

#: Raise it for a long run of the generator.
SEEDS = int(os.environ.get("SQLITE_DIALECT_SEEDS", "150"))


def each_statement(*paths):
    cases = [(sql, f"{path.stem}-{number}") for path in paths for number, sql in enumerate(statements(path), 1)]
    return pytest.mark.parametrize("sql", [pytest.param(sql, id=name) for sql, name in cases])


@each_statement(*sorted((HERE / "cases").glob("*.sql")))
def test_rewrites(awkward, sql):
    assert awkward.difference(sql) is None


@each_statement(HERE / "audits" / "swarm.sql")
def test_audits_of_agent_swarm(swarm, sql):
    assert swarm.expected(sql)[0]
    assert swarm.difference(sql) is None


@each_statement(HERE / "audits" / "platform.sql")
def test_questions_of_the_platform(platform, sql):
    assert platform.expected(sql)[1]
    assert platform.difference(sql) is None


RECENT = statements(HERE / "recent.sql")


@pytest.mark.parametrize(("recent", "older"), list(zip(RECENT[::2], RECENT[1::2], strict=True)))
def test_what_recent_releases_added(awkward, recent, older):
    assert repr(awkward.actual(recent)[1]) == repr(awkward.expected(older)[1])


@pytest.mark.parametrize("symbol", ["expression_query", "query", "correlated_query"])
def test_generated_statements(awkward, symbol):
    differences, refused = {}, 0
    for sql in (generate(symbol, seed) for seed in range(SEEDS)):
        try:
            if difference := awkward.difference(sql):
                differences[sql] = difference
        except UnsupportedError:
            refused += 1
    assert differences == {}
    assert refused <= SEEDS / 50


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT n" + " + id - 2 * x" * 495 + " FROM things",
        "SELECT figure" + " + loose" * 40 + " FROM things",
        "SELECT word" + " || n || 'a'" * 495 + " FROM things GROUP BY 1",
        "SELECT id FROM things WHERE " + " OR ".join(f"n = {number}" for number in range(990)),
        "SELECT CASE n " + " ".join(f"WHEN {number} THEN word" for number in range(1000)) + " END FROM things",
        "SELECT CASE " + "WHEN 0 THEN 1 " * 1000 + "END",
        "SELECT n FROM things" + " UNION ALL SELECT 1.5" * 499,
        "SELECT n FROM things" + "".join(f" UNION SELECT {number}" for number in range(499)),
        "SELECT n" + " + 1" * 1001 + " FROM things",
        "SELECT 1" + " UNION ALL SELECT 1" * 500,
    ],
    ids=lambda sql: f"{sql[:30]} {len(sql)}",
)
def test_long_chains_run_as_far_as_in_sqlite(awkward, sql):
    assert awkward.difference(sql) is None


@pytest.mark.parametrize(
    ("subquery", "cut_down_by"),
    [
        ("EXISTS (SELECT 1 FROM things e WHERE e.kind = p.kind AND e.id != p.id AND e.at < p.at)", "GROUP_BY"),
        ("EXISTS (SELECT 1 FROM things e WHERE e.id = p.n OR e.n = p.id)", "GROUP_BY"),
        ("(SELECT max(at) FROM things e WHERE e.kind = p.kind AND e.at < p.at)", "ASOF"),
    ],
)
def test_a_correlated_subquery_does_not_try_every_pair(awkward, subquery, cut_down_by):
    _, steps = awkward.actual(f"EXPLAIN ANALYZE SELECT {subquery} FROM things p")
    assert cut_down_by in steps[-1][1].upper().replace(" ", "_")


def test_the_comparison_tells_types_and_values_apart():
    assert not any(same(*pair) for pair in [(1, 1.0), (1, True), ("1", 1), (None, 0), (0.1, 0.1000001), ("a", b"a")])
