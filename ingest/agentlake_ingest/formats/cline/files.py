"""Cline 3 keeps a folder for each session, with a manifest and a file of messages for each of its agents."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from agentlake_ingest.formats.cline.messages import ClineReader, ClineTally
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Record, Session
from agentlake_ingest.formats.values import as_list, as_object, as_text, dig, parse_time, time_from_millis

AGENT = "cline"

_MARK = re.compile(rb'"agent"\s*:\s*"(?:lead|subagent|teammate)"')
_TASKS = "it is a task of Cline 2, Roo Code or an early Kilo, whose format agentlake does not know"


class Cline(Format):
    name = AGENT
    title = "Cline 3"
    places = (
        Place(
            "~/.cline/data/sessions",
            {
                "CLINE_SESSION_DATA_DIR": "~/.cline/data/sessions",
                "CLINE_DATA_DIR": "~/.cline/data",
                "CLINE_DIR": "~/.cline",
            },
        ),
    )
    lacks = "Reasoning tokens with an OpenAI-style provider, which makes those responses lower bounds."
    patterns = ("*.messages.json",)
    unread = (("tasks/*/api_conversation_history.json", _TASKS),)
    edited_by = "agent"
    reader = ClineReader
    tally = ClineTally

    def recognises(self, source: Input) -> bool:
        if not (_MARK.search(source.head) and source.is_document):
            return False
        return bool(as_text(dig(source.document, "sessionId"))) and type(dig(source.document, "messages")) is list

    def companions(self, path: Path) -> list[Path]:
        """A subagent's file lies in the folder of the session that started it."""
        return [path.with_name(f"{name}.json") for name in (path.name.partition(".messages")[0], path.parent.name)]

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        header = {name: value for name, value in source.document.items() if name != "messages"}
        messages = [as_object(each) for each in as_list(source.document["messages"])]
        if not messages:
            return
        own, root = self.companions(source.path.absolute())
        manifest, notices = source.companion((own if own.exists() else root).name)
        session_id, kind = header["sessionId"], as_text(header.get("agent")) or "lead"
        times = [time_from_millis(each.get("ts")) for each in messages]
        if subagent := kind != "lead":
            parent = as_text(dig(header, "origin", "parentThreadId")) or session_id.rpartition("__")[0]
            parent, manifest = parent.partition("__teamtask__")[0], {"cwd": manifest.get("cwd")}
        else:
            fork = as_object(dig(manifest, "metadata", "fork"))
            parent, started = as_text(fork.get("forkedFromSessionId")), parse_time(manifest.get("started_at"))
            times = [parse_time(fork.get("forkedAt")) or started] if fork else [started, *times]
        yield Session(
            id=session_id,
            source_agent=f"{AGENT}/{kind}" if subagent else AGENT,
            created_at=min(filter(None, times), default=None) or parse_time(header.get("updated_at")) or 0,
            project=as_text(manifest.get("cwd")) or UNKNOWN_PROJECT,
            parent_session_id=parent or None,
            subagent=subagent,
            options={"source": {"adapter": AGENT, "raw_record": header, "manifest": manifest}},
        )
        yield from notices
        yield from (Record(number, each) for number, each in enumerate(messages, 1))
