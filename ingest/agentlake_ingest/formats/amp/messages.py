"""Maps and counts Amp's messages. Only prompts and responses have a time, and a fork's copies keep theirs."""

from collections.abc import Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.chat import BlockReader, TotallingTally
from agentlake_ingest.formats.composing import ComposedActivity, Stopped
from agentlake_ingest.formats.parts import INJECTED, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    as_count,
    as_int,
    as_known_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    dig,
    parse_time,
    time_from_millis,
)

#: A run with any other status has not ended.
_ENDED: dict[object, Stopped | None] = {
    "done": None,
    "error": None,
    "cancelled": "cancelled",
    "rejected-by-user": "denied",
}
#: These run a model of their own.
_SUBAGENTS = ("Task", "oracle", "librarian", "finder", "codebase_search_agent")


def tree_of(thread: Json) -> Json:
    """The folder in which it began."""
    return as_object(next(iter(as_list(dig(thread, "env", "initial", "trees"))), None))


def _time_of(message: Json) -> int | None:
    return time_from_millis(dig(message, "meta", "sentAt")) or parse_time(dig(message, "usage", "timestamp"))


class AmpReader(BlockReader):
    record_types = ("user", "assistant", "info")
    _prompted_at = 0

    def type_of(self, record: Record) -> object:
        return record.data.get("role")

    def add(self, record: Record) -> list[Message]:
        """An edited prompt takes the place of those after it, so a number is only unique with the prompt's time."""
        data, number = record.data, as_int(record.data.get("messageId"))
        self._prompted_at = as_int(dig(data, "meta", "sentAt")) or self._prompted_at
        key = None if number is None else f"{self._prompted_at}-{number}"
        parts = self.parts(data.get("role"), data.get("content"))
        return self.say(record, key, _time_of(data), data.get("role"), parts)

    def block(self, block: Json) -> Part:
        if block.get("type") == "summary":
            return text_part(dig(block, "summary", "summary") or block.get("summary"), INJECTED)
        if block.get("type") == "manual_bash_invocation":
            return text_part(dig(block, "args", "cmd"), INJECTED)
        if block.get("type") != "tool_result" or not (run := as_object(block.get("run"))):
            return super().block(block)
        status, body = as_text(run.get("status")), run.get("result", run.get("error"))
        if body is None:
            body = ": ".join(filter(None, (status, as_text(run.get("reason")))))
        if status not in _ENDED:
            return text_part(body, INJECTED)
        return self.result(
            block.get("toolUseID"),
            body,
            failed=status == "error",
            stopped=_ENDED[status],
            exit_code=dig(body, "exitCode"),
        )


class AmpActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        thread, self._session = raw_record(session), session
        repository = as_object(tree_of(thread).get("repository"))
        self.title, self.remote = as_text(thread.get("title")), as_text(repository.get("url"))
        self.branch = (as_text(repository.get("ref")) or "").partition("refs/heads/")[2] or None
        self._is_timed = False

    def origin(self, message: Message) -> str:
        self._is_timed |= _time_of(raw_record(message)) is not None
        self.copied = bool(self._session.parent_session_id) and message.timestamp < self._session.created_at
        when = message.timestamp if self._is_timed else self._session.id
        return key_of(when, message.id.removeprefix(self._session.id), message.search_text)

    def observe(self, message: Message) -> None:
        record = raw_record(message)
        self.use_model(message, as_text(dig(record, "usage", "model")))
        if dig(record, "state", "type") == "cancelled":
            self.event(message, "interruption")
        elif dig(record, "state", "type") == "error":
            self.api_error(message, dig(record, "state", "error", "message"))
        if any(dig(block, "type") == "summary" for block in as_list(record.get("content"))):
            self.event(message, "compaction")


class AmpTally(TotallingTally):
    """Older threads have a ledger, which repeats their responses and also has requests that made no message."""

    activity_type = AmpActivity
    times_results = False

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        events = as_objects(dig(raw_record(session), "usageLedger", "events"))
        #: The events that no message has claimed, each with its input and output, and the message that it names.
        self._ledger = [(_spent(_ledger_counts(each)), as_int(each.get("toMessageId")), each) for each in events]

    def observe(self, message: Message) -> None:
        super().observe(message)
        record = raw_record(message)
        if used := as_object(record.get("usage")):
            counts = _counts(used, "inputTokens", "outputTokens")
            event = self._take_event(as_int(record.get("messageId")), counts)
            self.count(
                Usage(
                    key=key_of("amp", used.get("timestamp") or message.origin, counts),
                    message_id=message.id,
                    timestamp=message.timestamp,
                    model=as_text(used.get("model") or event.get("model")),
                    **counts,
                )
            )

    def call(self, message: Message, part: Part) -> ToolUse:
        use = super().call(message, part)
        self.lacks_usage |= part.tool_name in _SUBAGENTS
        return use

    def totals(self, latest: Message) -> Iterator[Usage]:
        for _, _, event in self._ledger:
            counts, time = _ledger_counts(event), parse_time(event.get("timestamp"))
            key = key_of("amp", event.get("timestamp") or self.session.id, event.get("id"), counts)
            model = as_text(event.get("model"))
            yield Usage(key=key, message_id=latest.id, timestamp=time or latest.timestamp, model=model, **counts)

    def _take_event(self, number: int | None, counts: Json) -> Json:
        spent = _spent(counts)
        likeness = [(own == spent, number is not None and named == number) for own, named, _ in self._ledger]
        return self._ledger.pop(likeness.index(best))[2] if any(best := max(likeness, default=(False, False))) else {}


def _spent(counts: Json) -> object:
    return counts["input_tokens"], counts["output_tokens"]


def _ledger_counts(event: Json) -> Json:
    return _counts(as_object(event.get("tokens")), "input", "output")


def _counts(used: Json, sent: str, output: str) -> Json:
    return {
        "input_tokens": as_known_count(used.get(sent)),
        "cache_read_tokens": as_count(used.get("cacheReadInputTokens")),
        "cache_write_tokens": as_count(used.get("cacheCreationInputTokens")),
        "output_tokens": as_known_count(used.get(output)),
    }
