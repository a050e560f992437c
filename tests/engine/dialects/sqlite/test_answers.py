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


@pytest.mark.parametrize("symbol", ["expression_query", "query"])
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


def test_the_comparison_tells_types_and_values_apart():
    assert not any(same(*pair) for pair in [(1, 1.0), (1, True), ("1", 1), (None, 0), (0.1, 0.1000001), ("a", b"a")])
