"""A Codex rollout: response items, and the events that repeat them."""

from collections import Counter
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import orjson

from bench.corpus.activity import Activity
from bench.corpus.draws import Sizes, api_id, iso, opaque, uuid
from bench.corpus.text import Writer

FOLDER = "codex/sessions"
FILE = Sizes(40_000, 251_600, 1_484_000, 3_500_000, 3_641_000)
_PROMPT = Sizes(10, 197, 2225, 5786, 8500)
_ANSWER = Sizes(60, 242, 2201, 3233, 10_271)
_REASONING = Sizes(600, 1000, 3000, 6000, 12_000)
_OUTPUT = Sizes(20, 1300, 12_000, 40_000, 48_980)
_PATCH = Sizes(200, 1100, 6000, 10_000, 13_108)


@cache
def _instructions() -> str:
    return Writer(Random("instructions")).text("prose", 12_000)


class Rollout:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._lines = bytearray()
        self._tokens: Counter[str] = Counter()
        self._model = activity.random.choice(("gpt-5", "gpt-5-codex"))

    def lines(self, size: int) -> bytearray:
        activity = self._activity
        origin = {"originator": "codex_cli_rs", "cli_version": "0.120.0", "source": "cli", "model_provider": "openai"}
        start = {"id": activity.id, "timestamp": iso(activity.seconds), "cwd": activity.project}
        self._add("session_meta", **start, **origin, base_instructions={"text": _instructions()})
        while len(self._lines) < size:
            turn = uuid(activity.random)
            self._add("event_msg", type="task_started", turn_id=turn)
            self._add("turn_context", turn_id=turn, cwd=activity.project, model=self._model, approval_policy="never")
            self._say("user", activity.prompt(_PROMPT))
            while activity.owes_shell or (len(self._lines) < size and activity.chance(0.92)):
                self._step()
            self._say("assistant", answer := activity.prose(_ANSWER))
            self._count_tokens()
            self._add("event_msg", type="task_complete", turn_id=turn, last_agent_message=answer)
        return self._lines

    def _add(self, kind: str, **payload: Any) -> None:
        record = {"timestamp": self._activity.tick(), "type": kind, "payload": payload}
        self._lines += orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

    def _say(self, role: str, text: str) -> None:
        block, event = ("input_text", "user_message") if role == "user" else ("output_text", "agent_message")
        self._add("response_item", type="message", role=role, content=[{"type": block, "text": text}])
        self._add("event_msg", type=event, message=text)

    def _step(self) -> None:
        activity, random = self._activity, self._activity.random
        if activity.chance(0.5):
            hidden = opaque(random, _REASONING.draw(random) // 2)
            self._add("response_item", type="reasoning", summary=[], content=None, encrypted_content=hidden)
        if activity.chance(0.22):
            self._say("assistant", activity.prose(_ANSWER))
        if activity.owes_shell or activity.chance(0.88):
            self._run(api_id(random, "call"))
        else:
            self._patch(api_id(random, "call"))
        self._count_tokens()

    def _run(self, call_id: str) -> None:
        activity = self._activity
        shell = activity.shell(_OUTPUT, 0.063)
        arguments = orjson.dumps({"cmd": shell.command, "workdir": activity.project, "yield_time_ms": 1000}).decode()
        self._add("response_item", type="function_call", name="exec_command", arguments=arguments, call_id=call_id)
        if activity.chance(0.2):
            ended = {"command": ["bash", "-lc", shell.command], "aggregated_output": shell.output}
            self._add("event_msg", type="exec_command_end", call_id=call_id, exit_code=shell.exit_code, **ended)
        header = f"Chunk ID: {activity.random.randbytes(3).hex()}\nWall time: {activity.random.random():.4f} seconds"
        output = f"{header}\nProcess exited with code {shell.exit_code}\nOutput:\n{shell.output}"
        self._add("response_item", type="function_call_output", call_id=call_id, output=output)

    def _patch(self, call_id: str) -> None:
        path, added = self._activity.path(), self._activity.code(_PATCH).replace("\n", "\n+")
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n+{added}\n*** End Patch"
        self._add("response_item", type="custom_tool_call", call_id=call_id, name="apply_patch", input=patch)
        output = orjson.dumps({"output": f"Updated {path}\n", "metadata": {"exit_code": 0}}).decode()
        self._add("response_item", type="custom_tool_call_output", call_id=call_id, output=output)

    def _count_tokens(self) -> None:
        random = self._activity.random
        read, written = random.randrange(8000, 150_000), 40 + int(random.expovariate(1 / 350))
        last = {
            "input_tokens": read,
            "cached_input_tokens": read - random.randrange(4000),
            "output_tokens": written,
            "reasoning_output_tokens": written // 3,
            "total_tokens": read + written,
        }
        self._tokens.update(last)
        info = {"total_token_usage": dict(self._tokens), "last_token_usage": last, "model_context_window": 258_400}
        limits = {"primary": {"used_percent": 4.0, "window_minutes": 300}}
        self._add("event_msg", type="token_count", info=info, rate_limits=limits)


def write_session(activity: Activity, folder: Path, size: int) -> None:
    started = iso(activity.seconds)[:19]
    path = folder / started[:10].replace("-", "/") / f"rollout-{started.replace(':', '-')}-{activity.id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(Rollout(activity).lines(size))
