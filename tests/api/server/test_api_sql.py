import io
import json

import pyarrow.parquet as pq
import pytest

from agentlake_engine.limits import MIB
from tests.support.servers import eventually

MANY = "SELECT range AS n, md5(range::VARCHAR) AS digest FROM range(100000)"


def error_of(response):
    return response.status_code, response.json()["error"]["code"]


def test_answers_with_the_json_document_and_names_the_snapshot(server, snapshot):
    response = server.sql("SELECT n FROM numbers WHERE n > ? ORDER BY n", params=[10], source="shop", limit=2)
    document = response.json()
    assert isinstance(document.pop("elapsed_ms"), int)
    assert document == {"columns": ["n"], "rows": [[11], [12]], "total": 2490, "truncated": True, "snapshot": snapshot}
    assert response.headers["x-agentlake-snapshot"] == snapshot


def test_binds_by_name(server):
    assert server.sql("SELECT $a + $b", params={"a": 1, "b": 2}).json()["rows"] == [[3]]


@pytest.mark.parametrize(
    ("format", "count"),
    [
        ("json", lambda data: len(json.loads(data)["rows"])),
        ("ndjson", lambda data: data.count(b"\n")),
        ("csv", lambda data: data.count(b"\n") - 1),
        ("parquet", lambda data: pq.read_table(io.BytesIO(data)).num_rows),
    ],
)
def test_a_large_result_is_complete_and_states_its_length(server, store, format, count):
    response = server.sql(MANY, format=format)
    assert count(response.content) == 100_000
    assert int(response.headers["content-length"]) == len(response.content) > MIB
    assert not list(store.glob(f"exports/draft-{server.process.pid}-*"))


@pytest.mark.parametrize("format", ["json", "ndjson", "csv", "parquet", "arrow"])
def test_a_result_that_fails_midway_is_an_error(server, store, format):
    failing = "SELECT CASE WHEN range < 300000 THEN md5(range::VARCHAR) ELSE error('midway') END FROM range(400000)"
    response = server.sql(failing, format=format)
    assert error_of(response) == (400, "invalid_sql")
    assert "midway" in response.text
    assert not list(store.glob(f"exports/draft-{server.process.pid}-*"))


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"sql": "SELEC 1"}, "sql_syntax"),
        ({"sql": "DELETE FROM messages"}, "refused"),
        ({"sql": "SELECT * FROM nope"}, "unknown_table"),
        ({"sql": "SELECT 1", "dialect": "mysql"}, "bad_usage"),
        ({"sql": "SELECT 1", "format": "xml"}, "bad_usage"),
        ({"sql": "SELECT 1", "limit": -1}, "bad_usage"),
        ({"sql": "SELECT 1", "limit": 10**30}, "bad_usage"),
        ({"sql": "SELECT 1", "limt": 1}, "bad_usage"),
        ({"sql": 1}, "bad_usage"),
        ([], "bad_usage"),
        ({"sql": "SELECT 1" + " " * MIB}, "limit_exceeded"),
    ],
)
def test_a_mistake_is_a_400_with_its_code(server, body, code):
    assert error_of(server.http.post("/api/sql", json=body)) == (400, code)


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe", b'{"sql": "\\ud800"}'])
def test_a_body_that_is_not_json_says_so(server, body):
    assert "not JSON" in server.http.post("/api/sql", content=body).json()["error"]["message"]


@pytest.mark.parametrize("path", ["/api/sql", "/api/db-query", "/v1/x/sql", "/mcp"])
def test_input_past_a_limit_is_refused_by_name(server, path):
    def pieces():
        yield from [b" " * MIB] * 9

    for content in (b" " * (8 * MIB + 1), pieces()):
        response = server.http.post(path, content=content)
        assert (response.status_code, "max_body_bytes" in response.text) == (413, True)
    response = server.http.post(path, content=b'{"params":' + b"[" * 200 + b"]" * 200 + b"}")
    assert (response.status_code, "max_json_depth" in response.text) == (400, True)


def test_brackets_in_strings_are_not_nesting(server):
    text = '\\"' + "[" * 500 + "\\"
    assert server.sql("SELECT ?, ?", params=[text, text]).json()["rows"] == [[text, text]]


def test_each_query_is_logged_and_counted_without_its_strings(server):
    server.sql("SELECT 'sk-live-secret' AS logged_once,\n\x1b")
    (line,) = eventually(lambda: [line for line in server.log().splitlines() if "logged_once" in line])
    assert "entry=/api/sql outcome=" in line
    assert line.endswith("sql=SELECT ? AS logged_once, \\x1b")
    assert 'agentlake_query_seconds_count{entry="/api/sql"}' in server.http.get("/metrics").text
