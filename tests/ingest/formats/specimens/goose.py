import json

from tests.ingest.formats.conversation import MISSING, SECRET, Specimen
from tests.support import transcripts as t

SCHEMA = """
    CREATE TABLE IF NOT EXISTS sessions (
        id TEXT PRIMARY KEY, name, session_type, working_dir, created_at, extension_data, model_config_json,
        accumulated_input_tokens, accumulated_output_tokens, parent_session_id
    );
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY, message_id, session_id, role, content_json, created_timestamp, metadata_json
    );
    CREATE TABLE IF NOT EXISTS usage_ledger (
        id INTEGER PRIMARY KEY, session_id, created_timestamp, model, input_tokens, output_tokens, cache_read_tokens,
        cost_source
    );
"""
KEY = "20260302_1"
SESSION = f"{KEY}-090000"
DECLINED = "The user has declined to run this tool. DO NOT attempt to call this tool again."
RESULTS = {
    "good": [],
    "bad": {
        "content": [t.text(f"{MISSING}\n\nCommand exited with code 2")],
        "structuredContent": {"exit_code": 2},
        "isError": True,
    },
    "refused": {"content": [t.text(DECLINED)], "isError": True},
}


def row(key, millis, role, content, **metadata):
    content = {"content_json": json.dumps(content), "metadata_json": json.dumps(metadata)}
    return {"message_id": key, "role": role, "created_timestamp": millis // 1000, **content}


def messages(turn):
    calls = [
        {"type": "toolRequest", "id": key, "toolCall": {"value": {"name": "shell", "arguments": {"command": command}}}}
        for _, key, command in turn.calls
    ]
    results = [
        {"type": "toolResponse", "id": turn.id(kind), "toolResult": {"status": "success", "value": value}}
        for kind, value in RESULTS.items()
    ]
    used = {"inputTokens": 10, "outputTokens": 5}
    return [
        row(turn.id("u"), turn.millis(0), "user", [t.text(turn.prompt)]),
        row(turn.id("x"), turn.millis(0), "user", [t.text("It is Monday.")], userVisible=False),
        row(turn.id("c"), turn.millis(1), "assistant", calls, usage=used),
        row(turn.id("r"), turn.millis(3), "user", results),
        row(turn.id("a"), turn.millis(4), "assistant", [t.text(turn.answer)], usage=used),
    ]


def ledger(turn):
    spent = {"model": "gpt-5", "input_tokens": 10, "cache_read_tokens": 4, "output_tokens": 5}
    return [{"created_timestamp": turn.millis(second) // 1000, **spent} for second in (1, 4)]


def write_session(folder, key, said, entries=(), **session):
    session = {"id": key, "working_dir": t.PROJECT, "created_at": "2026-03-02 09:00:00", **session}
    rows = {
        "sessions": [{**session, "extension_data": json.dumps({"headers": {"Authorization": SECRET}})}],
        "messages": [{**each, "session_id": key} for each in said],
        "usage_ledger": [{**each, "session_id": key} for each in entries],
    }
    return t.write_tables(folder / "sessions.db", SCHEMA, rows)


def write(folder, turns):
    (folder / "sessions.db").unlink(missing_ok=True)
    return write_session(folder, KEY, *([each for turn in turns for each in rows(turn)] for rows in (messages, ledger)))


MOVED = {"GOOSE_PATH_ROOT": "data/sessions/sessions.db"}
SPECIMENS = [Specimen("goose", write, SESSION, lacks=("durations",), moved_by=MOVED)]
