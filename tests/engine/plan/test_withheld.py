"""An answer that depends on values which are withheld says so."""

import json

import pytest

import agentlake
from tests.support.syncing import execute

DIALECTS = ("duckdb", "pond", "sqlite")
KNOBS = """
    CREATE TABLE knobs (label TEXT, value TEXT, isSecret INTEGER);
    INSERT INTO knobs VALUES ('a', 'made-up', 1), ('b', 'blue', 0);
    CREATE TABLE colours (value TEXT);
    INSERT INTO colours VALUES ('blue');
"""


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("knobs")
    agentlake.sync([execute(folder / "app.db", KNOBS)], folder / "lake")
    with agentlake.open(folder / "lake") as lake:
        yield lake


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT label FROM knobs WHERE value IS NULL",
        "SELECT k.label FROM knobs k JOIN colours c ON k.value = c.value",
        "SELECT count(*) FROM knobs JOIN colours USING (value)",
        "SELECT count(*) FROM knobs NATURAL JOIN colours",
        "SELECT value, count(*) FROM knobs GROUP BY 1",
        "SELECT count(value) FROM knobs",
        "SELECT DISTINCT * FROM knobs",
        "SELECT coalesce(value, 'none') FROM knobs",
        "SELECT value AS v FROM knobs ORDER BY v LIMIT 1",
        "SELECT value FROM colours EXCEPT SELECT value FROM knobs",
        "SELECT * FROM colours WHERE value NOT IN (SELECT value FROM knobs)",
        "SELECT * FROM knobs k WHERE EXISTS (SELECT 1 FROM colours c WHERE c.value = k.value)",
        "WITH a(x, y, z) AS (SELECT * FROM knobs), b(w) AS (SELECT '' UNION ALL SELECT y FROM a) SELECT max(w) FROM b",
    ],
)
def test_using_the_column_warns(lake, sql, dialect):
    result = lake.sql(sql, dialect=dialect)
    [warning] = result.warnings
    assert "app.knobs.value" in warning
    assert json.loads(result.to_json())["warnings"] == [warning]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM knobs WHERE label = 'a' ORDER BY 1",
        "SELECT upper(label), value FROM knobs LIMIT 5",
        "WITH a AS (SELECT * FROM knobs) SELECT count(*), max(label) FROM a",
        "SELECT k.value FROM knobs k, colours c WHERE c.value = 'blue'",
        "SELECT * FROM knobs WHERE label IN (SELECT value FROM colours WHERE value > 'a')",
    ],
)
def test_showing_it_or_using_a_namesake_does_not(lake, sql, dialect):
    result = lake.sql(sql, dialect=dialect)
    assert result.warnings == ()
    assert "warnings" not in json.loads(result.to_json())


@pytest.mark.parametrize(("columns", "warnings"), [("label", 0), ("label, value", 1)])
def test_order_by_all_uses_only_the_select_list(lake, columns, warnings):
    assert len(lake.sql(f"SELECT {columns} FROM knobs ORDER BY ALL").warnings) == warnings
