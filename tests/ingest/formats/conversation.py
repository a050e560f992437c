"""One conversation in every format: a prompt, calls that end in each of the four ways, and an answer."""

import json

from agentlake_ingest.formats.swarm.logs import LogRow
from tests.support import transcripts as t

SESSION = t.codex_id(1)
PROMPT = "Répare le café"
ANSWER = "done"
MISSING = "ls: /srv/my-app/build: No such file or directory"
COMMANDS = {"good": "true", "bad": "ls build", "refused": "rm -r .", "cut": "sleep 9"}
TOKENS = 30
_REFUSAL = "The user doesn't want to proceed with this tool use."


def claude_records(prompt=PROMPT):
    calls = [t.tool_use(call_id, command=command) for call_id, command in COMMANDS.items()]
    return [
        t.claude_user("u1", prompt),
        t.claude_assistant("a1", calls, at=1),
        t.claude_user("r1", [t.tool_result("good", "")], at=3),
        t.claude_user("r2", [t.tool_result("bad", f"Exit code 2\n{MISSING}", error=True)], at=3),
        t.claude_user("r3", [t.tool_result("refused", _REFUSAL, error=True)], at=3),
        {"type": "ai-title", "aiTitle": "A title"},
        t.claude_assistant("a2", ANSWER, at=4),
    ]


def codex_records(prompt=PROMPT):
    return [
        *t.codex_turn(t.codex_id(2)),
        t.codex_message("user", prompt),
        *(t.codex_call(call_id, at=1, cmd=command) for call_id, command in COMMANDS.items()),
        t.codex_tokens(15, 15, at=1),
        t.codex_output("good", "", at=3, exit_code=0),
        t.codex_output("bad", MISSING, at=3, exit_code=2),
        t.codex_output("refused", "exec command rejected by user", at=3),
        t.codex_message("assistant", ANSWER, at=4),
        t.codex_tokens(30, 15, at=4),
    ]


def opencode_messages(prompt=PROMPT):
    endings = {
        "good": {"exit_code": 0},
        "bad": {"exit_code": 2, "output": MISSING},
        "refused": {"status": "error", "output": "The user rejected permission to use this specific tool call."},
        "cut": {"status": "running"},
    }
    calls = [t.opencode_tool(call_id, at=1, command=COMMANDS[call_id], **how) for call_id, how in endings.items()]
    return [
        t.opencode_message("u1", "user", [t.text(prompt)]),
        t.opencode_message("a1", "assistant", calls, at=1, tokens=t.opencode_tokens()),
        t.opencode_message("a2", "assistant", [t.text(ANSWER)], at=4, tokens=t.opencode_tokens()),
    ]


def core_sessions(prompt=PROMPT):
    def response(name):
        return {"anthropic": {"id": name, "model": "claude-x", "usage": {"input_tokens": 10, "output_tokens": 5}}}

    calls = [
        t.core_part("tool_call", call_id=call_id, name="Bash", params={"command": command})
        for call_id, command in COMMANDS.items()
    ]
    results = [
        t.core_part("tool_result", "injected", call_id=call_id, name="Bash", is_failure=bool(result), result=result)
        for call_id, result in (("good", ""), ("bad", f"Exit code 2\n{MISSING}"), ("refused", _REFUSAL))
    ]
    messages = [
        t.core_message("u1", "user", [t.core_part("text", text=prompt)]),
        t.core_message("a1", "assistant", calls, at=1, options=response("msg_1")),
        t.core_message("r1", "tool", results, at=3),
        t.core_message("a2", "assistant", [t.core_part("text", text=ANSWER)], at=4, options=response("msg_2")),
    ]
    return [t.core_session(SESSION, messages)]


def log_rows(records):
    return [
        LogRow(f"log-{number}", "task-1", 1, "claude", json.dumps(record), record.get("timestamp", t.iso()), "agent-1")
        for number, record in enumerate(records)
    ]


def _upgraded(folder, prompt=PROMPT):
    t.write_opencode(folder / "opencode.db", SESSION, opencode_messages(prompt)[:2])
    return t.write_opencode(folder / "opencode.db", SESSION, opencode_messages(prompt), 2)


#: Each writes the conversation into a folder, and returns the file.
FILES = {
    "claude-code": lambda folder, *prompt: t.write_claude(folder, SESSION, claude_records(*prompt)),
    "codex": lambda folder, *prompt: t.write_codex(folder, SESSION, codex_records(*prompt)),
    "pond": lambda folder, *prompt: t.write_pond(folder / "copy.jsonl", core_sessions(*prompt)),
}
DATABASES = {
    "opencode-1": lambda folder, *prompt: t.write_opencode(folder / "1.db", SESSION, opencode_messages(*prompt)),
    "opencode-2": lambda folder, *prompt: t.write_opencode(folder / "2.db", SESSION, opencode_messages(*prompt), 2),
    "opencode-upgraded": _upgraded,
    "core-tables": lambda folder, *prompt: t.write_core(folder / "core.db", core_sessions(*prompt)),
}
