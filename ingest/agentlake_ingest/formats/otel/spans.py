"""What a span says, under the names of the GenAI conventions, their older drafts, OpenInference and some frameworks."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.records import Json
from agentlake_ingest.formats.values import as_list, as_object, as_objects, as_text, dig, json_or_text, time_from_millis

Kind = Literal["model", "tool", "agent"]
#: A role, and blocks as Anthropic has them.
Said = tuple[str, list[Json]]

_KINDS: dict[object, Kind] = {
    **dict.fromkeys(
        ("chat", "generate_content", "text_completion", "embeddings", "llm_call", "LLM", "EMBEDDING"), "model"
    ),
    **dict.fromkeys(("execute_tool", "tool_call", "TOOL"), "tool"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent_call", "AGENT"), "agent"),
}
#: The other kinds that are known. They hold no conversation.
OTHER_KINDS = (
    *("create_agent", "retrieval", "schedule_tool_calls", "user_prompt", "system_prompt", "execute_event_loop_cycle"),
    *("CHAIN", "RETRIEVER", "RERANKER", "GUARDRAIL", "EVALUATOR", "PROMPT", "UNKNOWN"),
)
_ROLES: dict[object, str] = {"model": "assistant", "ai": "assistant", "human": "user", "function": "tool"}
_USAGE = {
    "sent": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "received": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "total": ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total"),
    "cache_read": (
        *("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
        *("gen_ai.usage.details.cache_read_tokens", "gen_ai.usage.input_tokens.cached"),
        "llm.token_count.prompt_details.cache_read",
    ),
    "cache_write": (
        *("gen_ai.usage.cache_creation.input_tokens", "gen_ai.usage.cache_write.input_tokens"),
        *("gen_ai.usage.cache_creation_input_tokens", "gen_ai.usage.cache_write_input_tokens"),
        *("gen_ai.usage.details.cache_write_tokens", "llm.token_count.prompt_details.cache_write"),
    ),
    "reasoning": (
        *("gen_ai.usage.reasoning.output_tokens", "gen_ai.usage.details.reasoning_tokens"),
        *(
            "gen_ai.usage.reasoning_tokens",
            "llm.usage.reasoning_tokens",
            "llm.token_count.completion_details.reasoning",
        ),
    ),
    "cost": ("gen_ai.usage.cost", "llm.cost.total", "operation.cost"),
    "model": ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "embedding.model_name"),
    "provider": ("gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"),
    "response": ("gen_ai.response.id",),
}
#: For the input and the output: the attributes that hold a whole list of messages, and the prefixes of a flattened one.
_MESSAGES = {
    "input": (
        ("gen_ai.input.messages", "gen_ai.prompt", "ai.prompt.messages", "gcp.vertex.agent.llm_request"),
        ("llm.input_messages.", "gen_ai.prompt."),
    ),
    "output": (
        ("gen_ai.output.messages", "gen_ai.completion", "ai.response.text", "gcp.vertex.agent.llm_response"),
        ("llm.output_messages.", "gen_ai.completion."),
    ),
}
_TOOL_NAME = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_ID = ("gen_ai.tool.call.id", "gen_ai.tool.call_id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "tool_arguments", "ai.toolCall.args", "gcp.vertex.agent.tool_call_args"),
    *("input.value", "traceloop.entity.input", "content"),
)
_RESULT = (
    *("gen_ai.tool.call.result", "tool_response", "ai.toolCall.result", "gcp.vertex.agent.tool_response"),
    *("output.value", "traceloop.entity.output", "message"),
)
_IDS = ("id", "toolCallId", "toolUseId")
_EVENT = re.compile(r"gen_ai\.(?:(\w+)\.message|choice)")
_NUMBERED = re.compile(r"(\d{1,9})\.(?:(?:message|tool_call|message_content)\.(?:function\.)?)?(.+)", re.DOTALL)


class Span:
    def __init__(self, record: Json) -> None:
        self.record, self.name = record, as_text(record.get("name"))
        self.trace, self.id = _hex(record.get("traceId")), _hex(record.get("spanId"))
        self.key, self.parent = f"{self.trace} {self.id}", f"{self.trace} {_hex(record.get('parentSpanId'))}"
        self.start = _time(record.get("startTimeUnixNano"))
        self.end = max(_time(record.get("endTimeUnixNano")), self.start)
        self.attributes: Json = {}
        self.error = as_text(dig(record, "status", "message"))
        for event in as_objects(record.get("events")):
            # Content may be kept out of the span's own attributes.
            self.attributes |= attributes_of(event) if str(event.get("name")).startswith("gen_ai.") else {}
            self.error = self.error or as_text(attributes_of(event).get("exception.message"))
        self.attributes |= attributes_of(record)
        self.failed = dig(record, "status", "code") in (2, "2", "STATUS_CODE_ERROR") or bool(self.get("error.type"))
        self.conversation = _name(self.get("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id"))
        self.operation = as_text(self.get("gen_ai.operation.name", "openinference.span.kind"))
        self.usage = {name: self.get(*names) for name, names in _USAGE.items()}
        self.has_usage = self.usage["sent"] is not None or self.usage["received"] is not None
        self.kind = self._kind()

    def get(self, *names: str) -> Any:
        return first_of(self.attributes, *names)

    def _kind(self) -> Kind | None:
        """Many spans have no operation, and tell what they are by what they hold."""
        if stated := _KINDS.get(self.operation) or _KINDS.get(as_text(self.get("openinference.span.kind"))):
            return stated
        if self.operation or self.name == "invocation":
            return "agent" if self.has_usage else None
        if self.get(*_TOOL_NAME) or self.get("traceloop.span.kind") == "tool":
            return "tool"
        has_content = self.get(
            "llm.request.type", "gen_ai.input.messages", "gen_ai.prompt.0.role", "gen_ai.response.id"
        )
        return "model" if self.has_usage or has_content or (self.failed and self.usage["model"]) else None

    def messages(self, side: Literal["input", "output"], limits: Limits) -> list[Said]:
        wholes, prefixes = _MESSAGES[side]
        usual = "user" if side == "input" else "assistant"
        whole = json_or_text(self.get(*wholes), limits)
        if type(whole) is dict and whole.keys() & {"contents", "content"} and "role" not in whole:
            whole = whole.get("contents") or whole.get("content")
        found = whole if type(whole) is list else [whole] if whole else []
        for prefix in prefixes:
            found = found or list(map(_unflattened, _items(self.attributes, prefix)))
        found = found or list(self._in_events(side, limits))
        # A list that was cut short is no longer JSON, and is nobody's words.
        readable = (each for each in found if not (type(each) is str and each.startswith(("[{", '{"'))))
        return [_said(each if type(each) is dict else {"content": each}, usual) for each in readable]

    def _in_events(self, side: str, limits: Limits) -> Iterator[Json]:
        """A draft of the conventions had an event for each message."""
        for event in as_objects(self.record.get("events")):
            named = _EVENT.fullmatch(as_text(event.get("name")) or "")
            if named and bool(named[1]) == (side == "input"):
                values = attributes_of(event)
                body = first_of(values, "gen_ai.event.content", "content", "message")
                body = parsed if type(parsed := json_or_text(body, limits)) in (dict, list) else body
                message = (as_object(body.get("message")) or body) if type(body) is dict else {"content": body}
                yield {**message, "role": named[1] or "assistant"}

    def call(self, limits: Limits) -> tuple[str | None, str | None, Any]:
        """A tool's call id, name and arguments."""
        arguments = json_or_text(self.get(*_ARGUMENTS), limits)
        if arguments is None:
            arguments = dig(json_or_text(self.get("gen_ai.input.messages"), limits), "args")
        name = as_text(self.get(*_TOOL_NAME, "traceloop.entity.name")) or self.name
        return _name(self.get(*_CALL_ID)), name, arguments

    def result(self) -> Any:
        return self.get(*_RESULT)


def attributes_of(holder: object) -> Json:
    pairs = as_objects(dig(holder, "attributes") or dig(holder, "values"))
    return {pair["key"]: _value(pair.get("value")) for pair in pairs if type(pair.get("key")) is str}


def first_of(attributes: Json, *names: str) -> Any:
    return next((value for name in names if (value := attributes.get(name)) not in (None, "")), None)


def ancestors(key: str, parents: Mapping[str, str], *, itself: bool = False) -> Iterator[str]:
    """Those that are in ``parents``, from the nearest up. Ids that form a ring end the walk."""
    passed = {key}
    yield from [key] if itself else []
    while (key := parents[key]) in parents and key not in passed:
        passed.add(key)
        yield key


def _value(wrapped: object) -> Any:
    kind, value = next(iter(as_object(wrapped).items()), (None, None))
    if kind == "arrayValue":
        return [_value(each) for each in as_list(dig(value, "values"))]
    return attributes_of(value) if kind == "kvlistValue" else value


def _name(value: object) -> str | None:
    return str(value) if type(value) is int else as_text(value)


def _hex(value: object) -> str:
    """The standard has ids in hexadecimal, and protobuf's own JSON has them in base 64."""
    text = (as_text(value) or "").replace(" ", "")
    if text.endswith("="):
        with suppress(ValueError):
            return base64.b64decode(text).hex()
    return text


def _time(nanoseconds: object) -> int:
    if type(nanoseconds) is str and re.fullmatch("[0-9]{1,20}", nanoseconds):
        nanoseconds = int(nanoseconds)
    if (type(nanoseconds) is int or type(nanoseconds) is float) and time_from_millis(nanoseconds // 1_000_000):
        return int(nanoseconds) // 1000
    return 0


def _items(flat: Json, prefix: str) -> list[Json]:
    """The list that was flattened into ``PREFIX.N.FIELD``."""
    items: dict[int, Json] = defaultdict(dict)
    for name, value in flat.items():
        if name.startswith(prefix) and (found := _NUMBERED.fullmatch(name, len(prefix))):
            items[int(found[1])][found[2]] = value
    return [items[number] for number in sorted(items)]


def _unflattened(flat: Json) -> Json:
    return {**flat, "parts": _items(flat, "contents."), "tool_calls": _items(flat, "tool_calls.")}


def _said(message: Json, usual: str) -> Said:
    role, content = as_text(message.get("role")) or usual, message.get("parts") or message.get("content")
    if call_id := message.get("tool_call_id"):
        return "tool", [{"type": "tool_result", "tool_use_id": call_id, "content": content}]
    parts = content if type(content) is list else [] if content is None else [content]
    blocks = [_block(each if type(each) is dict else {"text": each}) for each in parts]
    asked = as_objects(message.get("tool_calls"))
    calls = ({**call, **as_object(call.get("function")), "type": "tool_call"} for call in asked)
    return _ROLES.get(role, role), [*blocks, *map(_block, calls)]


def _block(part: Json) -> Json:
    """From a part of the conventions, of Gemini's or Bedrock's API, or of the AI SDK."""
    kind, text = part.get("type"), first_of(part, "content", "text")
    is_call = kind in ("tool_call", "tool-call")
    if call := part if is_call else as_object(first_of(part, "functionCall", "function_call", "toolUse")):
        fields = _IDS, ("name", "toolName"), ("arguments", "args", "input")
        call_id, name, arguments = (first_of(call, *names) for names in fields)
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    is_result = kind in ("tool_call_response", "tool-result")
    if (
        result := part
        if is_result
        else as_object(first_of(part, "functionResponse", "function_response", "toolResult"))
    ):
        call_id, body = first_of(result, *_IDS), first_of(result, "response", "result", "output", "content")
        return {"type": "tool_result", "tool_use_id": call_id, "content": body}
    if kind in ("reasoning", "thinking") or part.get("thought") is True:
        return {"type": "thinking", "thinking": text or part.get("thinking")}
    if kind in ("blob", "uri", "file", "image", "image_url", "binary", "image-url") or "inlineData" in part:
        url = first_of(part, "uri", "url", "image.image.url") or dig(part, "image_url", "url")
        return {"type": "file", "media_type": part.get("mime_type") or dig(part, "inlineData", "mimeType"), "url": url}
    return {"type": "text", "text": text} if kind in (None, "text", "input_text", "output_text") else part
