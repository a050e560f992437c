"""Maps Claude Code's records to messages, one to one. Its transcripts and its stream output share their shape."""

from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

from agentlake_ingest.formats.parts import (
    CONVERSATIONAL,
    INJECTED,
    call_part,
    file_part,
    message_of,
    reasoning_part,
    result_part,
    text_part,
)
from agentlake_ingest.formats.records import Json, Message, Part
from agentlake_ingest.formats.values import as_object, as_text, json_text

#: How user text starts when the harness wrote it.
_INJECTED_OPENINGS = (
    "<task-notification>",
    "<command-name>",
    "<command-message>",
    "<command-args>",
    "<local-command-caveat>",
    "<local-command-stdout>",
    "<local-command-stderr>",
    "<bash-input>",
    "<bash-stdout>",
    "<bash-stderr>",
    "[Request interrupted by user",
)
_RESPONSE_FIELDS = ("id", "model", "stop_reason", "stop_sequence", "usage")


class ClaudeMessages:
    """Maps the records of one session, in order."""

    def __init__(self) -> None:
        self._digests: dict[str, int] = {}
        self._tool_names: dict[str | None, str | None] = {}

    def message(self, record: Json, spare_id: str, timestamp: int, source: Json) -> Message | None:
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
        if type(body) is not dict or role not in ("user", "assistant"):
            return message_of(message_id, timestamp, "system", [], options, _system_content(record))
        parts = self._parts(body.get("content"), record)
        if role == "assistant":
            options["anthropic"] = {name: body[name] for name in _RESPONSE_FIELDS if body.get(name) is not None}
        elif parts and all(part.type == "tool_result" for part in parts):
            role = "tool"
        elif _is_injected(record, parts):
            for part in parts:
                part.provenance = INJECTED
        return message_of(message_id, timestamp, role, parts, options)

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


def _substance(record: Json) -> list[Any]:
    """What a record with no message says, apart from the session and release that wrote it down."""
    return [record.get(name) for name in ("type", "subtype", "timestamp", "content", "attachment", "data")]


def _is_injected(record: Json, parts: list[Part]) -> bool:
    if record.get("isMeta") is True or record.get("isCompactSummary") is True:
        return True
    return any(part.variant.get("text", "").lstrip().startswith(_INJECTED_OPENINGS) for part in parts)


def _system_content(record: Json) -> str | None:
    if record.get("type") == "attachment":
        attachment = as_object(record.get("attachment"))
        return as_text(attachment.get("content")) or as_text(attachment.get("stdout")) or json_text(record)
    return as_text(record.get("subtype")) or as_text(record.get("type"))
