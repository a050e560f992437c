"""A Claude Code session: one line for each content block, and each result a second time in ``toolUseResult``."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from bench.corpus.activity import Activity
from bench.corpus.draws import Sizes, api_id, opaque, uuid

Json = dict[str, Any]

FOLDER = "claude-code/projects"
FILE = Sizes(4000, 150_000, 1_807_000, 2_521_000, 4_011_000)
_SUBAGENT_FILE = Sizes(2000, 8000, 200_000, 300_000, 400_000)
_PROMPT = Sizes(10, 113, 4029, 10_291, 36_708)
_ANSWER = Sizes(30, 120, 1628, 3755, 14_125)
_THOUGHT = Sizes(50, 220, 1200, 2500, 3737)
_SIGNATURE = Sizes(300, 700, 3000, 6000, 12_000)
_IMAGE = Sizes(150_000, 415_000, 1_000_000, 1_040_000, 1_046_000)
_BASH = Sizes(10, 332, 4788, 16_303, 31_023)
_READ = Sizes(100, 2273, 18_135, 49_539, 60_701)
_GREP = Sizes(15, 408, 8030, 17_037, 18_529)
_EDIT = Sizes(40, 300, 1500, 3000, 11_000)
_LINE = Sizes(20, 40, 70, 90, 120)
_MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-5-20251101", "claude-haiku-4-5-20251001")


class Call(NamedTuple):
    params: Json
    result: str
    echo: Json
    failed: bool = False


class Transcript:
    def __init__(self, activity: Activity, path: Path, agent_id: str | None = None) -> None:
        self._activity, self._path = activity, path
        self._lines = bytearray()
        self._last: str | None = None
        self._files: dict[str, str] = {}
        self._context_tokens = 15_000
        self._subagent_bytes = 0
        [self._model] = activity.random.choices(_MODELS, (5, 4, 1))
        self._envelope = {
            "isSidechain": agent_id is not None,
            "userType": "external",
            "cwd": activity.project,
            "sessionId": activity.id,
            "version": f"2.1.{activity.random.randrange(200)}",
            "gitBranch": activity.random.choice(("main", f"fix/{activity.writer.word()}")),
            **({"agentId": agent_id} if agent_id else {}),
        }
        self._tools: dict[str, tuple[float, Callable[[], Call]]] = {
            "Bash": (39.1, self._bash),
            "Edit": (20.7, self._edit),
            "Read": (18.7, self._read),
            "TodoWrite": (8.0, self._todo),
            "Grep": (5.5, self._grep),
            "Write": (2.6, self._write),
            "WebFetch": (1.2, self._fetch),
            "Agent": (0 if agent_id else 1.0, self._agent),
        }

    def write(self, size: int) -> None:
        while len(self._lines) + self._subagent_bytes < size:
            self._prompt()
            while self._activity.owes_shell or (len(self._lines) < size and self._activity.chance(0.89)):
                self._use_tool()
            self._respond([self._text()], "end_turn")
            self._add("system", subtype="turn_duration", durationMs=self._activity.random.randrange(300_000))
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(self._lines)

    def _add(self, kind: str, **fields: Any) -> None:
        parent, self._last = self._last, uuid(self._activity.random)
        record = {"parentUuid": parent, **self._envelope, "type": kind, **fields, "uuid": self._last}
        record["timestamp"] = self._activity.tick()
        self._lines += orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)

    def _prompt(self) -> None:
        activity = self._activity
        content: str | list[Json] = activity.prompt(_PROMPT)
        if activity.chance(0.008):
            data = opaque(activity.random, _IMAGE.draw(activity.random))
            image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
            content = [{"type": "text", "text": content}, image]
        self._add("user", message={"role": "user", "content": content})

    def _text(self) -> Json:
        return {"type": "text", "text": self._activity.prose(_ANSWER)}

    def _respond(self, blocks: list[Json], stop_reason: str) -> None:
        activity, random = self._activity, self._activity.random
        if activity.chance(0.32):
            thought = activity.prose(_THOUGHT) if activity.chance(0.3) else ""
            signature = opaque(random, _SIGNATURE.draw(random))
            blocks = [{"type": "thinking", "thinking": thought, "signature": signature}, *blocks]
        written = int(random.expovariate(1 / 1500))
        usage = {
            "input_tokens": random.randint(1, 12),
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": self._context_tokens,
            "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0},
            "output_tokens": 20 + int(random.expovariate(1 / 350)),
            "service_tier": "standard",
        }
        self._context_tokens = (self._context_tokens + written) % 180_000
        message = {"id": api_id(random, "msg"), "type": "message", "role": "assistant", "model": self._model}
        ending = {"stop_reason": stop_reason, "stop_sequence": None, "usage": usage}
        request = api_id(random, "req")
        for block in blocks:
            self._add("assistant", message={**message, "content": [block], **ending}, requestId=request)

    def _use_tool(self) -> None:
        activity = self._activity
        [name] = activity.random.choices(list(self._tools), [share for share, _ in self._tools.values()])
        name = "Bash" if activity.owes_shell else name
        call, call_id = self._tools[name][1](), api_id(activity.random, "toolu")
        use = {"type": "tool_use", "id": call_id, "name": name, "input": call.params}
        self._respond([self._text(), use] if activity.chance(0.35) else [use], "tool_use")
        if activity.chance(0.8):
            hook = {"type": "hook_progress", "hookEvent": "PreToolUse", "hookName": f"PreToolUse:{name}"}
            self._add("progress", data=hook, toolUseID=call_id)
        result: Json = {"tool_use_id": call_id, "type": "tool_result", "content": call.result}
        if call.failed or name == "Bash":
            result["is_error"] = call.failed
        echo = f"Error: {call.result}" if call.failed else call.echo
        self._add("user", message={"role": "user", "content": [result]}, toolUseResult=echo)

    def _file(self) -> tuple[str, str]:
        path = self._activity.path()
        if path not in self._files or self._activity.chance(0.5):
            self._files[path] = self._activity.code(_READ)
        return path, self._files[path]

    def _bash(self) -> Call:
        shell = self._activity.shell(_BASH, 0.062)
        params = {"command": shell.command, "description": self._activity.prose(_LINE)}
        if shell.exit_code:
            return Call(params, f"Exit code {shell.exit_code}\n{shell.output}", {}, failed=True)
        return Call(params, shell.output, {"stdout": shell.output, "stderr": "", "interrupted": False})

    def _read(self) -> Call:
        path, content = self._file()
        if self._activity.chance(0.018):
            return Call({"file_path": path}, "File does not exist.", {}, failed=True)
        lines = content.split("\n")
        numbered = "\n".join([f"{number:6}→{line}" for number, line in enumerate(lines, 1)])
        echo = {"type": "text", "file": {"filePath": path, "content": content, "numLines": len(lines)}}
        return Call({"file_path": path}, numbered, echo)

    def _edit(self) -> Call:
        path, content = self._file()
        new = self._activity.code(_EDIT)
        old = "\n".join(content.split("\n")[-new.count("\n") - 1 :])
        params = {"file_path": path, "old_string": old, "new_string": new}
        if self._activity.chance(0.066):
            return Call(params, "The text to replace is not in the file.", {}, failed=True)
        patch = [f"{sign}{line}" for sign, text in (("-", old), ("+", new)) for line in text.split("\n")]
        echo = {"filePath": path, "oldString": old, "newString": new, "originalFile": content, "structuredPatch": patch}
        shown = f"\n{new}" if self._activity.chance(0.4) else ""
        return Call(params, f"The file {path} has been updated.{shown}", echo)

    def _write(self) -> Call:
        path, content = self._file()
        echo = {"type": "create", "filePath": path, "content": content}
        return Call({"file_path": path, "content": content}, f"Wrote {path}", echo, self._activity.chance(0.065))

    def _todo(self) -> Call:
        todos = [{"content": self._activity.prose(_LINE), "status": "pending"} for _ in range(5)]
        return Call({"todos": todos}, "The list of tasks is saved. Go on with the next one.", {"newTodos": todos})

    def _grep(self) -> Call:
        found = self._activity.writer.text("output", _GREP.draw(self._activity.random))
        params = {"pattern": self._activity.writer.word(), "path": self._activity.project, "output_mode": "content"}
        return Call(params, found, {"mode": "content", "content": found})

    def _fetch(self) -> Call:
        page = self._activity.prose(_GREP)
        params = {"url": f"https://example.com/{self._activity.writer.word()}", "prompt": self._activity.prose(_LINE)}
        return Call(params, page, {"code": 200, "result": page}, self._activity.chance(0.12))

    def _agent(self) -> Call:
        activity = self._activity
        agent_id = activity.random.randbytes(8).hex()
        path = self._path.with_suffix("") / "subagents" / f"agent-{agent_id}.jsonl"
        Transcript(activity, path, agent_id).write(_SUBAGENT_FILE.draw(activity.random))
        self._subagent_bytes += path.stat().st_size
        params = {"description": activity.prose(_LINE), "prompt": activity.prose(_PROMPT), "subagent_type": "Explore"}
        return Call(params, activity.prose(_ANSWER), {"status": "completed", "agentId": agent_id})


def write_session(activity: Activity, folder: Path, size: int) -> None:
    Transcript(activity, folder / activity.project.replace("/", "-") / f"{activity.id}.jsonl").write(size)
