import json
import subprocess

import pytest

import agentlake
from agentlake_ingest.formats import locations
from agentlake_ingest.formats.registry import installed_formats
from tests.ingest.formats import conversation as c
from tests.support.syncing import column, command, manifest_of, traces_of
from tests.support.transcripts import write_tables

AGENTS = "SELECT DISTINCT source_name FROM sessions ORDER BY 1"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


def install(name, turn=0):
    """Writes a session where the agent would."""
    location = installed_formats()[name].default_locations()[0]
    return c.specimens()[name].write(location.parent if location.suffix == ".db" else location, [c.Turn(turn)])


def absent(report):
    return [agent.name for agent in report.absent_agents]


@pytest.mark.parametrize("system", ["linux", "darwin", "win32"])
def test_a_first_sync_finds_every_agent_and_copies_only_their_sessions(store, monkeypatch, system):
    monkeypatch.setattr(locations, "sys", type("System", (), {"platform": system}))
    names = ["amp", "cline", "droid", "goose", "hermes"]
    for name in names:
        install(name)
    report = agentlake.sync(store=store)
    assert (sorted(source.name for source in report.sources), absent(report)) == (names, [])
    install("goose", turn=1)
    assert agentlake.sync(store=store).changed
    assert [source.schema for source in manifest_of(store).sources] == [None] * 5
    assert traces_of(store, c.SECRET) == []


def test_a_later_agent_is_named_until_it_is_discovered(store, home):
    install("amp")
    agentlake.sync(store=store)
    install("hermes"), install("claude-code")
    (home / ".cline/data/sessions/empty").mkdir(parents=True)
    write_tables(home / ".local/share/goose/sessions/sessions.db", "CREATE TABLE other (a)", {})
    assert absent(agentlake.sync(store=store)) == ["claude-code", "hermes"]
    assert column(store, AGENTS) == ["amp"]

    status = subprocess.run(command(store, "status", "--format", "json"), capture_output=True, check=True)
    assert [agent["title"] for agent in json.loads(status.stdout)["absent_agents"]] == ["Claude Code", "Hermes Agent"]
    told = subprocess.run(command(store, "sync"), capture_output=True, check=True, text=True).stderr
    assert "not in the store: Claude Code, Hermes Agent. `agentlake sync --discover`" in told

    report = agentlake.sync(store=store, discover=True)
    assert (len(report.sources), absent(report)) == (3, [])


def test_a_source_above_a_location_takes_it_in_and_a_taken_name_gets_a_number(store, home, projects):
    install("droid"), install("cline")
    c.specimens()["amp"].write(projects, [c.Turn()])
    report = agentlake.sync([home / ".factory", f"cline={projects}"], store, discover=True)
    assert sorted(source.name for source in report.sources) == ["cline", "cline_2", "factory"]
