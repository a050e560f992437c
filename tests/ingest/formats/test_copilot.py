"""Copilot's command line, and its chat in VS Code."""

import json

import pytest

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import counts, edits, events, prompts, read
from tests.ingest.formats.specimens import copilot as p
from tests.support import transcripts as t
from tests.support.syncing import rows

REQUESTS = """
    CREATE TABLE IF NOT EXISTS assistant_usage_events (
        id INTEGER PRIMARY KEY, session_id, model, input_tokens, output_tokens, cache_read_tokens, created_at);
"""


def answered(at, tokens):
    return p.event("assistant.message", at, content="hi", outputTokens=tokens)


@pytest.mark.parametrize(
    ("later", "spent"),
    [
        ([answered(3, 20), p.shutdown(4, 300, 30)], [(200, 20, "total")]),
        ([answered(3, 20), p.shutdown(4, 300, 20)], [(300, 20, "total")]),
        ([p.shutdown(4, 50, 5)], [(50, 5, "total")]),
        ([p.shutdown(4, 100, 10)], []),
        ([answered(3, 20)], [(None, 20, "lower_bound")]),
        ([answered(3, 20), p.shutdown(4, 50, 5)], [(50, 5, "total"), (None, 15, "lower_bound")]),
    ],
    ids=["cumulative", "each run alone", "smaller", "nothing new", "killed", "reset by a compaction"],
)
def test_a_resumed_session(tmp_path, later, spent):
    usages = read(p.write_events(tmp_path, [answered(1, 10), p.shutdown(2, 100, 10), *later])).usages
    assert [(each.input_tokens, each.output_tokens, each.coverage) for each in usages] == [(100, 10, "total"), *spent]
    assert {each.model for each in usages} == {p.MODEL}


def test_a_total_includes_its_parts(tmp_path):
    ended = p.shutdown(2, 100, 10, cacheReadTokens=60, cacheWriteTokens=30, reasoningTokens=4)
    assert counts(*read(p.write_events(tmp_path, [ended])).usages) == (10, 60, 30, 6, 4)


def test_the_databases_rows_take_the_place_of_totals_and_outlast_it(projects, store):
    path = p.write_events(projects, [*p.events(c.Turn()), *p.events(c.Turn(1))[:-1]])
    path.with_name("workspace.yaml").write_text("id: x\nsummary: 'A title'\n")
    agentlake.sync(projects / "session-state", store)
    stats = "SELECT title, s.repo, s.branch, total_tokens, usage_coverage FROM session_stats s, sessions"
    assert rows(store, stats) == [("A title", "github.com/ada/app", "main", 40, "lower_bound")]

    made = [(c.SESSION, 1), (c.SESSION, 4), (c.SESSION, 101), (c.SESSION, 104), ("other", 1)]
    spent = {"model": p.MODEL, "input_tokens": 10, "output_tokens": 5, "cache_read_tokens": 4}
    requests = [{"session_id": session_id, **spent, "created_at": t.iso(at)} for session_id, at in made]
    database = t.write_tables(projects / "session-store.db", REQUESTS, {"assistant_usage_events": requests})
    for _ in ("with it", "without it"):
        agentlake.sync(store=store)
        assert rows(store, stats)[0][3:] == (60, "complete")
        assert rows(store, "SELECT total_tokens FROM turns") == [(30,), (30,)]
        database.unlink(missing_ok=True)


@pytest.mark.parametrize("has_database", [False, True])
def test_a_fork_counts_only_its_own_requests(projects, store, has_database):
    first, second, third = (p.events(c.Turn(number)) for number in range(3))
    p.write_events(projects, [*first, *second])
    fork = t.codex_id(0)
    note = p.event("session.info", 150, infoType="fork", message=f'Forked from "a" ({c.SESSION}) as "b" ({fork}).')
    p.write_events(projects, [*first, *second[:-1], note, *third[:-1], p.shutdown(205, 40, 20)], fork, at=150)
    made = [(c.SESSION, 1), (c.SESSION, 101), (fork, 201)]
    spent = {"model": p.MODEL, "input_tokens": 20, "output_tokens": 10}
    requests = [{"session_id": session_id, **spent, "created_at": t.iso(at)} for session_id, at in made]
    t.write_tables(projects / "session-store.db", REQUESTS, {"assistant_usage_events": requests * has_database})
    agentlake.sync(projects / "session-state", store)
    stats = "SELECT kind, turns, calls, total_tokens FROM session_stats ORDER BY 1"
    assert rows(store, stats) == [("fork", 1, 4, 30), ("main", 2, 8, 60)]


def test_prompts_events_and_edits_on_the_command_line(tmp_path):
    edit = {"toolCallId": "e", "name": "edit", "arguments": {"path": "a.py", "old_str": "x", "new_str": "y"}}
    served = {"toolCallId": "m", "name": "search", "arguments": "{}", "mcpServerName": "github"}
    said = [
        p.event("user.message", 1, content="typed"),
        p.event("user.message", 2, content="", transformedContent="You have not yet marked the task"),
        p.event("user.message", 3, content="A skill", source="skill-pdf"),
        {**p.event("user.message", 4, content="A brief"), "agentId": "a"},
        p.event("assistant.message", 5, toolRequests=[edit, served]),
        p.event("assistant.message", 6, content="hi", model="small", parentToolCallId="t"),
        p.event("tool.execution_complete", 7, toolCallId="e", result={"detailedContent": "--- a\n@@\n-x\n+y\n+z"}),
        p.event("tool.user_requested", 8, toolCallId="u", toolName="bash"),
        p.event("tool.execution_start", 9, toolCallId="u", toolName="bash"),
        p.event("session.error", 10, statusCode=429),
        p.event("abort", 11),
        p.event("session.compaction_complete", 12, success=True),
        p.event("novel", 13),
    ]
    reading = read(p.write_events(tmp_path, said))
    assert (prompts(reading), edits(reading)) == (["typed"], [("/srv/my-app/a.py", "update", 2, 1)])
    assert [(use.call_id, use.mcp_server) for use in reading.uses] == [("e", None), ("m", "github")]
    assert [kind for kind, _ in events(reading)] == ["rate_limit", "interruption", "compaction"]
    assert [notice.message for notice in reading.notices] == ["unknown type of record: novel"]


def test_a_log_its_document_and_an_export_are_one_chat(projects, store):
    turns = [c.Turn(), c.Turn(1), c.Turn(2, "undone")]
    p.write_chat(projects, [p.request(turns[0])])
    p.write_log(projects, turns, [{"kind": 2, "k": ["requests"], "i": 2}, {"kind": 1, "k": ["customTitle"], "v": "T"}])
    exported = {"responderUsername": "Copilot", "requests": [p.request(turns[1])]}
    (projects / "chat.json").write_text(json.dumps(exported))
    (projects / "unused.json").write_text(json.dumps({**p.chat([]), "sessionId": "unused"}))
    assert agentlake.sync(projects, store).sources[0].notices == ()
    assert rows(store, "SELECT sum(turns), sum(calls), sum(total_tokens), max(title) FROM session_stats") == [
        (2, 8, 60, "T")
    ]
    assert rows(store, "SELECT DISTINCT coverage, cache_read_tokens FROM token_usage") == [("lower_bound", None)]


def test_an_edit_that_does_not_fit_is_reported(tmp_path):
    reading = read(p.write_log(tmp_path, [c.Turn()], [{"kind": 1, "k": ["requests", 7, "result"], "v": {}}]))
    assert ([notice.line for notice in reading.notices], reading.texts) == ([5], [c.PROMPT, c.ANSWER])


def test_requests_that_ended_early_and_one_with_totals(tmp_path):
    shown = [{"value": "See "}, {"kind": "inlineReference", "inlineReference": {"path": "/srv/a.py"}}]
    shown += [p.shown_command("false", exit_code=1), p.shown_command("x", toolId="vscode_editFile_internal")]
    totals = [{"model": "m", "inputTokens": 100, "cachedTokens": 60, "outputTokens": 7}]
    late = {"metadata": {"toolCallResults": {"cut-2": {"content": [{"value": "ERROR while calling tool: gone"}]}}}}
    requests = [
        {"requestId": "1", "message": {"text": "stop"}, "response": shown, "modelState": {"value": 2}},
        {"requestId": "2", "message": {"text": "fail"}, "result": {"errorDetails": {"isQuotaExceeded": True}}},
        {**p.request(c.Turn(2)), "modelTotals": totals},
        {"requestId": "4", "message": {"text": "@agent Continue"}, "confirmation": "Continue", "result": late},
    ]
    reading = read(p.write_chat(tmp_path, requests))
    assert (prompts(reading), reading.texts[1]) == (["stop", "fail", c.PROMPT], "See a.py")
    assert [kind for kind, _ in events(reading)] == ["interruption", "rate_limit", "permission_denied"]
    assert (reading.outcomes["shown false"], reading.outcomes["cut-2"], len(reading.uses)) == ("error", "error", 5)
    assert [(counts(each), each.coverage) for each in reading.usages] == [((40, 60, 0, 7, 0), "total")]
