"""Records stories as Codex does."""

import random
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from agentlake.demo.files import Json, to_json, write_lines
from agentlake.demo.stories import Step, Story, Usage, invent, iso, start_times

SESSIONS = 20
MODELS = ("gpt-5.3-codex", "gpt-5.4")
#: Codex has the shell do what Claude Code has tools for.
_COMMANDS = {"shell": "{}", "read": "cat {}", "search": "rg -n {}", "fetch": "curl -sf {}"}


def write_codex(folder: Path, now: datetime) -> None:
    chance = random.Random("codex")
    for number, started in enumerate(start_times(chance, now, SESSIONS)):
        story = invent(chance, started)
        _write(folder, chance, story, {"source": "cli"})
        if number % 5 == 0:
            review = invent(chance, story.ended, most_steps=6, project=story.project)
            _write(folder, chance, review, {"source": {"subagent": "review"}, "parent_thread_id": story.id})


def _write(folder: Path, chance: random.Random, story: Story, origin: Json) -> None:
    name = f"sessions/{story.started:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{story.id}.jsonl"
    lines = _lines(chance, story, origin)
    write_lines(
        folder / name, ({"timestamp": iso(at), "type": kind, "payload": payload} for at, kind, payload in lines)
    )


def _lines(chance: random.Random, story: Story, origin: Json) -> Iterator[tuple[datetime, str, Json]]:
    start, total = story.started, Counter[str]()
    meta = {"id": story.id, "timestamp": iso(start), "cwd": story.project, "cli_version": "0.120.0"}
    yield start, "session_meta", {**meta, "model_provider": "openai", "git": {"branch": "main"}, **origin}
    yield start, "turn_context", {"cwd": story.project, "model": chance.choice(MODELS)}
    yield start, "response_item", _message("user", story.prompt)
    yield start, "event_msg", {"type": "user_message", "message": story.prompt}
    for step in story.steps:
        call_id, (call, result) = f"call_{chance.randbytes(10).hex()}", _exchange(step)
        if step.remark:
            yield step.called, "response_item", _message("assistant", step.remark)
        yield step.called, "response_item", {**call, "call_id": call_id}
        yield step.called, "event_msg", _token_count(step.usage, total)
        yield step.answered, "response_item", {"type": f"{call['type']}_output", "call_id": call_id, "output": result}
    yield story.ended, "response_item", _message("assistant", story.ending)
    yield story.ended, "event_msg", _token_count(story.ending_usage, total)


def _message(role: str, text: str) -> Json:
    block = {"type": "input_text" if role == "user" else "output_text", "text": text}
    return {"type": "message", "role": role, "content": [block]}


def _exchange(step: Step) -> tuple[Json, str]:
    """The call and its output. Nothing flags a failure: it is in the output's exit code."""
    seconds = (step.answered - step.called).total_seconds()
    if step.action == "edit":
        patch = f"*** Begin Patch\n*** Update File: {step.target}\n@@\n-total\n+subtotal\n*** End Patch"
        output = to_json({"output": step.output, "metadata": {"exit_code": step.exit_code}})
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
