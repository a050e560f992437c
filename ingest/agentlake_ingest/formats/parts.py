"""Builds the parts of a message, and its search text, in the same shape for every format."""

import re
from typing import Any

from agentlake_ingest.formats.records import Json, Message, Part
from agentlake_ingest.formats.values import as_text, dig, json_text, present

CONVERSATIONAL = "conversational"
INJECTED = "injected"
#: A session's project is never empty.
UNKNOWN_PROJECT = "unknown"


def text_part(text: Any, provenance: str = CONVERSATIONAL, kind: str = "text") -> Part:
    """Anything but text is kept as its JSON."""
    variant = {} if text is None else {"text": text if type(text) is str else json_text(text)}
    return Part(id="", type=kind, provenance=provenance, variant=variant)


def reasoning_part(text: Any) -> Part:
    return text_part(text, kind="reasoning")


def call_part(call_id: Any, name: Any, params: Any, *, provider_executed: bool = False) -> Part:
    return _tool_part(
        "tool_call", CONVERSATIONAL, call_id, name, {"params": params, "provider_executed": provider_executed}
    )


def result_part(call_id: Any, name: Any, result: Any, *, failed: bool) -> Part:
    part = _tool_part("tool_result", INJECTED, call_id, name, {"is_failure": failed, "result": result})
    part.is_failure = failed
    return part


def _tool_part(kind: str, provenance: str, call_id: Any, name: Any, variant: Json) -> Part:
    if call_id := as_text(call_id):
        variant["call_id"] = call_id
    if name := as_text(name):
        variant["name"] = name
    return Part(id="", type=kind, provenance=provenance, variant=variant, tool_name=name, call_id=call_id)


def file_part(media_type: Any, file_name: Any, url: Any) -> Part:
    """An inline payload, a ``data:`` URL included, is left to the raw record, which has to be stored whole anyway."""
    url = as_text(url)
    if url and url.startswith("data:"):
        url, media_type = None, media_type or re.split("[:;,]", url[:200])[1]
    kind = "url" if url else "string"
    variant = present(data_kind=kind, media_type=as_text(media_type), file_name=as_text(file_name))
    return Part(id="", type="file", provenance=CONVERSATIONAL, variant=variant, data=url.encode() if url else None)


def message_of(
    message_id: str, timestamp: int, role: str, parts: list[Part], options: Json, content: str | None = None
) -> Message:
    """Names the parts that have no id of their own, and derives the search text."""
    for ordinal, part in enumerate(parts):
        part.id = part.id or f"{message_id}:{ordinal:04}"
    return Message(
        id=message_id,
        timestamp=timestamp,
        role=role,
        parts=parts,
        content=content,
        search_text=_search_text(parts) if role == "user" or role == "assistant" else None,
        options=options,
    )


def _search_text(parts: list[Part]) -> str | None:
    pieces: list[Any] = []
    for part in parts:
        if part.provenance != CONVERSATIONAL:
            continue
        if part.type == "text":
            pieces.append(part.variant.get("text"))
        elif part.type == "file":
            pieces += (part.variant.get("file_name"), part.variant.get("media_type"))
            if part.variant.get("data_kind") == "url" and part.data and not part.data.startswith(b"data:"):
                pieces.append(part.data.decode(errors="replace"))
    return "\n".join([piece for piece in pieces if as_text(piece) and not piece.isspace()]) or None


def output_text(result: Any) -> str:
    """The text of a result, which is a string, a list of blocks or an object."""
    if type(result) is list:
        return "\n".join(text for block in result if (text := as_text(block) or as_text(dig(block, "text"))))
    if type(result) is dict:
        return next(filter(as_text, map(result.get, ("message", "error", "output", "text"))), None) or json_text(result)
    return as_text(result) or ""
