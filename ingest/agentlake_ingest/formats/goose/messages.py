"""Maps and counts the rows of Goose's messages and of its ledger."""

import re
from collections.abc import Iterator
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import text_of
from agentlake_ingest.formats.chat import BlockReader, TotallingTally, injected, whole_of
from agentlake_ingest.formats.composing import ComposedActivity, Stopped, usage_within
from agentlake_ingest.formats.parts import INJECTED, output_text, reasoning_part, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    as_count,
    as_dollars,
    as_list,
    as_object,
    as_text,
    dig,
    time_from_millis,
)

LEDGER = "usage_ledger"

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
#: Blocks that are for Goose's own screen.
_NOTES = (
    *("toolConfirmationRequest", "actionRequired", "systemNotification", "error"),
    *("contextLengthExceeded", "summarizationRequested", "conversationCompacted"),
)
_STOPPED: dict[str, Stopped] = {
    "The user has declined to run this tool": "denied",
    "Let the user know the tool call was skipped in goose chat mode": "denied",
    "Interrupted by the user": "cancelled",
}
_API_ERROR = re.compile(r"Ran into this error: (.*?)(?:\n\nPlease retry|\Z)", re.DOTALL)
_SUMMARISED = re.compile(r"(?:Your context was compacted|The previous message contains a summary)")


def time_of(row: Json) -> int | None:
    return time_from_millis(row.get("created_timestamp")) or None


class GooseReader(BlockReader):
    record_types = ("user", "assistant", LEDGER)
    harness_text = re.compile(r"<(turn-context|info-msg)>.*?(?:</\1>|\Z)", re.DOTALL)

    def type_of(self, record: Record) -> object:
        return record.source.get("table") or record.data.get("role")

    def add(self, record: Record) -> list[Message]:
        row = record.data
        if record.source.get("table") == LEDGER:
            return self.say(record, f"usage-{row.get('id')}", time_of(row), "usage", [])
        parts = self.parts(row.get("role"), row.get("content_json"))
        parts = injected(parts) if dig(row, "metadata_json", "userVisible") is False else parts
        return self.say(record, row.get("message_id"), time_of(row), row.get("role"), parts)

    def block(self, block: Json) -> Part:
        kind = block.get("type")
        if kind in ("toolRequest", "frontendToolRequest"):
            asked = as_object(dig(block, "toolCall", "value"))
            return self.call(block.get("id"), asked.get("name"), asked.get("arguments"))
        if kind == "toolResponse":
            return self._result(block.get("id"), as_object(block.get("toolResult")))
        if kind in ("reasoning", "redactedThinking"):
            return reasoning_part(block.get("text"))
        if kind in _NOTES:
            return text_part(block.get("msg") or block.get("message"), INJECTED)
        return super().block(block)

    def _result(self, call_id: Any, result: Json) -> Part:
        """Older releases have the content as the whole value, and say much twice: to the user and to the model."""
        value = result.get("value")
        content = value if type(value) is list else as_list(dig(value, "content"))
        for_model = [each for each in content if dig(each, "annotations", "audience") != ["user"]]
        body = result.get("error") or for_model or content
        output = output_text(body)
        return self.result(
            call_id,
            body,
            failed=result.get("status") == "error" or dig(value, "isError") is True,
            exit_code=dig(value, "structuredContent", "exit_code"),
            stopped=next((how for words, how in _STOPPED.items() if words in output[: len(words) + 40]), None),
        )


class GooseActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self.title = as_text(raw_record(session).get("name") or raw_record(session).get("description"))
        self._session = session

    def origin(self, message: Message) -> str:
        """A fork keeps the times of what it copies. Rows of old releases have no id."""
        self.copied = message.timestamp < self._session.created_at and message.content != "usage"
        own = self._session.id if message.content == "usage" else None
        return key_of(message.id.removeprefix(self._session.id), message.timestamp, message.search_text, own)

    def observe(self, message: Message) -> None:
        self.use_model(message, as_text(dig(raw_record(message), "metadata_json", "inference", "requestedModel")))
        for part in message.parts if message.role == "assistant" else ():
            if part.provenance == INJECTED and _SUMMARISED.match(text_of(part)):
                self.event(message, "compaction")
            elif failed := _API_ERROR.match(text_of(part)):
                self.api_error(message, failed[1])
        for block in as_list(raw_record(message).get("content_json")):
            if dig(block, "type") == "error":
                self.api_error(message, block.get("kind"), block.get("message"))


class GooseTally(TotallingTally):
    activity_type = GooseActivity
    times_results = False

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._provider = as_text(raw_record(session).get("provider_name"))
        self._entered = dict.fromkeys(_COUNTS, 0)

    def observe(self, message: Message) -> None:
        super().observe(message)
        row = raw_record(message)
        self._provider = as_text(dig(row, "metadata_json", "inference", "provider")) or self._provider
        if dig(message.options, "source", "table") == LEDGER:
            self._entered = {name: count + as_count(row.get(name)) for name, count in self._entered.items()}
            usage = self._usage(message, row.get("model"), row, row.get("cost"))
            usage.coverage = "total" if row.get("cost_source") == "carried_forward" else "response"
            self.count(usage)

    def call(self, message: Message, part: Part) -> ToolUse:
        """The editor's ``command`` is a verb such as ``view``."""
        use = super().call(message, part)
        use.command = None if (part.tool_name or "").endswith("text_editor") else use.command
        return use

    def totals(self, latest: Message) -> Iterator[Usage]:
        """What was spent before there was a ledger. The oldest sessions have only their last response's counts."""
        row = raw_record(self.session)
        prefix = "accumulated_" if "accumulated_input_tokens" in row or self.responses else ""
        rest = {name: max(as_count(row.get(prefix + name)) - count, 0) for name, count in self._entered.items()}
        if rest["input_tokens"] or rest["output_tokens"]:
            cost = None if self.responses else row.get("accumulated_cost")
            usage = self._usage(latest, dig(self.session.options, "source", "model"), rest, cost)
            usage.key, usage.coverage = key_of("goose", self.session.id), "total" if prefix else "lower_bound"
            yield usage

    def _usage(self, message: Message, model: object, counts: Json, cost: object) -> Usage:
        sent, received, read, written = map(counts.get, _COUNTS)
        key, read, written = key_of("goose", self.session.id, message.id), as_count(read), as_count(written)
        sent = whole_of(sent, read, written)
        usage = usage_within(key, message, model, sent, received, cache_read=read, cache_write=written)
        usage.provider, usage.recorded_cost = self._provider, as_dollars(cost)
        return usage
