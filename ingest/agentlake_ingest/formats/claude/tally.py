"""Claude's responses, and how its calls ended."""

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.claude.activity import ClaudeActivity
from agentlake_ingest.formats.claude.usage import ClaudeUsage
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import Json, Message, Part, Session
from agentlake_ingest.formats.tally import Ending, Tally, failure, raw_record
from agentlake_ingest.formats.values import as_int, as_list, as_object, as_text, dig


class ClaudeTally(Tally):
    activity_type = ClaudeActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._usage = ClaudeUsage()

    def observe(self, message: Message) -> None:
        record = raw_record(message)
        if message.role == "assistant":
            body = as_object(record.get("message"))
            for usage in self._usage.of(
                message, record, as_object(message.options.get("anthropic")) or body, echo=False
            ):
                self.count(usage)
            self._end_server_calls(message, body)
        elif message.role != "system":
            self._usage.inputs += 1
            # A queued prompt can come in the middle of a response.
            self._usage.prompts += bool(message.search_text) and record.get("type", "user") == "user"
        elif embedded := as_object(dig(record, "data", "message")):
            # A progress record embeds a subagent's response, and may be the only trace of it.
            self._usage.inputs += 1
            if as_text(dig(embedded, "message", "id")):
                for usage in self._usage.of(message, embedded, embedded["message"], echo=True):
                    self.count(usage)

    def ending(self, message: Message, part: Part) -> Ending | None:
        record = raw_record(message)
        details = as_object(record.get("toolUseResult") or record.get("tool_use_result"))
        if part.is_failure and record.get("toolDenialKind"):
            return Ending("declined", message.timestamp)
        if not part.is_failure and as_text(details.get("returnCodeInterpretation")):
            # Claude Code excuses the exit with 1 of grep, diff and the like. No other agent does.
            return failure(output_text(part.variant.get("result")), message.timestamp, 1)
        ending = super().ending(message, part)
        stated = as_int(details.get("totalDurationMs", details.get("durationMs")))
        return ending if ending is None or stated is None else ending._replace(duration_ms=stated)

    def _end_server_calls(self, message: Message, body: Json) -> None:
        """A tool that the provider runs has its result inside a response."""
        for block in as_list(body.get("content")):
            if type(block) is dict and (call_id := as_text(block.get("tool_use_id"))):
                error = as_text(dig(block, "content", "error_code"))
                self.end(call_id, failure(error, message.timestamp) if error else Ending("ok", message.timestamp))
