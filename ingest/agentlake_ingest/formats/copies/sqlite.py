"""A SQLite file whose ``sessions``, ``messages`` and ``parts`` have the core columns, with JSON and times as text."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from agentlake_engine.limits import Limits
from agentlake_engine.schema.core import MESSAGES, PARTS, SESSIONS
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.copies.rows import CopyFormat, stored_message, stored_part, stored_session
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.records import Event, Json, Part, Session
from agentlake_ingest.formats.sqlite_rows import Locator, SessionTable, cell_text, fingerprints_of, parse_cell
from agentlake_ingest.formats.values import UnreadableError, parse_time

#: Columns that hold no text.
_AS_STORED = ("ordinal", "data")


class Tables(NamedTuple):
    sessions: SessionTable
    messages: SessionTable
    parts: SessionTable

    @classmethod
    def of(cls, source: Input) -> "Tables":
        return cls(
            SessionTable(source, "sessions", "session_id", "id"),
            SessionTable(source, "messages", "session_id"),
            SessionTable(source, "parts", "session_id"),
        )


class CoreSqlite(CopyFormat):
    name = "core-tables"
    title = "SQLite with the core tables"
    rank = 20
    reads = "database"
    edited_by = "application"

    def recognises(self, source: Input) -> bool:
        sessions, messages, parts = Tables.of(source)
        return (
            bool(sessions and messages.first_of("message_id", "id"))
            and messages.has("role", "timestamp")
            and parts.has("message_id", "type", "variant_data")
        )

    def consumed_tables(self, source: Input) -> Collection[str]:
        return [table.name for table in Tables.of(source)]

    def sessions(self, source: Input) -> dict[str, str]:
        return fingerprints_of(Tables.of(source))

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        return _Reading(Tables.of(source), wanted or (), source.limits).events()


class _Reading:
    def __init__(self, tables: Tables, session_ids: Collection[str], limits: Limits) -> None:
        self._tables = tables
        self._limits = limits
        self._sessions = tables.sessions.locate(session_ids)
        self._messages = tables.messages.locate(session_ids, tables.messages.first_of("message_id", "id"), "timestamp")
        self._parts = tables.parts.locate(session_ids, "message_id")
        #: By place and message, for the session being read.
        self._faults: Counter[tuple[str, str]] = Counter()

    def events(self) -> Iterator[Event]:
        for table, core in zip(self._tables, (SESSIONS, MESSAGES, PARTS), strict=True):
            for column in sorted(
                set(table.columns) - {each.name for each in core.columns if not each.by_name} - {"id", "vector"}
            ):
                yield Notice(place=f"{table.name}.{column}", message="skipped: not a core column")
        for session_id in sorted(self._sessions):
            yield from self._session_events(session_id) if session_id else self._without_session_id()
            yield from (Notice(place=place, message=why, count=count) for (place, why), count in self._faults.items())
            self._faults.clear()

    def _without_session_id(self) -> Iterator[Notice]:
        for table, found in zip(self._tables, (self._sessions, self._messages, self._parts), strict=True):
            if found[""]:
                yield Notice(place=table.name, message="skipped: it has no session id", count=len(found[""]))

    def _session_events(self, session_id: str) -> Iterator[Event]:
        parts: dict[str, list[Locator]] = defaultdict(list)
        for (message_id,), locator in self._parts[session_id]:
            parts[cell_text(message_id)].append(locator)
        table = self._tables.messages
        messages = [
            (self._time(table, "timestamp", timestamp), cell_text(message_id), locator)
            for (message_id, timestamp), locator in self._messages[session_id]
        ]
        messages.sort(key=lambda found: (found[0] is None, found[0] or 0, found[1]))
        if session := self._session(session_id, messages[:1]):
            yield session
            seen: set[str] = set()
            for time, message_id, locator in messages:
                if message_id in seen:
                    self._faults[table.name, "skipped: a second row with the same key"] += 1
                    continue
                seen.add(message_id)
                own_parts = self._own_parts(parts.pop(message_id, []))
                timestamp = session.created_at if time is None else time
                yield stored_message(message_id, timestamp, self._row(table, locator), own_parts)
        if parts:
            self._faults[self._tables.parts.name, "skipped: its message does not exist"] += sum(
                map(len, parts.values())
            )

    def _session(self, session_id: str, first_messages: list[tuple[int | None, str, Locator]]) -> Session | None:
        """Messages whose session has no row get one, made from the first of them."""
        table, found = self._tables.sessions, self._sessions[session_id]
        first_time = first_messages[0][0] or 0 if first_messages else 0
        if found:
            row = self._row(table, found[0][1])
            if len(found) > 1:
                self._faults[table.name, "skipped: a second row with the same key"] += len(found) - 1
            created_at = self._time(table, "created_at", row["created_at"]) if "created_at" in row else None
            return stored_session(session_id, first_time if created_at is None else created_at, row)
        if not first_messages:
            return None
        self._faults[table.name, "a session that has messages but no row was added"] += 1
        return stored_session(
            session_id, first_time, {**self._tables.messages.row(first_messages[0][2]), "options": {}}
        )

    def _own_parts(self, locators: list[Locator]) -> list[Part]:
        table = self._tables.parts
        parts: dict[object, Part] = {}
        for locator in locators:
            row = self._row(table, locator)
            data = row.get("data")
            data = data if data is None or type(data) is bytes else cell_text(data).encode()
            part = stored_part(row, self._object(table, "variant_data", row), data)
            if parts.setdefault(part.id or locator, part) is not part:
                self._faults[table.name, "skipped: a second row with the same key"] += 1
        return list(parts.values())

    def _row(self, table: SessionTable, locator: Locator) -> Json:
        row = {
            name: value if value is None or type(value) is str or name in _AS_STORED else cell_text(value)
            for name, value in table.row(locator).items()
        }
        row["options"] = self._object(table, "options", row)
        return row

    def _object(self, table: SessionTable, column: str, row: Json) -> Json:
        try:
            return parse_cell(row[column], self._limits) if row.get(column) else {}
        except UnreadableError as error:
            self._faults[f"{table.name}.{column}", f"kept as text under the key 'unreadable': {error}"] += 1
            return {"unreadable": row[column]}

    def _time(self, table: SessionTable, column: str, value: Any) -> int | None:
        if (time := parse_time(value)) is None:
            self._faults[f"{table.name}.{column}", "not an ISO 8601 time, so the session's start is used"] += 1
        return time
