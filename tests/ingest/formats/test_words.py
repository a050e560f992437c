"""Whoever wrote them, the words of Claude Code, Codex and opencode can be found. Only a person's are a prompt."""

import shutil

import pytest

import agentlake
from agentlake_ingest.formats import registry
from agentlake_ingest.formats.records import InjectedText, Prompt
from tests.ingest.formats.reading import read
from tests.support import transcripts as t
from tests.support.syncing import rows

SESSION = t.codex_id(1)
PREVIEW = "<persisted-output>\nToo large. Full output saved to: {}\n\nPreview: start"


def said(path):
    """The prompts, and the other words. A prompt is in the search text, and nothing else of the user's is."""
    reading = read(path)
    prompts = [fact for fact in reading.activity if isinstance(fact, Prompt)]
    assert ([each.message_id for each in prompts], reading.notices) == (
        [each.id for each in reading.messages if each.role == "user" and each.search_text],
        [],
    )
    return [each.prompt for each in prompts], [fact.text for fact in reading.activity if isinstance(fact, InjectedText)]


def attached(kind, **fields):
    return {"type": "attachment", "parentUuid": None, "timestamp": t.iso(), "attachment": {"type": kind, **fields}}


def queue(operation, **fields):
    return {"type": "queue-operation", "operation": operation, "timestamp": t.iso(), **fields}


def hits(store, words, **options):
    with agentlake.open(store) as lake:
        return [(hit.session_id, hit.kind, hit.snippet) for hit in lake.search(words, **options).hits]


@pytest.mark.parametrize(
    "text",
    [
        "<ide_opened_file>a.py</ide_opened_file>",
        "<system-reminder>mind the rules</system-reminder>",
        "<task-notification>done</task-notification>",
        '<teammate-message teammate_id="b">ready</teammate-message>',
        "Another Claude session sent a message:\n<agent-message>ready</agent-message>",
        "Stop hook feedback:\nlint fails",
    ],
)
def test_text_that_claude_code_writes_in_the_users_name(tmp_path, text):
    assert said(t.write_claude(tmp_path, "s", [t.claude_user("u", text)])) == ([], [text])


@pytest.mark.parametrize(
    ("records", "prompts", "others"),
    [
        ([t.claude_user("u", [t.text("<ide_x>a</ide_x>"), t.text("why")])], ["why"], ["<ide_x>a</ide_x>"]),
        ([t.claude_user("u", "<ide_x>a</ide_x>\nwhy")], ["why"], ["<ide_x>a</ide_x>"]),
        ([t.claude_user("u", "<div> is empty")], ["<div> is empty"], []),
        ([t.claude_user("u", "wake up", origin={"kind": "peer"})], [], ["wake up"]),
        ([t.claude_user("u", "why"), {**t.claude_user(None, "why"), "type": "api-request-blob"}], ["why"], []),
        ([attached("queued_command", prompt="also this", commandMode="prompt")], ["also this"], []),
        ([attached("queued_command", prompt=[t.text("also this")])], ["also this"], []),
        ([attached("queued_command", prompt="built", commandMode="task-notification")], [], ["built"]),
        ([attached("teammate_mailbox", messages=[{"from": "b", "text": "ready"}])], [], ["ready"]),
        ([attached("hook_blocking_error", blockingError={"blockingError": "no"})], [], ["no"]),
        ([attached("hook_success", content="", stdout='{"ok": 1}', stderr="slow")], [], ['{"ok": 1}\nslow']),
        ([queue("enqueue", content="wait"), queue("remove")], ["wait"], []),
        ([queue("enqueue", content="wait"), queue("remove", reason="cancelled")], [], []),
        ([queue("enqueue", content="wait"), queue("popAll")], [], []),
        ([queue("enqueue", content="wait"), queue("dequeue"), t.claude_user("u", "wait")], ["wait"], []),
        ([queue("enqueue", content="wait"), queue("remove"), attached("queued_command", prompt="wait")], ["wait"], []),
    ],
)
def test_claude_codes_other_carriers(tmp_path, records, prompts, others):
    assert said(t.write_claude(tmp_path, "s", records)) == (prompts, others)


def with_kind(text, kind):
    record = t.codex_message("user", text)
    record["payload"]["internal_chat_message_metadata_passthrough"] = {"content_item_kinds": [kind]}
    return record


@pytest.mark.parametrize(
    ("record", "prompts", "others"),
    [
        (t.codex_message("user", "<heartbeat>due</heartbeat>"), [], ["<heartbeat>due</heartbeat>"]),
        (t.codex_message("user", "# Files mentioned by the user:\na.py\n## My request for Codex:\nwhy"), ["why"], []),
        (t.codex_message("user", "<in-app-browser-context>a</in-app-browser-context>\n## My request:\nb"), ["b"], []),
        (t.codex_message("user", "<in-app-browser-context>a"), [], ["<in-app-browser-context>a"]),
        (t.codex_message("developer", "be brief"), [], ["be brief"]),
        (with_kind("it is noon", "time.reminder"), [], ["it is noon"]),
        (with_kind("it is noon", "user.text"), ["it is noon"], []),
        (with_kind("it is noon", "unknown"), ["it is noon"], []),
        (t.codex_item("agent_message", author="b", content=[{"type": "input_text", "text": "ready"}]), [], ["ready"]),
        (t.codex_line("inter_agent_communication", {"content": "ready"}), [], ["ready"]),
        (t.codex_line("realtime_item", {"type": "transcript_segment", "role": "user", "text": "hi"}), [], ["hi"]),
        (t.codex_line("compacted", {"message": "so far"}), [], ["so far"]),
        (t.codex_event("thread_goal_updated", goal={"objective": "ship"}), [], ["ship"]),
        (t.codex_event("item_completed", item={"type": "Plan", "text": "first test"}), [], ["first test"]),
        (t.codex_event("user_message", message="an echo"), [], []),
    ],
)
def test_codexs_carriers(tmp_path, record, prompts, others):
    assert said(t.write_codex(tmp_path, SESSION, [record])) == (prompts, others)


@pytest.mark.parametrize(
    ("generation", "role", "items", "prompts", "others"),
    [
        (1, "user", [t.text("why"), {**t.text("a.py holds"), "synthetic": True}], ["why"], ["a.py holds"]),
        (1, "user", [{**t.text("a plugin's note"), "ignored": True}], [], ["a plugin's note"]),
        (1, "user", [{"type": "subtask", "prompt": "review it"}], [], ["review it"]),
        (2, "synthetic", [t.text("job done")], [], ["job done"]),
        (2, "system", [t.text("tools changed")], [], ["tools changed"]),
    ],
)
def test_opencodes_carriers(tmp_path, generation, role, items, prompts, others):
    path = t.write_opencode(tmp_path / "opencode.db", "s", [t.opencode_message("m", role, items)], generation)
    assert said(path) == (prompts, others)


@pytest.mark.parametrize("substring", [False, True])
def test_a_search_finds_each_once_and_says_who_wrote_it(store, projects, substring):
    records = [t.claude_user("u", [t.text("<ide_selection>walrus</ide_selection>"), t.text("walrus")])]
    t.write_claude(projects, "first", records)
    t.write_claude(projects, "resumed", records)
    agentlake.sync(projects, store)
    typed, injected = ("first", "user", "walrus"), ("first", "injected", "<ide_selection>walrus</ide_selection>")
    assert sorted(hits(store, "walrus", substring=substring)) == [injected, typed]
    assert hits(store, "walrus", substring=substring, within="conversation") == [typed]


def write_spilled(projects, agent, recorded):
    """A session whose one result is in another file. Returns the folder where its agent puts such files."""
    if agent == "opencode":
        call = t.opencode_tool("c", output="start", command="make")
        call["state"]["metadata"]["outputPath"] = recorded
        t.write_opencode(projects / "opencode.db", "s", [t.opencode_message("m", "assistant", [call])])
        folder = projects / "tool-output"
    else:
        records = [t.claude_user("r", [t.tool_result("c", PREVIEW.format(recorded))])]
        if agent == "subagent":
            t.write_claude_subagent(projects, "s", "x", records)
        else:
            t.write_claude(projects, "s", records)
        folder = projects / "-srv-my-app" / "s" / "tool-results"
    folder.mkdir(parents=True)
    return folder


@pytest.mark.parametrize("agent", ["claude", "subagent", "opencode"])
def test_a_result_in_a_file_of_its_own_is_found_and_outlasts_that_file(store, projects, monkeypatch, agent):
    whole = write_spilled(projects, agent, "C:\\elsewhere\\out.txt") / "out.txt"
    whole.write_text("start, and at last a wombat")
    agentlake.sync(projects, store)
    whole.unlink()
    if agent == "opencode":
        t.write_tables(projects / "opencode.db", "UPDATE session SET title = 'renamed'", {})
    for path in projects.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes() + t.jsonl([t.claude_user("later", "and more")]))
    assert agentlake.sync(store=store).sessions_changed == 1
    shutil.rmtree(projects)
    projects.mkdir()
    monkeypatch.setattr(registry, "SHARED_VERSION", registry.SHARED_VERSION + 1)
    assert agentlake.sync(store=store).changed
    assert [hit[1:] for hit in hits(store, "wombat")] == [("tool_result", "start, and at last a wombat")]


@pytest.mark.parametrize("agent", ["claude", "opencode"])
@pytest.mark.parametrize("linked", [False, True])
def test_a_recorded_path_never_leads_out_of_its_folder(store, projects, tmp_path, agent, linked):
    (outside := tmp_path / "out.txt").write_text("wombat")
    folder = write_spilled(projects, agent, str(outside))
    if linked:
        (folder / "out.txt").symlink_to(outside)
    agentlake.sync(projects, store)
    assert rows(store, "SELECT variant_data LIKE '%wombat%' FROM parts WHERE type = 'tool_result'") == [(False,)]
