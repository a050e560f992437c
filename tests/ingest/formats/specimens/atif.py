import json

from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.support import transcripts as t

METRICS = {"prompt_tokens": 10, "cached_tokens": 4, "completion_tokens": 5}
RESULTS = {
    "good": {"content": ""},
    "bad": {"content": MISSING, "extra": {"tool_result_is_error": True, "exit_code": 2, "duration_ms": 2000}},
    "refused": {"content": "No.", "extra": {"outcome": "declined"}},
}


def step(source, message="", **more):
    return {"source": source, "message": message, **more}


def call(call_id, command):
    return {"tool_call_id": call_id, "function_name": "bash", "arguments": {"command": command}}


def trajectory(steps, name="our-agent", **more):
    numbered = [{"step_id": number, **each} for number, each in enumerate(steps, 1)]
    agent = {"name": name, "version": "1", "model_name": "gpt-5", "extra": {"cwd": t.PROJECT}}
    return {"schema_version": "ATIF-v1.7", "agent": agent, **more, "steps": numbered}


def steps(turn):
    results = [{"source_call_id": turn.id(kind), **result} for kind, result in RESULTS.items()]
    work = {"tool_calls": [call(each.id, each.command) for each in turn.calls], "observation": {"results": results}}
    return [
        step("user", turn.prompt, timestamp=turn.iso(0)),
        step("agent", timestamp=turn.iso(1), metrics=METRICS, **work),
        step("agent", turn.answer, timestamp=turn.iso(4), metrics=METRICS),
    ]


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=1))
    return path


def write(folder, turns):
    return save(folder / "trajectory.json", trajectory([s for turn in turns for s in steps(turn)], session_id=SESSION))


SPECIMENS = [Specimen("atif", write)]
