"""Sessions that are hard to export: split responses, unanswered calls, odd ids, images, a fork and a subagent."""

from tests.support import transcripts as t

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
CACHED = {"input_tokens": 3, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 7, "output_tokens": 9}
CACHED["cache_creation"] = {"ephemeral_1h_input_tokens": 5}
CODEX, OPENCODE = t.codex_id(1), "ses_Mixed"
ODD_ID = "functions.read:" + "0" * 40


def write_conversations(folder):
    thought = {"type": "thinking", "thinking": "Look first.", "signature": "c2lnbmVk"}
    first = [
        t.claude_user("u1", [t.text("Why is this red?"), IMAGE], 0),
        t.claude_assistant("a1", [thought], 1, "r1", CACHED),
        t.claude_assistant("a2", "Let me see.", 1, "r1", CACHED),
        t.claude_assistant("a3", [t.tool_use("c1", command="make test")], 3, "r1", CACHED),
        # The clock runs backwards, and a result comes before the rest of its response.
        t.claude_user("t1", [t.tool_result("c1", "Exit code 2\n\x1b[31m1 failed\x1b[0m", error=True)], 2),
        t.claude_assistant("a4", [t.tool_use("c2", "Read", file_path="/srv/my-app/shot.png")], 4, "r1", CACHED),
        t.claude_user("t2", [t.tool_result("c2", [t.text("A picture"), IMAGE])], 5),
        t.claude_assistant("a5", [t.tool_use("c3", "Task", prompt="Find the cause")], 6),
        t.claude_user("t3", [t.tool_result("c3", "It is the clock")], 10),
        t.claude_assistant("a6", "The **clock** is wrong.", 11),
    ]
    edit = t.tool_use("c4", "Edit", file_path="/srv/my-app/clock.py", old_string="utc = 1", new_string="utc = 0")
    second = [
        t.claude_user("u2", "Mend it", 20),
        t.claude_assistant("a7", [t.text(" "), edit, t.tool_use("c5", command="sleep 9")], 21),
        t.claude_user("t4", [t.tool_result("c4", "", error=True)], 22),
        t.claude_user("t5", [t.tool_result("lost", "of no call")], 23),
        t.claude_assistant("a8", [thought], 24),
    ]
    projects = folder / "projects"
    t.write_claude(projects, "main-session", first + second)
    forked = [t.claude_user("f1", "Another way", 40), t.claude_assistant("f2", "Here is one.", 41)]
    t.write_claude(projects, "other-fork", first + forked)
    helper = [t.claude_user("s1", "Find the cause", 7), t.claude_assistant("s2", "It is the clock", 8)]
    t.write_claude_subagent(projects, "main-session", "a1", helper, "Explore")
    t.write_claude(projects, "reply-first", [t.claude_assistant("x1", "Unasked", 50)])
    usage = {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 30, "reasoning_output_tokens": 10}
    doubled = {name: 2 * count for name, count in usage.items()}
    patch = "*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch"
    codex = [
        t.codex_message("developer", "Be brief.", 60),
        *t.codex_turn(t.codex_id(2), 60),
        t.codex_message("user", "Add a file", 61),
        t.codex_item("custom_tool_call", 62, call_id="p1", name="apply_patch", input=patch),
        t.codex_call("p2", at=62, cmd="cat new.txt"),
        t.codex_tokens(usage, usage, 63),
        t.codex_output("p2", "no such file", 64, exit_code=1),
        t.codex_item("custom_tool_call_output", 64, call_id="p1", output="Success."),
        t.codex_message("assistant", "Added.", 65),
        t.codex_tokens(doubled, usage, 66),
    ]
    t.write_codex(folder / "sessions", CODEX, codex, 60)
    calls = [t.opencode_tool(ODD_ID, "my.tool", f"read {path}", at=71, path=path) for path in "ab"]
    messages = [
        t.opencode_message("m1", "user", [t.text("Twice")], 70),
        t.opencode_message("m2", "assistant", calls[:1], 71, tokens=t.opencode_tokens(reasoning=2)),
        t.opencode_message("m3", "assistant", calls[1:], 72, tokens=t.opencode_tokens()),
    ]
    t.write_opencode(folder / "opencode.db", OPENCODE, messages, at=70)
    return [projects, folder / "sessions", folder / "opencode.db"]
