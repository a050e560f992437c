"""Gemini CLI and Qwen Code."""

import hashlib
import json

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import counts, edits, events, prompts, read
from tests.ingest.formats.specimens import gemini as g
from tests.ingest.formats.specimens import qwen as q
from tests.support import transcripts as t
from tests.support.syncing import rows

STATS = """
    SELECT kind, title, turns, calls, total_tokens FROM session_stats ORDER BY kind = 'subagent', total_tokens DESC
"""


def test_a_resumed_document_a_rewind_and_a_subagent_count_once(projects, store):
    first, second = c.Turn(), c.Turn(1)
    g.write_document(projects, g.messages(first))
    changes = [{"$rewindTo": "u1-1"}, {"$set": {"messages": g.messages(first), "summary": "A title"}}]
    g.write_lines(projects, [*g.messages(first), *g.lines(second), *changes])
    brief = [g.user("b", "a brief"), g.answer("c", "done")]
    g.write_lines(projects, brief, f"{c.SESSION}/child.jsonl", sessionId="child", kind="subagent")
    g.write_lines(projects, [g.answer("d", "done")], "session-2.jsonl", kind="subagent")
    assert agentlake.sync(projects, store).warnings == ()
    assert rows(store, STATS) == [("main", "A title", 2, 8, 60), *[("subagent", None, 0, 0, 15)] * 2]
    assert rows(store, "SELECT DISTINCT root_session_id, project FROM sessions") == [(c.SESSION, t.PROJECT)]


def test_only_what_was_typed_is_a_prompt(tmp_path):
    said = [
        g.user("1", [{"text": "<session_context>\nfolders"}]),
        g.user("2", [{"text": "You are an agent that"}], displayContent=[{"text": "/init"}]),
        g.user("3", "see @a.py\n--- Content from referenced files ---\nimport os"),
        g.user("4", [{"text": "System: Please continue."}], displayContent=[g.response("x", {})]),
        g.user("5", "again"),
        g.user("6", [{"text": "<state_snapshot>so far"}]),
        g.answer("7", [{"text": "Got it."}], model=None, tokens=None),
        g.user("8", "again"),
        g.answer("9", "an answer"),
        g.user("10", "again"),
        g.user("11", "[API Error: 429 Too Many Requests]", type="error"),
        g.user("12", "Request cancelled.", type="info"),
        g.user("13", "", type="novel"),
    ]
    reading = read(g.write_lines(tmp_path, said))
    assert prompts(reading) == ["/init", "see @a.py", "again", "again"]
    assert reading.texts == ["/init", "see @a.py", "again", "an answer", "again"]
    assert [kind for kind, _ in events(reading)] == ["compaction", "rate_limit", "interruption"]
    assert [notice.message for notice in reading.notices] == ["unknown type of record: novel"]


def test_results_edits_and_commits(tmp_path):
    def edit(call_id, name, **display):
        return g.tool_call(call_id, "success", {"output": ""}, name=name, display=display, file_path=call_id)

    printed = {"output": "Command: git commit\nDirectory: (root)\nOutput: [main 1a2b3c4] Fix\nError: (none)"}
    calls = [
        edit("a.py", "replace", fileDiff="--- a\n+++ a\n@@\n-x\n+y\n+z", originalContent="x"),
        edit("b.py", "write_file", fileDiff="@@\n+x", isNewFile=True),
        {**g.tool_call("git", "success", command="git commit"), "result": [g.response(n, printed) for n in ("git",)]},
        {**g.tool_call("no", "error"), "result": [g.response("git", printed), g.response("no", {"error": "Gone"})]},
        g.tool_call("late"),
    ]
    late = g.user("r", [g.response("late", {"error": "Tool execution denied by policy."})])
    reading = read(g.write_lines(tmp_path, [g.answer("a", "", toolCalls=calls), late]))
    assert edits(reading) == [("/srv/my-app/a.py", "update", 2, 1), ("/srv/my-app/b.py", "add", 1, 0)]
    assert [fact.sha for fact in reading.activity if fact.table == "git_events"] == ["1a2b3c4"]
    assert [(use.outcome, use.error_signature) for use in reading.uses[3:]] == [("error", "Gone"), ("declined", None)]
    assert events(reading) == [("permission_denied", "Tool execution denied by policy.")]


def test_counts_of_zero_are_unknown(projects, store):
    g.write_lines(projects, [g.answer("a", "one"), g.answer("b", "two", tokens=dict.fromkeys(g.TOKENS, 0))])
    agentlake.sync(projects, store)
    assert rows(store, "SELECT usage_coverage FROM sessions") == [("lower_bound",)]


def test_a_project_is_found_by_its_hash(tmp_path):
    said = [g.answer("a", "", toolCalls=[g.tool_call("r", file_path="/srv/other/src/a.py")])]
    path = g.write_document(tmp_path, said, projectHash=hashlib.sha256(b"/srv/other").hexdigest())
    (tmp_path / "my-app/.project_root").unlink()
    assert read(path).sessions[0].project == "/srv/other"


def test_the_total_tells_whether_thoughts_are_in_the_answer(tmp_path):
    assert counts(read(g.write_lines(tmp_path, [g.answer("a", "hi")])).usages[0]) == (6, 4, 0, 3, 2)
    assert counts(read(q.write_lines(tmp_path, [q.answer("a", [{"text": "hi"}])])).usages[0]) == (10, 0, 0, 3, 2)


def test_qwen_counts_a_fork_a_subagent_and_a_request_that_was_only_logged(projects, store):
    logged = [q.telemetry("side", sent=100), q.telemetry("sub", sent=20, subagent_name="x", subagent_id="x-1")]
    title = q.line("title", "system", subtype="custom_title", systemPayload={"customTitle": "A title"})
    first = [*q.lines(c.Turn()), *logged]
    q.write_lines(projects, [*first, title], "parent")
    copied = [{**line, "forkedFrom": {"sessionId": "parent"}} for line in first]
    q.write_lines(projects, [*copied, *q.lines(c.Turn(1))], "fork")
    agentlake.sync(projects, store)
    assert rows(store, STATS) == [("main", "A title", 1, 4, 30 + 105 + 25), ("fork", None, 1, 4, 30)]

    child = [q.answer("c", [{"text": "done"}], sent=20, agentId="x-1", model=None)]
    path = q.write_lines(projects, child, "parent", "subagents/parent/agent-x-1.jsonl")
    path.with_suffix(".meta.json").write_text(json.dumps({"agentType": "x", "persistedCliFlags": {"model": "m"}}))
    agentlake.sync(store=store)
    assert [row[-1] for row in rows(store, STATS)] == [135, 30, 25]
    assert rows(store, "SELECT source_agent, root_session_id FROM token_usage WHERE model = 'm'") == [
        ("qwen-code/x", "parent")
    ]


def test_qwen_prompts_and_events(tmp_path):
    said = [
        q.line("1", "user", [{"text": "expanded"}], systemPayload={"displayText": "/review"}, gitBranch="fix"),
        q.line("2", "user", [{"text": "a task ended"}], subtype="notification"),
        q.line("3", "user", [{"text": "from a mod"}], provenance="mod_prompt"),
        q.line("4", "user", [{"text": "and this"}], subtype="mid_turn_user_message"),
        q.line("5", "system", subtype="chat_compression"),
        q.telemetry("6", **{"event.name": "qwen-code.api_error", "status_code": 500}),
        q.line("7", "system", subtype="novel"),
    ]
    reading = read(q.write_lines(tmp_path, said))
    assert (prompts(reading), reading.messages[-1].branch) == (["/review", "and this"], "fix")
    assert events(reading) == [("compaction", None), ("api_error", "500")]
    assert [notice.message for notice in reading.notices] == ["unknown type of record: subtype/novel"]
