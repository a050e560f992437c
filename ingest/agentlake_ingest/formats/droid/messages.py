"""Maps and counts Droid's lines, whose messages have Anthropic's blocks."""

import re
from collections.abc import Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import text_of
from agentlake_ingest.formats.chat import BlockReader, TotallingTally, injected, whole_of
from agentlake_ingest.formats.composing import ComposedActivity, usage_within
from agentlake_ingest.formats.parts import output_text, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_count, as_object, as_text, dig, parse_time, time_from_millis

_EXIT = re.compile(
    r"\A(?:Error: )?Command failed \(exit code: (-?\d{1,10})\)|\[Process exited with code (\d{1,3})\]\s*\Z"
)
_DECLINED = re.compile(r"(?:Error: )?Tool execution (?:was )?(cancelled|rejected|denied)")
_INTERRUPTED = re.compile(r"(?:Error: )?Request (?:cancelled|interrupted) by user")


def time_of(record: Json) -> int | None:
    return parse_time(record.get("timestamp")) or time_from_millis(record.get("timestamp"))


class DroidReader(BlockReader):
    record_types = ("message", "todo_state", "compaction_state", "agent_turn_outcome", "session_end")
    harness_text = re.compile(
        rf"\A(?:Contents of [^\n]+ \(lines \d[^\n]*\):\n|{_INTERRUPTED.pattern}).*"
        r"|<(system-reminder|system-notification)>.*?(?:</\1>|\Z)",
        re.DOTALL,
    )

    def add(self, record: Record) -> list[Message]:
        data, body = record.data, as_object(record.data.get("message"))
        role, parts = data.get("type"), [text_part(data["summaryText"])] if "summaryText" in data else []
        if body:
            role = "notice" if body.get("visibility") == "user_only" else body.get("role")
            hidden = body.get("visibility") == "llm_only" or body.get("isUserVisible") is False
            hidden |= bool(body.get("hiddenFromUserViews") or body.get("hookEventName"))
            parts = self.parts(role, body.get("content"))
            parts = injected(parts) if hidden else parts
        return self.say(record, data.get("id"), time_of(data), role, parts)

    def block(self, block: Json) -> Part:
        if block.get("type") != "tool_result":
            return super().block(block)
        call_id, body = as_text(block.get("tool_use_id")), block.get("content")
        output = output_text(body)
        found = _EXIT.search(output) if self.tool_names.get(call_id) == "Execute" else None
        stop = _DECLINED.match(output)
        if found:
            body = (output[: found.start()] + output[found.end() :]).strip() or output
        return self.result(
            call_id,
            body,
            failed=block.get("is_error") is True,
            stopped=("cancelled" if stop[1] == "cancelled" else "denied") if stop else None,
            exit_code=found and (found[1] or found[2]),
        )


class DroidActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        titles = (as_text(raw_record(session).get(name)) for name in ("sessionTitle", "title"))
        self.title = next((title for title in titles if title and title != "New Session"), None)
        #: A failed turn's record has no words. They are in what was last shown to the user alone.
        self._shown: str | None = None

    def observe(self, message: Message) -> None:
        record = raw_record(message)
        self.use_model(message, as_text(dig(record, "message", "modelId")))
        if record.get("type") == "compaction_state":
            self.event(message, "compaction")
        elif record.get("type") == "agent_turn_outcome" and record.get("reason") == "error":
            self.api_error(message, self._shown)
        elif message.role != "assistant" and any(_INTERRUPTED.match(text_of(part)) for part in message.parts):
            self.event(message, "interruption")
        self._shown = " ".join(map(text_of, message.parts)) if message.content == "notice" else None


class DroidTally(TotallingTally):
    activity_type = DroidActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._models: set[str] = set()

    def observe(self, message: Message) -> None:
        super().observe(message)
        if model := as_text(dig(raw_record(message), "message", "modelId")):
            self._models.add(model)

    def totals(self, latest: Message) -> Iterator[Usage]:
        """Its subagents have their own. The total of several models cannot be split, so it is no model's."""
        settings = as_object(dig(self.session.options, "source", "settings"))
        used = as_object(settings.get("tokenUsage"))
        if any(map(as_count, used.values())):
            read, written = as_count(used.get("cacheReadTokens")), as_count(used.get("cacheCreationTokens"))
            sent = as_count(used.get("inputTokens")) + read + written
            usage = usage_within(
                key_of("droid", self.session.id),
                latest,
                None if len(self._models) > 1 else min(self._models, default=settings.get("model")),
                sent,
                whole_of(used.get("outputTokens"), used.get("thinkingTokens")),
                cache_read=read,
                cache_write=written,
                reasoning=used.get("thinkingTokens"),
            )
            usage.coverage = "total"
            yield usage
