"""Has a format's reader turn one copy of a session into messages, from a feed or from the store's own rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.feeds import CorruptError, guarded
from agentlake_ingest.formats.jsonl import SKIPPED
from agentlake_ingest.formats.protocol import Format, Reader
from agentlake_ingest.formats.records import Event, Message, Record, Session
from agentlake_ingest.formats.tally import raw_record
from agentlake_ingest.pipeline.rows import is_sequel, mark_of
from agentlake_ingest.report import UNKNOWN_TYPE


class Conversation(NamedTuple):
    session: Session
    messages: Iterator[Message]


@dataclass
class Reading:
    """What came of one copy, once its messages have all been taken."""

    #: As in the ledger's ``Copy``.
    rows: list[int] = field(default_factory=lambda: [0, 0, 0])
    ending: int | None = None
    notices: list[Notice] = field(default_factory=list)
    #: Messages left out because a fuller copy has another version of them.
    conflicts: int = 0
    #: Why it could not be read to its end, and whether that lies in its content, so that trying again is no use.
    failure: str | None = None
    corrupt: bool = False


def count_skipped(notices: Iterable[Notice]) -> int:
    return sum(notice.count for notice in notices if notice.message.startswith(SKIPPED))


class Pause(Protocol):
    """Lets a reading go on with an earlier one's reader, and sees the reader before it is finished."""

    reader: Reader | None

    def hold_reader(self, reader: Reader) -> None: ...


def read_copy(
    own: Format | None, events: Iterable[Event], limits: Limits, reading: Reading, pause: Pause | None = None
) -> Conversation | None:
    """A failure ends the messages early, and is in ``reading``. None if it came before the session."""
    stream = _counted(guarded(mapped(own, events, limits, pause)), reading)
    session = next(stream, None)
    return Conversation(session, stream) if isinstance(session, Session) else None  # type: ignore[arg-type]


def mapped(
    own: Format | None, events: Iterable[Event], limits: Limits, pause: Pause | None = None
) -> Iterator[Session | Message | Notice]:
    """The events of one session, with its records turned into messages."""
    reader, begun = None, False
    for event in events:
        if isinstance(event, Record):
            assert reader, "a record came before its session, or its format has no reader"
            if reader.record_types is not None:
                reader.check_type(reader.type_of(event), reader.record_types)
            yield from reader.add(event)
        elif not isinstance(event, Session):
            yield event
        elif not begun:
            if own and own.reader:
                reader = (pause and pause.reader) or own.reader(event, limits)
            begun = True
            yield event
    if own and reader:
        if pause:
            pause.hold_reader(reader)
        yield from reader.finish()
        for kind, count in reader.unknown_types.items():
            yield Notice(place=own.name, message=f"{UNKNOWN_TYPE}{kind}", count=count)


def _counted(stream: Iterable[Session | Message | Notice], reading: Reading) -> Iterator[Session | Message]:
    last = None
    try:
        for each in stream:
            if isinstance(each, Notice):
                reading.notices.append(each)
                continue
            if isinstance(each, Message):
                last = each
                reading.rows[1] += 1
                reading.rows[2] += len(each.parts)
            reading.rows[0] = 1
            yield each
    except SourceError as error:
        reading.failure, reading.corrupt = error.message, isinstance(error, CorruptError)
    reading.ending = mark_of(last) if last else reading.ending


def read_again(own: Format, stored: Conversation, limits: Limits) -> Conversation:
    """Stored rows, as today's reader makes them from their raw records."""
    session = own.revised(stored.session)
    #: The records of kept messages, by identity, since a reader may hold a message back.
    kept_records: dict[int, Record] = {}
    made: set[str] = set()
    #: Stored results, by message and part, until their message has been made again.
    results: dict[str, dict[str, object]] = {}

    def records() -> Iterator[Event]:
        yield session
        number = 1 if raw_record(session) else 0
        for message in _noting_results(stored.messages, results) if own.reader else stored.messages:
            record = own.record_of(message) if own.reader else message
            if isinstance(record, Record):
                record.number = number = record.number or number + 1
                if message.kept:
                    kept_records[id(record.data)] = record
            if isinstance(record, Record) or (record and record.id not in made):
                yield record

    def messages() -> Iterator[Message]:
        kept = False
        for message in mapped(own, records(), limits):
            if isinstance(message, Message):
                if own.reader and not message.kept:
                    found = kept_records.pop(id(raw_record(message)), None)
                    message.kept = kept if is_sequel(message) else found is not None
                if (whole := results.pop(message.id, None)) and message.abridged:
                    for part in (part for part in message.parts if part.id in whole):
                        part.variant["result"] = whole[part.id]
                kept = message.kept
                made.add(message.id)
                yield message

    return Conversation(session, messages())


def _noting_results(messages: Iterable[Message], results: dict[str, dict[str, object]]) -> Iterator[Message]:
    """No record holds a result that was read from a file beside the transcript. Sequels are noted ahead of time."""
    group: list[Message] = []
    for message in messages:
        if not is_sequel(message):
            yield from group
            group = []
        group.append(message)
        if found := {part.id: part.variant.get("result") for part in message.parts if part.type == "tool_result"}:
            results[message.id] = found
    yield from group
