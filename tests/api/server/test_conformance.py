"""One set of queries, through the command line, Python, HTTP and MCP."""

import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import agentlake
from agentlake import cli
from tests.support.servers import with_client

QUERIES = Path(__file__).with_name("conformance.sql").read_text().strip().split("\n\n")[1:]
DIALECTS = ("duckdb", "pond", "sqlite")


def positional(document):
    return document["columns"], document["rows"]


def from_objects(columns, objects):
    return columns, [[each.get(name) for name in columns] for each in objects]


def from_table(table):
    return from_objects(table.column_names, table.to_pylist())


@pytest.fixture(scope="module")
def expected(store):
    """Python's answers in the duckdb dialect."""
    with agentlake.open(store) as lake:
        results = [lake.sql(query) for query in QUERIES]
        answers = [(result.columns, [list(row) for row in result.fetchall()]) for result in results]
    assert answers[0] == (["role", "n"], [["assistant", 4], ["tool", 2], ["user", 33]])
    assert all(rows for _, rows in answers[:-1])
    return answers


@pytest.mark.parametrize("dialect", DIALECTS)
def test_python(store, expected, dialect):
    with agentlake.open(store) as lake:
        assert [from_table(lake.sql(query, dialect=dialect).arrow()) for query in QUERIES] == expected


@pytest.mark.parametrize("dialect", DIALECTS)
def test_command_line(store, expected, dialect, capfd):
    for query, answer in zip(QUERIES, expected, strict=True):
        assert cli.main(["sql", query, "--store", str(store), "--dialect", dialect, "--format", "json"]) == 0
        assert positional(json.loads(capfd.readouterr().out)) == answer


@pytest.mark.parametrize("dialect", DIALECTS)
def test_api_sql(server, expected, dialect):
    assert [positional(server.sql(query, dialect=dialect).json()) for query in QUERIES] == expected


@pytest.mark.parametrize(
    ("format", "read"),
    [
        ("parquet", lambda data: pq.read_table(io.BytesIO(data))),
        ("arrow", lambda data: pa.ipc.open_stream(data).read_all()),
    ],
)
def test_api_sql_as_columns(server, expected, format, read):
    assert [from_table(read(server.sql(query, format=format).content)) for query in QUERIES] == expected


def test_db_query_route(server, expected):
    assert [positional(server.http.post("/api/db-query", json={"sql": q}).json()) for q in QUERIES] == expected


def test_pond_route(server, expected):
    documents = [server.http.post("/v1/x/sql", json={"protocol_version": 1, "query": q}).json() for q in QUERIES]
    assert [from_objects(document["columns"], document["rows"]) for document in documents] == expected


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["server", "store"], ids=["http", "stdio"])
def test_mcp(request, expected, transport, mode):
    async def scenario(client):
        assert (client.protocol_version >= "2026") == (mode == "auto")
        for query, (columns, rows) in zip(QUERIES, expected, strict=True):
            assert positional((await client.call_tool("db-query", {"sql": query})).structured_content) == (
                columns,
                rows,
            )
            _, link = (await client.call_tool("pond_sql", {"query": query, "format": "ndjson"})).content
            lines = (await client.read_resource(link.uri)).contents[0].text.splitlines()
            assert from_objects(columns, map(json.loads, lines)) == (columns, rows)

    with_client(request.getfixturevalue(transport), scenario, mode)


def test_a_warning_reaches_every_surface(server, store, capfd):
    sql, words = "SELECT count(*) FROM knobs WHERE value IS NULL", "shop.knobs.value are withheld"
    assert cli.main(["sql", sql, "--store", str(store), "--format", "csv"]) == 0
    assert words in capfd.readouterr().err
    for route in ("/api/sql", "/api/db-query", "/v1/x/sql"):
        body = {"protocol_version": 1, "query": sql} if route.startswith("/v1") else {"sql": sql}
        assert words in server.http.post(route, json=body).json()["warnings"][0]

    async def scenario(client):
        for tool, argument in [("db-query", "sql"), ("pond_sql", "query")]:
            assert words in (await client.call_tool(tool, {argument: sql})).content[-1].text

    with_client(server, scenario)
