import json

import pytest

import agentlake
from tests.ingest.formats import conversation as c
from tests.ingest.formats.reading import counts, read
from tests.ingest.formats.specimens.otel import attributes, chat, export, said, span, spans
from tests.support import transcripts as t
from tests.support.syncing import column, rows

HELLO = chat([said("user", "Hello")], said("assistant", "Hi"))
STATS = "SELECT kind, turns, calls, total_tokens FROM session_stats ORDER BY ALL"


def tool(name, **more):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, **more}


def read_spans(folder, *listed):
    return read(t.write_jsonl(folder / "traces.jsonl", [export(list(listed))]))


def test_only_the_innermost_span_of_a_response_counts_but_a_tool_starts_afresh(tmp_path):
    bare = {"gen_ai.usage.prompt_tokens": 10, "gen_ai.usage.completion_tokens": 5}
    reading = read_spans(
        tmp_path,
        span("client", "http", 0, 1, bare),
        span("http", "framework", 0, 1, {}),
        span("framework", "", 0, 1, HELLO),
        span("helper", "task", 4, 5, chat([said("user", "A brief")], said("assistant", "Done"))),
        span("task", "asks", 3, 6, tool("task")),
        span("asks", "", 2, 6, chat([], said("assistant", "Asking"))),
    )
    assert (reading.tokens, len(reading.uses), reading.texts) == (45, 1, ["Hello", "Hi", "Asking", "Done"])


@pytest.mark.parametrize("rotated_away", [False, True])
def test_a_trace_in_several_files_reads_as_in_one(projects, store, tmp_path, rotated_away):
    listed = spans(c.Turn()) + spans(c.Turn(1, "again"))
    for each in listed:
        each["attributes"].append({"key": "session.id", "value": {"stringValue": c.SESSION}})
    agentlake.sync(t.write_jsonl(tmp_path / "whole.jsonl", [export(listed)]), tmp_path / "whole")
    for number in range(3):
        path = t.write_jsonl(projects / f"{number}.jsonl", [export(listed[5 * number : 5 * number + 5])])
        report = agentlake.sync(projects, store)
        assert rotated_away or report.warnings == ()
        if rotated_away:
            path.unlink()
    for query in (
        STATS,
        "SELECT message_id, role, search_text FROM messages ORDER BY seq",
        "FROM tool_uses ORDER BY ALL",
    ):
        assert rows(store, query) == rows(tmp_path / "whole", query)


def test_a_subagent_with_a_conversation_of_its_own(projects, store):
    listed = [
        span("inner", "task", 2, 3, {**HELLO, "gen_ai.conversation.id": "child"}),
        span("task", "", 1, 4, tool("task", **{"gen_ai.conversation.id": "parent"})),
        span("unrelated", "", 1, 2, {}, trace=1),
    ]
    t.write_jsonl(projects / "traces.jsonl", [export(listed)])
    [notice] = agentlake.sync(projects, store).sources[0].notices
    assert "no model, tool or agent" in notice.message
    assert rows(store, "SELECT session_id, parent_session_id, source_agent FROM sessions ORDER BY 1") == [
        ("child", "parent", "our-agent/subagent"),
        ("parent", None, "our-agent"),
    ]


def test_a_retry_is_no_new_prompt_and_results_may_be_only_in_the_history(projects, store):
    asked = said("assistant", {"type": "tool_call", "id": "a", "name": "look"})
    history = [
        said("user", "Hello"),
        asked,
        said("tool", {"type": "tool_call_response", "id": "a", "response": "seen"}),
    ]
    refused = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": history[:1], "error.type": "429"}
    listed = [refused, chat(history[:1], asked), chat(history, said("assistant", "Hi")), HELLO]
    named = {"gen_ai.conversation.id": "s"}
    exports = [export([span(str(n), "", n, n + 0.5, each | named, trace=n)]) for n, each in enumerate(listed)]
    agentlake.sync(t.write_jsonl(projects / "traces.jsonl", exports), store)
    assert rows(store, STATS) == [("main", 2, 1, 45)]
    assert column(store, "SELECT outcome FROM tool_uses") == ["ok"]
    assert column(store, "SELECT kind FROM session_events") == ["rate_limit"]


def test_gemini_clis_dialect(tmp_path):
    asked = {"role": "model", "parts": [{"functionCall": {"name": "run_shell_command", "args": {"command": "make"}}}]}
    typed = {"role": "user", "parts": [{"text": "<session_context>Monday</session_context>"}, {"text": "Build"}]}
    reply = {"functionResponse": {"response": {"output": "Output: no rule\nExit Code: 3"}}}
    outcome = {"status": "success", "response": {"responseParts": [reply], "data": {"exitCode": 3}}}
    ran = {"gen_ai.tool.call_id": "c1", "gen_ai.operation.name": "tool_call", "gen_ai.output.messages": outcome}
    reading = read_spans(
        tmp_path,
        span("llm_call", "", 0, 1, chat([typed], asked) | {"gen_ai.operation.name": "llm_call"}),
        span("tool_call", "", 1, 2, tool("run_shell_command", **ran)),
    )
    assert [(use.command, use.exit_code, use.error_signature) for use in reading.uses] == [("make", 3, "no rule")]
    assert (reading.texts, [usage.coverage for usage in reading.usages]) == (["Build"], ["lower_bound"])


def test_tempos_export_with_the_older_names_and_an_input_without_its_cache(tmp_path):
    old = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Hello", "gen_ai.completion.0.content": "Hi"}
    old |= {
        "gen_ai.usage.prompt_tokens": 3,
        "gen_ai.usage.cache_read_input_tokens": 90,
        "gen_ai.usage.output_tokens": 5,
    }
    only = {**span("anthropic.chat", "", 0, 1, old), "traceId": "AAAAAAAAAAAAAAAAAAAAAQ=="}
    (path := tmp_path / "t.json").write_text(
        json.dumps({"batches": [{"instrumentationLibrarySpans": [{"spans": [only]}]}]})
    )
    reading = read(path)
    assert (reading.sessions[0].id, reading.texts) == (f"{1:032x}", ["Hello", "Hi"])
    assert list(map(counts, reading.usages)) == [(3, 90, 0, 5, 0)]


def test_messages_that_are_events(tmp_path):
    def event(name, **values):
        return {"name": f"gen_ai.{name}", "attributes": attributes(values)}

    asked = [{"text": "Looking"}, {"toolUse": {"toolUseId": "a", "name": "look", "input": {}}}]
    first, second = (span(str(at), "", at, at + 1, {"gen_ai.operation.name": "chat"}) for at in (0, 2))
    first["events"] = [event("user.message", content=[{"text": "Hello"}]), event("choice", message=asked)]
    second["events"] = [
        event("assistant.message", content=asked),
        event("tool.message", content=[{"toolResult": {"toolUseId": "a", "content": [{"text": "seen"}]}}]),
        event("choice", **{"gen_ai.event.content": {"message": {"content": "Hi"}}}),
    ]
    reading = read_spans(tmp_path, first, second)
    assert (reading.texts, reading.outcomes) == (["Hello", "Looking", "Hi"], {"a": "ok"})
