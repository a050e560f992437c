import json

import zstandard

from tests.ingest.formats.conversation import MISSING, SECRET, SESSION, Specimen
from tests.support import transcripts as t

RESULTS = {"good": "", "bad": f"{MISSING}\n\nCommand exited with code 2", "refused": "Operation aborted"}
TABLES = """
    CREATE TABLE IF NOT EXISTS auth_profile_store (store_key, store_json);
    CREATE TABLE IF NOT EXISTS transcript_events (session_id, seq, event_json, event_zstd);
"""


def entry(entry_id, kind, at=0, **fields):
    return {"type": kind, "id": entry_id, "timestamp": t.iso(at), **fields}


def message(entry_id, role, content, at=0, **fields):
    return entry(entry_id, "message", at, message={"role": role, "content": content, **fields})


def answer(entry_id, content, at=0, **fields):
    usage = {"input": 10, "output": 5, "cacheRead": 0, "cacheWrite": 0, "cost": {"total": 0.5}}
    return message(entry_id, "assistant", content, at, **{"model": "unlisted", "usage": usage, **fields})


def call(call_id, name="bash", **arguments):
    return {"type": "toolCall", "id": call_id, "name": name, "arguments": arguments}


def entries(turn):
    return [
        message(turn.id("u1"), "user", turn.prompt, turn.at(0)),
        answer(turn.id("a1"), [call(each.id, command=each.command) for each in turn.calls], turn.at(1)),
        *(
            message(
                turn.id(kind), "toolResult", [t.text(said)], turn.at(3), toolCallId=turn.id(kind), isError=bool(said)
            )
            for kind, said in RESULTS.items()
        ),
        answer(turn.id("a2"), [t.text(turn.answer)], turn.at(4)),
    ]


def header(session_id=SESSION, at=0, **fields):
    return entry(session_id, "session", at, cwd=t.PROJECT, **fields)


def path_of(folder, session_id=SESSION):
    return folder / f"--srv-my-app--/2026-03-02T09-00-00-000Z_{session_id}.jsonl"


def whole(turns):
    return [header(), *(each for turn in turns for each in entries(turn))]


def write_database(folder, turns):
    rows = [
        {"session_id": SESSION, "seq": seq}
        | ({"event_json": each} if seq % 2 else {"event_zstd": zstandard.compress(json.dumps(each).encode())})
        for seq, each in enumerate(whole(turns))
    ]
    tables = {"transcript_events": rows[::-1], "auth_profile_store": [{"store_json": SECRET}]}
    return t.write_tables(folder / "agents/main/agent/openclaw-agent.sqlite", TABLES, tables)


MORE = (
    entry("c", "compaction", summary="so far", usage={"input": 1, "cacheWrite": 2, "cacheWrite1h": 1}),
    message("e", "toolResult", [], toolCallId="cut", details={"diff": "+1 a", "exitCode": 1}, durationMs=2),
    message("i", "user", [{"type": "image", "mimeType": "image/png", "data": "QQ=="}], provenance={"kind": "x"}),
)
SPECIMENS = [
    Specimen(
        "pi",
        lambda folder, turns: t.write_jsonl(path_of(folder), whole(turns)),
        moved_by={"PI_CODING_AGENT_DIR": "sessions", "PI_CODING_AGENT_SESSION_DIR": ""},
        more=MORE,
    ),
    Specimen("oh-my-pi", lambda folder, turns: t.write_jsonl(path_of(folder / ".omp/agent/sessions"), whole(turns))),
    Specimen("openclaw", lambda folder, turns: t.write_jsonl(folder / "agents/main/sessions/s.jsonl", whole(turns))),
    Specimen("openclaw-database", write_database),
]
