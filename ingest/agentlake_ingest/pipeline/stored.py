"""Reads sessions back from a store's rows, in whichever format they were written."""

import secrets
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from agentlake_engine.limits import Limits
from agentlake_engine.schema.core import (
    KEPT,
    MESSAGES,
    PARTS,
    RAW_RECORD,
    RAW_RECORD_PLACEHOLDER,
    SESSION_DETAILS,
    SESSIONS,
)
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Segment, Table
from agentlake_ingest.commit.files import require_intact
from agentlake_ingest.commit.layout import may_hold, plain_rows, rows_with
from agentlake_ingest.commit.segments import read_segment
from agentlake_ingest.formats.copies.rows import is_subagent
from agentlake_ingest.formats.feeds import CorruptError, guarded
from agentlake_ingest.formats.parts import CONVERSATIONAL, UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Json, Message, Part, Session
from agentlake_ingest.formats.values import as_object
from agentlake_ingest.pipeline.reading import Conversation, read_again
from agentlake_ingest.pipeline.redacting import redacted
from agentlake_ingest.pipeline.rows import ORIGINAL_ID
from agentlake_ingest.pipeline.weaving import Outline, Shelf

if TYPE_CHECKING:
    from agentlake_ingest.redact import Redactor

#: How many messages are Python objects at a time.
BATCH_MESSAGES = 256

Values = dict[str, Any]
#: A row, by its piece and its position there.
Address = tuple[int, int]
#: By session: its rows of one table.
Pieces = dict[str, list[pa.Table]]


class StoredSessions:
    """Some sessions. A table is loaded when it is first needed.

    Any value may be NULL: the column is newer than the row, or a repair could not save it.
    """

    def __init__(
        self, tables: Mapping[str, Table], load: Callable[[Table], Pieces], redactor: "Redactor | None" = None
    ) -> None:
        self._tables, self._load, self._redactor = tables, load, redactor
        self._pieces: dict[str, Pieces] = {}

    def rows(self, like: Table, session_id: str, columns: Sequence[str] | None = None) -> list[Values]:
        return [row for piece in self._of(like, session_id) for row in self._plain(like, piece, columns)]

    def conversation(self, session_id: str, own: Format | None) -> Conversation | None:
        """A session whose own row is lost is described by its first message. It has the id that its agent gave it."""
        heads = self.rows(SESSIONS, session_id) or [
            {**row, "created_at": row["timestamp"]}
            for piece in self._of(MESSAGES, session_id)[:1]
            for row in self._plain(MESSAGES, piece.slice(0, 1), ["timestamp", "source_agent", "project"])
        ]
        if not heads:
            return None
        row, details = heads[0], self.rows(SESSION_DETAILS, session_id)
        agent, options = row["source_agent"] or "unknown", _options(row)
        session = Session(
            id=options.pop(ORIGINAL_ID, session_id),
            source_agent=agent,
            created_at=row["created_at"] or 0,
            project=row["project"] or UNKNOWN_PROJECT,
            parent_session_id=row.get("parent_session_id"),
            parent_message_id=row.get("parent_message_id"),
            subagent=bool(details[0]["subagent"]) if details else is_subagent(agent),
            options=options,
        )
        messages = self._messages(session_id, replace(session), own)
        return Conversation(next(redacted([session], self._redactor)), redacted(messages, self._redactor))

    def shelved(
        self, session_id: str, own: Format | None, shelf: Shelf, limits: Limits
    ) -> tuple[tuple[Session, list[Outline]] | None, str | None]:
        """The session as today's reader makes it, or else as it is, with why the reader could not."""
        trouble = None
        if own and (stored := self.conversation(session_id, own)):
            try:
                session, messages = read_again(own, stored, limits)
                outlines = shelf.put(session, guarded(messages))
                # Without seq, a stored sequel can come before the record from which it is made again.
                last = {each.id: each for each in outlines if each.sequel and not each.numbered}
                return (session, [each for each in outlines if last.get(each.id, each) is each]), None
            except CorruptError as error:
                trouble = error.message
        stored = self.conversation(session_id, own)
        return stored and (stored.session, shelf.put(*stored)), trouble

    def _messages(self, session_id: str, session: Session, own: Format | None) -> Iterator[Message]:
        addresses = self._addresses(MESSAGES, session_id, ["seq"])
        if any(row.get("seq") is None for _, row in addresses):
            order = self._written_order(session_id, session, own)
        else:
            order = [address for address, _ in sorted(addresses, key=lambda pair: pair[1]["seq"])]
        parts = defaultdict(list)
        for address, row in self._addresses(PARTS, session_id, ["message_id"]):
            parts[row["message_id"]].append(address)
        for start in range(0, len(order), BATCH_MESSAGES):
            rows = self._fetch(MESSAGES, session_id, order[start : start + BATCH_MESSAGES])
            messages = [_message(session, row) for row in rows]
            by_id = {message.id: message for message in messages}
            found = self._fetch(PARTS, session_id, [address for each in by_id for address in parts[each]])
            for row in sorted(found, key=lambda row: row["ordinal"] or 0):
                by_id[row["message_id"]].parts.append(_part(row))
            yield from messages

    def _written_order(self, session_id: str, session: Session, own: Format | None) -> list[Address]:
        """Without ``seq``: by the records' numbers, unless those began again. One with none goes by its time."""
        found = []
        for address, row in self._addresses(MESSAGES, session_id, ["message_id", "timestamp", "options"]):
            message = _message(session, row)
            found.append((message.timestamp, own.number_of(message) if own else None, message.id, address))
        numbered = sorted((time, number) for time, number, *_ in found if number is not None)
        repeated = len({number for _, number in numbered}) < len(numbered)

        def place(time: int, number: int | None, message_id: str, address: Address) -> tuple[int, int, int, str]:
            if repeated:
                return time, number or 0, 0, message_id
            if number is not None:
                return number, 0, time, message_id
            before = bisect_right(numbered, time, key=lambda pair: pair[0])
            return numbered[before - 1][1] if before else 0, 1, time, message_id

        return [each[-1] for each in sorted(found, key=lambda each: place(*each))]

    def _addresses(self, like: Table, session_id: str, columns: Sequence[str]) -> list[tuple[Address, Values]]:
        return [
            ((at, position), row)
            for at, piece in enumerate(self._of(like, session_id))
            for position, row in enumerate(self._plain(like, piece, columns))
        ]

    def _fetch(self, like: Table, session_id: str, addresses: Sequence[Address]) -> list[Values]:
        found: dict[Address, Values] = {}
        for at, piece in enumerate(self._of(like, session_id)):
            if wanted := [address for address in addresses if address[0] == at]:
                rows = piece.take([position for _, position in wanted])
                found.update(zip(wanted, self._plain(like, rows), strict=True))
        return [found[address] for address in addresses]

    def _plain(self, like: Table, rows: pa.Table, columns: Sequence[str] | None = None) -> list[Values]:
        names = [name for name in rows.column_names if columns is None or name in ("session_id", *columns)]
        return plain_rows(self._tables[like.name], rows.select(names))

    def _of(self, like: Table, session_id: str) -> list[pa.Table]:
        if like.name not in self._pieces:
            self._pieces[like.name] = self._load(self._tables[like.name]) if like.name in self._tables else {}
        return self._pieces[like.name].get(session_id, [])


def mapped_pieces(store: Store, session_ids: Sequence[str], scratch: Path, table: Table) -> Pieces:
    """In mapped files, so that memory does not grow with the sessions."""
    pieces = defaultdict(list)
    for segment in may_hold(table, session_ids):
        if rows := sorted_rows(store, table, segment, session_ids):
            for session_id, piece in split_sessions(_mapped(rows, scratch)):
                pieces[session_id].append(piece)
    return pieces


def sorted_rows(store: Store, table: Table, segment: Segment, session_ids: Sequence[str]) -> pa.Table | None:
    """Those sessions' rows. Most segments whose range takes in a session do not have it, which one column tells."""
    wanted = pa.array(session_ids, pa.large_string())
    require_intact(store, segment.file)
    if not rows_with(store, table, segment, "session_id", wanted).num_rows:
        return None
    rows = read_segment(store, table, segment)
    return rows.filter(pc.is_in(rows["session_id"], wanted)).sort_by("session_id").combine_chunks()


def _mapped(rows: pa.Table, scratch: Path) -> pa.Table:
    path = scratch / f"{secrets.token_hex(8)}.arrow"
    with path.open("xb") as stream, pa.ipc.new_file(stream, rows.schema) as writer:
        writer.write_table(rows)
    with pa.memory_map(str(path)) as mapped:
        return pa.ipc.open_file(mapped).read_all()


def split_sessions(rows: pa.Table) -> Iterator[tuple[str, pa.Table]]:
    runs, start = pc.run_end_encode(rows["session_id"].combine_chunks()), 0
    for session_id, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
        yield session_id, rows.slice(start, end - start)
        start = end


def is_damaged(message: Message) -> bool:
    """Whether a repair could not save its raw record."""
    return as_object(message.options.get("source")).get(RAW_RECORD, {}) is None


def _message(session: Session, row: Values) -> Message:
    return Message(
        id=row["message_id"] or f"{session.id}:unnamed",
        timestamp=session.created_at if row["timestamp"] is None else row["timestamp"],
        role=row.get("role") or "system",
        content=row.get("content"),
        search_text=row.get("search_text"),
        options=_options(row),
        source_agent=None if row.get("source_agent") == session.source_agent else row.get("source_agent"),
        project=None if row.get("project") == session.project else row.get("project"),
        kept=bool(row.get(KEPT)),
    )


def _part(row: Values) -> Part:
    return Part(
        id=row["id"] or f"{row['message_id']}:{row['ordinal'] or 0:04}",
        type=row["type"] or "text",
        provenance=row["provenance"] or CONVERSATIONAL,
        variant=orjson.loads(row["variant_data"] or b"{}"),
        tool_name=row["tool_name"],
        call_id=row["call_id"],
        is_failure=row["is_failure"],
        options=_options(row),
        data=row["data"],
        ordinal=row["ordinal"],
    )


def _options(row: Values) -> Json:
    options: Json = orjson.loads(row.get("options") or b"{}")
    if raw := row.get(RAW_RECORD):
        options.setdefault("source", {})[RAW_RECORD] = orjson.loads(raw)
    elif as_object(options.get("source")).get(RAW_RECORD) == RAW_RECORD_PLACEHOLDER:
        options["source"][RAW_RECORD] = None
    return options
