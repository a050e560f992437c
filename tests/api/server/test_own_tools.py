"""agentlake's own MCP tools and routes give what ``Lake`` gives."""

import json
import socket
from urllib.parse import unquote

import msgspec
import pytest

import agentlake
from agentlake_engine.schema import TABLES
from tests.support.servers import eventually, serving, with_client


@pytest.fixture(scope="module")
def lake(store):
    with agentlake.open(store) as lake:
        yield lake


def said(server, tool, *, fails=False, **arguments):
    result = server.call(tool, **arguments)
    text = "\n".join(block.text for block in result.content)
    assert result.is_error == fails, text
    return text


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("search", {"words": "walrus", "project": "other", "limit": 1}),
        ("search", {"words": "o such fi", "substring": True}),
        ("search", {"words": "walrus", "agent": "nobody"}),
        ("transcript", {"session": "fir", "offset": 1, "limit": 2}),
        ("schema", {"table": "items"}),
    ],
)
def test_a_route_gives_what_its_method_gives(server, lake, method, options):
    expected = json.loads(msgspec.json.encode(getattr(lake, method)(**options)))
    assert server.http.post(f"/api/{method}", json=options).json() == expected
    assert server.http.get(f"/api/{method}", params=options).json() == expected


def test_the_status_and_a_report_in_any_format(server, lake):
    assert server.http.get("/api/status").json()["snapshot"] == lake.status().snapshot
    asked = {"name": "failures", "by": ["tool"]}
    assert (
        server.http.post("/api/report", json=asked).json()["rows"] == json.loads(lake.report(**asked).to_json())["rows"]
    )
    assert server.http.post("/api/report", json={**asked, "format": "csv"}).text.splitlines()[1].startswith("Bash,1,")


@pytest.mark.parametrize(
    ("path", "body", "status", "telling"),
    [
        ("/api/search", {}, 400, "words: Field required"),
        ("/api/search", {"words": "a", "projet": "x"}, 400, "projet"),
        ("/api/report", {"name": "nope"}, 400, "'failures'"),
        ("/api/report", {"name": "cost", "by": "tool"}, 400, "has no 'tool'"),
        ("/api/transcript", {"session": "nope"}, 404, "no such session"),
    ],
)
def test_a_route_names_a_mistake(server, path, body, status, telling):
    response = server.http.post(path, json=body)
    assert response.status_code == status and telling in response.json()["error"]["message"]


def test_a_warning_reaches_every_client_and_no_later_request(server):
    response = server.http.post("/api/report", json={"name": "cost", "agent": "clöde", "format": "csv"})
    assert "no agent matches 'clöde'" in unquote(response.headers["x-agentlake-warning"])
    assert "warning: no agent matches 'codex'" in said(server, "lake_report", name="cost", agent="codex")
    assert "warning: no agent matches 'codex'" in said(server, "lake_search", words="walrus", agent="codex")
    assert "x-agentlake-warning" not in server.sql("SELECT 1").headers


def test_the_sql_tool_describes_every_declared_table_within_what_clients_show(server):
    tools = {tool.name: tool for tool in with_client(server, lambda client: client.list_tools()).tools}
    assert all(len(tool.description) <= 2048 for tool in tools.values())
    for table in (table for table in TABLES if not table.internal):
        assert f"- {table.name}: {table.description}" in tools["lake_sql"].description
        columns = tools["lake_sql"].input_schema["properties"]["sql"]["description"]
        [line] = [line for line in columns.splitlines() if line.startswith(f"{table.name}(")]
        assert all(column.name in line for column in table.nameable_columns)
    assert "outcome [ok, error, declined or unfinished]" in columns
    assert "lake_sql" in tools["pond_sql"].description


def test_the_sql_tool_divides_exactly_and_says_what_it_cut(server):
    assert said(server, "lake_sql", sql="SELECT ? / 2 AS half, e'a\\tb\\n' AS t", params=[7]).endswith(
        "half\tt\n3.5\ta\\tb\\n"
    )
    assert "2,500 rows in" in (text := said(server, "lake_sql", sql="FROM shop.numbers")) and "first 100." in text
    long = said(server, "lake_sql", sql="SELECT repeat('x', 5000) FROM range(500)", limit=500)
    assert len(long) <= 80_000 and "[+4,000 chars]" in long and f"first {len(long.splitlines()) - 2}." in long
    assert "error (refused)" in said(server, "lake_sql", sql="DELETE FROM messages", fails=True)
    assert "Did you mean" in said(server, "lake_sql", sql="FROM tool_use", fails=True)


def test_a_hit_leads_to_its_transcript(server):
    assert "session first  message a3" in said(server, "lake_search", words="no such file", within="tools")
    assert "<- Bash (failed)" in said(server, "lake_transcript", session="first", around="a3")


def test_a_long_transcript_comes_in_pages_that_miss_nothing(server):
    offset, seen = 0, []
    while offset is not None:
        page = said(server, "lake_transcript", session="long", offset=offset)
        assert len(page) <= 80_000
        seen += [line.split()[1] for line in page.splitlines() if line.startswith("  note ")]
        offset = int(page.rpartition("offset=")[2].rstrip(".")) if "offset=" in page else None
    assert seen == [str(n) for n in range(30)]


def test_the_schema_tool_and_resources_have_the_declared_meanings(server, lake):
    assert "shop.items" in said(server, "lake_schema")
    texts = (
        said(server, "lake_schema", table="tool_uses"),
        server.read("schema://lake").text,
        server.read("schema://pond-sql").text,
    )
    for column in lake.schema("tool_uses").tables[0].columns:
        assert all(column.note in text for text in texts)


def test_a_running_server_follows_the_stores_views(server, store):
    try:
        for factor in (2, 3):
            (store / "views.sql").write_text(f"CREATE MACRO times(n) AS n * {factor}; CREATE VIEW v AS SELECT 7 AS n")
            sql = "SELECT times(n) AS product FROM v"
            assert (
                server.sql(sql).json()["rows"]
                == server.http.post("/api/db-query", json={"sql": sql}).json()["rows"]
                == [[7 * factor]]
            )
            assert f"| {7 * factor} " in said(server, "pond_sql", query=sql)
        assert "times(n)" in said(server, "lake_schema") and "### v\n" in server.read("schema://pond-sql").text
    finally:
        (store / "views.sql").unlink()


def test_ponds_session_tool_takes_the_start_of_an_id(server):
    assert said(server, "pond_get_session", id="fir").startswith("pond_get_session: session first,")
    response = server.http.post("/v1/get-session", json={"protocol_version": 1, "id": "l"})
    assert response.status_code == 404 and "2 sessions begin with 'l'" in response.text


def test_stopping_with_a_body_half_sent_leaves_no_traceback(store):
    with (
        serving(store) as server,
        socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as client,
    ):
        client.sendall(b'POST /api/sql HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\n{"sql"')
        eventually(server.health)
        server.process.terminate()
        assert client.recv(100).startswith(b"HTTP/1.1 503")
        assert server.process.wait() == 0
        assert "Traceback" not in server.log()
