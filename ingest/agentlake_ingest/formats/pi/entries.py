"""Reads and counts the entries of a session. Those of a branch that was abandoned were paid for, and count too."""

import re
from collections.abc import Iterable, Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.chat import BlockReader
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, usage_within
from agentlake_ingest.formats.edits import signed_lines
from agentlake_ingest.formats.parts import INJECTED, output_text, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    as_count,
    as_dollars,
    as_object,
    as_text,
    dig,
    parse_time,
    time_from_millis,
    words,
)

_TYPES = words("""
    branch_summary compaction context_edit credential_pin custom custom_message label leaf mcp_tool_selection message
    mode_change model_change model_usage reset reset_boundary service_tier_change session session_info session_init
    thinking_level_change title title_change ttsr_injection usage
""")
_ROLES = words("""
    assistant bashExecution branchSummary compactionSummary custom developer fileMention hookMessage pythonExecution
    system toolResult user
""")
#: OpenClaw's notes of what it delivered, which no model wrote.
_ECHOES = ("delivery-mirror", "gateway-injected")
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]*">\n.*?\n</skill>(?:\n\n|\Z)', re.DOTALL)
_ATTACHED = r'(?:\A|(?<=</file>\n))<file name="[^\n]*">.*?</file>|\A<system-\w+>.*'
#: A call that never ran. A command that was aborted did, and failed.
_STOPPED = ("Operation aborted", "Skipped due to queued user message", "Tool execution was blocked")


class PiReader(BlockReader):
    record_types = _TYPES
    harness_text = re.compile(_ATTACHED, re.DOTALL)

    def add(self, record: Record) -> Iterable[Message]:
        entry, said = record.data, as_object(record.data.get("message"))
        role = said.get("role") if said else entry.get("type")
        if said:
            self.check_type(role, _ROLES, "message")
        time = (
            parse_time(entry.get("timestamp"))
            or time_from_millis(entry.get("timestamp"))
            or time_from_millis(said.get("timestamp"))
        )
        # pi gives the entries of its first version ids when it next opens the file. They must stay the same messages.
        own_id = None if "modelId" in raw_record(self.session) else entry.get("id")
        if role == "toolResult":
            return self.compose(record, own_id, time, "tool", [self._result(said)])
        holder = said or entry
        parts = self.parts(role, holder.get("content"))
        parts += (
            text_part(text) for name in ("summary", "command", "code", "output") if (text := as_text(holder.get(name)))
        )
        is_routed = dig(said, "provenance", "kind") not in (None, "external_user")
        if said.get("model") in _ECHOES or (
            role == "user"
            and (is_routed or said.get("synthetic") or said.get("attribution") == "agent")
            and not self.session.subagent
        ):
            role = "injected"
        return self.say(record, own_id, time, role, parts)

    def typed(self, text: str) -> Iterator[Part]:
        if skill := _SKILL.match(text):
            yield from (text_part(f"/skill:{skill[1]} {text[skill.end() :]}".strip()), text_part(skill[0], INJECTED))
        else:
            yield from super().typed(text)

    def block(self, block: Json) -> Part:
        if block.get("type") == "toolCall":
            return self.call(block.get("id"), block.get("name"), block.get("arguments"))
        return super().block({**block, "type": "thinking"} if block.get("type") == "redactedThinking" else block)

    def _result(self, said: Json) -> Part:
        call_id, details, failed = (
            as_text(said.get("toolCallId")),
            as_object(said.get("details")),
            said.get("isError") is True,
        )
        self.tool_names.setdefault(call_id, as_text(said.get("toolName")))
        diff = as_text(details.get("diff"))
        return self.result(
            call_id,
            said.get("content"),
            failed=failed or details.get("status") == "error",
            exit_code=details.get("exitCode"),
            stopped="cancelled" if failed and output_text(said.get("content")).startswith(_STOPPED) else None,
            duration_ms=said.get("durationMs"),
            change=(None, *signed_lines(diff.split("\n"))) if diff else None,
        )


class OpenClawReader(PiReader):
    #: The envelopes of a chat's messages, and then the gateway's own prompts.
    harness_text = re.compile(
        rf"{_ATTACHED}"
        r"|^[^\n]{1,80} \(untrusted[^\n]{0,40}\):\n```json\n.*?\n```|^\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\] "
        r"|^System: \[\d{4}-[^\n]*|(?:^|(?<=\] ))(?:\[cron:|\[Inter-session message\]|\[Subagent Context\]"
        r"|Read HEARTBEAT\.md|A new session was started via|Pre-compaction memory flush|\[OpenClaw heartbeat poll\]"
        r"|<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT).*",
        re.DOTALL | re.MULTILINE,
    )


def _said(message: Message) -> Json:
    """The entry's message, or the entry. A copy of the core tables may have a response's facts and no entry."""
    entry = raw_record(message)
    return as_object(entry.get("message")) or entry or as_object(message.options.get("pi"))


def _identity(message: Message) -> tuple[object, ...]:
    """What a fork's copy has too. An entry's id is unique only in its file, and the first version has none."""
    entry = raw_record(message)
    return entry.get("id") if entry else message.id, time_from_millis(
        _said(message).get("timestamp")
    ) or message.timestamp


class PiActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self.title = as_text(dig(session.options, "source", "title")) or as_text(raw_record(session).get("title"))
        self._forked_at = session.created_at if session.parent_session_id else 0
        self.model: str | None = None

    def origin(self, message: Message) -> str:
        return key_of(_identity(message), message.role, message.search_text)

    def observe(self, message: Message) -> None:
        said = _said(message)
        kind = said.get("type")
        self.copied = message.timestamp < self._forked_at
        if message.role == "assistant":
            self.model = as_text(said.get("model")) or self.model
            self.use_model(message, self.model)
            if said.get("stopReason") == "aborted":
                self.event(message, "interruption")
            elif said.get("stopReason") == "error":
                self.api_error(message, said.get("errorStatus"), said.get("errorMessage"))
        elif kind == "compaction":
            self.event(message, "compaction")
        elif kind in ("session_info", "title", "title_change"):
            self.title = as_text(said.get("name")) or as_text(said.get("title")) or self.title


class PiTally(ComposedTally):
    activity_type = PiActivity
    activity: PiActivity

    def observe(self, message: Message) -> None:
        said = _said(message)
        spent = as_object(said.get("usage"))
        sent, received, read, written = (
            as_count(spent.get(name)) for name in ("input", "output", "cacheRead", "cacheWrite")
        )
        cost = as_dollars(dig(spent, "cost", "total"))
        if not (sent or received or read or written or cost):
            # A stream that broke off has words, and counts of 0.
            self.lacks_usage |= message.role == "assistant" and any(part.variant for part in message.parts)
            return
        # A tool may have called any model.
        model = as_text(said.get("model")) or (None if message.role == "tool" else self.activity.model)
        key, reasoning = (
            key_of("pi", _identity(message), sent, received),
            spent.get("reasoning", spent.get("reasoningTokens")),
        )
        usage = usage_within(
            key,
            message,
            model,
            sent + read + written,
            received,
            cache_read=read,
            cache_write=written,
            reasoning=reasoning,
        )
        usage.provider, usage.recorded_cost = as_text(said.get("provider")), cost
        usage.hour_tokens = min(as_count(spent.get("cacheWrite1h")), written)
        self.count(usage)
