import json

from tests.ingest.formats.conversation import COMMANDS, MISSING, SECRET, SESSION, Specimen
from tests.support import transcripts as t

TABLES = """
    CREATE TABLE IF NOT EXISTS ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
    CREATE TABLE IF NOT EXISTS cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
"""
ENDINGS = {
    "good": {"status": "completed", "result": json.dumps({"output": ""})},
    "bad": {"status": "completed", "result": json.dumps({"output": MISSING, "exitCodeV2": 2})},
    "refused": {"status": "cancelled", "userDecision": "rejected"},
    "cut": {"status": "loading"},
}


def said(role, *blocks):
    return {"role": role, "message": {"content": [t.text(each) if isinstance(each, str) else each for each in blocks]}}


def lines(turn):
    now = f"<timestamp>Monday, Mar 2, 2026, 2:3{turn.number} PM (UTC+5:30)</timestamp>"
    calls = [{"command": call.command, "working_directory": t.PROJECT} for call in turn.calls]
    return [
        said("user", f"{now}\n<user_query>\n{turn.prompt}\n</user_query>"),
        said("assistant", "[REDACTED]", *({"type": "tool_use", "name": "Shell", "input": each} for each in calls)),
        said("assistant", f"{turn.answer}\n\n[REDACTED]"),
    ]


def write_transcript(folder, records, name=f"{SESSION}.jsonl"):
    return t.write_jsonl(folder / "srv-my-app/agent-transcripts" / SESSION / name, records)


def bubble(bubble_id, kind, at=0, **fields):
    return {"bubbleId": bubble_id, "type": kind, "createdAt": t.iso(at), **fields}


def bubbles(turn):
    def tool(call):
        params = json.dumps({"command": call.command, "repositoryInfo": {"key": SECRET}})
        return {"toolCallId": call.id, "name": "run_terminal_cmd", "params": params, **ENDINGS[call.kind]}

    return [
        bubble(turn.id("u1"), 1, turn.at(0), text=turn.prompt, modelInfo={"modelName": "gpt-5"}),
        *(bubble(call.id, 2, turn.at(1), toolFormerData=tool(call)) for call in turn.calls),
        bubble(turn.id("a2"), 2, turn.at(4), text=turn.answer, tokenCount={"inputTokens": 20, "outputTokens": 10}),
    ]


def write_database(folder, listed, chat_id=SESSION, unlisted=(), **fields):
    chat = {
        "createdAt": t.millis(),
        "fullConversationHeadersOnly": [{"bubbleId": each["bubbleId"]} for each in listed],
        "workspaceIdentifier": {"uri": {"path": t.PROJECT}},
        "speculativeSummarizationEncryptionKey": SECRET,
        **fields,
    }
    values = {f"bubbleId:{chat_id}:{each['bubbleId']}": each for each in (*reversed(listed), *unlisted)}
    rows = [{"key": key, "value": value} for key, value in {**values, f"composerData:{chat_id}": chat}.items()]
    tables = {"cursorDiskKV": rows, "ItemTable": [{"key": "cursorAuth/accessToken", "value": SECRET}]}
    return t.write_tables(folder / "User/globalStorage/state.vscdb", TABLES, tables)


SPECIMENS = [
    Specimen(
        "cursor-transcripts",
        lambda folder, turns: write_transcript(folder, [line for turn in turns for line in lines(turn)]),
        outcomes=dict.fromkeys(COMMANDS, "unfinished"),
        tokens=None,
        lacks=("times", "call ids", "results"),
        more=({"type": "turn_ended", "status": "error", "error": "Gone"},),
    ),
    Specimen(
        "cursor",
        lambda folder, turns: write_database(folder, [each for turn in turns for each in bubbles(turn)]),
        responses=1,
        lacks=("durations",),
        moved_by={"XDG_CONFIG_HOME": "Cursor/User/globalStorage/state.vscdb"},
    ),
]
