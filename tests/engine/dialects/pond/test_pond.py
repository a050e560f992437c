"""The pond dialect against real DataFusion: the same rows, kinds of values and column names."""

import datetime
import tomllib
from contextlib import suppress

import duckdb
import pytest

import agentlake
from agentlake_engine.dialects.pond import DIALECT
from agentlake_engine.dialects.pond.functions import FUNCTIONS, LACKING, UNTRANSLATED
from agentlake_engine.errors import LimitError, UnsupportedError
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
        engines.run(sql).arrow()
    assert refusal.value.code == code
    assert words in str(refusal.value)


def test_each_of_datafusions_functions_is_translated_or_refused(engines):
    theirs = {name for (name,) in rows_of(engines.oracle.run("SELECT routine_name FROM information_schema.routines"))}
    with duckdb.connect() as connection:
        ours = {name for (name,) in connection.sql("SELECT function_name FROM duckdb_functions()").fetchall()}
    assert not ours & DIALECT.macros.keys()
    # The parser reads these two as btrim and substr.
    left = {name for name in theirs - FUNCTIONS.keys() - LACKING if not name.startswith((*UNTRANSLATED, "json_get"))}
    assert left == {"trim", "substring"}


@pytest.mark.parametrize("function", ["abs", "count", "sum", "max", "median", "array_agg", "first_value", "lag"])
def test_no_clause_of_a_call_is_dropped(engines, function):
    clauses = ["(i ORDER BY id DESC)", "(i) FILTER (WHERE id > 0)", "(i ORDER BY id DESC) IGNORE NULLS"]
    window = " OVER (ORDER BY id DESC)"
    for call in [*clauses, f"(i) IGNORE NULLS{window}", f"(i IGNORE NULLS){window}", f"(i) FILTER (WHERE b){window}"]:
        sql = f"SELECT coalesce(NULL, {function}{call}) FROM samples"
        if (expected := engines.oracle.attempt(sql)) is not None:
            with suppress(UnsupportedError):
                engines.assert_same(sql, expected, names=False)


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


CHAINS = {
    "+": (lambda count: "SELECT i" + " + o - abs(id) * 2" * (count // 2), lambda count: 7 + count // 2 * 3),
    "||": (lambda count: "SELECT n" + " || id" * count, lambda count: "10" + "0" * count),
    "OR": (lambda count: "SELECT false" + "".join(f" OR i = {n}" for n in range(count)), lambda count: True),
    "sum": (lambda count: "SELECT 0.5" + " + sum(o)" * count, lambda count: 0.5 + 3 * count),
    "CASE": (
        lambda count: f"SELECT CASE i {' '.join(f'WHEN {n} THEN {-n}' for n in range(count, 0, -1))} END",
        lambda count: -7,
    ),
    "UNION ALL": (
        lambda count: f"SELECT (SELECT sum(n) FROM (SELECT 0.5 AS n{' UNION ALL SELECT 1' * count}))",
        lambda count: count + 0.5,
    ),
}


@pytest.mark.parametrize(("write", "expected"), CHAINS.values(), ids=CHAINS)
def test_a_long_chain_runs_up_to_the_limit(engines, write, expected):
    assert engines.run(f"{write(1000)} FROM samples WHERE id = 0").fetchall() == [(expected(1000),)]
    with pytest.raises(LimitError, match="at most 2,000"):
        engines.run(f"{write(2002)} FROM samples")


def test_deep_nesting_is_refused(engines):
    with pytest.raises(agentlake.Error, match="depth"):
        engines.run("SELECT " + "(" * 5000 + "1" + ")" * 5000)
