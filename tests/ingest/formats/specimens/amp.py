from tests.ingest.formats.conversation import MISSING, SECRET, SESSION, Specimen
from tests.ingest.formats.specimens.atif import save
from tests.support import transcripts as t

THREAD = f"T-{SESSION}"
RUNS = {
    "good": {"status": "done", "result": {"output": "", "exitCode": 0}},
    "bad": {"status": "done", "result": {"output": MISSING, "exitCode": 2}},
    "refused": {"status": "rejected-by-user"},
    "cut": {"status": "in-progress"},
}


def usage(time):
    return {
        "model": "claude-opus-4-6",
        "inputTokens": 6,
        "cacheReadInputTokens": 4,
        "outputTokens": 5,
        "timestamp": time,
    }


def messages(turn):
    calls = [{"type": "tool_use", "id": call.id, "name": "Bash", "input": {"cmd": call.command}} for call in turn.calls]
    results = [{"type": "tool_result", "toolUseID": turn.id(kind), "run": run} for kind, run in RUNS.items()]
    return [
        {"role": "user", "content": [t.text(turn.prompt)], "meta": {"sentAt": turn.millis(0)}},
        {"role": "assistant", "content": calls, "usage": usage(turn.iso(1))},
        {"role": "user", "content": results},
        {"role": "assistant", "content": [t.text(turn.answer)], "usage": usage(turn.iso(4))},
    ]


def write_thread(folder, thread, said, **more):
    tree = {"uri": f"file://{t.PROJECT}", "repository": {"url": "https://example.com/us/app", "ref": "refs/heads/a/b"}}
    env = {"initial": {"trees": [tree], "platform": {"deviceFingerprint": SECRET}}}
    said = [{"messageId": number, **message} for number, message in enumerate(said)]
    return save(
        folder / f"{thread}.json", {"v": 9, "id": thread, "created": t.millis(), "messages": said, "env": env, **more}
    )


def write(folder, turns):
    return write_thread(folder, THREAD, [message for turn in turns for message in messages(turn)])


SPECIMENS = [Specimen("amp", write, THREAD, lacks=("durations",), moved_by={"XDG_DATA_HOME": "amp/threads"})]
