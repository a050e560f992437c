"""Records stories as Codex does."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from agentlake.demo.files import Json, to_json, write_lines
from agentlake.demo.sessions import Work, invent_work
from agentlake.demo.stories import Step, Story, Usage, changed_lines, iso, review_of

SESSIONS = 7
MODELS = ("gpt-5.3-codex", "gpt-5.4")
#: Codex has the shell do what Claude Code has tools for.
_COMMANDS = {"shell": "{}", "read": "cat {}", "search": "rg -n {}", "fetch": "curl -sf {}"}


#: A time, a record's type and its payload.
Line = tuple[datetime, str, Json]


def write_codex(folder: Path, now: datetime, user: str) -> None:
    chance = random.Random(f"codex {user}")
    for number, work in enumerate(invent_work(chance, now, SESSIONS, user, worktrees=False)):
        _write(folder, chance, work, {"source": "cli"})
        if number % 5 == 0:
            review = replace(work, turns=(review_of(chance, work.turns[-1]),))
            _write(folder, chance, review, {"source": {"subagent": "review"}, "parent_thread_id": work.turns[0].id})


def _write(folder: Path, chance: random.Random, work: Work, origin: Json) -> None:
    first, model, total = work.turns[0], chance.choice(MODELS), Counter[str]()
    meta = {"id": first.id, "timestamp": iso(first.started), "cwd": first.project, "cli_version": "0.120.0"}
    git = {"branch": work.branch, "repository_url": work.remote}
    lines: list[Line] = [(first.started, "session_meta", {**meta, "model_provider": "openai", "git": git, **origin})]
    lines += (line for story in work.turns for line in _lines(chance, story, model, total))
    name = f"sessions/{first.started:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{first.id}.jsonl"
    write_lines(
        folder / name, ({"timestamp": iso(at), "type": kind, "payload": payload} for at, kind, payload in lines)
    )


def _lines(chance: random.Random, story: Story, model: str, total: Counter[str]) -> Iterator[Line]:
    start = story.started
    yield start, "turn_context", {"cwd": story.project, "model": model}
    yield start, "response_item", _message("user", story.prompt)
    yield start, "event_msg", {"type": "user_message", "message": story.prompt}
    if story.compacted:
        yield start, "compacted", {"message": ""}
    for _ in range(story.api_errors):
        yield start, "event_msg", {"type": "error", "message": "stream disconnected before completion"}
    for step in story.steps:
        call_id, (call, result) = f"call_{chance.randbytes(10).hex()}", _exchange(step)
        if step.remark:
            yield step.called, "response_item", _message("assistant", step.remark)
        yield step.called, "response_item", {**call, "call_id": call_id}
        yield step.called, "event_msg", _token_count(step.usage, total)
        yield step.answered, "response_item", {"type": f"{call['type']}_output", "call_id": call_id, "output": result}
    if story.interrupted:
        yield story.ended, "event_msg", {"type": "turn_aborted", "reason": "interrupted"}
    else:
        yield story.ended, "response_item", _message("assistant", story.ending)
        yield story.ended, "event_msg", _token_count(story.ending_usage, total)


def _message(role: str, text: str) -> Json:
    block = {"type": "input_text" if role == "user" else "output_text", "text": text}
    return {"type": "message", "role": role, "content": [block]}


def _exchange(step: Step) -> tuple[Json, str]:
    """The call and its output. Nothing flags a failure: it is in the output's exit code."""
    seconds = (step.answered - step.called).total_seconds()
    if step.action == "mcp":
        output = f"tool call error: {step.output}" if step.exit_code else step.output
        return {"type": "function_call", "name": step.target, "arguments": "{}"}, output
    if step.action == "edit":
        lines = (sign + line for sign, text in zip("-+", changed_lines(step), strict=True) for line in text.split("\n"))
        patch = "\n".join(["*** Begin Patch", f"*** Update File: {step.target}", "@@", *lines, "*** End Patch"])
        said = step.output if step.exit_code else f"Success. Updated the following files:\nM {step.target}"
        output = to_json({"output": said, "metadata": {"exit_code": step.exit_code}})
        return {"type": "custom_tool_call", "name": "apply_patch", "input": patch}, output
    arguments = to_json({"cmd": _COMMANDS[step.action].format(step.target)})
    output = f"Wall time: {seconds:.4f} seconds\nProcess exited with code {step.exit_code}\nOutput:\n{step.output}"
    return {"type": "function_call", "name": "exec_command", "arguments": arguments}, output


def _token_count(usage: Usage, total: Counter[str]) -> Json:
    last = {
        "input_tokens": usage.fresh + usage.cached,
        "cached_input_tokens": usage.cached,
        "output_tokens": usage.output,
        "reasoning_output_tokens": usage.output // 3,
        "total_tokens": usage.fresh + usage.cached + usage.output,
    }
    total.update(last)
    return {"type": "token_count", "info": {"total_token_usage": dict(total), "last_token_usage": last}}
