"""Codex keeps one rollout file for each session, plain or compressed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.base import FileFormat
from agentlake_ingest.formats.codex.messages import CodexMessages
from agentlake_ingest.formats.facts import with_facts
from agentlake_ingest.formats.jsonl import opening_records, read_lines, records_of, skipped, stem_of
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT, output_text
from agentlake_ingest.formats.records import Event, Json, Session
from agentlake_ingest.formats.values import UUID, as_object, as_text, dig, parse_time, present

AGENT = "codex-cli"

_STATED_FOLDER = re.compile(r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)")
_ENVELOPES = ("session_meta", "turn_context", "response_item", "event_msg")
_SOURCE_FIELDS = ("originator", "cli_version", "model_provider", "git", "base_instructions", "instructions", "source")


class Codex(FileFormat):
    name = AGENT
    rank = 30

    def default_locations(self) -> list[Path]:
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser()
        return [home / "sessions", home / "archived_sessions"]

    def recognises(self, path: Path) -> bool:
        return any(_is_codex_record(record, path) for record in opening_records(path))

    def read(self, path: Path, limits: Limits) -> Iterator[Event]:
        return with_facts(_events(path, limits), limits)


def _is_codex_record(record: Json, path: Path) -> bool:
    if _is_bare_header(record):
        return "instructions" in record or path.name.startswith("rollout-")
    return record.get("record_type") == "state" or (record.get("type") in _ENVELOPES and "payload" in record)


def _is_bare_header(record: Json) -> bool:
    return "type" not in record and "id" in record and "timestamp" in record


def _events(path: Path, limits: Limits) -> Iterator[Event]:
    first = next(records_of(path, limits), {})
    header = first if first.get("type") == "session_meta" or _is_bare_header(first) else {}
    session = _session(path, header, limits)
    lines = read_lines(path, limits)
    if session is None:
        why = "no record of the file has a valid timestamp"
        yield from (line if isinstance(line, Notice) else skipped(path, line.physical, why) for line in lines)
        return
    yield session
    messages = CodexMessages(session, limits)
    for line in lines:
        if isinstance(line, Notice):
            yield line
        elif header:
            header = {}
        else:
            yield from messages.add(line.number, line.record)
    yield from messages.unanswered()


def _session(path: Path, header: Json, limits: Limits) -> Session | None:
    """What a damaged header fails to say is taken from the file's name and its other records."""
    meta = as_object(header.get("payload", header))
    created_at = parse_time(meta.get("timestamp"))
    if created_at is None:
        times = (parse_time(record.get("timestamp")) for record in records_of(path, limits))
        if (created_at := next((time for time in times if time is not None), None)) is None:
            return None
    named = UUID.search(stem_of(path))
    subagent = dig(meta, "source", "subagent")
    spawn = as_object(dig(subagent, "thread_spawn"))
    parents = (spawn.get("parent_thread_id"), meta.get("parent_thread_id"), meta.get("forked_from_id"))
    source = present(**{name: meta.get(name) for name in _SOURCE_FIELDS}, day_dir=_day_folder(path))
    return Session(
        id=as_text(meta.get("id")) or (named[0] if named else stem_of(path)),
        source_agent=f"{AGENT}/{as_text(subagent) or as_text(spawn.get('agent_role')) or 'subagent'}"
        if subagent
        else AGENT,
        created_at=created_at,
        project=as_text(meta.get("cwd")) or _stated_folder(path) or UNKNOWN_PROJECT,
        parent_session_id=next(filter(as_text, (*parents, dig(meta, "history_base", "thread_id"))), None),
        options={"source": {**source, "adapter": AGENT, "file_name": f"{stem_of(path)}.jsonl", "raw_record": header}},
    )


def _day_folder(path: Path) -> str | None:
    folders = path.absolute().parts[-4:-1]
    return "/".join(folders) if len(folders) == 3 and all(map(str.isdigit, folders)) else None


def _stated_folder(path: Path) -> str | None:
    """The first generation names its working folder only in the context that it gives the model."""
    for record in opening_records(path):
        if folder := as_text(dig(record, "payload", "cwd")):
            return folder
        if stated := _STATED_FOLDER.search(output_text(record.get("content"))):
            return stated[1]
    return None
