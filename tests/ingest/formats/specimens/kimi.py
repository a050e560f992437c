import json

from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.support import transcripts as t

RESULTS = {"good": "", "bad": f"{MISSING}\nCommand failed with exit code: 2.", "refused": "Not run."}


def line(kind, at=0, **fields):
    return {"type": kind, **fields, "time": t.millis(at)}


def step(kind, at=0, **fields):
    return line("context.append_loop_event", at, event={"type": kind, **fields})


def message(text, at=0, role="user", **origin):
    said = {"role": role, "content": [t.text(text)], "origin": origin or {"kind": "user"}}
    return line("context.append_message", at, message=said)


def response(at):
    spent = {"inputOther": 6, "inputCacheRead": 4, "inputCacheCreation": 0, "output": 5}
    return [
        line("llm.request", at, model="kimi-k2", modelAlias="alias"),
        line("usage.record", at, model="alias", usage=spent),
        step("step.end", at, usage=spent),
    ]


def lines(turn):
    return [
        line("turn.prompt", turn.at(0), input=[t.text(turn.prompt)]),
        message(turn.prompt, turn.at(0)),
        *response(turn.at(1)),
        *(step("tool.call", turn.at(1), toolCallId=c.id, name="Bash", args={"command": c.command}) for c in turn.calls),
        line(
            "permission.record_approval_result",
            turn.at(2),
            toolCallId=turn.id("refused"),
            result={"decision": "rejected"},
        ),
        *(
            step("tool.result", turn.at(3), toolCallId=turn.id(kind), result={"output": said, "isError": bool(said)})
            for kind, said in RESULTS.items()
        ),
        step("content.part", turn.at(4), part=t.text(turn.answer)),
        *response(turn.at(4)),
    ]


def write_journal(folder, records, session_id=SESSION, agent="main", **state):
    first = {"type": "metadata", "protocol_version": "1.5", "created_at": t.millis()}
    path = t.write_jsonl(folder / "sessions/wd_app" / session_id / f"agents/{agent}/wire.jsonl", [first, *records])
    if state or not (path.parents[2] / "state.json").exists():
        (path.parents[2] / "state.json").write_text(json.dumps({"cwd": t.PROJECT, **state}))
    return path


IMPORTED = {"role": "assistant", "content": [{"type": "image_url"}], "toolCalls": [{"id": "i", "arguments": "{}"}]}
SPECIMENS = [
    Specimen(
        "kimi-code",
        lambda folder, turns: write_journal(folder, [each for turn in turns for each in lines(turn)]),
        moved_by={"KIMI_CODE_HOME": "sessions"},
        more=(line("context.append_message", message=IMPORTED), message("x", kind="skill", trigger="user-slash")),
    )
]
