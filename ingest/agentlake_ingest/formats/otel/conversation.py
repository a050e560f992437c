"""Puts the spans of one session back into a conversation, and counts it.

Several layers of instrumentation may each wrap one response in a span, and each model span repeats the whole history.
So only the innermost span of a response speaks, and of its input only what follows the last answer is new.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, Literal

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.chat import BlockReader, injected, whole_of
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, usage_within
from agentlake_ingest.formats.otel.spans import OTHER_KINDS, Said, Span, ancestors
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session
from agentlake_ingest.formats.tally import key_of
from agentlake_ingest.formats.values import (
    RANDOM_ID,
    as_count,
    as_dollars,
    as_int,
    as_list,
    as_object,
    as_text,
    dig,
    json_or_text,
    present,
)

#: Where in a message's options the reader leaves what the tally counts.
_NOTES = "otel"
#: What Gemini CLI puts around the output of a command.
_WRAPPING = re.compile(
    r"\A(?:<untrusted_context>\n)?(?:Output: )?|</untrusted_context>\Z|^(?:Exit Code|Process Group PGID): .*\n?",
    re.MULTILINE,
)


class OtelReader(BlockReader):
    """It holds every span until the end, since they come in no useful order."""

    harness_text = re.compile(r"<(session_context|system-reminder)>.*?(?:</\1>|\Z)", re.DOTALL)

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._records: dict[str, Record] = {}
        self._spans: dict[str, Span] = {}
        self._parents: dict[str, str] = {}
        #: The spans for which one below them speaks, and those whose usage one below them has.
        self._outer: set[str] = set()
        self._counted_below: set[str] = set()
        self._prompts: set[str] = set()
        self._has_failed = False
        #: The calls that a model has asked for, by tool, until a span takes them up.
        self._requested: dict[str | None, list[Part]] = defaultdict(list)
        self._running: dict[str, str | None] = {}
        self._unanswered: set[str | None] = set()

    def add(self, record: Record) -> list[Message]:
        span = Span(record.data)
        self._records[span.key], self._spans[span.key], self._parents[span.key] = record, span, span.parent
        if span.operation and not span.kind:
            self.check_type(span.operation, OTHER_KINDS)
        return []

    def finish(self) -> Iterator[Message]:
        for span in self._spans.values():
            self._mark_above(span)
        moments = [(span.start, 1, span.kind == "tool", span.end, span.key) for span in self._spans.values()]
        # A tool ends before whatever starts at that moment, unless that is the tool itself.
        tools = (span for span in self._spans.values() if span.kind == "tool" and span.key not in self._outer)
        moments += [(span.end, 2 * (span.end == span.start), True, span.end, span.key) for span in tools]
        for number, (_, phase, _, _, key) in enumerate(sorted(moments), 1):
            span, record = self._spans[key], self._records[key]
            record.number = number
            if span.kind is None or key in self._outer:
                yield from self._noted(span, self.say(record, span.id, span.start, span.name or "span", []))
            elif span.kind != "tool":
                yield from self._exchange(span, record)
            else:
                yield from self._begin(span, record) if phase == 1 else self._end(span, record)

    def _above(self, span: Span) -> Iterator[Span]:
        return (self._spans[key] for key in ancestors(span.key, self._parents))

    def _mark_above(self, span: Span) -> None:
        """A model's span may enclose the tools and agents that it asked for, whose responses are not its own."""
        direct = True
        for above in self._above(span) if span.kind or span.has_usage else ():
            if span.has_usage and (direct or above.kind != "model"):
                self._counted_below.add(above.key)
            if span.kind == "tool":
                if direct and above.kind == "tool" and above.call(self.limits)[1] == span.call(self.limits)[1]:
                    self._outer.add(above.key)
            elif span.kind and (above.kind == "agent" or (direct and above.kind == span.kind)):
                self._outer.add(above.key)
            direct &= above.kind in (None, span.kind) and above.kind != "agent"

    def _noted(self, span: Span, messages: list[Message], **notes: Any) -> list[Message]:
        if span.has_usage and span.key not in self._counted_below:
            coverage = "response" if span.kind == "model" else "total"
            # Gemini CLI's spans leave out its reasoning.
            coverage = "lower_bound" if span.operation == "llm_call" else coverage
            notes["usage"] = {**present(**span.usage), "coverage": coverage, "span": span.key}
        for message in messages[:1] if notes else ():
            message.options[_NOTES] = notes
        return messages

    def _said(self, span: Span, side: Literal["input", "output"]) -> list[Said]:
        """What an inner span does not record, one around it may."""
        around = takewhile(lambda each: each.kind in (None, span.kind), self._above(span))
        found = next(filter(None, (each.messages(side, self.limits) for each in (span, *around) if each.kind)), [])
        plain = as_text(span.get(f"{side}.value")) if span.get(f"{side}.mime_type") != "application/json" else None
        role = "user" if side == "input" else "assistant"
        return found or ([(role, [{"type": "text", "text": plain}])] if plain else [])

    def _exchange(self, span: Span, record: Record) -> Iterator[Message]:
        history, is_delegated = self._said(span, "input"), any(each.kind == "tool" for each in self._above(span))
        answered = max((at + 1 for at, (role, _) in enumerate(history) if role == "assistant"), default=0)
        for at, (role, blocks) in list(enumerate(history))[answered:]:
            parts = self.parts(role, blocks) if role in ("user", "tool") else []
            results = [part for part in parts if part.type == "tool_result" and self._settle(part.call_id)]
            yield from self.follow(record, f"{span.id}:{at}:results", span.start, "tool", results)
            # The same prompt goes to each agent of a run, and again after a failure, perhaps in another trace.
            prompt = key_of(blocks, sum(earlier == blocks for _, earlier in history[:at]))
            is_known = f"{span.trace} {prompt}" in self._prompts or (self._has_failed and prompt in self._prompts)
            self._prompts |= {prompt, f"{span.trace} {prompt}"}
            typed = [] if is_known or role != "user" else [part for part in parts if part.type != "tool_result"]
            typed = injected(typed) if is_delegated else typed
            yield from self.follow(record, f"{span.id}:{at}", span.start, "user", typed)
        outputs = [blocks for role, blocks in self._said(span, "output") if role == "assistant"]
        parts = [part for blocks in outputs for part in self.parts("assistant", blocks) if part.type != "tool_result"]
        for number, part in enumerate(parts):
            if part.type == "tool_call":
                arguments = json_or_text(part.variant.get("params"), self.limits)
                parts[number] = self.call(part.call_id or f"{span.id}-{number}", part.tool_name, arguments)
                self._requested[part.tool_name].append(parts[number])
                self._unanswered.add(parts[number].call_id)
        self._has_failed = span.failed
        notes = present(
            error=[span.get("error.type"), span.error] if span.failed and span.kind == "model" else None,
            model=None if is_delegated or span.operation in ("embeddings", "EMBEDDING") else span.usage["model"],
        )
        role = "assistant" if parts or (span.kind == "model" and not span.failed) else span.name or "span"
        yield from self._noted(span, self.say(record, span.id, span.end, role, parts), **notes)

    def _settle(self, call_id: str | None) -> bool:
        """Whether the call was still without a result. One that has a span of its own takes the result from there."""
        is_open = call_id in self._unanswered and call_id not in self._running.values()
        self._unanswered -= {call_id} if is_open else set()
        return is_open

    def _begin(self, span: Span, record: Record) -> list[Message]:
        """A span takes up the request with its id, or else the latest with its arguments, or else with its name."""
        call_id, name, arguments = span.call(self.limits)
        waiting = [part for part in self._requested[name] if part.call_id in self._unanswered]
        if call_id in self._unanswered:
            waiting = [part for part in waiting if part.call_id == call_id]
        else:
            waiting = [part for part in waiting if not call_id or _is_made_up(part.call_id)]
            waiting = [part for part in waiting if part.variant.get("params") == arguments] or waiting
        if waiting:
            call_id = waiting[0].call_id
        self._requested[name] = [
            part for part in self._requested[name] if part.call_id != call_id and part.call_id in self._unanswered
        ]
        self._running[span.key] = call_id = call_id or span.id
        if call_id in self._unanswered:
            return []
        self._unanswered.add(call_id)
        return self.follow(record, f"{span.id}:call", span.start, "assistant", [self.call(call_id, name, arguments)])

    def _end(self, span: Span, record: Record) -> list[Message]:
        self._unanswered.discard(call_id := self._running.pop(span.key))
        body, failed = span.result(), span.failed
        # Gemini CLI gives every call the status OK, and its outcome as the output.
        outcome = json_or_text(span.get("gen_ai.output.messages"), self.limits)
        status, response = dig(outcome, "status"), as_object(dig(outcome, "response"))
        if replies := as_list(response.get("responseParts")):
            body = _WRAPPING.sub("", output_text(dig(replies[0], "functionResponse", "response")))
        result = self.result(
            call_id,
            span.error if body is None and failed else outcome if body is None else body,
            failed=failed or status == "error",
            exit_code=as_int(dig(response, "data", "exitCode")),
            stopped="cancelled" if status == "cancelled" else None,
            duration_ms=(span.end - span.start) // 1000,
        )
        return self._noted(span, self.say(record, span.id, span.end, "user", [result]))


def _is_made_up(call_id: str | None) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{16}-\d+", call_id or ""))


class OtelActivity(ComposedActivity):
    def observe(self, message: Message) -> None:
        notes = as_object(message.options.get(_NOTES))
        self.use_model(message, as_text(notes.get("model")))
        if "error" in notes:
            self.api_error(message, *notes["error"])

    def origin(self, message: Message) -> str:
        return key_of(message.id, message.timestamp)


class OtelTally(ComposedTally):
    activity_type = OtelActivity
    times_results = False

    def observe(self, message: Message) -> None:
        notes = as_object(message.options.get(_NOTES))
        if not (used := as_object(notes.get("usage"))):
            return
        read, written, reasoning = (as_count(used.get(name)) for name in ("cache_read", "cache_write", "reasoning"))
        sent, received = whole_of(used.get("sent"), read, written), whole_of(used.get("received"), reasoning)
        stated = as_count(used.get("sent")), as_count(used.get("received"))
        if reasoning and as_int(used.get("total")) == sum(stated) + reasoning:
            received = stated[1] + reasoning
        # Two layers that do not enclose each other still agree on the response's id.
        response = as_text(used.get("response")) or ""
        key = response if RANDOM_ID.search(response) else used["span"]
        parts: Json = {"cache_read": read, "cache_write": written, "reasoning": reasoning}
        usage = usage_within(key, message, used.get("model"), sent, received, **parts)
        usage.coverage, usage.provider = used["coverage"], as_text(used.get("provider"))
        usage.recorded_cost = as_dollars(used.get("cost"))
        self.count(usage)
