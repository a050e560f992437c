"""Starting, following the store, and stopping."""

import signal
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import agentlake
from agentlake import cli
from tests.support.servers import ENDLESS, eventually, has_ended, serving, with_client
from tests.support.syncing import exchange
from tests.support.transcripts import write_claude

SMALL = {"AGENTLAKE_MAX_WORKERS": "1"}


def sessions(server):
    return server.sql("SELECT count(*) FROM sessions", timeout_seconds=60).json().get("rows")


def test_starts_without_a_snapshot_and_follows_each_sync(tmp_path):
    store = tmp_path / "lake"
    with serving(store, **SMALL) as server:
        assert server.health().items() >= {"status": "ok", "store": "no_store", "snapshot": None}.items()
        response = server.sql("SELECT 1")
        assert (response.status_code, "agentlake sync" in response.json()["error"]["hint"]) == (503, True)
        with server.settings(DB_QUERY_HTTP_MAX_ROWS=5):
            for count, name in enumerate(["a", "b"], 1):
                write_claude(tmp_path / "projects", name, exchange(name))
                report = agentlake.sync(tmp_path / "projects", store)
                assert (sessions(server), server.health()["snapshot"]) == ([[count]], report.snapshot)
        link = server.call("pond_sql", query="SELECT * FROM messages", format="ndjson").content[1]
        agentlake.forget("a", store)
        assert sessions(server) == [[1]]
        assert server.http.get(f"/api/exports/{link.name}").status_code == 404
        assert len(list(store.glob("manifests/*"))) == 1


def test_an_export_that_overlaps_a_forget_is_not_kept(tmp_path):
    store = tmp_path / "lake"
    write_claude(tmp_path / "projects", "a", exchange("a"))
    agentlake.sync(tmp_path / "projects", store)
    with serving(store, **SMALL) as server, ThreadPoolExecutor(1) as client:
        (worker,) = server.workers()
        worker.suspend()
        try:
            export = client.submit(server.call, "pond_sql", query="SELECT * FROM messages", format="ndjson")
            eventually(lambda: server.health()["running"])
            agentlake.forget("a", store)
        finally:
            worker.resume()
        assert "forgotten while the query ran" in export.result().content[0].text
    assert not list(store.glob("exports/*"))


def test_mcp_starts_without_a_snapshot(tmp_path):
    result = with_client(tmp_path / "lake", lambda client: client.call_tool("pond_sql", {"query": "SELECT 1"}))
    assert result.is_error and "no snapshot" in result.content[0].text


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_watches_its_sources_and_leaves_nothing_behind(tmp_path, ending):
    (scratch := tmp_path / ("long" * 25)).mkdir()
    write_claude(tmp_path / "projects", "a", exchange("a"))
    agentlake.sync(tmp_path / "projects", tmp_path / "lake")
    with serving(tmp_path / "lake", "--watch", TMPDIR=str(scratch), **SMALL) as server:
        write_claude(tmp_path / "projects", "b", exchange("b"))
        eventually(lambda: sessions(server) == [[2]])
        with server.sending("/api/sql", {"sql": ENDLESS, "timeout_seconds": 600}) as connection:
            eventually(lambda: server.health()["running"])
            children = server.children()
            server.process.send_signal(ending)
            assert server.process.wait(60) == (0 if ending == signal.SIGTERM else -ending)
            eventually(lambda: all(map(has_ended, children)), 30)
            assert ending == signal.SIGKILL or connection.getresponse().status == 503
        assert len(children) >= 2
        assert "Traceback" not in server.log()
    assert not list(scratch.glob("agentlake-server-*"))


def test_settings_survive_a_restart_and_outrank_the_environment(store, tmp_path):
    environment = {"AGENTLAKE_SETTINGS_FILE": str(tmp_path / "saved.json"), "DB_QUERY_HTTP_MAX_ROWS": "7", **SMALL}

    def rows(server):
        return len(server.http.post("/api/db-query", json={"sql": "SELECT n FROM numbers"}).json()["rows"])

    with serving(store, **environment) as server:
        assert rows(server) == 7
        server.http.put("/api/config", json={"scope": "global", "key": "DB_QUERY_HTTP_MAX_ROWS", "value": "3"})
        assert rows(server) == 3
    with serving(store, **environment) as server:
        assert rows(server) == 3
        (row,) = server.http.get("/api/config").json()["configs"]
        assert server.http.delete(f"/api/config/{row['id']}").json() == {"success": True}
        assert rows(server) == 7


@pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="needs Unix sockets")
def test_listens_on_a_private_socket_file(store):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lake.sock")
        with socket.socket(socket.AF_UNIX) as abandoned:
            abandoned.bind(str(path))
        with serving(store, "--socket", str(path), **SMALL) as server:
            assert (sessions(server), path.stat().st_mode & 0o777) == ([[4]], 0o600)


def test_says_when_the_port_is_taken(store, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert cli.main(["serve", "--store", str(store), "--port", str(port)]) == 1
    assert capsys.readouterr().err.startswith(f"error: port {port} on 127.0.0.1 is already in use\nhint: ")
