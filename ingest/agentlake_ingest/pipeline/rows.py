"""Turns sessions, messages and facts into rows of the session tables, each with a digest by which a change shows."""

from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

from agentlake_engine.schema import TABLES
from agentlake_engine.schema.core import MESSAGES, PARTS, RAW_RECORD, RAW_RECORD_PLACEHOLDER, SESSION_DETAILS, SESSIONS
from agentlake_engine.schema.declaring import DIGEST, KEY
from agentlake_engine.store.manifest import Table
from agentlake_ingest.commit.draft import now
from agentlake_ingest.commit.layout import Row, digest_of, signed
from agentlake_ingest.formats.records import Fact, Json, Message, Session
from agentlake_ingest.formats.values import as_object, dig
from agentlake_ingest.redact.placeholders import without_ids

#: Joins a session's id to its machine, where another session has that id. Its own is then in its ``options``.
ALIAS, ORIGINAL_ID = "@", "original_session_id"
_PLACEHOLDER = RAW_RECORD_PLACEHOLDER.encode()
_BY_NAME = {table.name: table for table in TABLES}
#: The columns of a claim that come from its session, and not from the fact.
_OF_SESSION = {"session_id": "id", "project": "project", "source_agent": "source_agent", "created_at": "created_at"}
#: The columns of ``#session_details`` that come from a tally.
_LEARNED = [column.name for column in SESSION_DETAILS.columns][3:-4]
#: A session that is known to have copied a message ranks after all that are not.
_ECHO = 1 << 62


class Entry(NamedTuple):
    """What is stored or replaced as one: a row, or all the parts of a message."""

    table: str
    #: The value of the table's :func:`key_column`.
    key: str | int
    digest: int
    rows: list[Row]
    size: int


def key_column(table: Table) -> str:
    """Names an entry within its session."""
    return table.key[:2][-1]


def value_columns(table: Table) -> list[str]:
    """Those that a digest is made from."""
    names = [column.name for column in table.stored_columns]
    return names[: names.index(DIGEST)]


def entry(table: Table, key: str | int, rows: list[Row]) -> Entry:
    digest, size = digest_of(rows)
    return Entry(table.name, key, digest, [(*row, digest) for row in rows], size)


def session_entry(session: Session) -> Entry:
    parents = (session.parent_session_id, session.parent_message_id)
    row = (session.id, *parents, session.source_agent, session.created_at, session.project, *_split(session.options))
    return entry(SESSIONS, session.id, [row])


def details_entry(session: Session, format_name: str, learned: Json, fingerprint: int) -> Entry:
    """The time is not in the digest, so that it stays while the session does."""
    row = (session.id, format_name, session.subagent, *map(learned.get, _LEARNED), signed(fingerprint))
    digest, size = digest_of([row])
    return Entry(SESSION_DETAILS.name, session.id, digest, [(*row, now(), digest)], size)


def message_entry(session: Session, message: Message, seq: int) -> Entry:
    options, raw = _split(message.options)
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
        options,
        seq,
        message.branch,
        raw,
        mark_of(message, raw),
        message.kept,
        hashed(message.origin or f"{session.id} {message.id}"),
        session.created_at + _ECHO * message.echo,
    )
    return entry(MESSAGES, message.id, [row])


def is_sequel(message: Message) -> bool:
    """Whether it has no record of its own, and so was made from that of the message before it."""
    return RAW_RECORD not in as_object(message.options.get("source"))


def mark_of(message: Message, raw: bytes | None = None) -> int:
    """Stands for what the agent wrote, wherever in its transcript that now is and whichever release read it."""
    if raw is None:
        record = dig(message.options, "source", RAW_RECORD)
        raw = _dump(
            [message.role, message.content, [part.variant for part in message.parts]] if record is None else record
        )
    return signed(xxh3_64_intdigest(without_ids(raw)))


def parts_entry(session: Session, message: Message) -> Entry:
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
            options,
            message.branch,
            raw,
            part.data,
        )
        for position, part in enumerate(message.parts)
        for options, raw in [_split(part.options)]
    ]
    return entry(PARTS, message.id, rows)


def claim_entry(session: Session, fact: Fact) -> Entry:
    claims, values = _claim_layout(fact.table)
    key = hashed(fact.key)
    return entry(claims, key, [(*values(_Claim(session, fact)), key)])


def hashed(key: str) -> int:
    return signed(xxh3_64_intdigest(key.encode()))


class _Claim(NamedTuple):
    session: Session
    fact: Fact


@cache
def _claim_layout(name: str) -> tuple[Table, Callable[[_Claim], Any]]:
    derivation = _BY_NAME[name].derivation
    claims = _BY_NAME[derivation.claims if derivation else name]
    names = (name for name in value_columns(claims) if name != KEY)
    return claims, attrgetter(
        *(f"session.{_OF_SESSION[each]}" if each in _OF_SESSION else f"fact.{each}" for each in names)
    )


def _split(options: Json) -> tuple[bytes, bytes | None]:
    """The ``options`` and ``raw_record`` columns. The record stays inline where the placeholder would be ambiguous."""
    if not options:
        return b"{}", None
    source = options.get("source")
    if isinstance(source, dict) and source.get(RAW_RECORD) is not None:
        rest = _dump({**options, "source": {**source, RAW_RECORD: RAW_RECORD_PLACEHOLDER}})
        if rest.count(_PLACEHOLDER) == 1:
            return rest, _dump(source[RAW_RECORD])
    return _dump(options), None


def _dump(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
