"""OpenClaw's database has the same entries as its files had. It also holds credentials, so only two tables are read."""

from collections.abc import Collection, Iterator

import zstandard

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.pi.entries import OpenClawReader, PiTally
from agentlake_ingest.formats.pi.files import OPENCLAW, OPENCLAW_HOME, OpenClaw, session_of
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Record
from agentlake_ingest.formats.sqlite_rows import SessionTable, cell_text, fingerprints_of, parse_cell
from agentlake_ingest.formats.values import UnreadableError, as_int, parse_time


def _events(source: Input) -> SessionTable:
    return SessionTable(source, "transcript_events", "session_id")


def _parents(source: Input) -> dict[str, str]:
    """A subagent names the key that spawned it. Each reset gives a key a new session, so the time tells which."""
    if not SessionTable(source, "session_windows", "session_id").has("session_key", "spawned_by", "created_at"):
        return {}
    found = source.database.execute(
        """
        SELECT child.session_id, parent.session_id, max(parent.created_at)
        FROM session_windows AS child JOIN session_windows AS parent ON parent.session_key = child.spawned_by
        WHERE parent.created_at <= child.created_at AND parent.session_id <> child.session_id GROUP BY 1
        """
    )
    return {cell_text(child): cell_text(parent) for child, parent, _ in found}


class OpenClawDatabase(Format):
    name = "openclaw-database"
    title = "OpenClaw"
    places = (Place("~/.openclaw/agents/*/agent/openclaw-agent.sqlite", OPENCLAW_HOME),)
    lacks = "What a compaction or a deletion took out before a sync. The git branch and remote."
    #: A session that was moved here from its file goes on here.
    rank = OpenClaw.rank + 1
    reads = "database"
    edited_by = "agent"
    reader = OpenClawReader
    tally = PiTally

    def recognises(self, source: Input) -> bool:
        return _events(source).has("seq", "event_json")

    def sessions(self, source: Input) -> dict[str, str]:
        parents = _parents(source)
        return {name: each + parents.get(name, "") for name, each in fingerprints_of([_events(source)]).items()}

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        table, parents = _events(source), _parents(source)
        for session_id, rows in sorted(table.locate(wanted or (), "seq").items()):
            entries, notices = [], []
            for (seq,), locator in sorted(rows, key=lambda found: as_int(found[0][0]) or 0):
                try:
                    entries.append(_entry(table.row(locator), source))
                except (UnreadableError, zstandard.ZstdError) as error:
                    notices.append(Notice(place=table.name, message=f"skipped in {session_id!r} at {seq!r}: {error}"))
            created_at = next(filter(None, (parse_time(each.get("timestamp")) for each in entries)), None)
            if session_id and created_at:
                header = entries.pop(0) if entries[0].get("type") == "session" else {}
                session = session_of(OPENCLAW, header, session_id, created_at)
                if parent := parents.get(session_id):
                    session.parent_session_id, session.subagent = parent, True
                    session.source_agent += "/subagent"
                yield session
                yield from (Record(number, entry) for number, entry in enumerate(entries, 2))
            elif entries:
                yield Notice(place=table.name, message=f"skipped: {session_id!r} has no id or time", count=len(entries))
            yield from notices


def _entry(row: Json, source: Input) -> Json:
    cell = row.get("event_json")
    if not cell and type(packed := row.get("event_zstd")) is bytes:
        cell = zstandard.ZstdDecompressor().stream_reader(packed).read(source.limits.max_line_bytes + 1)
    return parse_cell(cell, source.limits)
