"""Maps Claude Code's records to messages, one to one. Its transcripts and its stream output share their shape."""

import re
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from agentlake_ingest.formats.activity import text_of
from agentlake_ingest.formats.memo import Memo
from agentlake_ingest.formats.parts import (
    CONVERSATIONAL,
    INJECTED,
    call_part,
    file_part,
    message_of,
    output_text,
    reasoning_part,
    result_part,
    text_part,
)
from agentlake_ingest.formats.records import Json, Message, Part
from agentlake_ingest.formats.tally import raw_record
from agentlake_ingest.formats.values import as_object, as_text, dig, json_text

#: How a block of user text starts when the harness wrote it, or passed it on from another agent.
HARNESS = re.compile(
    r"\s*(?:<(?:command-(?:name|message|args)|local-command-\w+|bash-(?:input|stdout|stderr)|ide_\w+|system-reminder"
    r"|task-notification|teammate-message|cross-session-message|agent-message|fork-boilerplate|tick|ci-monitor-event"
    r"|(?:session-start|user-prompt-submit)-hook)[\s>]|\[Request interrupted by user|\[Cross-session idle notice\]"
    r"|Another Claude session sent a message:\n|Stop hook feedback:\n"
    r"|This session is being continued from a previous conversation)"
)
#: These can also come before a person's words, in one block.
_ENVELOPE = re.compile(r"\s*<(ide_\w+|system-reminder)>")
_PREVIEW = "<persisted-output>"
_SERVER_TOOLS = "web_search web_fetch code_execution bash_code_execution text_editor_code_execution tool_search advisor"
_BLOCKS = "text thinking redacted_thinking image document file tool_use tool_result server_tool_use fallback compaction"
BLOCK_TYPES = frozenset((*_BLOCKS.split(), *(f"{tool}_tool_result" for tool in (*_SERVER_TOOLS.split(), "mcp"))))
_ROLES = ("user", "assistant")
_RESPONSE_FIELDS = ("id", "model", "stop_reason", "stop_sequence", "usage")


class ClaudeMessages:
    """Maps the records of one session, in order."""

    def __init__(self) -> None:
        self._digests = Memo[str, int]()
        self._tool_names = Memo[str | None, str | None]()

    def message(
        self, record: Json, spare_id: str, timestamp: int, source: Json, spilled: Json | None = None
    ) -> Message | None:
        """None for a replay of an earlier record. ``spare_id`` serves where the uuid is missing or taken."""
        body = record.get("message")
        message_id = spare_id
        if uuid := as_text(record.get("uuid")):
            digest = xxh3_64_intdigest(orjson.dumps(_substance(record) if body is None else body))
            if uuid not in self._digests:
                message_id, self._digests[uuid] = uuid, digest
            elif self._digests[uuid] == digest:
                return None
        source["raw_record"] = record
        options: Json = {"source": source}
        role = (as_text(body.get("role")) or record.get("type")) if type(body) is dict else None
        # The log of requests repeats messages, in records of other types.
        if type(body) is not dict or role not in _ROLES or record.get("type", role) not in _ROLES:
            message = message_of(message_id, timestamp, "system", [], options, _system_content(record))
            return attached_prompt(message) or message
        parts = self._parts(body.get("content"), record)
        if role == "assistant":
            options["anthropic"] = {name: body[name] for name in _RESPONSE_FIELDS if body.get(name) is not None}
        elif parts and all(part.type == "tool_result" for part in parts):
            role = "tool"
        else:
            parts = _judged(parts, record)
        message = message_of(message_id, timestamp, role, parts, options)
        for part in parts:
            if spilled and part.call_id in spilled:
                part.variant["result"] = spilled[part.call_id]
            elif part.type == "tool_result":
                message.abridged |= is_preview(part.variant["result"])
        return message

    def _parts(self, content: Any, record: Json) -> list[Part]:
        if content is None:
            return []
        return [self._part(block, record) for block in (content if type(content) is list else [content])]

    def _part(self, block: Any, record: Json) -> Part:
        kind = block.get("type") if type(block) is dict else None
        if kind == "tool_result":
            call_id, result = as_text(block.get("tool_use_id")), block.get("content")
            if result is None:
                result = record.get("toolUseResult")
            return result_part(call_id, self._tool_names.get(call_id), result, failed=block.get("is_error") is True)
        if kind == "tool_use" or kind == "server_tool_use":
            part = call_part(
                block.get("id"), block.get("name"), block.get("input"), provider_executed=kind != "tool_use"
            )
            if part.call_id:
                self._tool_names[part.call_id] = part.tool_name
            return part
        return _plain_part(block)


def _plain_part(block: Any) -> Part:
    kind = block.get("type") if type(block) is dict else None
    if kind == "text":
        return text_part(block.get("text"))
    if kind == "thinking" or kind == "redacted_thinking":
        part = reasoning_part(block.get("thinking"))
        if "signature" in block:
            part.options = {"anthropic": {"signature": block["signature"]}}
        return part
    if kind in ("image", "document", "file"):
        source = as_object(block.get("source")) or block
        name = block.get("file_name") or block.get("title")
        return file_part(source.get("media_type"), name, source.get("url"))
    # The result of a tool that the provider runs is no more conversation than any other result.
    return text_part(block, INJECTED if "tool_use_id" in as_object(block) else CONVERSATIONAL)


def is_preview(result: Any) -> bool:
    """Whether the whole of a result was put in a file."""
    return output_text(result[:1] if type(result) is list else as_text(result)).startswith(_PREVIEW)


def attached_prompt(message: Message) -> Message | None:
    """What a person types while the agent works is an attachment."""
    queued = as_object(raw_record(message).get("attachment"))
    is_typed = queued.get("type") == "queued_command" and queued.get("commandMode", "prompt") == "prompt"
    return as_prompt(message, queued.get("prompt")) if is_typed and is_from_person(queued) else None


def as_prompt(queued: Message, content: Any) -> Message | None:
    """A system message as the prompt that it carries, if a person typed that."""
    blocks = content if type(content) is list else [content] if as_text(content) else []
    parts = _judged([_plain_part(block) for block in blocks], raw_record(queued))
    prompt = message_of(queued.id, queued.timestamp, "user", parts, queued.options)
    return prompt if prompt.search_text or any(map(is_command, parts)) else None


def is_command(part: Part) -> bool:
    """A slash command that prompts the model. The harness words it, but a person sent it."""
    return text_of(part).lstrip().startswith("<command-message>")


def _substance(record: Json) -> list[Any]:
    """What a record with no message says, apart from the session and release that wrote it down."""
    return [record.get(name) for name in ("type", "subtype", "timestamp", "content", "attachment", "data")]


def is_from_person(record: Json) -> bool:
    if record.get("isMeta") is True or record.get("isCompactSummary") is True:
        return False
    return dig(record, "origin", "kind") in (None, "human") and record.get("promptSource") != "system"


def _judged(parts: list[Part], record: Json) -> list[Part]:
    """The parts of a user's message, with what no person wrote marked as injected."""
    judged, from_person = [], is_from_person(record)
    for part in parts:
        text = part.variant.get("text", "")
        if from_person and (end := _after_envelopes(text)) and text[end:].strip():
            judged.append(text_part(text[:end], INJECTED))
            part = text_part(text := text[end:].lstrip())
        if not from_person or HARNESS.match(text):
            part.provenance = INJECTED
        judged.append(part)
    return judged


def _after_envelopes(text: str) -> int:
    end = 0
    while (opening := _ENVELOPE.match(text, end)) and (at := text.find(closing := f"</{opening[1]}>", end)) >= 0:
        end = at + len(closing)
    return end


def _system_content(record: Json) -> str | None:
    if record.get("type") == "attachment":
        attachment = as_object(record.get("attachment"))
        return as_text(attachment.get("content")) or as_text(attachment.get("stdout")) or json_text(record)
    return as_text(record.get("subtype")) or as_text(record.get("type"))
