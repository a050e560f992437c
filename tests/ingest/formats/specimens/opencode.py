from functools import partial

from tests.ingest.formats.conversation import MISSING, SECRET, SESSION, Specimen
from tests.support import transcripts as t

ENDINGS = {
    "good": {"exit_code": 0},
    "bad": {"exit_code": 2, "output": MISSING},
    "refused": {"status": "error", "output": "The user rejected permission to use this specific tool call."},
    "cut": {"status": "running"},
}


def messages(turn):
    calls = [t.opencode_tool(call.id, at=turn.at(1), command=call.command, **ENDINGS[call.kind]) for call in turn.calls]
    return [
        t.opencode_message(turn.id("u1"), "user", [t.text(turn.prompt)], turn.at(0)),
        t.opencode_message(turn.id("a1"), "assistant", calls, turn.at(1), tokens=t.opencode_tokens()),
        t.opencode_message(turn.id("a2"), "assistant", [t.text(turn.answer)], turn.at(4), tokens=t.opencode_tokens()),
    ]


def write(folder, turns, generation, name="opencode.db"):
    path = t.write_opencode(folder / name, SESSION, [m for turn in turns for m in messages(turn)], generation)
    return t.write_tables(path, "", {"credential": [{"id": "key", "value": SECRET}]})


def write_upgraded(folder, turns):
    t.write_opencode(folder / "opencode.db", SESSION, messages(turns[0])[:2])
    return write(folder, turns, 2)


def write_files(folder, turns):
    return t.write_opencode_files(folder, SESSION, [m for turn in turns for m in messages(turn)])


SPECIMENS = [
    Specimen("opencode-1", partial(write, generation=1), moved_by={"XDG_DATA_HOME": "opencode/opencode.db"}),
    Specimen("opencode-2", partial(write, generation=2)),
    Specimen("opencode-upgraded", write_upgraded),
    Specimen("opencode-files", write_files, moved_by={"XDG_DATA_HOME": "opencode/storage/session"}),
    Specimen("kilo", partial(write, generation=1, name="kilo.db"), moved_by={"KILO_DB": ""}),
]
