import pytest

import agentlake
from agentlake.cli import main
from agentlake.demo import SOURCES, build_demo
from tests.support.databases import SECRET, run_script


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "store"
    build_demo(path)
    return path


def ask(store, query):
    with agentlake.open(store) as lake:
        return lake.sql(query).fetchall()


def test_every_source_is_read_without_a_notice(store):
    with agentlake.open(store) as lake:
        found = {source.name: (source.platform, source.notices, source.error) for source in lake.manifest.sources}
    assert found == {
        "claude": (None, (), None),
        "codex": (None, (), None),
        "dev2": (None, (), None),
        "dev3": (None, (), None),
        "swarm": ("agent-swarm", (), None),
        "platform": ("agent-platform", (), None),
    }
    assert not agentlake.sync(store=store).changed


def test_there_is_something_to_analyse(store):
    assert ask(store, "SELECT DISTINCT outcome FROM tool_uses ORDER BY 1") == [("declined",), ("error",), ("ok",)]
    assert ask(store, "SELECT count(DISTINCT error_signature) > 10 FROM tool_uses") == [(True,)]
    assert ask(store, "SELECT count(DISTINCT model), count(*) - count(cost_usd) FROM token_usage") == [(5, 0)]
    people = "SELECT count(DISTINCT user_name), count(DISTINCT repo), count(DISTINCT project) > 12 FROM session_stats"
    assert ask(store, f"{people} WHERE source_agent <> 'agent-swarm'") == [(3, 4, True)]
    for table, kinds in {"session_stats": 3, "session_events": 6, "git_events": 3}.items():
        assert ask(store, f"SELECT count(DISTINCT kind) FROM {table}") == [(kinds,)]
    linked = "SELECT DISTINCT p.source_agent FROM sessions c JOIN sessions p ON p.session_id = c.parent_session_id"
    assert sorted(ask(store, linked)) == [("claude-code",), ("codex-cli",)]
    recent = "SELECT max(timestamp) BETWEEN now() - INTERVAL 1 DAY AND now() FROM messages"
    assert ask(store, recent) == [(True,)]


def test_its_made_up_secrets_are_withheld_and_its_files_private(store):
    with agentlake.open(store) as lake:
        for table in lake.manifest.tables:
            if table.schema == "swarm":
                assert SECRET not in repr(lake.sql(f"FROM {table.qualified_name}").fetchall())
    assert not [path for path in (store / SOURCES).rglob("*") if path.stat().st_mode & 0o077]


def test_the_command_uses_its_own_folder_and_can_run_twice(store, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("AGENTLAKE_STORE", str(tmp_path / "real"))
    everything = "SELECT session_id, count(*) FROM messages GROUP BY 1 ORDER BY 1"
    for _ in range(2):
        assert main(["demo"]) == 0
        printed = capsys.readouterr().out
        assert "Try next" in printed and "(0 rows" not in printed
        folder = printed.splitlines()[0].partition(" data in ")[2]
        assert ask(folder, everything) == ask(store, everything)
    assert not (tmp_path / "real").exists()


def test_a_store_with_real_data_is_refused(tmp_path, capsys):
    report = agentlake.sync([run_script(tmp_path / "swarm.db", "CREATE TABLE t (v)")], tmp_path / "store")
    assert main(["demo", "--store", str(tmp_path / "store")]) == 2
    assert "holds real data (swarm)" in capsys.readouterr().err
    with agentlake.open(tmp_path / "store") as lake:
        assert lake.manifest.id == report.snapshot
    assert not (tmp_path / "store" / SOURCES).exists()
