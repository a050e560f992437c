import json

from agentlake_ingest.formats.swarm.logs import LogRow
from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.support import transcripts as t

REFUSAL = "The user doesn't want to proceed with this tool use."
RESULTS = {"good": "", "bad": f"Exit code 2\n{MISSING}", "refused": REFUSAL}


def records(turn):
    calls = [t.tool_use(call.id, command=call.command) for call in turn.calls]
    return [
        t.claude_user(turn.id("u1"), turn.prompt, turn.at(0)),
        t.claude_assistant(turn.id("a1"), calls, turn.at(1)),
        *(
            t.claude_user(turn.id(f"r{n}"), [t.tool_result(turn.id(kind), said, error=bool(said))], turn.at(3))
            for n, (kind, said) in enumerate(RESULTS.items(), 1)
        ),
        {"type": "ai-title", "aiTitle": "A title"},
        t.claude_assistant(turn.id("a2"), turn.answer, turn.at(4)),
    ]


def write(folder, turns):
    return t.write_claude(folder, SESSION, [record for turn in turns for record in records(turn)])


def log_rows(records):
    """As agent-swarm logs them."""
    return [
        LogRow(f"log-{number}", "task-1", 1, "claude", json.dumps(record), record.get("timestamp", t.iso()), "agent-1")
        for number, record in enumerate(records)
    ]


MORE = (
    t.claude_user("i", [{"type": "image", "source": {"data": "QQ=="}}], toolUseResult={"durationMs": 1}),
    {"type": "progress", "data": {"message": t.claude_assistant("p", "hi")}},
    {"type": "attachment", "attachment": {"content": "x"}, "agentId": "a"},
)
SPECIMENS = [Specimen("claude-code", write, moved_by={"CLAUDE_CONFIG_DIR": "projects"}, more=MORE)]
