from tests.ingest.formats.conversation import SESSION, Specimen
from tests.ingest.formats.specimens.claude import RESULTS
from tests.support import transcripts as t


def messages(turn):
    def response(name, parts, second):
        said = {"id": turn.id(f"msg_{name}"), "model": "claude-x", "usage": {"input_tokens": 10, "output_tokens": 5}}
        return t.core_message(turn.id(name), "assistant", parts, turn.at(second), options={"anthropic": said})

    calls = [t.core_part("tool_call", call_id=c.id, name="Bash", params={"command": c.command}) for c in turn.calls]
    results = [
        t.core_part("tool_result", "injected", call_id=turn.id(kind), name="Bash", is_failure=bool(said), result=said)
        for kind, said in RESULTS.items()
    ]
    return [
        t.core_message(turn.id("u1"), "user", [t.core_part("text", text=turn.prompt)], turn.at(0)),
        response("a1", calls, 1),
        t.core_message(turn.id("r1"), "tool", results, turn.at(3)),
        response("a2", [t.core_part("text", text=turn.answer)], 4),
    ]


def sessions(turns):
    return [t.core_session(SESSION, [message for turn in turns for message in messages(turn)])]


_FILE = t.core_message("m", "user", [t.core_part("file", data={"kind": "bytes", "value": [1]})])
SPECIMENS = [
    Specimen(
        "pond",
        lambda folder, turns: t.write_pond(folder / "copy.jsonl", sessions(turns)),
        more=tuple(t.pond_records([t.core_session("z", [_FILE])])),
    ),
    Specimen("core-tables", lambda folder, turns: t.write_core(folder / "core.db", sessions(turns))),
]
