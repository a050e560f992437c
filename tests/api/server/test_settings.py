import subprocess
import sys
from pathlib import Path

import pytest

from agentlake.server.mcp.server import TOOLS
from agentlake.server.settings import Settings
from agentlake_engine.errors import StoreError, UsageError
from agentlake_engine.settings import BOUNDED, HTTP_BUDGET_MS, WORKER_MEMORY_MB

DOCS = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize(
    ("setting", "text", "value"),
    [
        *((HTTP_BUDGET_MS, text, 10_000) for text in ("", "0", "-5", "500.5", "1e3", "٣", "2147483648", "9" * 5000)),
        (HTTP_BUDGET_MS, " 250 ", 250),
        (HTTP_BUDGET_MS, "2147483647", 2147483647),
        (BOUNDED, "FALSE", False),
        (BOUNDED, "0", False),
        (BOUNDED, "no", True),
    ],
)
def test_the_environment_is_parsed_as_agent_swarm_does(tmp_path, monkeypatch, setting, text, value):
    monkeypatch.setenv(setting.key, text)
    assert Settings(tmp_path / "settings.json")[setting] == value


@pytest.mark.parametrize("command", ["serve", "mcp"])
@pytest.mark.parametrize("text", ["128", "1GB", "-1"])
def test_a_bad_value_of_our_own_stops_the_server_as_it_starts(store, monkeypatch, command, text):
    monkeypatch.setenv(WORKER_MEMORY_MB.key, text)
    arguments = [command, "--store", str(store), *["--port", "0"] * (command == "serve")]
    ended = subprocess.run([sys.executable, "-m", "agentlake", *arguments], capture_output=True, text=True, input="")
    assert ended.returncode == 2
    assert (
        ended.stderr
        == f"error: AGENTLAKE_WORKER_MEMORY_MB must be a whole number from 192 to 1,073,741,824, not '{text}'\n"
    )


def test_a_bad_value_in_the_file_is_refused_and_a_running_server_keeps_the_last_good_one(tmp_path, caplog):
    path = tmp_path / "settings.json"
    path.write_text('{"AGENTLAKE_WORKER_MEMORY_MB": 300, "DB_QUERY_HTTP_BUDGET_MS": "soon", "AGENTLAKE_WORKERS": 2}')
    settings = Settings(path)
    assert (settings[WORKER_MEMORY_MB], settings[HTTP_BUDGET_MS]) == (300, 10_000)
    assert "'AGENTLAKE_WORKERS', which is no setting" in caplog.text
    path.write_text('{"AGENTLAKE_WORKER_MEMORY_MB": 128}')
    assert settings[WORKER_MEMORY_MB] == 300
    assert "must be a whole number from 192" in caplog.text
    with pytest.raises(UsageError, match="must be a whole number from 192"):
        Settings(path)


def test_another_process_sees_an_edit(tmp_path):
    path = tmp_path / "settings.json"
    mine, theirs = Settings(path), Settings(path)
    for value in (100, 200):
        theirs.put(HTTP_BUDGET_MS.key, value)
        assert mine[HTTP_BUDGET_MS] == value
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_file_written_by_hand(tmp_path, caplog):
    path = tmp_path / "settings.json"
    path.write_text('\ufeff{"DB_QUERY_HTTP_BUDGET_MS": 50,\r\n "DB_QUERY_BOUNDED_ENABLED": false}')
    settings = Settings(path)
    assert (settings[HTTP_BUDGET_MS], settings[BOUNDED]) == (50, False)
    path.write_text("{")
    assert settings[HTTP_BUDGET_MS] == 50
    assert "cannot read the settings" in caplog.text
    with pytest.raises(UsageError, match="cannot read the settings"):
        Settings(path)


def test_a_file_that_cannot_be_written_names_the_way_out(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="AGENTLAKE_SETTINGS_FILE"):
        Settings(tmp_path / "file" / "settings.json").put(HTTP_BUDGET_MS.key, 5)


def test_put_returns_agent_swarms_row(server):
    with server.settings(DB_QUERY_MCP_MAX_ROWS=9):
        body = {"scope": "global", "key": "DB_QUERY_MCP_MAX_ROWS", "value": 12, "description": "why"}
        row = server.http.put("/api/config", json=body).json()
        listed = server.http.get("/api/config").json()
    fields = "id scope scopeId key value isSecret envPath description createdAt lastUpdatedAt encrypted"
    assert (" ".join(row), row["value"], row["description"], listed["configs"]) == (fields, "12", "why", [row])
    described = next(each for each in listed["settings"] if each["key"] == row["key"])
    assert (described["value"], described["origin"], described["default"]) == (12, "file", 100)


@pytest.mark.parametrize(
    ("change", "error"),
    [
        *(
            ({"value": value}, "Invalid DB_QUERY_HTTP_MAX_ROWS (must be an integer >= 1)")
            for value in (0, "x", 1.5, None)
        ),
        ({"key": "DB_QUERY_BOUNDED_ENABLED", "value": False}, "Invalid DB_QUERY_BOUNDED_ENABLED"),
        ({"key": "PATH"}, "Unknown setting 'PATH'"),
        ({"scopeId": "a"}, "Only the global scope"),
        ({"scope": "agent"}, "Only the global scope"),
    ],
)
def test_put_refuses(server, change, error):
    body = {"scope": "global", "key": "DB_QUERY_HTTP_MAX_ROWS", "value": 5, **change}
    response = server.http.put("/api/config", json=body)
    assert (response.status_code, response.json()["error"][: len(error)]) == (400, error)
    assert server.http.get("/api/config").json()["configs"] == []


def test_the_docs_have_every_route_and_tool(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = {f"`{method.upper()} {path}`" for path, methods in paths.items() for method in methods}
    assert {route for route in routes if route not in (DOCS / "how-to/serve.md").read_text()} == set()
    assert {name for name in TOOLS if f"`{name}`" not in (DOCS / "how-to/serve.md").read_text()} == set()
