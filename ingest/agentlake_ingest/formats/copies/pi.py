"""Token counts of the pi agents, whose sessions arrive in copies of the core tables."""

from agentlake_ingest.formats.records import Message, Usage
from agentlake_ingest.formats.tally import Tally, key_of
from agentlake_ingest.formats.values import as_count, as_object, as_text


class PiTally(Tally):
    def observe(self, message: Message) -> None:
        response = as_object(message.options.get("pi"))
        if usage := as_object(response.get("usage")):
            self.count(
                Usage(
                    key=key_of("pi", message.timestamp, usage),
                    message_id=message.id,
                    timestamp=message.timestamp,
                    model=as_text(response.get("model")),
                    provider=as_text(response.get("provider")),
                    input_tokens=as_count(usage.get("input")),
                    cache_read_tokens=as_count(usage.get("cacheRead")),
                    cache_write_tokens=as_count(usage.get("cacheWrite")),
                    output_tokens=as_count(usage.get("output")),
                )
            )
