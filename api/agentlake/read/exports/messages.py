"""The message lists of OpenAI's Chat Completions and Anthropic's Messages, with one conversation on each line.

Both APIs refuse a call that is not answered in the very next message, and an answer to no call.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from agentlake.read.exports.conversation import NO_RESULT, CallIds, Conversation, Piece, as_json

Json = dict[str, Any]

_NO_OPENING = "[The conversation began earlier.]"
_NO_OUTPUT = "[No output.]"


def write_openai(conversations: Iterable[Conversation]) -> Iterator[str]:
    for conversation in conversations:
        yield from _line(conversation, {}, _openai_messages(conversation))


def write_anthropic(conversations: Iterable[Conversation]) -> Iterator[str]:
    for conversation in conversations:
        system: Json = {}
        yield from _line(conversation, system, _anthropic_messages(conversation, system))


def _line(conversation: Conversation, later: Json, messages: Iterable[Json]) -> Iterator[str]:
    """``later`` is filled while the messages are read."""
    yield '{"messages":['
    yield from ("," * bool(number) + as_json(message) for number, message in enumerate(messages))
    session = conversation.session
    about = {
        "session_id": session.session_id,
        "parent_session_id": session.parent_session_id,
        "kind": session.kind,
        "agent": session.source_agent,
        "model": next((step.usage.model for step in reversed(conversation.steps) if step.usage), None),
        "project": conversation.project,
        "started_at": session.created_at.isoformat(),
    }
    yield f"],{as_json(later | {'metadata': {key: value for key, value in about.items() if value}})[1:]}\n"


def _openai_messages(conversation: Conversation) -> Iterator[Json]:
    ids, left_out = CallIds(".{1,40}"), conversation.job.left_out
    for step, pieces in conversation:
        calls = {ids.of(piece): piece for piece in pieces if piece.entry.kind == "call"}
        left_out["thoughts, which this format has no place for"] += sum(each.entry.kind == "thought" for each in pieces)
        said = [piece for piece in pieces if piece.entry.kind not in ("call", "thought")]
        text = "\n\n".join(filter(None, (piece.text for piece in said)))
        images = [address for piece in said for address in piece.stored.images] if step.source == "user" else []
        left_out["images that are not the user's"] += sum(len(piece.stored.images) for piece in pieces) - len(images)
        if images:
            parts = [{"type": "image_url", "image_url": {"url": address}} for address in images]
            yield {"role": "user", "content": [*[{"type": "text", "text": text}] * bool(text), *parts]}
        elif calls:
            functions = [
                {"id": key, "type": "function", "function": {"name": _name(call), "arguments": as_json(call.arguments)}}
                for key, call in calls.items()
            ]
            yield {"role": "assistant", "content": text or None, "tool_calls": functions}
            for key, call in calls.items():
                yield {
                    "role": "tool",
                    "tool_call_id": key,
                    "content": NO_RESULT if call.output is None else call.output,
                }
        elif text:
            yield {"role": "assistant" if step.source == "agent" else step.source, "content": text}


def _anthropic_messages(conversation: Conversation, fields: Json) -> Iterator[Json]:
    """The roles take turns, from the user's on. The instructions that come first go to ``fields``."""
    blocks = _anthropic_blocks(conversation)
    for role, block in blocks:
        if role != "system":
            opening = [("user", {"type": "text", "text": _NO_OPENING})] * (role == "assistant")
            blocks = chain(opening, [(role, block)], blocks)
            break
        fields["system"] = "\n\n".join(filter(None, (fields.get("system"), block["text"])))
    for is_agent, run in groupby(blocks, lambda each: each[0] == "assistant"):
        yield {"role": "assistant" if is_agent else "user", "content": [block for _, block in run]}


def _anthropic_blocks(conversation: Conversation) -> Iterator[tuple[str, Json]]:
    ids, left_out = CallIds("[A-Za-z0-9_-]+"), conversation.job.left_out
    for step, pieces in conversation:
        role = "assistant" if step.source == "agent" else step.source
        says_more = any(each.entry.kind == "call" or (each.entry.kind != "thought" and each.text) for each in pieces)
        uses, results = [], []
        for piece in pieces:
            if piece.entry.kind == "call":
                key = ids.of(piece)
                uses.append({"type": "tool_use", "id": key, "name": _name(piece), "input": piece.arguments})
                results.append(_anthropic_result(key, piece))
            elif piece.entry.kind != "thought":
                yield from ((role, block) for block in _anthropic_content(piece.text, piece, role == "user"))
                left_out["images that are the assistant's"] += len(piece.stored.images) * (role != "user")
            elif piece.signature and says_more:
                yield role, {"type": "thinking", "thinking": piece.text, "signature": piece.signature}
            else:
                left_out["thoughts that are unsigned, redacted or broken off"] += 1
        yield from ((role, block) for block in uses)
        yield from (("user", block) for block in results)


def _anthropic_result(key: str, call: Piece) -> Json:
    failed = call.failed or call.output is None
    text = NO_RESULT if call.output is None else call.output
    content = _anthropic_content(text, call, True) if call.stored.images else text
    # An error must say something.
    content = _NO_OUTPUT if failed and not text.strip() and not call.stored.images else content
    return {"type": "tool_result", "tool_use_id": key, "content": content, **({"is_error": True} if failed else {})}


def _anthropic_content(text: str, piece: Piece, with_images: bool) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": text}] if text.strip() else []
    for address in piece.stored.images if with_images else ():
        media_type, _, data = address.removeprefix("data:").partition(";base64,")
        blocks.append({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}})
    return blocks


def _name(call: Piece) -> str:
    return re.sub("[^A-Za-z0-9_-]", "_", call.tool)
