"""Records stories as Claude Code does."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from agentlake.demo.files import Json, write_lines
from agentlake.demo.sessions import Work, invent_work
from agentlake.demo.stories import Step, Story, Usage, changed_lines, iso, new_id, review_of

SESSIONS = 14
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
Line = tuple[datetime, Json]


def write_claude(folder: Path, now: datetime, user: str) -> None:
    chance = random.Random(f"claude {user}")
    for number, work in enumerate(invent_work(chance, now, SESSIONS, user, worktrees=True)):
        first, model = work.turns[0], chance.choice(MODELS)
        path = folder / "projects" / first.project.replace("/", "-") / f"{first.id}.jsonl"
        lines = [line for story in work.turns for line in conversation(chance, story, model)]
        if number % 4 == 0:
            lines += _delegate(chance, work, model, path.with_suffix("") / "subagents")
        records = list(_records(chance, work, lines, isSidechain=False))
        title = {"type": "ai-title", "aiTitle": first.prompt.split(". ")[0], "sessionId": first.id}
        write_lines(path, [*records, title])
        if number == 1:
            _resume(chance, work, records, path.parent)


def conversation(chance: random.Random, story: Story, model: str) -> Iterator[Line]:
    yield story.started, _user(story.prompt)
    if story.compacted:
        details = {"trigger": "auto", "preTokens": chance.randint(150_000, 170_000)}
        yield story.started, {"type": "system", "subtype": "compact_boundary", "compactMetadata": details}
    for attempt in range(story.api_errors):
        error = chance.choice(({"status": 529, "formatted": "Overloaded"}, {"status": 429, "formatted": "Slow down"}))
        yield story.started + timedelta(seconds=attempt / 2), {"type": "system", "subtype": "api_error", "error": error}
    for step in story.steps:
        call = _tool_use(chance, *_call(step))
        blocks = [_text(step.remark), call] if step.remark else [call]
        yield from ((step.called, line) for line in _response(chance, model, step.usage, blocks))
        yield step.answered, _result(call, _output(step), failed=step.declined or step.exit_code != 0)
    if story.interrupted:
        yield story.ended, _user([_text("[Request interrupted by user]")])
    else:
        yield story.ended, _response(chance, model, story.ending_usage, [_text(story.ending)])[0]


def _call(step: Step) -> tuple[str, Json]:
    if step.action == "mcp":
        return step.target, {}
    tool, argument = TOOLS[step.action]
    changes = zip(("old_string", "new_string"), changed_lines(step), strict=True) if step.action == "edit" else ()
    return tool, {argument: step.target, **dict(changes)}


def _delegate(chance: random.Random, work: Work, model: str, folder: Path) -> list[Line]:
    """Ends the session with a review by a subagent, which has a file of its own."""
    story, agent_id = work.turns[-1], chance.randbytes(8).hex()
    review = review_of(chance, story)
    lines = list(conversation(chance, review, SUBAGENT_MODEL))
    write_lines(folder / f"agent-{agent_id}.jsonl", _records(chance, work, lines, isSidechain=True, agentId=agent_id))
    write_lines(folder / f"agent-{agent_id}.meta.json", [{"agentType": "reviewer", "description": "Review the change"}])
    call = _tool_use(chance, "Agent", {"subagent_type": "reviewer", "prompt": review.prompt})
    return [
        (story.ended, _user("Have a subagent review this.")),
        (story.ended, _response(chance, model, story.ending_usage, [call])[0]),
        (review.ended, _result(call, review.ending, failed=False) | {"toolUseResult": {"agentId": agent_id}}),
        (review.ended, _response(chance, model, story.ending_usage, [_text(review.ending)])[0]),
    ]


def _resume(chance: random.Random, work: Work, records: list[Json], folder: Path) -> None:
    """A new file that begins with a copy of the session's last lines, and goes on with another model."""
    story = review_of(chance, work.turns[-1])
    own = _records(chance, work, list(conversation(chance, story, SUBAGENT_MODEL)), sessionId=story.id)
    write_lines(folder / f"{story.id}.jsonl", [*records[-4:], *own])


def _records(chance: random.Random, work: Work, lines: list[Line], **marks: object) -> Iterator[Json]:
    first, parent = work.turns[0], None
    shared = {"sessionId": first.id, "cwd": first.project, "gitBranch": work.branch, "version": "2.1.90", **marks}
    for moment, fields in lines:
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
