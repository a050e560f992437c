"""How a call ended means the same for Claude Code, Codex and opencode."""

import pytest

from tests.ingest.formats.reading import read
from tests.support import transcripts as t

SESSION = t.codex_id(1)
RUNNING = "Chunk ID: 1\nWall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n"


def claude_use(folder, output, *, error=False, name="Bash", command="ls", **fields):
    call = t.claude_assistant("a", [t.tool_use("c", name, command=command)])
    result = t.claude_user("r", [t.tool_result("c", output, error)], **fields)
    [use] = read(t.write_claude(folder, "s", [call, result])).uses
    return use


def uses_of_each(folder, command, output, code, **claude):
    rollout = [t.codex_call("c", cmd=command), t.codex_output("c", output, exit_code=code)]
    message = t.opencode_message(
        "m", "assistant", [t.opencode_tool("c", output=output, exit_code=code, command=command)]
    )
    others = read(t.write_codex(folder, SESSION, rollout), t.write_opencode(folder / "opencode.db", "s", [message]))
    return [claude_use(folder, output, command=command, **claude), *others.uses]


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("go test ./... | tail", "--- FAIL: TestA (0.1s)", True),
        ("pytest | tail -1", "=== 1 failed, 2 passed in 0.1s ===", True),
        ("npx vitest || true", "\x1b[2m Test Files \x1b[22m 1 failed (1)", True),
        ("cargo test; true", "test result: FAILED. 0 passed; 1 failed", True),
        ("pytest", "=== 0 failed, 2 passed in 0.1s ===", False),
        ("cat old.log", "--- FAIL: TestA (0.1s)", False),
    ],
)
def test_tests_can_fail_in_a_call_that_exits_well(tmp_path, command, output, failed):
    assert [(use.outcome, use.tests_failed) for use in uses_of_each(tmp_path, command, output, 0)] == [
        ("ok", failed)
    ] * 3


def test_a_search_that_finds_nothing_is_one_kind_of_failure(tmp_path):
    uses = uses_of_each(tmp_path, "cd app && rg 'a|b'", "", 1, toolUseResult={"returnCodeInterpretation": "No matches"})
    assert [(use.outcome, use.exit_code, use.error_signature) for use in uses] == [("error", 1, "no matches found")] * 3


@pytest.mark.parametrize(
    ("output", "outcome"),
    [
        ("Permission to use Bash with command rm a has been denied.", "declined"),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", "declined"),
        ("<tool_use_error>Cancelled: parallel tool call Bash(ls) errored</tool_use_error>", "declined"),
        ("This command requires approval", "declined"),
        ("PreToolUse:Bash hook error: [check]: not on main", "declined"),
        ("Exit code 1\nrm: a: Permission denied", "error"),
    ],
)
def test_a_call_that_was_denied_or_cancelled_did_not_fail(tmp_path, output, outcome):
    assert claude_use(tmp_path, output, error=True).outcome == outcome


@pytest.mark.parametrize(("name", "server"), [("mcp__my-wiki__get__page", "my-wiki"), ("Bash", None)])
def test_claude_names_the_server_in_the_tool(tmp_path, name, server):
    assert claude_use(tmp_path, "", name=name).mcp_server == server


@pytest.mark.parametrize(
    ("event", "outcome"),
    [
        (t.codex_event("mcp_tool_call_end", call_id="c", result={"Ok": {"isError": False}}), "ok"),
        (t.codex_event("mcp_tool_call_end", call_id="c", result={"Ok": {"isError": True}}), "error"),
        (t.codex_event("mcp_tool_call_end", call_id="c", result={"Err": "closed"}), "error"),
        (t.codex_event("item_completed", item={"type": "McpToolCall", "id": "c", "status": "failed"}), "error"),
        (t.codex_event("exec_command_end", call_id="c", status="declined"), "declined"),
    ],
)
def test_only_codexs_event_may_say_how_a_call_ended(tmp_path, event, outcome):
    call = t.codex_item("function_call", call_id="c", name="search", namespace="mcp__wiki", arguments="{}")
    [use] = read(t.write_codex(tmp_path, SESSION, [call, event, t.codex_output("c", "no page")])).uses
    assert (use.outcome, use.mcp_server) == (outcome, "wiki")


@pytest.mark.parametrize("polled", [False, True])
def test_a_long_codex_command_has_its_whole_duration_and_fails_its_tests_once(tmp_path, polled):
    ending = {"exit_code": 1, "aggregated_output": "FAIL\tapp", "duration": {"secs": 91, "nanos": 5_000_000}}
    records = [
        t.codex_call("c", cmd="go test"),
        t.codex_output("c", RUNNING),
        t.codex_event("exec_command_end", call_id="c", **ending),
        *[t.codex_call("poll", "write_stdin", session_id=7), t.codex_output("poll", "", exit_code=1)] * polled,
    ]
    uses = {use.call_id: use for use in read(t.write_codex(tmp_path, SESSION, records)).uses}
    assert uses["c"].duration_ms == 91_005
    assert [(name, use.outcome) for name, use in uses.items() if use.tests_failed] == [
        ("poll" if polled else "c", "error")
    ]
