"""Takes the secrets out of a session's events, before a reader or a tally sees them."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from agentlake_engine.schema.core import RAW_RECORD
from agentlake_ingest.formats.records import Event, Json, Message, Record, Session
from agentlake_ingest.formats.tally import raw_record

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor

E = TypeVar("E", bound=Event)
_SET_APART: Json = {"": None}


def redacted(events: Iterable[E], redactor: "Redactor | None") -> Iterator[E]:
    """Changes them in place. Their own ids and times stay as they are.

    A raw record is redacted by itself, so that it comes out the same from a transcript and from stored rows.
    """
    if redactor is None:
        yield from events
        return
    waiting = deque[E]()

    def pieces() -> Iterator[Any]:
        for event in events:
            waiting.append(event)
            yield from _texts(event)

    texts = redactor.stream(pieces())
    for raw, rest in zip(texts, texts, strict=True):
        event = waiting.popleft()
        if isinstance(event, Record):
            event.data, event.source = raw, rest or event.source
        elif isinstance(event, Session):
            event.project, event.options = rest[0], _with_raw(rest[1], raw)
        elif isinstance(event, Message):
            event.project, event.options = rest[0], _with_raw(rest[1], raw)
            event.content, event.search_text = rest[2:4]
            for part, (variant, options) in zip(event.parts, rest[4:], strict=True):
                part.variant, part.options, part.data = variant, options, part.data and redactor.blob(part.data)
        yield event


def _texts(event: Event) -> tuple[Any, Any]:
    """Its raw record, and all else that may hold a secret."""
    if isinstance(event, Record):
        return event.data, event.source or None
    if not isinstance(event, Session | Message):
        return None, None
    raw = raw_record(event)
    rest: list[Any] = [event.project, _with_raw(event.options, raw and _SET_APART)]
    if isinstance(event, Message):
        rest += [event.content, event.search_text, *([part.variant, part.options] for part in event.parts)]
    return raw, rest


def _with_raw(options: Json, raw: Json) -> Json:
    return {**options, "source": {**options["source"], RAW_RECORD: raw}} if raw else options


def redacted_fact(row: Json, redactor: "Redactor | None") -> Json:
    """A stored row that cannot be made again from its messages."""
    texts = {name: cell for name, cell in row.items() if type(cell) is str and not name.endswith("_id")}
    return row | redactor.value(texts) if redactor else row
