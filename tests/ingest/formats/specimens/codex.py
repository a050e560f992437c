from tests.ingest.formats.conversation import MISSING, SESSION, TOKENS, Specimen
from tests.support import transcripts as t


def records(turn):
    before = TOKENS * turn.number
    return [
        *t.codex_turn(t.codex_id(2 + turn.number), turn.at(0)),
        t.codex_message("user", turn.prompt, turn.at(0)),
        *(t.codex_call(call.id, at=turn.at(1), cmd=call.command) for call in turn.calls),
        t.codex_tokens(before + 15, 15, turn.at(1)),
        t.codex_output(turn.id("good"), "", turn.at(3), exit_code=0),
        t.codex_output(turn.id("bad"), MISSING, turn.at(3), exit_code=2),
        t.codex_output(turn.id("refused"), "exec command rejected by user", turn.at(3)),
        t.codex_message("assistant", turn.answer, turn.at(4)),
        t.codex_tokens(before + 30, 15, turn.at(4)),
    ]


def write(folder, turns):
    return t.write_codex(folder, SESSION, [record for turn in turns for record in records(turn)])


MORE = (
    t.codex_meta(t.codex_id(0), forked_from_id="root"),
    t.codex_item("custom_tool_call", call_id="s", name="exec", input="tools.exec_command()"),
    t.codex_event("item_completed", item={"type": "CommandExecution", "id": "cut", "command": ["a"], "exit_code": 1}),
    t.codex_item("custom_tool_call_output", call_id="s", output={"metadata": {"exit_code": 1, "duration_seconds": 1}}),
    t.codex_output("cut", "Process running with session ID 7\n"),
    t.codex_call("poll", "write_stdin", session_id=7),
    t.codex_output("poll", "", exit_code=1),
)
SPECIMENS = [Specimen("codex", write, moved_by={"CODEX_HOME": "archived_sessions"}, more=MORE)]
