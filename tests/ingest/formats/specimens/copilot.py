import json

from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.support import transcripts as t

MODEL = "claude-sonnet-4.5"
ENDINGS = {
    "good": {"success": True, "result": {"content": "<exited with exit code 0>"}},
    "bad": {"success": True, "result": {"content": f"{MISSING}\n<shellId: 1 completed with exit code 2>"}},
    "refused": {"success": False, "error": {"message": "Not now", "code": "rejected"}},
}


def event(kind, at=0, event_id=None, **data):
    return {"type": kind, "data": data, "id": event_id or f"{kind} {at}", "timestamp": t.iso(at)}


def shutdown(at, sent, received, **more):
    usage = {"inputTokens": sent, "outputTokens": received, **more}
    return event("session.shutdown", at, modelMetrics={MODEL: {"usage": usage}})


def events(turn):
    calls = [{"toolCallId": call.id, "name": "bash", "arguments": {"command": call.command}} for call in turn.calls]
    return [
        event("user.message", turn.at(0), content=turn.prompt, transformedContent=f"<now/>{turn.prompt}"),
        event("assistant.message", turn.at(1), content="", toolRequests=calls, outputTokens=5),
        event("tool.execution_start", turn.at(1), toolCallId=turn.id("good"), toolName="bash"),
        *(
            event("tool.execution_complete", turn.at(3), turn.id(kind), toolCallId=turn.id(kind), **ending)
            for kind, ending in ENDINGS.items()
        ),
        event("assistant.message", turn.at(4), content=turn.answer, outputTokens=5),
        shutdown(turn.at(5), 20 * (turn.number + 1), 10 * (turn.number + 1)),
    ]


def write_events(folder, records, session_id=SESSION, at=0):
    context = {"cwd": t.PROJECT, "branch": "main", "repository": "ada/app"}
    start = event(
        "session.start", at, sessionId=session_id, producer="copilot-agent", selectedModel=MODEL, context=context
    )
    return t.write_jsonl(folder / "session-state" / session_id / "events.jsonl", [start, *records])


def shown_command(command, **fields):
    data = {"commandLine": {"original": command}, "terminalCommandState": {"exitCode": fields.pop("exit_code", 0)}}
    part = {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolCallId": f"shown {command}"}
    return {**part, "toolSpecificData": data, "isComplete": True, "isConfirmed": {"type": 1}, **fields}


def request(turn):
    calls = [
        {"id": call.id, "name": "run_in_terminal", "arguments": json.dumps({"command": call.command})}
        for call in turn.calls
    ]
    tree = {"node": {"children": [{"children": [{"text": MISSING[:9]}]}, {"text": MISSING[9:]}]}}
    metadata = {
        "toolCallRounds": [{"response": "", "toolCalls": calls}, {"response": turn.answer, "toolCalls": []}],
        "toolCallResults": {turn.id("good"): {"content": []}, turn.id("bad"): {"content": [{"value": tree}]}},
    }
    shown = [shown_command("ls build", exit_code=2), shown_command("rm -r .", isConfirmed={"type": 0})]
    return {
        "requestId": turn.id("request"),
        "timestamp": turn.millis(0),
        "modelId": f"copilot/{MODEL}",
        "message": {"text": turn.prompt},
        "response": [*shown, {"value": turn.answer}],
        "result": {"timings": {"totalElapsed": 4000}, "metadata": metadata},
        "promptTokens": 20,
        "completionTokens": 10,
    }


def chat(requests):
    return {"responderUsername": "Copilot", "sessionId": SESSION, "creationDate": t.millis(), "requests": requests}


def chat_path(folder, suffix):
    (folder / "ab12/chatSessions").mkdir(parents=True, exist_ok=True)
    (folder / "ab12/workspace.json").write_text(json.dumps({"folder": f"file://{t.PROJECT}"}))
    return folder / f"ab12/chatSessions/{SESSION}{suffix}"


def write_chat(folder, requests, **fields):
    (path := chat_path(folder, ".json")).write_text(json.dumps({**chat(requests), **fields}, indent=2))
    return path


def write_log(folder, turns, more=()):
    edits = [
        edit
        for turn in turns
        for whole, place in [(request(turn), ["requests", turn.number])]
        for edit in (
            {"kind": 2, "k": ["requests"], "v": [{**whole, "response": [{"value": "do"}], "result": None}]},
            {"kind": 2, "k": [*place, "response"], "v": whole["response"], "i": 0},
            {"kind": 1, "k": [*place, "result"], "v": whole["result"]},
        )
    ]
    return t.write_jsonl(chat_path(folder, ".jsonl"), [{"kind": 0, "v": chat([])}, *edits, *more])


MORE = (
    event("session.compaction_complete", 7, summaryContent="so far", compactionTokensUsed={"inputTokens": 1}),
    event("user.message", 8, content="", attachments=[{"displayName": "a.py"}], source="user"),
    event("assistant.message", 9, outputTokens=1, chunkCount=2, apiCallId="x", reasoningText="hm"),
)
UNROUNDED = {"response": [{"kind": "inlineReference", "inlineReference": {"path": "/a"}}, shown_command("ls")]}
SPECIMENS = [
    Specimen(
        "copilot-cli",
        lambda folder, turns: write_events(folder, [each for turn in turns for each in events(turn)]),
        responses=1,
        moved_by={"COPILOT_HOME": "session-state"},
        more=MORE,
    ),
    Specimen(
        "vscode-copilot",
        write_log,
        responses=1,
        lacks=("durations",),
        moved_by={"XDG_CONFIG_HOME": "Code/User/workspaceStorage"},
        more=({"kind": 2, "k": ["requests"], "v": [UNROUNDED]}, {"kind": 3, "k": ["customTitle"]}),
    ),
    Specimen(
        "vscode-copilot-json",
        lambda folder, turns: write_chat(folder, list(map(request, turns))),
        responses=1,
        lacks=("durations",),
    ),
]
