"""Claude Code keeps one file for each session, and one for each subagent."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.base import FileFormat
from agentlake_ingest.formats.claude.messages import ClaudeMessages
from agentlake_ingest.formats.facts import with_facts
from agentlake_ingest.formats.jsonl import opening_records, read_lines, records_of, skipped, stem_of
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT
from agentlake_ingest.formats.records import Event, Json, Session
from agentlake_ingest.formats.values import (
    UUID,
    UnreadableError,
    as_text,
    parse_object,
    parse_time,
    path_text,
    present,
)

AGENT = "claude-code"

_BELOW_SUBAGENTS = re.compile(r"(?:([^/]+)/)?([^/]+)/subagents/((?:workflows/[^/]+/)?)[^/]+$")
#: Fields that no other program's records have, and the types of record that can open a file without them.
_OWN_FIELDS = frozenset({"parentUuid", "leafUuid", "isSnapshotUpdate"})
_BOOKKEEPING = (
    "queue-operation",
    "permission-mode",
    "ai-title",
    "custom-title",
    "agent-name",
    "last-prompt",
    "pr-link",
)
_SOURCE_FIELDS = (
    ("parent_uuid", "parentUuid"),
    ("is_sidechain", "isSidechain"),
    ("user_type", "userType"),
    ("entrypoint", "entrypoint"),
    ("cwd", "cwd"),
    ("version", "version"),
    ("git_branch", "gitBranch"),
    ("request_id", "requestId"),
    ("raw_type", "type"),
)


class ClaudeCode(FileFormat):
    name = AGENT
    rank = 30

    def default_locations(self) -> list[Path]:
        if chosen := os.environ.get("CLAUDE_CONFIG_DIR"):
            return [Path(chosen).expanduser() / "projects"]
        config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        return [Path.home() / ".claude" / "projects", config / "claude" / "projects"]

    def recognises(self, path: Path) -> bool:
        return path.name != "journal.jsonl" and any(map(_is_claude_record, opening_records(path)))

    def companions(self, path: Path) -> list[Path]:
        return [_meta_path(path)] if path.name.startswith("agent-") else []

    def read(self, path: Path, limits: Limits) -> Iterator[Event]:
        return with_facts(_events(path, limits), limits)


def _is_claude_record(record: Json) -> bool:
    kind = record.get("type")
    if kind in ("user", "assistant") and type(record.get("message")) is dict:
        return "sessionId" in record or "uuid" in record
    return "type" in record and (not _OWN_FIELDS.isdisjoint(record) or (kind in _BOOKKEEPING and "sessionId" in record))


def _events(path: Path, limits: Limits) -> Iterator[Event]:
    opening = _first_values(path, limits)
    if "timestamp" not in opening:
        yield from _without_session(path, limits)
        return
    meta, notices = _read_meta(path, limits)
    session = _session(path, opening, meta, limits)
    yield session
    yield from notices
    messages = ClaudeMessages()
    for line in read_lines(path, limits):
        if isinstance(line, Notice):
            yield line
            continue
        number, _, record = line
        source = {name: value for name, field in _SOURCE_FIELDS if (value := record.get(field)) is not None}
        source["line"] = number
        timestamp = parse_time(record.get("timestamp")) or session.created_at
        if message := messages.message(record, f"{session.id}:{number}", timestamp, source):
            yield message


def _first_values(path: Path, limits: Limits) -> dict[str, str]:
    """The first value of each field that describes the session. Bookkeeping records lack most of them."""
    found: dict[str, str] = {}
    for record in records_of(path, limits):
        for name in ("sessionId", "agentId", "cwd", "version", "timestamp"):
            if (value := as_text(record.get(name))) and (name != "timestamp" or parse_time(value) is not None):
                found.setdefault(name, value)
        if found.keys() >= {"sessionId", "cwd", "timestamp"}:
            break
    return found


def _without_session(path: Path, limits: Limits) -> Iterator[Notice]:
    """Files that hold only titles and the like are common, and not worth a word."""
    for line in read_lines(path, limits):
        if isinstance(line, Notice):
            yield line
        elif "message" in line.record:
            yield skipped(path, line.physical, "no record of the file has a valid timestamp")


def _session(path: Path, opening: dict[str, str], meta: Json | None, limits: Limits) -> Session:
    stem, stated_id = stem_of(path), opening.get("sessionId")
    nested = _BELOW_SUBAGENTS.search(path_text(path.absolute().as_posix()))
    folder = (nested[1] if nested else path_text(path.absolute().parent.name)) or ""
    source = present(
        adapter=AGENT, version=opening.get("version"), project_dir=folder, workspace_path=opening.get("cwd")
    )
    session = Session(
        id=stated_id or stem,
        source_agent=AGENT,
        created_at=parse_time(opening["timestamp"]) or 0,
        project=opening.get("cwd") or folder.replace("-", "/") or UNKNOWN_PROJECT,
        options={"source": source},
    )
    if stem != stated_id and (nested or "agentId" in opening or (stated_id and stem.startswith("agent-"))):
        # A subagent's records carry its parent's session id.
        name = stem if stem.startswith("agent-") or "agentId" not in opening else f"agent-{opening['agentId']}"
        parent = nested[2] if nested and (UUID.fullmatch(nested[2]) or not stated_id) else session.id
        session.id, session.parent_session_id = f"{parent}/{nested[3] if nested else ''}{name}", parent
        session.source_agent = f"{AGENT}/{as_text((meta or {}).get('agentType')) or 'subagent'}"
        session.options["subagent"] = present(hash=name.removeprefix("agent-"), raw_session_id=stated_id, meta=meta)
    elif stem != session.id and _has_records_of(stem, path, limits):
        # Some releases open a resumed session with the earlier one's records, still under the earlier id.
        session.id, session.parent_session_id = stem, session.id
    return session


def _has_records_of(stem: str, path: Path, limits: Limits) -> bool:
    return bool(UUID.fullmatch(stem)) and any(record.get("sessionId") == stem for record in records_of(path, limits))


def _meta_path(path: Path) -> Path:
    return path.with_name(f"{stem_of(path)}.meta.json")


def _read_meta(path: Path, limits: Limits) -> tuple[Json | None, list[Notice]]:
    meta_path = _meta_path(path)
    if not path.name.startswith("agent-") or not meta_path.exists():
        return None, []
    try:
        return parse_object(meta_path.read_text("utf-8-sig", errors="replace"), limits), []
    except (OSError, UnreadableError) as error:
        return None, [skipped(meta_path, None, str(error))]
