"""Records stories as Claude Code does."""

import random
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from agentlake.demo.files import Json, write_lines
from agentlake.demo.stories import Step, Story, Usage, invent, iso, new_id, start_times

SESSIONS = 44
MODELS = ("claude-sonnet-4-6", "claude-sonnet-4-6", "claude-opus-4-6")
SUBAGENT_MODEL = "claude-haiku-4-5"
_DECLINED = "The user doesn't want to proceed with this tool use."
TOOLS = {
    "shell": ("Bash", "command"),
    "read": ("Read", "file_path"),
    "edit": ("Edit", "file_path"),
    "search": ("Grep", "pattern"),
    "fetch": ("WebFetch", "url"),
}

#: A time, and the record's own fields.
Turn = tuple[datetime, Json]


def write_claude(folder: Path, now: datetime) -> None:
    chance = random.Random("claude")
    for number, started in enumerate(start_times(chance, now, SESSIONS)):
        story, model = invent(chance, started), chance.choice(MODELS)
        path = folder / "projects" / story.project.replace("/", "-") / f"{story.id}.jsonl"
        turns = list(conversation(chance, story, model))
        if number % 4 == 0:
            turns = _delegate(chance, story, model, turns, path.with_suffix("") / "subagents")
        title = {"type": "ai-title", "aiTitle": story.prompt.split(". ")[0], "sessionId": story.id}
        write_lines(path, [*_records(chance, story, turns, isSidechain=False), title])


def conversation(chance: random.Random, story: Story, model: str) -> Iterator[Turn]:
    yield story.started, _user(story.prompt)
    for step in story.steps:
        tool, argument = TOOLS[step.action]
        changes = {"old_string": "total", "new_string": "subtotal"} if step.action == "edit" else {}
        call = _tool_use(chance, tool, {argument: step.target, **changes})
        blocks = [_text(step.remark), call] if step.remark else [call]
        yield from ((step.called, line) for line in _response(chance, model, step.usage, blocks))
        yield step.answered, _result(call, _output(step), failed=step.declined or step.exit_code != 0)
    yield story.ended, _response(chance, model, story.ending_usage, [_text(story.ending)])[0]


def _delegate(chance: random.Random, story: Story, model: str, turns: list[Turn], folder: Path) -> list[Turn]:
    """Ends the session with a review by a subagent, which has a file of its own."""
    review, agent_id = invent(chance, story.ended, most_steps=7, project=story.project), chance.randbytes(8).hex()
    prompt = f"Review the change made for this request: {story.prompt}"
    _, *work = conversation(chance, review, SUBAGENT_MODEL)
    records = _records(chance, story, [(review.started, _user(prompt)), *work], isSidechain=True, agentId=agent_id)
    write_lines(folder / f"agent-{agent_id}.jsonl", records)
    write_lines(folder / f"agent-{agent_id}.meta.json", [{"agentType": "reviewer", "description": "Review the change"}])
    call = _tool_use(chance, "Agent", {"subagent_type": "reviewer", "prompt": prompt})
    return [
        *turns[:-1],
        (story.ended, _response(chance, model, story.ending_usage, [call])[0]),
        (review.ended, _result(call, review.ending, failed=False) | {"toolUseResult": {"agentId": agent_id}}),
        (review.ended, turns[-1][1]),
    ]


def _records(chance: random.Random, story: Story, turns: list[Turn], **marks: object) -> Iterator[Json]:
    shared = {"sessionId": story.id, "cwd": story.project, "gitBranch": "main", "version": "2.1.90", **marks}
    parent = None
    for moment, fields in turns:
        own = new_id(chance)
        yield {"parentUuid": parent, "uuid": own, "timestamp": iso(moment), **shared, **fields}
        parent = own


def _response(chance: random.Random, model: str, usage: Usage, blocks: list[Json]) -> list[Json]:
    """One line for each block, and each repeats the usage: the reason why a plain sum of lines is too high."""
    counts = {
        "input_tokens": 3,
        "cache_creation_input_tokens": usage.fresh,
        "cache_read_input_tokens": usage.cached,
        "output_tokens": usage.output,
    }
    message = {"id": f"msg_{chance.randbytes(10).hex()}", "role": "assistant", "model": model, "usage": counts}
    return [{"type": "assistant", "message": {**message, "content": [block]}} for block in blocks]


def _output(step: Step) -> str:
    if step.declined:
        return _DECLINED
    return f"Exit code {step.exit_code}\n{step.output}" if step.action == "shell" and step.exit_code else step.output


def _user(content: Any) -> Json:
    return {"type": "user", "message": {"role": "user", "content": content}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _tool_use(chance: random.Random, name: str, arguments: Json) -> Json:
    return {"type": "tool_use", "id": f"toolu_{chance.randbytes(10).hex()}", "name": name, "input": arguments}


def _result(call: Json, content: str, *, failed: bool) -> Json:
    return _user([{"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": failed}])
