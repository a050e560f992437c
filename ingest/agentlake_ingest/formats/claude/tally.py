"""Claude's token counts, which every record of a response repeats."""

from agentlake_ingest.formats.claude.activity import ClaudeActivity
from agentlake_ingest.formats.records import Json, Message, Part, Usage
from agentlake_ingest.formats.tally import Ending, Tally, failure, key_of, raw_record
from agentlake_ingest.formats.values import as_count, as_int, as_list, as_object, as_text, dig


class ClaudeTally(Tally):
    activity_type = ClaudeActivity
    #: The id and counts of the latest report, which the next record usually just repeats.
    _latest: object = None

    def observe(self, message: Message) -> None:
        if message.role == "assistant":
            body = as_object(raw_record(message).get("message"))
            self._count(message, as_object(message.options.get("anthropic")) or body, echo=False)
            self._end_server_calls(message, body)
        elif message.role == "system" and (data := raw_record(message).get("data")):
            # A progress record embeds a subagent's response, and may be the only trace of it.
            embedded = as_object(dig(data, "message", "message"))
            if as_text(embedded.get("id")):
                self._count(message, embedded, echo=True)

    def ending(self, message: Message, part: Part) -> Ending | None:
        ending = super().ending(message, part)
        details = as_object(raw_record(message).get("toolUseResult"))
        stated = as_int(details.get("totalDurationMs", details.get("durationMs")))
        return ending if ending is None or stated is None else ending._replace(duration_ms=stated)

    def _count(self, message: Message, response: Json, *, echo: bool) -> None:
        usage = as_object(response.get("usage"))
        report = (response.get("id") or message.id, echo, usage)
        if not usage or report == self._latest:
            return
        self._latest = report
        written = as_count(usage.get("cache_creation_input_tokens"))
        written_for_an_hour = as_count(dig(usage, "cache_creation", "ephemeral_1h_input_tokens"))
        self.count(
            Usage(
                key=as_text(response.get("id")) or key_of(message.id, message.timestamp),
                message_id=message.id,
                timestamp=message.timestamp,
                echo=echo,
                model=as_text(response.get("model")),
                provider="anthropic",
                input_tokens=as_count(usage.get("input_tokens")),
                cache_read_tokens=as_count(usage.get("cache_read_input_tokens")),
                cache_write_tokens=written,
                output_tokens=as_count(usage.get("output_tokens")),
                hour_tokens=min(written, written_for_an_hour),
            )
        )

    def _end_server_calls(self, message: Message, body: Json) -> None:
        """A tool that the provider runs has its result inside a response."""
        for block in as_list(body.get("content")):
            if type(block) is dict and (call_id := as_text(block.get("tool_use_id"))):
                error = as_text(dig(block, "content", "error_code"))
                self.end(call_id, failure(error, message.timestamp) if error else Ending("ok", message.timestamp))
