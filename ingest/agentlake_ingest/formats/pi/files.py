"""One file for each session, which opens with a header. Little but its place tells which of the agents wrote it."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import PureWindowsPath
from typing import ClassVar

from agentlake_ingest.formats.composing import without_session
from agentlake_ingest.formats.inputs import OPENING_LINES, Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.pi.entries import OpenClawReader, PiReader, PiTally
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.values import as_text, parse_time, path_text, present

PI, OH_MY_PI, OPENCLAW = "pi-coding-agent", "oh-my-pi", "openclaw"
OPENCLAW_HOME = {"OPENCLAW_STATE_DIR": "~/.openclaw"}

#: A file's name before its id. A subagent's file is in a folder with the name of its parent's.
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_")
_PLACES = {
    OPENCLAW: re.compile(r"/\.(?:openclaw|clawdbot)[^/]*/|/agents/[^/]+/sessions/[^/]+$"),
    OH_MY_PI: re.compile(r"/\.?omp/(?:profiles/[^/]+/)?agent/sessions/"),
    PI: re.compile(r"/\.pi/agent/"),
}
_OMP_TYPES = ("title", "title_change", "session_init", "service_tier_change", "mode_change", "ttsr_injection")


def _is_header(entry: Json) -> bool:
    return (
        entry.get("type") == "session"
        and "id" in entry
        and "timestamp" in entry
        and ("cwd" in entry or "version" in entry)
    )


def _agent_of(source: Input) -> str | None:
    if not any(map(_is_header, source.opening[:2])):
        return None
    path = path_text(source.path.absolute().as_posix())
    if placed := next((agent for agent, place in _PLACES.items() if place.search(path)), None):
        return placed
    if any(str(each.get("customType")).startswith(OPENCLAW) for each in source.opening):
        return OPENCLAW
    return OH_MY_PI if any(each.get("type") in _OMP_TYPES for each in source.opening) else PI


def session_of(agent: str, header: Json, session_id: str, created_at: int, title: str | None = None) -> Session:
    """The header names a parent by its file or by its id."""
    parent = as_text(header.get("parentSession")) or as_text(header.get("branchedFrom"))
    parent = parent and _STAMP.sub("", PureWindowsPath(parent).name.partition(".jsonl")[0], count=1)
    return Session(
        id=session_id,
        source_agent=agent,
        created_at=created_at,
        project=as_text(header.get("cwd")) or UNKNOWN_PROJECT,
        parent_session_id=parent if parent and parent != session_id else None,
        options={"source": present(adapter=agent, title=title, raw_record=header)},
    )


class Pi(Format):
    name = PI
    title = "pi"
    places: ClassVar[tuple[Place, ...]] = (
        Place(
            "~/.pi/agent/sessions",
            {"PI_CODING_AGENT_SESSION_DIR": "~/.pi/agent/sessions", "PI_CODING_AGENT_DIR": "~/.pi/agent"},
        ),
    )
    lacks = "The git branch and remote, and the usage of a response that broke off."
    edited_by = "agent"
    resumable = True
    reader: ClassVar[type[PiReader]] = PiReader
    tally = PiTally

    def recognises(self, source: Input) -> bool:
        return _agent_of(source) == self.name

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        opening = list(islice(source.records(), OPENING_LINES))
        header = next(filter(_is_header, opening), {})
        session_id = as_text(header.get("id"))
        created_at = next(filter(None, (parse_time(each.get("timestamp")) for each in (header, *opening))), None)
        if not (session_id and created_at):
            yield from without_session(source.lines())
            return
        # oh-my-pi writes its title over the first line.
        framing = opening[: 2 if opening[0].get("type") == "title" else 1]
        original, is_checkpoint, _ = source.stem.partition(".checkpoint.")
        session = session_of(
            self.name, header, original if is_checkpoint else session_id, created_at, as_text(framing[0].get("title"))
        )
        above = (path_text(each.name) for each in source.path.absolute().parents[:3])
        if parent := next((_STAMP.sub("", name, count=1) for name in above if _STAMP.match(name)), None):
            session.parent_session_id, session.subagent, session.source_agent = parent, True, f"{self.name}/subagent"
        yield session
        for line in source.lines():
            if not (isinstance(line, Record) and line.number <= 2 and line.data in framing):
                yield line


class OhMyPi(Pi):
    name = OH_MY_PI
    title = "oh-my-pi"
    places = (Place("~/.omp/agent/sessions"),)


class OpenClaw(Pi):
    name = OPENCLAW
    title = "OpenClaw, until summer 2026"
    places = (Place("~/.openclaw/agents/*/sessions", OPENCLAW_HOME), Place("~/.clawdbot/agents/*/sessions"))
    lacks = "The git branch and remote. A subagent's file does not name its parent, so it counts as a main session."
    patterns = ("*.jsonl", "*.jsonl.reset.*", "*.jsonl.deleted.*")
    unread = (("sessions/*.trajectory.jsonl", "it repeats the transcript beside it"),)
    reader = OpenClawReader
