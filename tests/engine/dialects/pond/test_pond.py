"""The pond dialect against real DataFusion: the same rows, kinds of values and column names."""

import datetime
import tomllib

import duckdb
import pytest

import agentlake
from agentlake_engine.dialects.pond import DIALECT
from agentlake_engine.dialects.pond.functions import FUNCTIONS, UNTRANSLATED
from tests.engine.dialects.pond.engines import CASES, read_cases
from tests.engine.dialects.pond.generator import queries
from tests.engine.dialects.pond.oracle import rows_of


def read_table(name):
    return tomllib.loads((CASES / name).read_text(encoding="utf-8"))


JSON = read_table("json.toml")
REFUSALS = [(code, *case) for code, cases in read_table("refusals.toml").items() for case in cases.items()]


@pytest.mark.parametrize("expression", read_cases("expressions/*.sql"))
def test_an_expression_matches(engines, expression):
    engines.assert_same(f"SELECT {expression} FROM samples")


@pytest.mark.parametrize("sql", read_cases("queries/*.sql", ";"), ids=lambda sql: " ".join(sql.split())[:80])
def test_a_query_matches(engines, sql):
    engines.assert_same(sql)


@pytest.mark.parametrize("seed", range(3))
def test_generated_queries_match(engines, seed):
    compared = 0
    for sql in queries(seed, 100):
        if (expected := engines.oracle.attempt(sql)) is not None:
            engines.assert_same(sql, expected)
            compared += 1
    assert compared > 80


@pytest.mark.parametrize(("sql", "equivalent"), read_table("extras.toml").items())
def test_what_datafusion_lacks_works(engines, sql, equivalent):
    engines.assert_same(sql, engines.oracle.run(equivalent), names=False)


@pytest.mark.parametrize(("call", "expected"), [*JSON["values"].items(), *dict.fromkeys(JSON["null"]).items()])
def test_a_json_function_gives_what_lance_gives(engines, call, expected):
    [(found,)] = engines.run(f"SELECT {call} FROM (SELECT CAST(? AS JSON) AS j)", [JSON["document"]]).fetchall()
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(("code", "sql", "words"), REFUSALS)
def test_a_refusal_says_what_to_do(engines, code, sql, words):
    with pytest.raises(agentlake.Error) as refusal:
        engines.run(sql).fetchall()
    assert refusal.value.code == code
    assert words in str(refusal.value)


def test_no_datafusion_function_reaches_duckdbs_namesake_unchecked(engines):
    theirs = {name for (name,) in rows_of(engines.oracle.run("SELECT routine_name FROM information_schema.routines"))}
    with duckdb.connect() as connection:
        ours = {name for (name,) in connection.sql("SELECT function_name FROM duckdb_functions()").fetchall()}
    assert not ours & DIALECT.macros.keys()
    # The parser reads these three as btrim, substr and strpos.
    left = {name for name in theirs & ours - FUNCTIONS.keys() if not name.startswith(UNTRANSLATED)}
    assert left == {"trim", "substring", "position"}


@pytest.mark.parametrize(
    "condition",
    [
        "contains_tokens(search_text, 'OCC retry')",
        "search_text ILIKE '%staging%'",
        r"search_text LIKE '%snake\_case%'",
        "contains(lower(search_text), 'staging')",
        "json_extract(variant_data, 'params.command') LIKE '%cargo%'",
        "json_get_string(variant_data, 'params', 'command') ILIKE '%' || 'cargo' || '%'",
    ],
)
def test_a_search_uses_the_index(engines, condition):
    table = "parts" if "variant_data" in condition else "messages"
    plan = dict(engines.run(f"EXPLAIN SELECT count(*) FROM {table} t WHERE {condition}").fetchall())
    assert "index proposes" in plan["table_access"] or "index finds" in plan["table_access"]


def test_parameters_have_types_and_stay_values(engines):
    noon = datetime.datetime(2026, 6, 5, 12, tzinfo=datetime.UTC)
    sql = "SELECT ? / 2, ? / 2, ?, count(*) FROM samples WHERE t > ?"
    assert engines.run(sql, [7, 7.0, "it's {0}\0", noon]).fetchall() == [(3, 3.5, "it's {0}\0", 1)]
    assert engines.run("SELECT $word || :word", {"word": "a"}).fetchall() == [("aa",)]


def test_deep_nesting_is_refused_and_a_long_condition_is_not(engines):
    assert engines.run("SELECT id FROM samples WHERE " + " OR ".join(f"i = {n}" for n in range(7, 900))).fetchall()
    with pytest.raises(agentlake.Error, match="nested too deeply"):
        engines.run("SELECT " + " + ".join(["1"] * 5000))
    with pytest.raises(agentlake.Error, match="depth"):
        engines.run("SELECT " + "(" * 5000 + "1" + ")" * 5000)
