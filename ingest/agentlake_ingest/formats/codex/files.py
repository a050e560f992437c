"""Codex keeps a rollout file for each session, plain or compressed, and begins another when turns are undone."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.codex.lineage import spawner_of
from agentlake_ingest.formats.codex.messages import CodexReader
from agentlake_ingest.formats.codex.tally import CodexTally
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import skipped
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT, output_text
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Message, Record, Session
from agentlake_ingest.formats.tally import raw_record
from agentlake_ingest.formats.values import UUID, as_object, as_text, dig, parse_time, present

AGENT = "codex-cli"

_STATED_FOLDER = re.compile(r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)")
_NUMBER = re.compile(r":(\d{6,})(?::raw)?(?:~\d+)?$")
_ENVELOPES = ("session_meta", "turn_context", "response_item", "event_msg")
_SOURCE_FIELDS = ("originator", "cli_version", "model_provider", "git", "base_instructions", "instructions", "source")


class Codex(Format):
    name = AGENT
    title = "Codex"
    places = tuple(Place(f"~/.codex/{name}", {"CODEX_HOME": "~/.codex"}) for name in ("sessions", "archived_sessions"))
    lacks = "A change of git branch during a session."
    version = 2
    resumable = True
    reader = CodexReader
    tally = CodexTally

    def recognises(self, source: Input) -> bool:
        return any(_is_codex_record(record, source.path) for record in source.opening)

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        first = next(source.records(), {})
        header = first if first.get("type") == "session_meta" or _is_bare_header(first) else {}
        session = _session(source, header)
        if session is None:
            why = "no record of the file has a valid timestamp"
            yield from (line if isinstance(line, Notice) else skipped(line.line, why) for line in source.lines())
            return
        yield session
        segment = _segment(session)
        if source.bookmark and source.bookmark.number:
            header = {}
        for line in source.lines():
            if isinstance(line, Record) and header:
                header = {}
                continue
            if isinstance(line, Record) and segment:
                line.source["segment"] = segment
            yield line

    def home_of(self, record: Json, before: Json) -> str | None:
        """A fork's header is followed at once by those of its ancestors."""
        if record.get("type") == "session_meta":
            own = as_text(dig(record, "payload", "id")) if parse_time(record.get("timestamp")) else None
            return f"rollout-{own}.jsonl" if own and own != dig(before, "payload", "forked_from_id") else None
        return f"rollout-{record['id']}.jsonl" if _is_bare_header(record) and "instructions" in record else None

    def revised(self, stored: Session) -> Session:
        return replace(stored, parent_session_id=_parent(stored))

    def number_of(self, stored: Message) -> int | None:
        found = _NUMBER.search(stored.id)
        return int(found[1]) if found else None


def _is_codex_record(record: Json, path: Path) -> bool:
    if _is_bare_header(record):
        return "instructions" in record or path.name.startswith("rollout-")
    return record.get("record_type") == "state" or (record.get("type") in _ENVELOPES and "payload" in record)


def _is_bare_header(record: Json) -> bool:
    return "type" not in record and "id" in record and "timestamp" in record


def _session(file: Input, header: Json) -> Session | None:
    """What a damaged header fails to say is taken from the file's name and its other records."""
    meta = as_object(header.get("payload", header))
    created_at = parse_time(meta.get("timestamp"))
    if created_at is None:
        times = (parse_time(record.get("timestamp")) for record in file.records())
        if (created_at := next((time for time in times if time is not None), None)) is None:
            return None
    named = UUID.search(file.stem)
    subagent = dig(meta, "source", "subagent")
    spawn = as_object(dig(subagent, "thread_spawn"))
    source = present(**{name: meta.get(name) for name in _SOURCE_FIELDS}, day_dir=_day_folder(file.path))
    session = Session(
        id=as_text(meta.get("id")) or (named[0] if named else file.stem),
        source_agent=f"{AGENT}/{as_text(subagent) or as_text(spawn.get('agent_role')) or 'subagent'}"
        if subagent
        else AGENT,
        subagent=bool(subagent),
        created_at=created_at,
        project=as_text(meta.get("cwd")) or _stated_folder(file) or UNKNOWN_PROJECT,
        options={"source": {**source, "adapter": AGENT, "file_name": f"{file.stem}.jsonl", "raw_record": header}},
    )
    return replace(session, parent_session_id=_parent(session))


def _segment(session: Session) -> str | None:
    """Names a later file of a session, which is ``rollout-TIME-SESSION_SEGMENT.jsonl`` unless it was renamed."""
    name = as_text(dig(session.options, "source", "file_name")) or ""
    if named := UUID.match(name.partition(f"{session.id}_")[2]):
        return named[0]
    goes_on = dig(raw_record(session), "payload", "history_base", "thread_id") == session.id
    return f"at-{session.created_at // 1000}" if goes_on else None


def _parent(session: Session) -> str | None:
    """The history that a later file builds on is its own session's."""
    header = raw_record(session)
    meta = as_object(header.get("payload", header))
    base = None if _segment(session) else dig(meta, "history_base", "thread_id")
    parents = (spawner_of(meta), meta.get("forked_from_id"), base)
    return next(filter(as_text, parents), None) if header else session.parent_session_id


def _day_folder(path: Path) -> str | None:
    folders = path.absolute().parts[-4:-1]
    return "/".join(folders) if len(folders) == 3 and all(map(str.isdigit, folders)) else None


def _stated_folder(source: Input) -> str | None:
    """The first generation names its working folder only in the context that it gives the model."""
    for record in source.opening:
        if folder := as_text(dig(record, "payload", "cwd")):
            return folder
        if stated := _STATED_FOLDER.search(output_text(record.get("content"))):
            return stated[1]
    return None
