from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.ingest.formats.specimens.gemini import response
from tests.support import transcripts as t

_FAILED = f"Command: ls build\nDirectory: (root)\nOutput: {MISSING}\nError: (none)\nExit Code: 2\nSignal: (none)"
ENDINGS = {
    "good": ("success", {"output": ""}),
    "bad": ("error", {"error": _FAILED}),
    "refused": ("cancelled", {"error": "[Operation Cancelled] Reason: User did not allow tool call"}),
}


def line(uuid, kind, parts=None, at=0, **fields):
    said = {"message": {"role": "model" if kind == "assistant" else "user", "parts": parts}} if parts else {}
    return {"uuid": uuid, "parentUuid": None, "timestamp": t.iso(at), "type": kind, **said, **fields}


def answer(uuid, parts, at=0, sent=10, **fields):
    counts = {"prompt": sent, "candidates": 5, "thoughts": 2, "total": sent + 5}
    usage = {f"{name}TokenCount": count for name, count in counts.items()}
    return line(uuid, "assistant", parts, at, **{"model": "qwen3-coder-plus", "usageMetadata": usage, **fields})


def telemetry(uuid, at=0, sent=10, **fields):
    event = {"event.name": "qwen-code.api_response", "input_token_count": sent, "output_token_count": 5, **fields}
    return line(uuid, "system", at=at, subtype="ui_telemetry", systemPayload={"uiEvent": event})


def lines(turn):
    calls = [{"id": call.id, "name": "run_shell_command", "args": {"command": call.command}} for call in turn.calls]
    return [
        line(turn.id("u1"), "user", [{"text": turn.prompt}], turn.at(0)),
        telemetry(turn.id("t1"), turn.at(1)),
        answer(turn.id("a1"), [{"functionCall": call} for call in calls], turn.at(1)),
        *(
            line(call_id, "tool_result", [response(call_id, said)], turn.at(3), toolCallResult={"status": status})
            for kind, (status, said) in ENDINGS.items()
            for call_id in [turn.id(kind)]
        ),
        answer(turn.id("a2"), [{"text": turn.answer}], turn.at(4)),
    ]


def write_lines(folder, records, session_id=SESSION, name=None):
    path = folder / "-srv-my-app" / (name or f"chats/{session_id}.jsonl")
    return t.write_jsonl(path, t.in_claude_session(session_id, records))


SPECIMENS = [
    Specimen(
        "qwen-code",
        lambda folder, turns: write_lines(folder, [line for turn in turns for line in lines(turn)]),
        moved_by={"QWEN_HOME": "projects", "QWEN_RUNTIME_DIR": "projects"},
        more=(line("s", "system", subtype="slash_command", systemPayload={"phase": "invocation", "rawCommand": "/a"}),),
    )
]
