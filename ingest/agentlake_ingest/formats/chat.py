"""A reader for agents whose messages are lists of blocks, and a tally for those that also keep totals."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.composing import ComposedTally, ComposingReader
from agentlake_ingest.formats.parts import INJECTED, file_part, reasoning_part, text_part
from agentlake_ingest.formats.records import Fact, Json, Message, Part, Record, Session, Usage
from agentlake_ingest.formats.values import as_count, as_known_count, as_object


class BlockReader(ComposingReader):
    #: The stretches of a user's text that the harness wrote.
    harness_text: ClassVar[re.Pattern[str] | None] = None

    def say(self, record: Record, own_id: Any, time: int | None, role: object, parts: list[Part]) -> list[Message]:
        """Any role but the user's and the model's names a system message. A response may have nothing to show."""
        if role == "assistant":
            return self.compose(record, own_id, time, "assistant", parts or [text_part(None)])
        if role == "user":
            return self.compose(record, own_id, time, "user", parts, role)
        return self.compose(record, own_id, time, "system", injected(parts), role)

    def parts(self, role: object, content: Any) -> list[Part]:
        """Of a string, a block or a list of them."""
        parts: list[Part] = []
        for each in content if type(content) is list else [content]:
            block = each if type(each) is dict else {"type": "text", "text": each}
            if block.get("type") != "text":
                parts.append(self.block(block))
            elif (text := block.get("text")) not in (None, ""):
                parts += self.typed(text) if role == "user" and type(text) is str else [text_part(text)]
        return parts

    def typed(self, text: str) -> Iterator[Part]:
        """A user's text, with what the harness wrote set apart."""
        start = 0
        for found in self.harness_text.finditer(text) if self.harness_text else ():
            if said := text[start : found.start()].strip():
                yield text_part(said)
            yield text_part(found[0], INJECTED)
            start = found.end()
        if said := text[start:].strip() if start else text:
            yield text_part(said)

    def block(self, block: Json) -> Part:
        """One of Anthropic's that is not text. Override it for the agent's own."""
        kind = block.get("type")
        if kind == "tool_use":
            return self.call(block.get("id"), block.get("name"), block.get("input"))
        if kind == "tool_result":
            return self.result(block.get("tool_use_id"), block.get("content"), failed=block.get("is_error") is True)
        if kind == "thinking" or kind == "redacted_thinking":
            return reasoning_part(block.get("thinking"))
        if kind in ("image", "audio", "document", "file"):
            source = as_object(block.get("source")) or block
            media_type = source.get("media_type") or source.get("mediaType") or source.get("mimeType")
            return file_part(media_type, source.get("path") or source.get("name"), source.get("url"))
        self.check_type(kind, (), "content")
        return text_part(block, INJECTED)


def injected(parts: list[Part]) -> list[Part]:
    """The same parts, as the harness's words and nobody's conversation."""
    for part in parts:
        part.provenance = part.provenance if part.type == "tool_call" else INJECTED
    return parts


class TotallingTally(ComposedTally):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self.session = session
        self._latest: Message | None = None

    def observe(self, message: Message) -> None:
        if message.role == "assistant" or not self._latest:
            self._latest = Message(id=message.id, timestamp=message.timestamp, role=message.role)

    def totals(self, latest: Message) -> Iterable[Usage]:
        """What the session spent besides, in none of its turns. It is booked at the ``latest`` response."""
        return ()

    def finish(self) -> Iterator[Fact]:
        for usage in self.totals(self._latest) if self._latest else ():
            self.count(usage)
            usage.span = 0
        return super().finish()


def whole_of(stated: object, *parts: object) -> int | None:
    """A count with its parts. Parts that are larger were not in it: some programs pass on a provider's own counts."""
    whole, within = as_known_count(stated), sum(map(as_count, parts))
    return whole + within if whole is not None and within > whole else whole
