from tests.support.databases import fetch, platform_database, swarm_database

HELPERS = {"agent_tools", "tool_calls_typed", "workflow_runs_typed", "workflow_runs_unfinished", "documents_drifted"}


def records(mirror, table):
    return [dict(zip(mirror.names(table), row, strict=True)) for row in mirror.rows(table)]


def helpers(mirror):
    return {name for name, table in mirror.tables.items() if table.kind == "helper"}


def test_an_unknown_database_has_no_notes(mirror):
    mirror.sync("CREATE TABLE agents (id); CREATE TABLE messages (id); CREATE TABLE session_logs (id)")
    assert (mirror.source.platform, mirror.source.notes) == (None, ())


def test_agent_swarms_notes_answer_wrong_guesses(mirror):
    swarm_database(mirror.path)
    notes = mirror.sync().source.notes
    answers = {(note.table, guess): note.text for note in notes for guess in note.guesses}
    assert mirror.source.platform == "agent-swarm"
    assert "totalCostUsd" in answers["agent_tasks", "cost"]
    assert "createdByAgentId" in answers["scripts", "agentId"]
    assert not [(table, guess) for table, guess in answers if guess in mirror.names(table)]
    assert {note.table for note in notes} <= mirror.tables.keys()


def test_the_nine_tables_stay_raw_beside_their_helpers(mirror):
    platform_database(mirror.path)
    assert (mirror.sync().source.platform, helpers(mirror)) == ("agent-platform", HELPERS)
    assert {note.table for note in mirror.source.notes} == mirror.tables.keys()
    for table in mirror.tables.keys() - HELPERS:
        assert mirror.rows(table) == fetch(mirror.path, f"SELECT * FROM {table}")


def test_tools_are_split(mirror):
    platform_database(mirror.path)
    mirror.sync("DELETE FROM agents; INSERT INTO agents VALUES (1, '', ' b ,a,,b,web_a'), (2, '', NULL), (3, '', '')")
    assert mirror.rows("agent_tools") == [(1, "b", 1), (1, "a", 2), (1, "web_a", 3)]


def test_text_becomes_typed_or_null(mirror):
    platform_database(mirror.path)
    mirror.sync(
        """DELETE FROM tool_calls; DELETE FROM workflow_runs;
        INSERT INTO tool_calls (success, estimated_cost) VALUES ('true', '1e-05'), ('False', 'n/a'), ('maybe', NULL);
        INSERT INTO workflow_runs (quality_score, final_output) VALUES ('0.1', '{"a": 1}'), ('nan', '{cut')"""
    )
    calls = [(row["success"], row["estimated_cost"]) for row in records(mirror, "tool_calls_typed")]
    runs = [(row["quality_score"], row["final_output"]) for row in records(mirror, "workflow_runs_typed")]
    assert (calls, runs) == ([(True, 1e-05), (False, None), (None, None)], [(0.1, '{"a": 1}'), (None, None)])
    assert "BOOLEAN" in mirror.types("tool_calls_typed")
    assert mirror.types("workflow_runs_typed")[4:6] == ["DOUBLE", "JSON"]


def test_a_run_looks_crashed_by_the_databases_own_time(mirror):
    platform_database(mirror.path)
    mirror.sync(
        """DELETE FROM workflow_runs; INSERT INTO messages (created_at) VALUES ('2026-04-01 12:00:00.000000');
        INSERT INTO workflow_runs (status, created_at)
        VALUES ('running', '2026-04-01 10:59:00'), ('running', '2026-04-01T11:30:00'), ('failed', '2026-01-01')"""
    )
    found = [(row["id"], row["looks_crashed"], row["as_of"]) for row in records(mirror, "workflow_runs_unfinished")]
    assert found == [(1, True, "2026-04-01 12:00:00"), (2, False, "2026-04-01 12:00:00")]


def test_drifted_documents(mirror):
    platform_database(mirror.path)
    mirror.sync("DELETE FROM document_chunks WHERE document_id = 3")
    found = [(row["id"], row["chunks_count"], row["actual_chunks"]) for row in records(mirror, "documents_drifted")]
    assert found == [(2, 6, 3), (3, 5, 0)]


def test_helpers_do_without_absent_and_withheld_columns(mirror):
    platform_database(mirror.path)
    mirror.sync(
        "ALTER TABLE workflow_runs DROP created_at; ALTER TABLE tool_calls ADD api_key; DROP TABLE document_chunks",
        exclude=("tool_calls.estimated_cost", "agents.enabled_tools", "workflow_runs_typed"),
    )
    assert helpers(mirror) == {"tool_calls_typed", "workflow_runs_unfinished"}
    assert mirror.names("tool_calls_typed") == mirror.names("tool_calls")
    assert {row["looks_crashed"] for row in records(mirror, "workflow_runs_unfinished")} == {None}
    assert mirror.notices == {}
