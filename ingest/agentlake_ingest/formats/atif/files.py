"""Finds the sessions of ATIF files. Ids and times are optional, and Harbor spreads one run over several files."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.atif.steps import AtifReader, AtifTally, references
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import skipped
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.tally import key_of
from agentlake_ingest.formats.values import (
    RANDOM_ID,
    UnreadableError,
    as_list,
    as_object,
    as_text,
    dig,
    parse_time,
    path_text,
)

NAME = "atif"

_MARK = re.compile(rb'"schema_version"\s*:\s*"ATIF-v')
#: Harbor's names for the files of one run. No reference is followed to any other file.
_FIRST, _RUN = "trajectory.json", "trajectory.*json"
_DATED_ID = re.compile(r"\d{8}.{6}")


class Links(NamedTuple):
    """The names of the files that a trajectory refers to."""

    continuation: str | None = None
    subagents: frozenset[str] = frozenset()


class Atif(Format):
    name = NAME
    title = "ATIF trajectories"
    lacks = "Failures, times and the project, unless the program that wrote the file adds them."
    rank = 5
    patterns = ("*.json", "*.jsonl", "*.ndjson")
    many_sessions = True
    edited_by = "agent"
    reader = AtifReader
    tally = AtifTally

    def recognises(self, source: Input) -> bool:
        """With sorted keys, the agent's tools may fill the head."""
        return source.holds(re.compile(b'"agent"') if source.path.match(_RUN) else _MARK, _is_trajectory)

    def companions(self, path: Path) -> list[Path]:
        return sorted(path.parent.glob(_RUN)) if path.match(_RUN) and path.with_name(_FIRST).exists() else []

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        run = _Run(source, self.companions(source.path))
        for line in source.documents(_is_trajectory):
            if isinstance(line, Notice):
                yield line
            elif _is_trajectory(line.data):
                yield from run.events(line.data)
            else:
                yield skipped(line.line, "not an ATIF trajectory")


class _Run:
    """A file with those beside it. The first of a session also gives its continuations, to have them in order."""

    def __init__(self, source: Input, files: list[Path]) -> None:
        self.source = source
        self.links = {path.name: _links(path, source.limits, path.stat().st_ctime_ns) for path in files}

    def events(self, trajectory: Json) -> Iterator[Event]:
        name, seen = self.source.path.name, {self.source.path.name}
        session, is_first = self._session_of(name, trajectory, seen), not self._before(name)
        while True:
            yield from self._segment(session, trajectory, name)
            if not (following := _file_name(trajectory.get("continued_trajectory_ref"))) or following in seen:
                return
            if not is_first or following not in self.links or not (trajectory := self._load(name := following)):
                return
            seen.add(following)

    def _segment(self, session: Session, trajectory: Json, name: str) -> Iterator[Event]:
        yield session
        steps = [step if type(step) is dict else {"step": step} for step in as_list(trajectory.get("steps"))]
        # Each file of a session numbers its steps from 1.
        segment = key_of(steps[:1], dig(trajectory, "agent", "extra", "continuation_index"))[:6]
        yield from (Record(number, step, {"segment": segment}) for number, step in enumerate(steps, 1))
        links = _links_of(trajectory)
        for absent in sorted({links.continuation or name, *links.subagents} - self.links.keys() - {name}):
            if name in self.links and Path(absent).match(_RUN):
                yield Notice(place="", message=f"{absent}, to which it refers, is missing")
        for number, child in enumerate(map(as_object, as_list(trajectory.get("subagent_trajectories"))), 1):
            yield from self._segment(self._session(child, f"{segment}-{number}", session), child, name)

    def _before(self, name: str) -> str | None:
        return next((other for other, links in self.links.items() if links.continuation == name != other), None)

    def _session_of(self, name: str, trajectory: Json, seen: set[str]) -> Session:
        earlier = self._before(name)
        other = earlier or next((other for other, links in self.links.items() if name in links.subagents), None)
        if other is None or other in seen:
            return self._session(trajectory, name)
        found = self._session_of(other, self._load(other), seen | {other})
        return found if earlier else self._session(trajectory, path_text(name).removesuffix(".json"), found)

    def _load(self, name: str) -> Json:
        return _trajectory_in(self.source.beside(name))

    def _session(self, trajectory: Json, place: str, parent: Session | None = None) -> Session:
        steps, agent = list(map(as_object, as_list(trajectory.get("steps")))), as_object(trajectory.get("agent"))
        about = {**as_object(agent.get("extra")), **as_object(trajectory.get("extra"))}
        name, _, kind = (as_text(agent.get("name")) or NAME).partition("/")
        subagent = bool(parent) or about.get("kind") == "subagent"
        if subagent:
            brand = parent.source_agent.partition("/")[0] if parent else name
            name = f"{brand}/{kind or (name if name != brand else 'subagent')}"
        times = (parse_time(step.get("timestamp")) for step in steps if not step.get("is_copied_context"))
        folders = (about.get("cwd"), *as_list(about.get("cwds")), *(dig(step, "extra", "cwd") for step in steps))
        header = {key: value for key, value in trajectory.items() if key not in ("steps", "subagent_trajectories")}
        return Session(
            id=self._id(trajectory, steps, place, parent),
            source_agent=name,
            created_at=next(filter(None, times), None) or (parent.created_at if parent else self._modified(place)),
            project=next(filter(as_text, folders), None) or (parent.project if parent else UNKNOWN_PROJECT),
            parent_session_id=parent.id if parent else as_text(dig(trajectory, "extra", "parent_session_id")),
            subagent=subagent,
            options={"source": {"adapter": NAME, "raw_record": header}},
        )

    def _id(self, trajectory: Json, steps: list[Json], place: str, parent: Session | None) -> str:
        """An id such as ``run-1`` may be any trial's, so the way in which the session begins is added to it."""
        own = as_text(trajectory.get("trajectory_id"))
        stated = own or as_text(trajectory.get("session_id")) or ""
        exported = own == trajectory.get("session_id") and dig(trajectory, "extra", "kind")
        is_unique = stated and (exported or RANDOM_ID.search(stated) or _DATED_ID.search(stated))
        if parent:
            shared = parent.id.startswith(stated) or f"{stated}/" in parent.id
            return stated if is_unique and not shared else f"{parent.id}/{own or place}"
        if is_unique:
            return stated
        answer = next((at for at, step in enumerate(steps) if step.get("source") == "agent"), len(steps))
        opening = [{**step, "observation": None} for step in steps[: answer + 1]]
        folders = self.source.path.absolute().parts[-3:-1]
        where = [path_text(each) for each in (*folders, place)] if not stated else None
        return f"{stated or NAME}-{key_of(opening, trajectory.get('session_id'), where)[:8]}"

    def _modified(self, name: str) -> int:
        return max(self.source.beside(name).path.stat().st_mtime_ns // 1000, 0)


def _is_trajectory(record: Json) -> bool:
    return (as_text(record.get("schema_version")) or "").startswith("ATIF-v")


def _trajectory_in(source: Input) -> Json:
    """A damaged file is reported when its own turn comes."""
    try:
        return as_object(source.document) if _is_trajectory(as_object(source.document)) else {}
    except (OSError, SourceError, UnreadableError):
        return {}


@lru_cache(256)
def _links(path: Path, limits: Limits, changed_at: int) -> Links:
    return _links_of(_trajectory_in(Input(path, limits)))


def _links_of(trajectory: Json) -> Links:
    paths = (each.get("trajectory_path") for step in as_list(trajectory.get("steps")) for each in references(step))
    return Links(
        _file_name(trajectory.get("continued_trajectory_ref")), frozenset(filter(None, map(_file_name, paths)))
    )


def _file_name(path: object) -> str | None:
    return PureWindowsPath(as_text(path) or "").name or None
