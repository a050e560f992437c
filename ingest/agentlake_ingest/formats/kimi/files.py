"""Kimi Code keeps a folder for each session, with a journal for each of its agents and one file that describes them."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from agentlake_ingest.formats.composing import without_session
from agentlake_ingest.formats.inputs import OPENING_LINES, Input
from agentlake_ingest.formats.kimi.journal import AGENT, KimiReader, KimiTally
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Session
from agentlake_ingest.formats.values import as_object, as_text, dig, path_text, present, time_from_millis

_MAIN = "main"
_ARCHIVED = "it is from the archived Kimi CLI, whose format is not read"


def _session_folder(path: Path) -> Path | None:
    above = path.absolute().parent.parent
    return above.parent if above.name == "agents" else None


class KimiCode(Format):
    name = AGENT
    title = "Kimi Code"
    places = (Place("~/.kimi-code/sessions", {"KIMI_CODE_HOME": "~/.kimi-code"}),)
    lacks = "Reasoning tokens, which are inside the output, and the git branch and remote."
    unread = tuple((f"sessions/*/*/{name}.jsonl", _ARCHIVED) for name in ("wire", "context*"))
    edited_by = "agent"
    resumable = True
    reader = KimiReader
    tally = KimiTally

    def recognises(self, source: Input) -> bool:
        """The archived Kimi CLI's first line is the same, but has no time."""
        return source.opens_with("type", "protocol_version", "created_at")

    def companions(self, path: Path) -> list[Path]:
        return [folder / "state.json"] if (folder := _session_folder(path)) else []

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        header, rest = source.header()
        if not (created_at := time_from_millis(header.get("created_at"))):
            yield from without_session(rest)
            return
        folder, opening = _session_folder(source.path), list(islice(source.records(), OPENING_LINES))
        state, notices = source.companion("../../state.json") if folder else ({}, [])
        top = path_text(folder.name) if folder else f"kimi-{header['created_at']}"
        agent = path_text(source.path.absolute().parent.name) if folder else _MAIN
        folders = (
            state.get("cwd"),
            state.get("workDir"),
            *(dig(each, "environmentDisclosure", "cwd") for each in opening),
        )
        # All that is above the line `forked` is the parent's, and so is the time of the first line.
        forks = (each.get("time") for each in source.records() if each.get("type") == "forked")
        forked_at = (
            max(filter(None, map(time_from_millis, forks)), default=None)
            if state.get("forkedFrom") or not state
            else None
        )
        title = state.get("title") if agent == _MAIN else None
        session = Session(
            id=top,
            source_agent=AGENT,
            created_at=forked_at or created_at,
            project=next(filter(None, map(as_text, folders)), UNKNOWN_PROJECT),
            parent_session_id=as_text(state.get("forkedFrom")),
            options={"source": present(adapter=AGENT, title=title, forked=bool(forked_at) or None, raw_record=header)},
        )
        if agent != _MAIN:
            described = as_object(dig(state, "agents", agent))
            parent = as_text(described.get("parentAgentId")) or _MAIN
            kinds = (dig(described, "labels", "profileName"), *(each.get("profileName") for each in opening))
            session.id, session.subagent = f"{top}/{agent}", True
            session.parent_session_id = top if parent == _MAIN else f"{top}/{parent}"
            session.source_agent += f"/{next(filter(None, map(as_text, kinds)), 'subagent')}"
        yield session
        yield from notices
        yield from rest
