"""Maps Codex's records to messages, one to one. Text comes from response items alone: events repeat it."""

import re
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import text_of
from agentlake_ingest.formats.codex.outputs import read_output, runs_of
from agentlake_ingest.formats.memo import Memo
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
from agentlake_ingest.formats.values import as_int, as_list, as_object, as_text, dig, json_or_text, parse_time

#: How a block of user text starts when the harness wrote it.
_HARNESS = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|subagent_notification|turn_aborted|user_shell_command|user_action"
    r"|skill|hook_prompt|goal_context|codex_internal_context|recommended_plugins|external_\w+|heartbeat"
    r"|codex_delegation|app-context|in-app-browser-context)[\s>]|# AGENTS\.md|</?image(?: name=[^\n]*)?>\s*$"
    r"|Warning: (?:The maximum number of unified exec|apply_patch was requested via|Your account was flagged))"
)
#: An editor or the desktop app puts its context before a person's words, in one block.
REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "tool_search_output")
#: The tool whose input is a script that calls the other tools.
_SCRIPT_TOOL = "exec"
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\(")
_RECORD_TYPES = """
    session_meta turn_context response_item event_msg compacted world_state token_usage_record state
    inter_agent_communication inter_agent_communication_metadata realtime_item retained_context security_risk_score
"""
_ITEM_TYPES = """
    message agent_message reasoning web_search_call image_generation_call ghost_snapshot compaction compaction_summary
    context_compaction configuration_update
"""
_EVENT_TYPES = """
    user_message agent_message agent_reasoning agent_reasoning_raw_content token_count item_completed error stream_error
    task_started task_complete turn_aborted context_compacted undo_completed entered_review_mode exited_review_mode
    thread_settings_applied thread_name_updated thread_goal_updated thread_rolled_back guardian_assessment
    exec_command_end patch_apply_end mcp_tool_call_end web_search_end image_generation_end view_image_tool_call
    dynamic_tool_call_request dynamic_tool_call_response sub_agent_activity collab_agent_spawn_end
    collab_agent_interaction_end collab_waiting_end collab_close_end collab_resume_end
"""
_PAYLOAD_TYPES = {
    "response_item": frozenset((*_ITEM_TYPES.split(), *_CALLS, *_OUTPUTS)),
    "event_msg": frozenset(_EVENT_TYPES.split()),
}


class CodexReader(Reader):
    """A record's ``source`` has the ``segment`` that it is from, unless that is its session's first file."""

    record_types = frozenset(_RECORD_TYPES.split()) | _PAYLOAD_TYPES["response_item"]

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._tool_names = Memo[str | None, str | None]()
        self._own_ids = Memo[str, None]()
        #: A script's call waits for its output, to collect the commands that it runs meanwhile.
        self._scripts: dict[str | None, Message] = {}
        #: What follows a waiting call waits with it, to keep its place.
        self._held: list[Message] = []

    def type_of(self, record: Record) -> object:
        return record.data.get("type", record.data.get("record_type"))

    def add(self, record: Record) -> list[Message]:
        envelope = as_text(record.data.get("type")) or ""
        if known := _PAYLOAD_TYPES.get(envelope):
            self.check_type(dig(record.data, "payload", "type"), known, envelope)
        self._held.append(self._message(record.number, record.data, record.source))
        return [] if self._scripts else self.finish()

    def finish(self) -> list[Message]:
        held, self._held = self._held, []
        return held

    def _message(self, number: int, record: Json, source: Json) -> Message:
        segment = f":{source['segment']}" if "segment" in source else ""
        message_id = f"{self.session.id}{segment}:{number:06}"
        timestamp = parse_time(record.get("timestamp")) or self.session.created_at
        options = {"source": {**source, "raw_record": record}}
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
        self._own_ids[own] = None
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
    for part, typed in zip(parts, typed_parts(parts, item), strict=True):
        if role == "system" or (role == "user" and not typed):
            part.provenance = INJECTED
    return role, parts


def typed_parts(parts: list[Part], item: Json) -> list[bool]:
    """Which parts of a user's message a person sent. Late releases also name the kind of each block."""
    kinds = as_list(dig(item, "internal_chat_message_metadata_passthrough", "content_item_kinds"))
    named = [as_text(kind) or "" for kind in kinds] if len(kinds) == len(parts) else [""] * len(parts)
    return [
        part.type != "text" or (_is_typed(text_of(part)) and (kind.startswith("user.") or "." not in kind))
        for part, kind in zip(parts, named, strict=True)
    ]


def _is_typed(text: str) -> bool:
    return not (found := _HARNESS.match(text)) or ("browser" in found[0] and bool(REQUEST.search(text)))


def _content_part(block: Any) -> Part:
    fields = as_object(block)
    if "text" in fields or fields.get("type") in ("input_text", "output_text"):
        return text_part(fields.get("text"))
    if fields.get("type") in ("input_image", "input_file", "input_audio"):
        url = fields.get("image_url") or fields.get("audio_url") or fields.get("file_url")
        return file_part(None, fields.get("filename"), url)
    return text_part(block)
