import json

import pytest

from agentlake_ingest.formats.swarm.logs import LogRow
from tests.ingest.formats.reading import counts, formats_of, read, read_log
from tests.ingest.formats.specimens.claude import log_rows
from tests.support import transcripts as t

HELLO = t.claude_user("u1", "hello")


def test_a_response_written_as_several_lines_counts_once(tmp_path):
    thinking = {"type": "thinking", "thinking": "hm", "signature": "sig"}
    lines = [
        t.claude_assistant(uuid, [block], response="m1", tokens=(10, 50))
        for uuid, block in (("a", thinking), ("b", t.text("hi")))
    ]
    reading = read(t.write_claude(tmp_path, "s", lines))
    assert [counts(usage) for usage in reading.usages] == [(10, 0, 0, 50, 0)]
    assert [(part.id, part.type, part.options) for part in reading.parts] == [
        ("a:0000", "reasoning", {"anthropic": {"signature": "sig"}}),
        ("b:0000", "text", {}),
    ]


@pytest.mark.parametrize("outputs", [(2, 90), (90, 2)])
def test_the_largest_output_count_is_the_final_one(tmp_path, outputs):
    lines = [t.claude_assistant(f"a{output}", "hi", response="m1", tokens=(10, output)) for output in outputs]
    assert read(t.write_claude(tmp_path, "s", lines)).tokens == 100


def test_a_response_copied_into_a_resumed_session_keeps_its_keys(tmp_path):
    first = t.claude_assistant("a1", [t.tool_use("t1", command="ls")], tokens=(10, 5))
    second = t.claude_assistant("a2", [t.tool_use("t1", command="pwd")], at=9, tokens=(20, 5))
    reading = read(t.write_claude(tmp_path, "a", [first]), t.write_claude(tmp_path, "b", [first, second]))
    assert (len(reading.sessions), reading.tokens, len({use.key for use in reading.uses})) == (2, 40, 2)


def test_breakdowns_of_the_cache_are_not_added(tmp_path):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 2, "cache_creation_input_tokens": 30, "output_tokens": 4}
    usage["cache_creation"] = {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 20}
    made_locally = t.claude_assistant("a2", "API Error", model="<synthetic>", tokens=(0, 0))
    [found] = read(t.write_claude(tmp_path, "s", [t.claude_assistant("a1", "hi", tokens=usage), made_locally])).usages
    assert (counts(found), found.hour_tokens) == ((1, 2, 30, 4, 0), 20)


def test_a_response_embedded_in_progress_is_an_echo_of_the_subagents(tmp_path):
    response = t.claude_assistant("a1", "found it")
    progress = {"type": "progress", "uuid": "p1", "data": {"type": "agent_progress", "message": response}}
    reading = read(
        t.write_claude(tmp_path, "s", [HELLO, progress]), t.write_claude_subagent(tmp_path, "s", "x", [response])
    )
    assert ([usage.echo for usage in reading.usages], reading.tokens) == ([True, False], 15)


def test_the_project_is_the_first_working_folder(tmp_path):
    path = t.write_claude(tmp_path, "s", [HELLO, t.claude_user("u2", "again", cwd="/elsewhere")], cwd="/w/my-app")
    assert read(path).sessions[0].project == "/w/my-app"
    assert read(t.write_claude(tmp_path, "s", [HELLO], cwd=None)).sessions[0].project == "/srv/my/app"


def test_subagents_are_sessions_of_their_own(tmp_path):
    typed = t.write_claude_subagent(tmp_path, "s", "a1", [HELLO], agent_type="Explore")
    in_workflow = t.write_claude_subagent(tmp_path, "s", "a2", [HELLO], below="subagents/workflows/w1")
    beside_parent = t.write_claude_subagent(tmp_path, "s", "a3", [HELLO]).rename(tmp_path / "agent-a3.jsonl")
    sessions = read(typed, in_workflow, beside_parent).sessions
    assert [(each.id, each.parent_session_id, each.source_agent) for each in sessions] == [
        ("s/agent-a1", "s", "claude-code/Explore"),
        ("s/workflows/w1/agent-a2", "s", "claude-code/subagent"),
        ("s/agent-a3", "s", "claude-code/subagent"),
    ]
    assert sessions[0].options["subagent"] == {"hash": "a1", "raw_session_id": "s", "meta": {"agentType": "Explore"}}
    assert formats_of(typed)[0].companions(typed)[0] == typed.with_name("agent-a1.meta.json")


def test_an_unreadable_companion_is_reported(tmp_path):
    path = t.write_claude_subagent(tmp_path, "s", "a1", [HELLO])
    path.with_suffix(".meta.json").write_text("{")
    reading = read(path)
    assert (reading.texts, reading.notices[0].message.split()[0]) == (["hello"], "agent-a1.meta.json")


def test_a_resumed_file_that_opens_under_the_earlier_id_is_its_own_session(tmp_path):
    earlier, later = t.codex_id(1), t.codex_id(2)
    [session] = read(
        t.write_claude(tmp_path, later, [{**HELLO, "sessionId": earlier}, t.claude_user("u2", "more")])
    ).sessions
    assert (session.id, session.parent_session_id) == (later, earlier)


def test_a_replayed_line_is_dropped_and_a_changed_one_kept(tmp_path):
    reading = read(t.write_claude(tmp_path, "s", [HELLO, HELLO, t.claude_user("u1", "edited")]))
    assert [(message.id, message.search_text) for message in reading.messages] == [("u1", "hello"), ("s:3", "edited")]


def test_bookkeeping_becomes_system_messages(tmp_path):
    records = [
        {"type": "summary", "summary": "A title", "leafUuid": "u1"},
        {"type": "system", "subtype": "compact_boundary", "timestamp": t.iso(5)},
        {"type": "attachment", "attachment": {"content": "", "stdout": "hook said"}},
        {"type": "user", "message": "of no known shape"},
    ]
    messages = read(t.write_claude(tmp_path, "s", records)).messages
    assert [message.content for message in messages] == ["summary", "compact_boundary", "hook said", "user"]
    assert {(message.role, message.timestamp) for message in messages} == {("system", t.millis(5) * 1000)}
    assert messages[3].options["source"]["raw_record"]["message"] == "of no known shape"


def test_a_file_with_no_time_has_no_session_and_says_so_if_that_loses_a_message(tmp_path):
    titles = read(t.write_claude(tmp_path, "s", [{"type": "summary", "leafUuid": "u1"}]))
    assert (titles.sessions, titles.notices) == ([], [])
    timeless = read(t.write_claude(tmp_path, "s", [{**HELLO, "timestamp": "noon"}]))
    assert (timeless.sessions, [notice.line for notice in timeless.notices]) == ([], [1])


@pytest.mark.parametrize(
    "record",
    [
        t.claude_user("u", "caveat", isMeta=True),
        t.claude_user("u", "So far we", isCompactSummary=True),
        t.claude_user("u", [t.text("<ide_selection>x"), t.text("\n<command-name>/clear</command-name>")]),
        t.claude_user("u", "<bash-stdout>ok</bash-stdout>"),
    ],
)
def test_what_the_harness_wrote_is_not_a_prompt(tmp_path, record):
    reading = read(t.write_claude(tmp_path, "s", [record]))
    assert (reading.texts, {part.provenance for part in reading.parts}) == ([], {"injected"})


@pytest.mark.parametrize("kind", ["image", "document"])
def test_a_payload_is_kept_once_in_the_raw_record(tmp_path, kind):
    block = {"type": kind, "source": {"type": "base64", "media_type": "image/png", "data": "QUJD" * 500_000}}
    reading = read(t.write_claude(tmp_path, "s", [t.claude_user("u", [t.text("see"), block])]))
    assert reading.texts == ["see\nimage/png"]
    assert (reading.parts[1].variant, reading.parts[1].data) == (
        {"data_kind": "string", "media_type": "image/png"},
        None,
    )
    assert reading.messages[0].options["source"]["raw_record"]["message"]["content"][1] == block


def test_counts_written_as_text_still_count(tmp_path):
    assert read(t.write_claude(tmp_path, "s", [t.claude_assistant("a", "hi", tokens=("10", "5"))])).tokens == 15


def test_a_tool_that_the_provider_runs_ends_inside_the_response(tmp_path):
    call = {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {}}
    result = {"type": "web_search_tool_result", "tool_use_id": "srv", "content": {"error_code": "unavailable"}}
    reading = read(t.write_claude(tmp_path, "s", [t.claude_assistant("a", [call, result])]))
    [use] = reading.uses
    assert (use.outcome, use.error_signature, reading.texts) == ("error", "unavailable", [])


def test_a_half_written_line_arrives_once_it_is_whole(tmp_path):
    path = t.write_claude(tmp_path, "s", [HELLO, t.claude_user("u2", "again")])
    whole = path.read_bytes()
    path.write_bytes(whole[:-40])
    assert (read(path).texts, read(path).notices) == (["hello"], [])
    path.write_bytes(whole)
    assert read(path).texts == ["hello", "again"]


def test_swarm_rows_that_are_no_claude_record_are_counted():
    [good] = log_rows([HELLO])
    dirty = [good._replace(content=content) for content in ("npm warn", "", None)]
    reading = read_log("s", [*dirty, good._replace(cli="codex"), good])
    [session] = reading.sessions
    assert (session.source_agent, session.project, reading.texts) == ("agent-swarm", "agent-swarm", ["hello"])
    for options in (session.options, reading.messages[0].options):
        assert (options["source"]["task_id"], options["source"]["agent_id"]) == ("task-1", "agent-1")
    assert [(notice.count, notice.message.rpartition(": ")[2]) for notice in reading.notices] == [
        (3, "not valid JSON"),
        (1, "its cli is codex, not claude"),
    ]


def test_a_swarm_session_of_another_cli_is_only_a_notice():
    reading = read_log("s", [LogRow("1", None, 1, "pi", json.dumps(HELLO), t.iso())])
    assert (reading.sessions, len(reading.notices)) == ([], 1)
