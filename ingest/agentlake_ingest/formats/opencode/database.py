"""Reads opencode's database. The file also holds credentials, so only the tables named here are ever opened."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.opencode.activity import NO_REPOSITORY
from agentlake_ingest.formats.opencode.messages import AGENT
from agentlake_ingest.formats.opencode.sessions import KILO, OpencodeFormat, session_of, time_of, with_spilled
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.sqlite_rows import (
    Locator,
    SessionTable,
    cell_json,
    cell_text,
    fingerprints_of,
    parse_cell,
)
from agentlake_ingest.formats.values import UnreadableError, as_int, present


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


def _places(agent: str) -> tuple[Place, ...]:
    stem = f"~/.local/share/{agent}/{agent}"
    return Place(f"{stem}.db", {f"{agent.upper()}_DB": f"{stem}.db"}), Place(f"{stem}-*.db")


class Opencode(OpencodeFormat):
    name = AGENT
    title = "opencode"
    places = _places(AGENT)
    reads = "database"

    def recognises(self, source: Input) -> bool:
        tables = Tables.of(source)
        is_first = tables.session.has("directory") and tables.message.has("id", "data")
        is_known = tables.session_message.has("id", "type", "data") or (
            is_first and tables.part.has("message_id", "data")
        )
        return is_known and _agent(source) == self.name

    def sessions(self, source: Input) -> dict[str, str]:
        tables = Tables.of(source)
        checkouts = _checkouts(source, tables)
        return {key: f"{digest}{checkouts.get(key, '')}" for key, digest in fingerprints_of(tables).items()}

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        return _Reading(source, wanted or (), self.name).events()


class Kilo(Opencode):
    name = KILO
    title = "Kilo 7"
    places = _places(KILO)
    #: A store may still hold a session of Kilo's as opencode's.
    rank = Opencode.rank + 1


def _agent(source: Input) -> str:
    own = source.database.execute("SELECT 1 FROM sqlite_master WHERE name GLOB 'kilo_*'").fetchone()
    return KILO if own or source.path.stem.partition("-")[0] == KILO else AGENT


def _checkouts(source: Input, tables: Tables) -> dict[str, str]:
    """The repository's main checkout, for each session that began elsewhere: in a subfolder, or in a worktree."""
    found: dict[str, str] = {}
    for table in (tables.session, tables.session_v2) if SessionTable(source, "project", "id").has("worktree") else ():
        if table.has("project_id", "directory"):
            rows = source.database.execute(
                f"""SELECT s.id, p.worktree FROM "{table.name}" s JOIN project p ON p.id = s.project_id
                WHERE p.worktree NOT IN (s.directory, '', ?)""",
                [NO_REPOSITORY],
            )
            found |= {cell_text(session_id): cell_text(folder) for session_id, folder in rows}
    return found


class _Reading:
    def __init__(self, source: Input, session_ids: Collection[str], agent: str) -> None:
        self._tables = tables = Tables.of(source)
        self._limits, self._home, self._agent = source.limits, source.path.parent, agent
        self._sessions = [(table, table.locate(session_ids)) for table in (tables.session_v2, tables.session)]
        self._v2_messages = tables.session_message.locate(session_ids, "id", "seq")
        self._v1_messages = tables.message.locate(session_ids, "id", "time_created")
        self._parts = tables.part.locate(session_ids, "id", "message_id")
        self._checkouts = _checkouts(source, tables)
        self._notices: list[Notice] = []

    def events(self) -> Iterator[Event]:
        for session_id in sorted(self._parts):
            rows = (table.row(locator) for table, found in self._sessions for _, locator in found[session_id])
            if (row := next(rows, None)) is None or not session_id:
                yield from self._orphans(session_id)
                continue
            record = {name: cell_json(value) for name, value in row.items()}
            session = session_of(session_id, record, record, self._limits, self._agent)
            session.options["source"] |= present(worktree=self._checkouts.get(session_id))
            yield session
            seen: set[str] = set()
            for event in chain(self._v2(session, seen), self._v1(session, seen)):
                yield from with_spilled(event, self._home, self._limits) if isinstance(event, Record) else [event]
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
                yield Record(0, data, {"id": message_id, "time": time_of(data, row, session), "kind": kind, "seq": seq})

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
            yield Record(0, data, {"id": message_id, "time": time_of(data, row, session), "parts": items})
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
