"""Codex keeps one rollout file for each session, plain or compressed."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.codex.messages import CodexReader
from agentlake_ingest.formats.codex.tally import CodexTally
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import skipped
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT, output_text
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Message, Session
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
        for line in source.lines():
            if isinstance(line, Notice) or not header:
                yield line
            else:
                header = {}

    def home_of(self, record: Json, before: Json) -> str | None:
        """A fork's header is followed at once by those of its ancestors."""
        if record.get("type") == "session_meta":
            own = as_text(dig(record, "payload", "id")) if parse_time(record.get("timestamp")) else None
            return f"rollout-{own}.jsonl" if own and own != dig(before, "payload", "forked_from_id") else None
        return f"rollout-{record['id']}.jsonl" if _is_bare_header(record) and "instructions" in record else None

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
    parents = (spawn.get("parent_thread_id"), meta.get("parent_thread_id"), meta.get("forked_from_id"))
    source = present(**{name: meta.get(name) for name in _SOURCE_FIELDS}, day_dir=_day_folder(file.path))
    return Session(
        id=as_text(meta.get("id")) or (named[0] if named else file.stem),
        source_agent=f"{AGENT}/{as_text(subagent) or as_text(spawn.get('agent_role')) or 'subagent'}"
        if subagent
        else AGENT,
        subagent=bool(subagent),
        created_at=created_at,
        project=as_text(meta.get("cwd")) or _stated_folder(file) or UNKNOWN_PROJECT,
        parent_session_id=next(filter(as_text, (*parents, dig(meta, "history_base", "thread_id"))), None),
        options={"source": {**source, "adapter": AGENT, "file_name": f"{file.stem}.jsonl", "raw_record": header}},
    )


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
