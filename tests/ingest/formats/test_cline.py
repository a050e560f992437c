import json

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import read
from tests.ingest.formats.specimens.atif import save
from tests.ingest.formats.specimens.cline import SPENT, messages, write_session
from tests.support import transcripts as t
from tests.support.syncing import rows

FIRST, SECOND = messages(c.Turn()), messages(c.Turn(1, "again"))


def test_a_fork_and_a_subagent_have_only_their_own_work(projects, store):
    write_session(projects, "9_z", FIRST, title="Repairs", git={"branch": "fix"})
    write_session(projects, "1_a", FIRST + SECOND, fork={"forkedFromSessionId": "9_z", "forkedAt": t.iso(50)})
    helper = {"version": 1, "agent": "subagent", "sessionId": "9_z__x", "messages": messages(c.Turn(2))}
    save(projects / "9_z" / "x.messages.json", helper)
    agentlake.sync(projects, store)
    stats = "SELECT session_id, kind, project, turns, calls, total_tokens FROM session_stats ORDER BY 1"
    assert rows(store, stats) == [
        ("1_a", "fork", t.PROJECT, 1, 4, 30),
        ("9_z", "main", t.PROJECT, 1, 4, 30),
        ("9_z__x", "subagent", t.PROJECT, 0, 4, 30),
    ]
    assert rows(store, "SELECT title, branch FROM session_stats WHERE kind = 'main'") == [("Repairs", "fix")]
    assert rows(store, "SELECT parent_session_id FROM sessions WHERE session_id = '9_z__x'") == [("9_z",)]


def test_edits_failures_in_a_string_errors_and_lost_reasoning(projects, store):
    edit = {"path": "a.py", "old_text": "a\nb", "new_text": "a\nc\nd"}
    calls = [{"type": "tool_use", "id": key, "name": "editor", "input": edit} for key in ("done", "missed")]
    results = [
        {"type": "tool_result", "tool_use_id": key, "content": json.dumps({"success": not error, "error": error})}
        for key, error in (("done", ""), ("missed", "text not found"))
    ]
    model = {**SPENT, "modelInfo": {"id": "gpt-5", "provider": "openai-compatible"}}
    shown = {"displayOnly": True, "displayRole": "error"}
    said = [
        {"id": "a", "role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, *calls], **model},
        {"id": "b", "role": "user", "content": results},
        {"id": "c", "role": "assistant", "content": [t.text("429 Too Many Requests")], "metadata": shown},
    ]
    assert read(write_session(projects, "s", said)).outcomes == {"done": "ok", "missed": "error"}
    agentlake.sync(projects, store)
    assert rows(store, "SELECT path, lines_added, lines_removed FROM file_edits") == [(f"{t.PROJECT}/a.py", 2, 1)]
    assert rows(store, "SELECT kind FROM session_events") == [("rate_limit",)]
    assert rows(store, "SELECT usage_coverage FROM sessions") == [("lower_bound",)]


def test_an_older_task_gets_a_notice(projects, store):
    write_session(projects / "sessions", "s", FIRST)
    save(projects / "tasks/17/api_conversation_history.json", [])
    [notice] = agentlake.sync(projects, store).sources[0].notices
    assert "a task of Cline 2" in notice.message
