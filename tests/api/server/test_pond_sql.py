"""pond_sql, its exports, /v1/x/sql, and the resources."""

import base64
import io
import json
import os
import re
from contextlib import ExitStack
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from mcp.shared.exceptions import MCPError

from tests.support.servers import ENDLESS, with_client


@pytest.fixture
def text(server):
    return lambda query, **options: server.call("pond_sql", query=query, **options).content[0].text


@pytest.fixture
def post(server):
    return lambda **body: server.http.post("/v1/x/sql", json={"protocol_version": 1, **body})


def untimed(text):
    return re.sub(r"\d+ ms", "N ms", text, count=1)


def test_tools_are_listed_as_read_only(server):
    tools = {tool.name: tool for tool in with_client(server, lambda client: client.list_tools()).tools}
    assert set(tools) > {"pond_sql", "pond_search", "pond_get_session", "pond_get_message", "db-query"}
    assert all(tool.annotations.read_only_hint and not tool.annotations.open_world_hint for tool in tools.values())
    assert tools["pond_sql"].meta == {"anthropic/maxResultSizeChars": 80_000}
    assert tools["db-query"].title == "Execute database query"
    assert "from" in tools["pond_get_session"].input_schema["properties"]


def test_the_table(server, snapshot):
    result = server.call("pond_sql", sql="SELECT 'user' AS role, 7 AS n UNION ALL SELECT '検索', NULL ORDER BY n")
    assert untimed(result.content[0].text).splitlines() == [
        "2 row(s) in N ms; showing 2.",
        "+------+---+",
        "| role | n |",
        "+------+---+",
        "| user | 7 |",
        "| 検索 |   |",
        "+------+---+",
    ]
    assert (result.structured_content, result.meta["agentlake/snapshot"]) == (None, snapshot)


def test_an_empty_table(text):
    assert untimed(text("SELECT 1 AS n WHERE false")) == "0 rows (N ms).\n+---+\n| n |\n+---+\n+---+"


def test_values(text):
    cells = {
        "true": "true",
        "1.0": "1.0",
        "1e-5": "0.00001",
        "1e20": "1e20",
        "CAST(0.1 AS FLOAT)": "0.1",
        "CAST('NaN' AS DOUBLE)": "NaN",
        "CAST(1.5 AS DECIMAL(10, 2))": "1.50",
        "min(timestamp)": "2026-03-02T09:00:00Z",
        "min(timestamp) + INTERVAL '0.12 seconds'": "2026-03-02T09:00:00.120Z",
        "TIMESTAMP '2026-01-02 03:04:05.000006'": "2026-01-02T03:04:05.000006",
        "max(timestamp) - min(timestamp)": "PT172803S",
        "min(timestamp) - max(timestamp) - INTERVAL '0.5 seconds'": "-PT172803.5S",
        "make_array(1, NULL, 2)": "[1, , 2]",
        "named_struct('a', 1, 'b', make_array('x'))": "{a: 1, b: [x]}",
        "'a' || chr(13) || chr(10) || 'b' || chr(13)": "a\\nb\\n",
    }
    columns = ", ".join(f"{expression} AS c{n}" for n, expression in enumerate(cells))
    row = text(f"SELECT {columns} FROM messages").splitlines()[4]
    assert [cell.strip() for cell in row.strip("|").split("|")] == list(cells.values())


def test_rows_are_capped_and_counted(text):
    first, *_, last_row, _, last = untimed(text("SELECT n FROM shop.numbers ORDER BY n")).splitlines()
    assert (first, last_row) == ("2500 row(s) in N ms; showing 100.", "| 100 |")
    assert last.startswith("... 2400 row(s) omitted.") and "format=parquet" in last and "format=ndjson" in last


def test_long_cells_are_clipped_and_a_large_table_is_halved(text):
    table = text("SELECT repeat('é', 1234) AS long FROM shop.numbers")
    assert f"| {'é' * 1000} [+234 chars - " in table
    assert "showing 25." in table and len(table.encode()) < 80_000


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        ({"query": "SELECT FROM WHERE ("}, "SQL parse error: "),
        ({"query": "DELETE FROM messages"}, "SQL error: .*read-only"),
        ({"query": "SELECT m.nope FROM messages m"}, "SQL error: .*\nhint: .*search_text"),
        ({"query": "SELECT 1", "format": "json"}, ".*text, parquet, ndjson"),
        ({"query": ENDLESS, "timeout_seconds": 0}, ".*exceeded the 1s limit.*timeout_seconds"),
        ({}, ".*query: Field required"),
    ],
)
def test_faults_are_results(server, arguments, pattern):
    result = server.call("pond_sql", **arguments)
    assert result.is_error and re.match(pattern, result.content[0].text, re.S)


def test_calls_wait_for_their_turn(server):
    with server.settings(DB_QUERY_CONCURRENCY_CAP=1), ExitStack() as stack:
        with server.occupied(1):
            waiting = stack.enter_context(server.sending("/v1/x/sql", {"protocol_version": 1, "query": "SELECT 1"}))
            refused = server.http.post(
                "/v1/x/sql", json={"protocol_version": 1, "sql": "SELECT 1", "timeout_seconds": 1}
            )
        assert waiting.getresponse().status == 200
    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "storage_unavailable")


def test_a_parquet_export(server):
    query = "SELECT message_id, options FROM messages WHERE session_id = 'first' ORDER BY 1"
    said, link = server.call("pond_sql", query=query, format="parquet").content
    summary, where, local = said.text.splitlines()
    data = base64.b64decode(server.read(link.uri).blob)
    assert summary == f"Exported 4 row(s), {len(data)} bytes (parquet). Columns: message_id, options."
    assert re.fullmatch(r"pond-sql-export://[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}\.parquet", link.uri)
    assert (link.size, link.mime_type, link.uri in where) == (len(data), "application/vnd.apache.parquet", True)
    path = Path(local.removeprefix("Local file: "))
    assert data == path.read_bytes() == server.http.get(f"/api/exports/{link.name}").content
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert json.loads(pq.read_table(io.BytesIO(data))["options"][0].as_py())["source"]


def test_an_ndjson_export_is_unclipped_and_omits_nulls(server):
    query = "SELECT repeat('x', 2000) AS a, NULL AS b, max(timestamp) - min(timestamp) AS c FROM messages"
    link = server.call("pond_sql", query=query, format="ndjson").content[1]
    assert json.loads(server.read(link.uri).text) == {"a": "x" * 2000, "c": "PT172803S"}


@pytest.mark.parametrize(
    "name", ["../CURRENT", "%2e%2e/CURRENT", "/etc/passwd", f"{'0' * 8}-0000-7000-8000-{'0' * 12}.ndjson"]
)
def test_a_link_names_no_other_file(server, name):
    with pytest.raises(MCPError, match="not found"):
        server.read(f"pond-sql-export://{name}")
    assert server.http.get(f"/api/exports/{name}").status_code == 404


def test_exports_expire_by_size_and_by_age(server, store):
    def export():
        return server.call("pond_sql", query="SELECT repeat('x', 1200000) AS a", format="ndjson").content[1]

    with server.settings(AGENTLAKE_EXPORT_KEEP_MB=2, AGENTLAKE_EXPORT_READ_MB=1):
        older, newer = export(), export()
        with pytest.raises(MCPError, match="not found"):
            server.read(older.uri)
        with pytest.raises(MCPError, match=f"GET /api/exports/{newer.name}"):
            server.read(newer.uri)
    assert len(server.read(newer.uri).text) == newer.size
    os.utime(store / "exports" / newer.name, (0, 0))
    with pytest.raises(MCPError, match="not found"):
        server.read(newer.uri)
    assert not (store / "exports" / newer.name).exists()


def test_the_route(post, snapshot):
    response = post(sql="SELECT message_id, timestamp, content FROM messages ORDER BY 2, 1", limit=2, namespace="local")
    document = response.json()
    assert isinstance(document.pop("elapsed_ms"), int)
    assert document == {
        "columns": ["message_id", "timestamp", "content"],
        "rows": [
            {"message_id": "a1", "timestamp": "2026-03-02T09:00:00.000000Z"},
            {"message_id": "a2", "timestamp": "2026-03-02T09:00:01.500000Z"},
        ],
        "row_count": 2,
        "truncated": True,
    }
    assert response.headers["x-pond-request-id"].startswith("req_")
    assert response.headers["x-agentlake-snapshot"] == snapshot


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"query": "SELECT 1", "limit": 0}, "validation_failed"),
        ({"query": "SELECT 1", "limit": 1001}, "validation_failed"),
        ({"query": "DROP TABLE parts"}, "validation_failed"),
        ({"query": ENDLESS, "timeout_seconds": 1}, "validation_failed"),
        ({"query": "SELECT 1", "protocol_version": None}, "validation_failed"),
        ({"query": "SELECT 1", "protocol_version": 2}, "version_unsupported"),
        ({"query": "SELECT 1", "namespace": "other"}, "namespace_unknown"),
    ],
)
def test_the_routes_errors(post, body, code):
    response = post(**body)
    assert (response.status_code, response.json()["error"]["code"]) == (400, code)
    assert set(response.json()["error"]) == {"code", "message", "details"}
    assert "x-pond-request-id" in response.headers


def test_the_route_wants_json_and_never_writes(server):
    assert server.http.post("/v1/x/sql", content="{}").status_code == 415
    assert server.http.post("/v1/x/sql", content="{", headers={"content-type": "application/json"}).status_code == 400
    assert server.http.post("/v1/ingest", json={}).json()["error"]["code"] == "not_found"


def test_the_schema_covers_every_table_and_its_examples_find_rows(server, post):
    guide = server.read("schema://pond-sql").text
    assert all(f"### {name} (" in guide for name in ("messages", "tool_uses", "token_usage", "shop.items"))
    examples = re.findall(r"```sql\n(.*?)```", guide, re.S)
    assert len(examples) >= 8
    assert [example for example in examples if not post(query=example).json().get("rows")] == []


def test_the_other_resources_describe_the_store(server):
    listed = with_client(server, lambda client: client.list_resources()).resources
    assert {resource.uri for resource in listed} > {"schema://pond-sql", "schema://pond", "stats://pond"}
    assert "claude-code: 4 sessions, of which 1 are subagents" in server.read("schema://pond").text
    stats = json.loads(server.read("stats://pond").text)
    assert stats["corpus"] == {"sessions": 4, "messages": 39, "parts": 40, "searchable_messages": 36}
    assert {"table": "messages", "columns": ["search_text"], "unindexed_rows": 0} in stats["indices"]
