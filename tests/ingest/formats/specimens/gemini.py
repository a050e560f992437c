import json

from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.support import transcripts as t

TOKENS = {"input": 10, "output": 3, "cached": 4, "thoughts": 2, "tool": 0, "total": 15}
HEADER = {"sessionId": SESSION, "projectHash": "ab12", "startTime": t.iso(), "kind": "main"}
ENDINGS = {
    "good": ("success", {"output": "Output: (empty)\nProcess Group PGID: 7"}),
    "bad": ("success", {"output": f"<untrusted_context>\nOutput: {MISSING}\nExit Code: 2\n</untrusted_context>"}),
    "refused": ("cancelled", {"error": "[Operation Cancelled] Reason: User denied execution."}),
}


def response(call_id, said):
    return {"functionResponse": {"id": call_id, "name": "run_shell_command", "response": said}}


def tool_call(call_id, status="scheduled", said=None, at=3, name="run_shell_command", display=None, **args):
    call = {"id": call_id, "name": name, "args": args, "status": status, "timestamp": t.iso(at)}
    return {**call, "result": [response(call_id, said)], "resultDisplay": display} if said else call


def user(message_id, content, at=0, **fields):
    return {"id": message_id, "timestamp": t.iso(at), "type": "user", "content": content, **fields}


def answer(message_id, content, at=0, **fields):
    return {**user(message_id, content, at), "type": "gemini", "model": "gemini-2.5-pro", "tokens": TOKENS, **fields}


def messages(turn):
    calls = [tool_call(c.id, *ENDINGS.get(c.kind, ()), at=turn.at(3), command=c.command) for c in turn.calls]
    return [
        user(turn.id("u1"), [{"text": turn.prompt}], turn.at(0)),
        answer(turn.id("a1"), "", turn.at(1), toolCalls=calls),
        answer(turn.id("a2"), turn.answer, turn.at(4)),
    ]


def lines(turn):
    prompt, calling, answering = messages(turn)
    return [
        prompt,
        {"$set": {"lastUpdated": turn.iso(0)}},
        {**calling, "toolCalls": [tool_call(call.id, command=call.command) for call in turn.calls]},
        calling,
        user(turn.id("r1"), [part for call in calling["toolCalls"] for part in call.get("result", ())], turn.at(3)),
        answering,
    ]


def chats(folder):
    if not (folder / "my-app").exists():
        (folder / "my-app/chats").mkdir(parents=True)
        (folder / "my-app/.project_root").write_text(t.PROJECT)
    return folder / "my-app/chats"


def write_lines(folder, records, name="session-1.jsonl", **header):
    return t.write_jsonl(chats(folder) / name, [{**HEADER, **header}, *records])


def write_document(folder, said, **header):
    path = chats(folder) / "session-1.json"
    path.write_text(json.dumps({**HEADER, **header, "messages": said}, indent=2))
    return path


MORE = (
    {"$set": {"summary": "s", "messages": [user("z", [{"text": "<state_snapshot>"}, {"inlineData": {"data": ""}}])]}},
    answer("e", [{"text": "x"}], toolCalls=[tool_call("w", "success", {"output": ""}, display={"fileDiff": "@@\n+a"})]),
    user("i", "typed\n--- Content from referenced files ---", displayContent=[{"text": "/init"}]),
)
SPECIMENS = [
    Specimen(
        "gemini-cli",
        lambda folder, turns: write_lines(folder, [line for turn in turns for line in lines(turn)]),
        moved_by={"GEMINI_CLI_HOME": ".gemini/tmp"},
        more=MORE,
    ),
    Specimen("gemini-cli-json", lambda folder, turns: write_document(folder, [m for n in turns for m in messages(n)])),
]
