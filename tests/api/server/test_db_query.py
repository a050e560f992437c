"""agent-swarm's route and tool."""

import json
import re
from urllib.parse import unquote

import pytest

from tests.support.servers import ENDLESS


@pytest.fixture
def post(server):
    return lambda **body: server.http.post("/api/db-query", json=body)


def test_success_has_exactly_four_fields_and_the_true_total(post, snapshot):
    response = post(sql="SELECT n FROM numbers", ignored=True)
    document = response.json()
    assert list(document) == ["columns", "rows", "elapsed", "total"]
    assert (document["rows"], document["total"]) == ([[n] for n in range(1, 1001)], 2500)
    assert response.headers["x-agentlake-snapshot"] == snapshot


def test_values_are_written_as_javascript_would(post):
    body = post(query="SELECT price, photo, misc, 1 a, 2 a FROM items WHERE id IN (1, 3, 5) ORDER BY id").text
    assert '"columns":["price","photo","misc","a","a"]' in body
    assert '"rows":[[2,[1,255],7,1,2],[null,null,0.5,1,2],[0.1,null,9007199254740993,1,2]]' in body


@pytest.mark.parametrize(
    ("sql", "params", "row"),
    [
        ("SELECT typeof(?), typeof(?), ?, ?", [2.0, 2.5, True, None], ["integer", "real", 1, None]),
        ("SELECT $a, typeof($a)", [{"$a": 5.0}], [5, "integer"]),
        ("SELECT ?2, ?1", [[1, 2]], [2, 1]),
        ("SELECT ?", [], [None]),
        ("SELECT ';' /* ; */; -- ;", [], [";"]),
    ],
)
def test_binds_params(post, sql, params, row):
    assert post(sql=sql, query="SELECT 'the old name loses'", params=params).json()["rows"] == [row]


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ({"sql": "DELETE FROM items"}, "Only read-only queries are allowed"),
        ({"sql": "SELECT 1; SELECT 2"}, "Only one SQL statement is allowed"),
        ({"sql": "SELECT * FROM nope"}, "no such table: nope"),
        ({"sql": "SELECT nope FROM items"}, "no such column: nope"),
        ({}, "Validation error: : Either sql or query is required"),
    ],
)
def test_errors_have_exact_texts(post, body, error):
    response = post(**body)
    assert (response.status_code, response.json()) == (400, {"error": error})


@pytest.mark.parametrize("body", [{"sql": ""}, {"sql": 1}, {"sql": "SELECT 1".ljust(10_001)}])
def test_a_wrong_shape_names_the_field(post, body):
    assert post(**body).json()["error"].startswith("Validation error: sql: ")


def test_hints_reach_the_user(post):
    assert "items" in unquote(post(sql="SELECT * FROM itemz").headers["x-agentlake-hint"])
    error = post(sql="SELECT cost FROM agent_tasks").json()["error"]
    assert error.startswith("no such column: cost") and "session_costs" in error


def test_the_budget_is_a_408(server, post):
    with server.settings(DB_QUERY_HTTP_BUDGET_MS=150):
        response = post(sql=ENDLESS)
    assert (response.status_code, response.json()["error"]) == (408, "db_query_timeout")
    assert "150ms budget" in response.json()["message"]


def test_the_cap_is_shared_and_refuses_at_once(server, post):
    with server.settings(DB_QUERY_CONCURRENCY_CAP=1), server.occupied(1):
        response, result = post(sql="SELECT 1"), server.call("db-query", sql="SELECT 1")
        assert post(sql="SELECT 1; SELECT 2").status_code == 400
    assert (response.status_code, response.headers["retry-after"]) == (429, "1")
    assert response.json()["error"] == "db_query_concurrency_cap"
    assert "Too many concurrent" in response.json()["message"]
    assert result.is_error and result.content[0].text.startswith("Query error: Too many concurrent")


def test_unbounded_lifts_the_budget_and_the_cap_but_not_the_rows_or_the_guard(server, post):
    lifted = {"DB_QUERY_BOUNDED_ENABLED": "FALSE", "DB_QUERY_HTTP_BUDGET_MS": 1, "DB_QUERY_CONCURRENCY_CAP": 1}
    warnings = server.log().count("are lifted")
    with server.settings(**lifted), server.occupied(1):
        assert len(post(sql="SELECT a.n FROM numbers a, numbers b").json()["rows"]) == 1000
        assert post(sql="DROP TABLE items").status_code == 400
    assert server.log().count("are lifted") == warnings + 1


def test_the_tool_answers_in_text_and_structure(server):
    with server.settings(DB_QUERY_MCP_MAX_ROWS=2):
        result = server.call("db-query", query="SELECT id, name, photo FROM items")
    found = result.structured_content
    elapsed = found["elapsed"]
    details = f"id | name | photo\n--- | --- | ---\n1 | NULL | 1,255\n2 | bob | NULL\n(Showing 2 of 5 rows)\n\n5 rows in {elapsed}ms"  # noqa: E501
    assert found == {
        "columns": ["id", "name", "photo"],
        "rows": [[1, None, [1, 255]], [2, "bob", None]],
        "elapsed": elapsed,
        "total": 5,
        "truncated": True,
        "success": True,
        "message": f"5 row(s) in {elapsed}ms",
        "details": details,
    }
    assert [block.text for block in result.content] == [f"{found['message']}\n\n{details}"]


def test_the_tool_reports_failures(server):
    result = server.call("db-query", sql="SELECT * FROM nope")
    assert result.is_error and result.structured_content["success"] is False
    assert result.content[0].text == result.structured_content["message"] == "Query error: no such table: nope"
    with server.settings(DB_QUERY_MCP_BUDGET_MS=120):
        assert re.match(r"Query error: .*120ms budget", server.call("db-query", sql=ENDLESS).content[0].text)


@pytest.mark.parametrize("width", [100, 20_000])
def test_an_oversized_tool_result_is_cut_to_fit_and_says_so(server, width):
    result = server.call("db-query", sql="SELECT n, ? FROM numbers LIMIT 90", params=['検"' * (width // 2)])
    found = result.structured_content
    wire = json.dumps(result.model_dump(by_alias=True, exclude_none=True), ensure_ascii=False, separators=(",", ":"))
    assert len(wire.encode()) <= found["truncation"]["limitBytes"] == 10_000 < found["truncation"]["originalBytes"]
    assert (found["total"], found["truncated"], bool(found["rows"])) == (90, True, width == 100)
    assert [row[0] for row in found["rows"]] == list(range(1, len(found["rows"]) + 1))
    assert "Cut to fit" in result.content[0].text


def test_the_tool_hides_the_secrets_that_the_server_knows(server):
    result = server.call("db-query", sql="SELECT 'key=FAKE-KEY-' || '0123456789' AS line")
    assert result.structured_content["rows"] == [["key=[REDACTED:SERVICE_API_KEY]"]]
    assert "FAKE-KEY" not in result.model_dump_json()
