"""Maps Codex's records to messages, one to one. Text comes from response items alone: events repeat it."""

import re
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.codex.outputs import read_output, runs_of
from agentlake_ingest.formats.parts import (
    INJECTED,
    call_part,
    file_part,
    message_of,
    reasoning_part,
    result_part,
    text_part,
)
from agentlake_ingest.formats.protocol import Reader
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session
from agentlake_ingest.formats.values import as_int, as_list, as_object, as_text, json_or_text, parse_time

#: How user text starts when the harness wrote it.
_INJECTED_OPENINGS = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md",
    "<subagent_notification>",
    "<turn_aborted>",
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "tool_search_output")
#: The tool whose input is a script that calls the other tools.
_SCRIPT_TOOL = "exec"
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\(")


class CodexReader(Reader):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._tool_names: dict[str | None, str | None] = {}
        self._own_ids: set[str] = set()
        #: A script's call waits for its output, to collect the commands that it runs meanwhile.
        self._scripts: dict[str | None, Message] = {}
        #: What follows a waiting call waits with it, to keep its place.
        self._held: list[Message] = []

    def add(self, record: Record) -> list[Message]:
        self._held.append(self._message(record.number, record.data))
        return [] if self._scripts else self.finish()

    def finish(self) -> list[Message]:
        held, self._held = self._held, []
        return held

    def _message(self, number: int, record: Json) -> Message:
        message_id = f"{self.session.id}:{number:06}"
        timestamp = parse_time(record.get("timestamp")) or self.session.created_at
        options = {"source": {"raw_record": record}}
        # The first generation has no envelope around an item.
        item = as_object(record.get("payload", record))
        kind = item.get("type") if record.get("type") == "response_item" or item is record else None
        if kind == "message":
            role, parts = _conversation(item)
            return message_of(message_id, timestamp, role, parts, options)
        if kind == "reasoning":
            part = reasoning_part(item if item.get("summary") else None)
            return message_of(message_id, timestamp, "assistant", [part], options)
        if kind in _CALLS:
            part = self._call_part(item)
            message = message_of(message_id, timestamp, "assistant", [part], options)
            self._tool_names[part.call_id] = part.tool_name
            if _is_script(item):
                self._scripts.setdefault(part.call_id, message)
            return message
        if kind in _OUTPUTS:
            script = self._scripts.pop(as_text(item.get("call_id")), None)
            return message_of(message_id, timestamp, "tool", [self._result_part(item, script)], options)
        if item.get("type") == "task_started":
            self._scripts.clear()
        elif self._scripts and item.get("type") == "item_completed":
            self._note_run(as_object(item.get("item")))
        own_id = self._own_id(record)
        return Message(id=own_id or f"{message_id}:raw", timestamp=timestamp, role="system", options=options)

    def _own_id(self, record: Json) -> str | None:
        own = as_text(record.get("id"))
        if own is None or own in self._own_ids:
            return None
        self._own_ids.add(own)
        return own

    def _call_part(self, item: Json) -> Part:
        call_id, name = item.get("call_id"), item.get("name") or item["type"].removesuffix("_call")
        if item["type"] != "custom_tool_call":
            return call_part(call_id, name, json_or_text(item.get("arguments", item.get("action")), self.limits))
        params = item.get("input")
        if _is_script(item):
            called = set(_SCRIPT_CALL.findall(item["input"]))
            name, params = called.pop() if len(called) == 1 else name, {"script": params}
        return call_part(call_id, name, params, provider_executed=True)

    def _note_run(self, item: Json) -> None:
        """A run has an id of its own, so it goes to the waiting script that spells out its command, or the oldest."""
        if item.get("type") != "CommandExecution":
            return
        command = as_text((as_list(item.get("command")) or [None])[-1])
        waiting = [message.parts[0].variant for message in self._scripts.values()]
        variant = next((each for each in waiting if command and command in each["params"]["script"]), waiting[0])
        run = {name: item.get(name) for name in ("command", "cwd", "exit_code")}
        earlier = [{name: each.get(name) for name in run} for each in runs_of(variant["params"])]
        variant["params"] = {
            "script": variant["params"]["script"],
            **({"executions": [*earlier, run]} if earlier else run),
        }

    def _result_part(self, item: Json, script: Message | None) -> Part:
        call_id, output = as_text(item.get("call_id")), item.get("output", item.get("tools"))
        runs = runs_of(script.parts[0].variant["params"]) if script else []
        failed = read_output(output, self.limits).failed or any(as_int(run.get("exit_code")) for run in runs)
        return result_part(call_id, self._tool_names.get(call_id) if call_id else None, output, failed=failed)


def _is_script(item: Json) -> bool:
    return item["type"] == "custom_tool_call" and item.get("name") == _SCRIPT_TOOL and type(item.get("input")) is str


def _conversation(item: Json) -> tuple[str, list[Part]]:
    role, content = item.get("role"), item.get("content")
    blocks = content if type(content) is list else [] if content is None else [content]
    parts = [_content_part(block) for block in blocks]
    if role not in ("user", "assistant"):
        role = "system"
    for part in parts:
        if role == "system" or (
            role == "user" and part.variant.get("text", "").lstrip().startswith(_INJECTED_OPENINGS)
        ):
            part.provenance = INJECTED
    return role, parts


def _content_part(block: Any) -> Part:
    fields = as_object(block)
    if "text" in fields or fields.get("type") in ("input_text", "output_text"):
        return text_part(fields.get("text"))
    if fields.get("type") in ("input_image", "input_file", "input_audio"):
        url = fields.get("image_url") or fields.get("audio_url") or fields.get("file_url")
        return file_part(None, fields.get("filename"), url)
    return text_part(block)
