import pytest

import agentlake
from agentlake_engine.errors import NoStoreError, NotFoundError
from agentlake_engine.schema import TABLES
from tests.support.syncing import (
    column,
    contents,
    exchange,
    execute,
    manifest_of,
    traces_of,
    unlisted_files,
    write_swarm,
)
from tests.support.transcripts import opencode_message, text, write_claude, write_claude_subagent, write_opencode

SESSIONS = "SELECT session_id FROM sessions ORDER BY 1"


@pytest.fixture(autouse=True)
def synced(store, projects):
    write_claude(projects, "gone", exchange("x", "swordfish"))
    write_claude_subagent(projects, "gone", "a1", exchange("y", "swordfish"))
    write_claude(projects, "other", exchange("z"))
    agentlake.sync(projects, store)


def test_a_session_and_its_subagents_leave_every_file_index_and_export(store):
    (store / "exports").mkdir()
    (store / "exports" / "result.csv").write_text("swordfish")
    assert any(name.startswith("terms") for name in traces_of(store, "swordfish"))
    report = agentlake.forget("gone", store)
    assert (report.sessions, report.forks, report.held_snapshots) == (("gone", "gone/agent-a1"), (), 0)
    assert (traces_of(store, "swordfish"), column(store, SESSIONS)) == ([], ["other"])


def test_later_syncs_leave_it_out_with_new_subagents_and_other_copies(store, projects, tmp_path):
    agentlake.forget("gone", store)
    write_claude(projects, "gone", exchange("x", "swordfish") + exchange("w", "swordfish", 10))
    write_claude_subagent(projects, "gone", "a2", exchange("v", "swordfish"))
    write_claude(tmp_path / "laptop", "gone", exchange("x", "swordfish"))
    agentlake.sync([projects, tmp_path / "laptop"], store)
    assert (traces_of(store, "swordfish"), column(store, SESSIONS)) == ([], ["other"])


def test_a_fork_with_ids_of_its_own_is_listed(store, tmp_path):
    for name in ("parent", "fork"):
        write_opencode(tmp_path / "opencode.db", name, [opencode_message(f"m-{name}", "user", [text("private")])])
    agentlake.sync(tmp_path / "opencode.db", store)
    assert agentlake.forget("parent", store).forks == ("fork",)


def test_a_running_reader_keeps_its_files_until_it_lets_go(store):
    with agentlake.open(store) as lake, lake.pinned() as reader:
        assert agentlake.forget("gone", store).held_snapshots == 1
        assert len(reader.sql(SESSIONS).fetchall()) == 3
    assert not agentlake.sync(store=store).changed
    assert traces_of(store, "swordfish") == []


def test_what_is_not_there_is_an_error(store, tmp_path):
    with pytest.raises(NotFoundError, match="no session gon"):
        agentlake.forget("gon", store)
    with pytest.raises(NotFoundError, match="The sources are projects"):
        agentlake.remove("nope", store)
    with pytest.raises(NoStoreError):
        agentlake.forget("gone", tmp_path / "nowhere")
    assert manifest_of(store).forgotten == ()
    assert not (tmp_path / "nowhere").exists()


def test_removing_every_source_leaves_an_empty_store(store, projects, tmp_path):
    agentlake.sync(execute(tmp_path / "app.db", "CREATE TABLE t (a); INSERT INTO t VALUES ('swordfish')"), store)
    (projects / "-srv-my-app" / "gone.jsonl").unlink()
    agentlake.sync(store=store)
    assert (agentlake.remove("app", store).tables, agentlake.remove(projects, store).sessions) == (1, 3)
    assert contents(store) == {table.name: [] for table in TABLES if not table.internal}
    assert (traces_of(store, "swordfish"), unlisted_files(store)) == ([], [])


def test_an_unknown_session_changes_nothing_beside_a_view_of_conversations(store, tmp_path):
    swarm = write_swarm(tmp_path / "swarm.db", "logged", exchange("w"))
    agentlake.sync(execute(swarm, "CREATE VIEW said AS SELECT content FROM session_logs"), store)
    before = manifest_of(store)
    with pytest.raises(NotFoundError):
        agentlake.forget("no-such-session", store)
    assert manifest_of(store) == before
