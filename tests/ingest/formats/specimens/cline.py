from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.ingest.formats.specimens.atif import save
from tests.support import transcripts as t

SPENT = {
    "modelInfo": {"id": "claude-sonnet-4-6", "provider": "anthropic"},
    "metrics": {"inputTokens": 10, "cacheReadTokens": 4, "cacheWriteTokens": 1, "outputTokens": 5},
}
FAILED = "Command exited with code 2"
RESULTS = {
    "good": {"content": [{"query": "true", "result": "", "success": True}]},
    "bad": {"content": [{"result": f"[{FAILED}]\n\n[stderr]\n{MISSING}", "error": FAILED, "success": False}]},
    "refused": {"content": '{"error": "This tool call was rejected by the user and not executed."}', "is_error": True},
}


def messages(turn):
    calls = [
        {"type": "tool_use", "id": call.id, "name": "run_commands", "input": {"commands": [call.command]}}
        for call in turn.calls
    ]
    results = [{"type": "tool_result", "tool_use_id": turn.id(kind), **result} for kind, result in RESULTS.items()]
    prompt = t.text(f'<user_input mode="act">{turn.prompt}</user_input>')
    return [
        {"id": turn.id("u"), "role": "user", "content": [prompt], "ts": turn.millis(0)},
        {"id": turn.id("s"), "role": "user", "content": [t.text("[SYSTEM] Call a tool.")], "ts": turn.millis(0)},
        {"id": turn.id("c"), "role": "assistant", "content": calls, "ts": turn.millis(1), **SPENT},
        {"id": turn.id("r"), "role": "user", "content": results, "ts": turn.millis(3)},
        {"id": turn.id("a"), "role": "assistant", "content": [t.text(turn.answer)], "ts": turn.millis(4), **SPENT},
    ]


def write_session(folder, session, said, **metadata):
    save(folder / session / f"{session}.json", {"started_at": t.iso(), "cwd": t.PROJECT, "metadata": metadata})
    document = {"version": 1, "agent": "lead", "sessionId": session, "messages": said}
    return save(folder / session / f"{session}.messages.json", document)


def write(folder, turns):
    return write_session(folder, SESSION, [message for turn in turns for message in messages(turn)])


MOVED = {"CLINE_DIR": "data/sessions", "CLINE_DATA_DIR": "sessions", "CLINE_SESSION_DATA_DIR": ""}
SPECIMENS = [Specimen("cline", write, moved_by=MOVED)]
