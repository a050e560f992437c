"""Reads opencode's database. The file also holds credentials, so only the tables named here are ever opened."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.opencode.messages import AGENT, OpencodeReader, options_of, stored_record
from agentlake_ingest.formats.opencode.tally import OpencodeTally
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Message, Record, Session
from agentlake_ingest.formats.sqlite_rows import (
    Locator,
    SessionTable,
    cell_json,
    cell_text,
    fingerprints_of,
    parse_cell,
)
from agentlake_ingest.formats.values import (
    UnreadableError,
    as_int,
    as_object,
    as_text,
    dig,
    json_or_text,
    time_from_millis,
)


class Tables(NamedTuple):
    """An upgraded database has both generations, and the newer holds copies of the older's rows under their ids."""

    session: SessionTable
    message: SessionTable
    part: SessionTable
    session_v2: SessionTable
    session_message: SessionTable

    @classmethod
    def of(cls, source: Input) -> "Tables":
        session_v2 = SessionTable(source, "session_v2", "id")
        return cls(
            SessionTable(source, "session", "id"),
            SessionTable(source, "message", "session_id"),
            SessionTable(source, "part", "session_id"),
            session_v2,
            # Late 1.x releases have this table too, but not for their conversations.
            SessionTable(source, "session_message", *(["session_id"] if session_v2 else [])),
        )


class Opencode(Format):
    name = AGENT
    title = "opencode"
    places = (
        Place("~/.local/share/opencode/opencode.db", {"OPENCODE_DB": "~/.local/share/opencode/opencode.db"}),
        Place("~/.local/share/opencode/opencode-*.db"),
    )
    lacks = "The git branch, and which MCP server a tool belongs to."
    reads = "database"
    edited_by = "agent"
    reader = OpencodeReader
    tally = OpencodeTally

    def recognises(self, source: Input) -> bool:
        tables = Tables.of(source)
        return tables.session_message.has("id", "type", "data") or (
            tables.session.has("directory")
            and tables.message.has("id", "data")
            and tables.part.has("message_id", "data")
        )

    def sessions(self, source: Input) -> dict[str, str]:
        return fingerprints_of(Tables.of(source))

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        return _Reading(Tables.of(source), wanted or (), source.limits).events()

    def number_of(self, stored: Message) -> int | None:
        return as_int(dig(stored.options, "source", "seq"))

    def record_of(self, stored: Message) -> Record | Message:
        return stored_record(stored)


class _Reading:
    def __init__(self, tables: Tables, session_ids: Collection[str], limits: Limits) -> None:
        self._tables = tables
        self._limits = limits
        self._sessions = [(table, table.locate(session_ids)) for table in (tables.session_v2, tables.session)]
        self._v2_messages = tables.session_message.locate(session_ids, "id", "seq")
        self._v1_messages = tables.message.locate(session_ids, "id", "time_created")
        self._parts = tables.part.locate(session_ids, "id", "message_id")
        self._notices: list[Notice] = []

    def events(self) -> Iterator[Event]:
        for session_id in sorted(self._parts):
            rows = (table.row(locator) for table, found in self._sessions for _, locator in found[session_id])
            if (row := next(rows, None)) is None or not session_id:
                yield from self._orphans(session_id)
                continue
            session = _session(session_id, row, self._limits)
            yield session
            seen: set[str] = set()
            yield from self._v2(session, seen)
            yield from self._v1(session, seen)
            yield from self._notices
            self._notices.clear()

    def _orphans(self, session_id: str) -> Iterator[Notice]:
        tables = self._tables
        for table, found in (
            (tables.session_message, self._v2_messages),
            (tables.message, self._v1_messages),
            (tables.part, self._parts),
        ):
            if count := len(found[session_id]):
                yield Notice(place=table.name, message=f"skipped: there is no session {session_id!r}", count=count)

    def _v2(self, session: Session, seen: set[str]) -> Iterator[Event]:
        table = self._tables.session_message
        for (cell, _), locator in sorted(self._v2_messages[session.id], key=lambda found: as_int(found[0][1]) or 0):
            if (message_id := cell_text(cell)) in seen:
                yield Notice(place=table.name, message=f"skipped: a second row with the id {message_id!r}")
                continue
            seen.add(message_id)
            row = table.row(locator)
            if (data := self._data(table, row)) is not None:
                kind, seq = cell_text(row.get("type")), cell_json(row.get("seq"))
                yield Record(0, data, {"id": message_id, "time": _time(data, row, session), "kind": kind, "seq": seq})

    def _v1(self, session: Session, seen: set[str]) -> Iterator[Event]:
        parts: dict[str, dict[str, Locator]] = defaultdict(dict)
        for (part_id, message_id), locator in self._parts[session.id]:
            parts[cell_text(message_id)][cell_text(part_id)] = locator
        table = self._tables.message
        for (cell, _), locator in sorted(self._v1_messages[session.id], key=lambda found: as_int(found[0][1]) or 0):
            if (message_id := cell_text(cell)) in seen:
                continue
            seen.add(message_id)
            row = table.row(locator)
            # Its parts are worth having even if the message's own data is unreadable.
            data = {**(self._data(table, row) or {}), "id": message_id, "sessionID": session.id}
            items = list(self._items(parts[message_id]))
            yield Record(0, data, {"id": message_id, "time": _time(data, row, session), "parts": items})
        if lost := sum(len(found) for message_id, found in parts.items() if message_id not in seen):
            yield Notice(place=self._tables.part.name, message=f"skipped: no such message in {session.id}", count=lost)

    def _items(self, locators: dict[str, Locator]) -> Iterator[tuple[str, Json]]:
        for part_id in sorted(locators):
            if (data := self._data(self._tables.part, self._tables.part.row(locators[part_id]))) is not None:
                yield part_id, data

    def _data(self, table: SessionTable, row: Json) -> Json | None:
        try:
            return parse_cell(row.get("data"), self._limits)
        except UnreadableError as error:
            why = f"skipped in the row {cell_text(row.get('id'))!r}: {error}"
            self._notices.append(Notice(place=f"{table.name}.data", message=why))
            return None


def _time(data: Json, row: Json, session: Session) -> int:
    stated = time_from_millis(dig(data, "time", "created"))
    return stated or time_from_millis(row.get("time_created")) or session.created_at


def _session(session_id: str, row: Json, limits: Limits) -> Session:
    record = {name: cell_json(value) for name, value in row.items()}
    parent, forked_from = as_text(record.get("parent_id")), as_text(record.get("fork_session_id"))
    boundary = as_object(json_or_text(record.get("fork_boundary"), limits)) if forked_from and not parent else {}
    return Session(
        id=session_id,
        source_agent=f"{AGENT}/{as_text(record.get('agent')) or 'subagent'}" if parent else AGENT,
        created_at=time_from_millis(record.get("time_created")) or 0,
        project=as_text(record.get("directory")) or UNKNOWN_PROJECT,
        subagent=bool(parent),
        parent_session_id=parent or forked_from,
        parent_message_id=as_text(boundary.get("messageID")) if boundary.get("type") == "through" else None,
        options=options_of(record),
    )
