"""What opencode's database and its older files have in common. Kilo is opencode under another name."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.opencode.messages import AGENT, OpencodeReader, options_of, spill_path, stored_record
from agentlake_ingest.formats.opencode.tally import OpencodeTally
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Message, Record, Session
from agentlake_ingest.formats.spills import read_spilled
from agentlake_ingest.formats.tally import raw_record
from agentlake_ingest.formats.values import (
    UnreadableError,
    as_int,
    as_list,
    as_object,
    as_text,
    dig,
    json_or_text,
    time_from_millis,
)

KILO = "kilo"
#: Kilo's numbers go on from those of its editor extension, and opencode's are far below them.
_KILO_RELEASE = re.compile(r"7\.\d+\.")


class OpencodeFormat(Format):
    lacks = "The git branch, which MCP server a tool belongs to, and side requests such as a title's."
    version = 2
    edited_by = "agent"
    reader = OpencodeReader
    tally = OpencodeTally

    def revised(self, stored: Session) -> Session:
        agent, slash, kind = stored.source_agent.partition("/")
        return replace(stored, source_agent=f"{_agent(raw_record(stored), agent)}{slash}{kind}")

    def number_of(self, stored: Message) -> int | None:
        return as_int(dig(stored.options, "source", "seq"))

    def record_of(self, stored: Message) -> Record | Message:
        return stored_record(stored)


def session_of(session_id: str, record: Json, row: Json, limits: Limits, agent: str = AGENT) -> Session:
    """``row`` has the values of the ``record`` under the names of the database's columns."""
    parent, forked_from = as_text(row.get("parent_id")), as_text(row.get("fork_session_id"))
    boundary = as_object(json_or_text(row.get("fork_boundary"), limits)) if forked_from and not parent else {}
    agent = _agent(record, agent)
    return Session(
        id=session_id,
        source_agent=f"{agent}/{as_text(row.get('agent')) or 'subagent'}" if parent else agent,
        created_at=time_from_millis(row.get("time_created")) or 0,
        project=as_text(row.get("directory")) or UNKNOWN_PROJECT,
        subagent=bool(parent),
        parent_session_id=parent or forked_from,
        parent_message_id=as_text(boundary.get("messageID")) if boundary.get("type") == "through" else None,
        options=options_of(record),
    )


def time_of(data: Json, row: Json, session: Session) -> int:
    stated = time_from_millis(dig(data, "time", "created"))
    return stated or time_from_millis(row.get("time_created")) or session.created_at


def with_spilled(record: Record, home: Path, limits: Limits) -> Iterator[Event]:
    """The record, with the whole of each output that was cut short, which is kept for a week in ``tool-output``."""
    items = [item for _, item in record.source.get("parts", ())] or as_list(record.data.get("content"))
    for path in filter(None, map(spill_path, items)):
        try:
            if (text := read_spilled(home, "tool-output", path, limits)) is not None:
                record.source.setdefault("spilled", {})[path] = text
        except UnreadableError as error:
            yield Notice(place="", message=str(error))
    yield record


def _agent(record: Json, otherwise: str) -> str:
    return KILO if _KILO_RELEASE.match(as_text(record.get("version")) or "") else otherwise
