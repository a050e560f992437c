"""opencode's facts: a call's row also says how it ended, and a fork's copies keep their times but not their ids."""

import re
from collections import Counter

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.opencode.activity import OpencodeActivity
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import Json, Message, Part, Session, ToolUse, Usage
from agentlake_ingest.formats.signatures import tests_failed
from agentlake_ingest.formats.tally import Ending, Tally, failure, key_of, raw_record
from agentlake_ingest.formats.values import as_count, as_dollars, as_int, as_object, as_text, dig

#: The releases that count reasoning inside the output.
_OLD_RELEASE = re.compile(r"1\.[0-2]\.")


class OpencodeTally(Tally):
    activity_type = OpencodeActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._created_at = session.created_at
        self._is_old = bool(_OLD_RELEASE.match(as_text(raw_record(session).get("version")) or ""))
        self._stated: set[str | None] = set()

    def observe(self, message: Message) -> None:
        """A message of several steps has the cost of them all, but only the last one's tokens."""
        if message.role == "tool":
            return
        record = raw_record(message)
        steps = [
            item for item in map(raw_record, message.parts) if item.get("type") == "step-finish" and item.get("tokens")
        ]
        if len(steps) < 2 and record.get("tokens"):
            steps = [record]
        repeats = Counter[str]()
        for step in steps:
            usage = self._usage(message, record, step)
            repeats[usage.key] += 1
            usage.key += "+" * (repeats[usage.key] - 1)
            self.count(usage)

    def _usage(self, message: Message, record: Json, step: Json) -> Usage:
        tokens = as_object(step["tokens"])
        sent, output, reasoning = (as_count(tokens.get(name)) for name in ("input", "output", "reasoning"))
        read, written = (as_count(dig(tokens, "cache", name)) for name in ("read", "write"))
        key = key_of("opencode", message.timestamp, sent, output, reasoning, read, written)
        total = as_int(tokens.get("total"))
        if (total == sent + output + read + written) if total else (self._is_old and reasoning <= output):
            reasoning = min(reasoning, output)
            output -= reasoning
        return Usage(
            key=key,
            message_id=message.id,
            timestamp=message.timestamp,
            echo=message.timestamp < self._created_at,
            model=as_text(record.get("modelID")) or as_text(dig(record, "model", "id")),
            provider=as_text(record.get("providerID")) or as_text(dig(record, "model", "providerID")),
            input_tokens=sent,
            cache_read_tokens=read,
            cache_write_tokens=written,
            output_tokens=output,
            reasoning_tokens=reasoning,
            recorded_cost=as_dollars(step.get("cost")),
        )

    def call(self, message: Message, part: Part) -> ToolUse:
        use, item = super().call(message, part), raw_record(part)
        use.echo = message.timestamp < self._created_at
        if state := as_object(item.get("state")):
            self._stated.add(use.call_id)
            use.outcome, _, use.exit_code, use.error_signature, _ = _ending(part, state)
            use.duration_ms = _duration(as_object(state.get("time") or item.get("time")))
            printed = (state.get(name) for name in ("output", "content", "error"))
            use.tests_failed = tests_failed(use.command or "", output_text(next(filter(None, printed), None)))
        return use

    def ending(self, message: Message, part: Part) -> Ending | None:
        return None if part.call_id in self._stated else super().ending(message, part)


def _ending(part: Part, state: Json) -> Ending:
    code = as_int(dig(state, "metadata", "exit"))
    if state.get("status") == "error":
        return failure(output_text(state.get("error")), None, code)
    if state.get("status") != "completed":
        return Ending("unfinished", None)
    # A call to a tool that does not exist completes, as a call to the one named "invalid".
    if code or part.tool_name == "invalid":
        return failure(output_text(state.get("output") or state.get("content")), None, code)
    return Ending("ok", None, code)


def _duration(time: Json) -> int | None:
    start = as_int(time.get("start") or time.get("ran") or time.get("created"))
    end = as_int(time.get("end") or time.get("completed"))
    return end - start if start is not None and end is not None and end >= start else None
