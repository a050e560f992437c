"""agent-swarm's log rows also fill the core tables, and those follow them."""

import pytest

import agentlake
from agentlake_ingest.mirror import spans
from tests.support.syncing import column, exchange, execute, manifest_of, rows, traces_of, value, write_swarm
from tests.support.transcripts import write_claude

OWNERS = """
    SELECT DISTINCT options ->> '$.source.task_id', options ->> '$.source.agent_id' FROM messages WHERE session_id = 'a'
"""


@pytest.fixture
def swarm(tmp_path, store):
    """Two sessions whose rows alternate."""
    path = tmp_path / "swarm.db"
    for first, second in zip(exchange("x", "swordfish"), exchange("y"), strict=True):
        write_swarm(path, "a", [first])
        write_swarm(path, "b", [second])
    execute(path, "INSERT INTO agent_tasks VALUES ('t1', 'worker'), ('t2', 'lead')")
    agentlake.sync(path, store)
    return path


def test_logs_fill_the_core_and_derived_tables(store, swarm):
    uses = rows(store, "SELECT session_id, source_agent, outcome FROM tool_uses ORDER BY 1")
    assert uses == [("a", "agent-swarm", "ok"), ("b", "agent-swarm", "ok")]
    assert value(store, "SELECT sum(total_tokens) FROM token_usage") == 60


def test_sessions_whose_rows_lie_in_several_segments(store, tmp_path, monkeypatch):
    monkeypatch.setattr(spans, "SEGMENT_BYTES", 1)
    for turn, session_id in enumerate("abab"):
        records = [record for n in range(151) for record in exchange(f"{turn}-{n}")]
        write_swarm(tmp_path / "swarm.db", session_id, records)
    agentlake.sync(tmp_path / "swarm.db", store)
    assert len(manifest_of(store).table("swarm", "session_logs").segments) > 2
    by_session = "SELECT session_id, outcome, count(*) FROM tool_uses GROUP BY ALL ORDER BY 1"
    assert rows(store, by_session) == [("a", "ok", 302), ("b", "ok", 302)]


def test_task_and_agent_ids_follow_their_rows(store, swarm):
    assert rows(store, OWNERS) == [("t1", "worker")]
    execute(swarm, "UPDATE session_logs SET taskId = 't2' WHERE sessionId = 'a'")
    assert agentlake.sync(store=store).sessions_changed == 1
    execute(swarm, "UPDATE agent_tasks SET agentId = 'new' WHERE id = 't2'")
    agentlake.sync(store=store)
    assert rows(store, OWNERS) == [("t2", "new")]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE session_logs SET content = replace(content, 'swordfish', '[REDACTED]')",
        "DELETE FROM session_logs WHERE sessionId = 'a'",
        "DROP TABLE session_logs",
    ],
)
def test_scrubbed_text_leaves_every_file(store, swarm, change):
    assert traces_of(store, "swordfish")
    execute(swarm, change)
    agentlake.sync(store=store)
    assert traces_of(store, "swordfish") == []


def test_excluded_logs_leave_the_core_tables_too(store, swarm):
    agentlake.sync(store=store, exclude="session_logs.content")
    assert (value(store, "SELECT count(*) FROM sessions"), traces_of(store, "swordfish")) == (0, [])


def test_forgetting_erases_the_log_rows_for_good(store, swarm):
    agentlake.forget("a", store)
    assert traces_of(store, "swordfish") == []
    write_swarm(swarm, "a", exchange("z", "swordfish"))
    agentlake.sync(store=store)
    assert traces_of(store, "swordfish") == []
    assert column(store, 'SELECT DISTINCT "sessionId" FROM swarm.session_logs') == ["b"]


def test_the_harness_own_transcript_replaces_the_log_until_it_is_removed(store, swarm, projects):
    write_claude(projects, "a", exchange("x"))
    agentlake.sync(projects, store)
    agents = "SELECT source_agent FROM tool_uses ORDER BY session_id"
    assert column(store, agents) == ["claude-code", "agent-swarm"]
    agentlake.remove(projects, store)
    assert column(store, agents) == ["agent-swarm", "agent-swarm"]
