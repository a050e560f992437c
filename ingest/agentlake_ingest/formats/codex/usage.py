"""Codex's token counts. An event gives a running total, and newer releases also write a record for each request."""

from collections.abc import Iterator

from agentlake_ingest.formats.codex.lineage import Lineage
from agentlake_ingest.formats.memo import Memo
from agentlake_ingest.formats.records import Json, Message, Usage
from agentlake_ingest.formats.tally import key_of
from agentlake_ingest.formats.values import as_count, as_object, as_text, dig

_COUNTS = (
    "input_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
    "output_tokens",
    "reasoning_output_tokens",
)


class CodexUsage:
    def __init__(self, lineage: Lineage, meta: Json) -> None:
        self._lineage = lineage
        self._provider = as_text(meta.get("model_provider"))
        self._model: str | None = None
        self._service_tier: str | None = None
        self._searches = 0
        self._total = [0] * len(_COUNTS)
        #: A fork that only points at its history may report its parent's last response before it has had one.
        self.inherits_total = bool(meta.get("history_base"))
        #: The counts of the latest request, if only an event or only a record has told of it so far.
        self._lone_event: list[int] | None = None
        self._lone_record: tuple[list[int], Usage] | None = None
        self._requests = Memo[str, None]()
        self._repeats = Memo[str, int]()

    def add(self, message: Message, kind: object, payload: Json) -> Iterator[Usage]:
        if kind == "token_count":
            yield from self._event(message, as_object(payload.get("info")))
        elif kind == "token_usage_record":
            yield from self._record(message, payload)
        elif kind == "turn_context":
            self._model = as_text(payload.get("model")) or self._model
            self._service_tier = as_text(payload.get("service_tier", self._service_tier))
        elif kind == "thread_settings_applied":
            settings = as_object(payload.get("thread_settings"))
            self._model = as_text(settings.get("model")) or self._model
            self._provider = as_text(settings.get("model_provider_id")) or self._provider
            self._service_tier = as_text(settings.get("service_tier"))
        elif kind == "task_started" or kind == "compacted":
            yield from self.finish()
        elif kind == "response_item" and payload.get("type") == "web_search_call":
            # Opening a page has no fee.
            self._searches += dig(payload, "action", "type") == "search"

    def finish(self) -> Iterator[Usage]:
        """A request that no event has counted, such as a compaction's."""
        if self._lone_record:
            yield self._lone_record[1]
        self._lone_record = None

    def _event(self, message: Message, info: Json) -> Iterator[Usage]:
        """An event is repeated with the same total, and counts only when that moves."""
        total, last = _counts(info.get("total_token_usage")), _counts(info.get("last_token_usage"))
        if total == self._total or not (total or last):
            return
        earlier, self._total = self._total, total or self._total
        spent = last or [max(now - before, 0) for now, before in zip(self._total, earlier, strict=True)]
        if self._lone_record and self._lone_record[0] == spent:
            self._searches += self._lone_record[1].web_searches
            self._lone_record = self._lone_event = None
        elif self.inherits_total:
            return
        else:
            self._lone_event = spent
        yield self._usage(message, key_of(self._lineage.scope, total or message.timestamp, spent), spent)

    def _record(self, message: Message, payload: Json) -> Iterator[Usage]:
        spent, request = _counts(payload.get("usage")), as_text(payload.get("response_id")) or message.id
        told, self._lone_event = self._lone_event, None
        if spent is None or spent == told or request in self._requests:
            return
        self._requests[request] = None
        yield from self.finish()
        # The key is that of the event to come, which the parent has if a fork's replay ends before it.
        key = key_of(self._lineage.scope, [a + b for a, b in zip(self._total, spent, strict=True)], spent)
        repeat = self._repeats[key] = self._repeats.get(key, 0) + 1
        usage = self._usage(message, key if repeat == 1 else f"{key} {repeat}", spent)
        usage.model = as_text(payload.get("effective_model")) or usage.model
        self._lone_record = spent, usage

    def _usage(self, message: Message, key: str, spent: list[int]) -> Usage:
        sent, cached, written, output, reasoning = spent
        cached, reasoning = min(cached, sent), min(reasoning, output)
        written = min(written, sent - cached)
        searches, self._searches = self._searches, 0
        return Usage(
            key=key,
            message_id=message.id,
            timestamp=message.timestamp,
            echo=self._lineage.replaying,
            model=self._model,
            provider=self._provider,
            service_tier=self._service_tier,
            input_tokens=sent - cached - written,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            output_tokens=output - reasoning,
            reasoning_tokens=reasoning,
            web_searches=searches,
        )


def _counts(usage: object) -> list[int] | None:
    return [as_count(usage.get(name)) for name in _COUNTS] if type(usage) is dict else None
