"""Turns a reader's events into the rows of the session tables, each with a digest by which a change shows."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import orjson
from xxhash import xxh3_64_intdigest

from agentlake_engine.schema.core import RAW_RECORD, RAW_RECORD_PLACEHOLDER
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.records import Event, Fact, Json, Message, Session, ToolUse, Usage
from agentlake_ingest.tables import MESSAGE, PART, SESSION, TOOL_CLAIM, USAGE_CLAIM

Row = tuple[Any, ...]

_PLACEHOLDER = RAW_RECORD_PLACEHOLDER.encode()
_SIGNED = 1 << 63
_pack = msgspec.msgpack.Encoder().encode


class Entry(NamedTuple):
    """What is stored or replaced as one: a row, or all the parts of a message."""

    #: A position in ``SESSION_TABLES``.
    table: int
    #: The value of that table's key column.
    key: str | int
    digest: int
    rows: list[Row]
    size: int


def entries_of(events: Iterable[Event]) -> Iterator[Entry | Notice]:
    session = None
    for event in events:
        if isinstance(event, Notice):
            yield event
        elif isinstance(event, Session):
            session = event
            yield _session_entry(event)
        elif session is None:
            raise ValueError("a record came before its session")
        elif isinstance(event, Message):
            yield _message_entry(session, event)
            yield _parts_entry(session, event)
        elif isinstance(event, ToolUse):
            yield _tool_entry(session, event)
        else:
            yield _usage_entry(session, event)


def _entry(table: int, key: str | int, rows: list[Row]) -> Entry:
    packed = _pack(rows)
    digest = xxh3_64_intdigest(packed) - _SIGNED
    return Entry(table, key, digest, [(*row, digest) for row in rows], len(packed))


def _session_entry(session: Session) -> Entry:
    parents = (session.parent_session_id, session.parent_message_id)
    row = (session.id, *parents, session.source_agent, session.created_at, session.project, *_split(session.options))
    return _entry(SESSION, session.id, [row])


def _message_entry(session: Session, message: Message) -> Entry:
    row = (
        session.id,
        message.id,
        message.timestamp,
        message.role,
        message.source_agent or session.source_agent,
        message.project or session.project,
        message.content,
        message.search_text,
        None,
        *_split(message.options),
    )
    return _entry(MESSAGE, message.id, [row])


def _parts_entry(session: Session, message: Message) -> Entry:
    rows = [
        (
            session.id,
            message.id,
            part.id,
            position if part.ordinal is None else part.ordinal,
            part.type,
            part.provenance,
            part.tool_name,
            part.call_id,
            part.is_failure,
            _dump(part.variant),
            *_split(part.options),
            part.data,
        )
        for position, part in enumerate(message.parts)
    ]
    return _entry(PART, message.id, rows)


def _tool_entry(session: Session, use: ToolUse) -> Entry:
    where = (use.call_id, use.timestamp, session.project, session.source_agent)
    what = (use.tool_name, use.command, use.file_path, use.outcome, use.exit_code, use.error_signature, use.duration_ms)
    return _claim_entry(TOOL_CLAIM, session, use, (*where, *what))


def _usage_entry(session: Session, usage: Usage) -> Entry:
    where = (usage.timestamp, session.project, session.source_agent, usage.model)
    inputs = (usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
    counts = (*inputs, usage.output_tokens, usage.reasoning_tokens)
    pricing = (usage.provider, usage.cache_write_hour_tokens)
    return _claim_entry(USAGE_CLAIM, session, usage, (*where, *counts, sum(counts), *pricing))


def _claim_entry(table: int, session: Session, fact: Fact, values: Row) -> Entry:
    key = xxh3_64_intdigest(fact.key.encode()) - _SIGNED
    return _entry(table, key, [(session.id, fact.message_id, *values, fact.echo, session.created_at, key)])


def _split(options: Json) -> tuple[bytes, bytes | None]:
    """The ``options`` and ``raw_record`` columns. The record stays inline where the placeholder would be ambiguous."""
    if not options:
        return b"{}", None
    source = options.get("source")
    if isinstance(source, dict) and RAW_RECORD in source:
        rest = _dump({**options, "source": {**source, RAW_RECORD: RAW_RECORD_PLACEHOLDER}})
        if rest.count(_PLACEHOLDER) == 1:
            return rest, _dump(source[RAW_RECORD])
    return _dump(options), None


def _dump(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
