from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.ingest.formats.specimens.atif import save
from tests.support import transcripts as t

RESULTS = {
    "good": {"content": "[Process exited with code 0]"},
    "bad": {"content": f"Error: Command failed (exit code: 2)\n{MISSING}", "is_error": True},
    "refused": {"content": "Error: Tool execution cancelled by user", "is_error": True},
}


def line(key, time, role, content, **more):
    return {"type": "message", "id": key, "timestamp": time, "message": {"role": role, "content": content, **more}}


def records(turn):
    calls = [
        {"type": "tool_use", "id": call.id, "name": "Execute", "input": {"command": call.command}}
        for call in turn.calls
    ]
    results = [{"type": "tool_result", "tool_use_id": turn.id(kind), **result} for kind, result in RESULTS.items()]
    attached = t.text("Contents of /srv/my-app/a.ts (lines 1-1 of 1):\nlet a")
    return [
        line(turn.id("u"), turn.iso(0), "user", [t.text(turn.prompt), attached]),
        line(turn.id("c"), turn.iso(1), "assistant", calls),
        line(turn.id("r"), turn.iso(3), "user", results),
        line(turn.id("a"), turn.iso(4), "assistant", [t.text(turn.answer)]),
    ]


def write_session(folder, session, lines, turns=1, **header):
    used = {"inputTokens": 12, "cacheReadTokens": 8, "outputTokens": 10, "thinkingTokens": 3}
    settings = {"model": "gpt-5", "tokenUsage": {name: turns * count for name, count in used.items()}}
    save(folder / f"{session}.settings.json", {**settings, "inclusiveTokenUsage": {"inputTokens": 999}})
    start = {"type": "session_start", "id": session, "title": "Repairs", "owner": "me", "cwd": t.PROJECT, **header}
    return t.write_jsonl(folder / f"{session}.jsonl", [start, *lines])


def write(folder, turns):
    return write_session(folder, SESSION, [record for turn in turns for record in records(turn)], len(turns))


MORE = (
    {"type": "compaction_state", "id": "s", "summaryText": "So far"},
    line("n", t.iso(), "user", "No subscription", visibility="user_only"),
    {"type": "agent_turn_outcome", "reason": "error"},
)
MOVED = {"FACTORY_HOME_OVERRIDE": ".factory/sessions"}
SPECIMENS = [Specimen("droid", write, responses=1, running_total=True, moved_by=MOVED, more=MORE)]
