import json

from tests.ingest.formats.conversation import MISSING, SECRET, Specimen
from tests.support import transcripts as t

SCHEMA = """
    CREATE TABLE IF NOT EXISTS sessions (
        id TEXT PRIMARY KEY, source, model, model_config, parent_session_id, started_at, input_tokens, output_tokens,
        cache_read_tokens, reasoning_tokens, cwd, git_branch, title, billing_base_url
    );
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY, session_id, role, content, tool_call_id, tool_calls, timestamp, compacted
    );
    CREATE TABLE IF NOT EXISTS session_model_usage (session_id, model, task, input_tokens, output_tokens);
"""
SESSION = "20260302_090000_a1b2c3"
RESULTS = {
    "good": {"output": "", "exit_code": 0, "error": None},
    "bad": {"output": MISSING, "exit_code": 2, "error": None},
    "refused": {"output": "", "exit_code": -1, "error": "BLOCKED: User denied this command."},
}


def row(millis, role, content, **more):
    # SQLite takes no lone surrogate, but Hermes writes JSON for content that is not plain text.
    plain = content is None or not any("\ud800" <= each <= "\udfff" for each in content)
    return {
        "role": role,
        "content": content if plain else f"\0json:{json.dumps(content)}",
        "timestamp": millis / 1000,
        **more,
    }


def messages(turn):
    calls = [
        {"id": call.id, "function": {"name": "terminal", "arguments": json.dumps({"command": call.command})}}
        for call in turn.calls
    ]
    return [
        row(turn.millis(0), "user", turn.prompt),
        row(turn.millis(1), "assistant", None, tool_calls=json.dumps(calls)),
        *(row(turn.millis(3), "tool", json.dumps(body), tool_call_id=turn.id(kind)) for kind, body in RESULTS.items()),
        row(turn.millis(4), "assistant", turn.answer),
    ]


def write_session(folder, key, said, turns=1, by_model=(), **session):
    used = {"input_tokens": 12, "cache_read_tokens": 8, "output_tokens": 10, "reasoning_tokens": 3}
    about = {"id": key, "source": "cli", "model": "gpt-5", "started_at": t.millis() / 1000, "cwd": t.PROJECT}
    about |= {name: turns * count for name, count in used.items()}
    rows = {
        "sessions": [{**about, "billing_base_url": f"https://example.com/v1?key={SECRET}", **session}],
        "messages": [{**each, "session_id": key} for each in said],
        "session_model_usage": [{**each, "session_id": key} for each in by_model],
    }
    return t.write_tables(folder / "state.db", SCHEMA, rows)


def write(folder, turns):
    (folder / "state.db").unlink(missing_ok=True)
    return write_session(folder, SESSION, [each for turn in turns for each in messages(turn)], len(turns))


SPECIMENS = [Specimen("hermes", write, SESSION, responses=1, running_total=True, moved_by={"HERMES_HOME": "state.db"})]
