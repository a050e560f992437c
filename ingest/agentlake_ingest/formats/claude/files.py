"""Claude Code keeps one file for each session, and one for each subagent."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.claude.messages import is_preview
from agentlake_ingest.formats.claude.reader import ClaudeReader
from agentlake_ingest.formats.claude.tally import ClaudeTally
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.jsonl import skipped
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import UNKNOWN_PROJECT, output_text
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Record, Session
from agentlake_ingest.formats.spills import is_plain_name, read_spilled
from agentlake_ingest.formats.values import (
    UUID,
    UnreadableError,
    as_list,
    as_object,
    as_text,
    dig,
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
_SAVED_TO = re.compile(r"[Ff]ull output saved to: ([^\n]+)")
_SPILLS = "tool-results"
_DESKTOP_SESSIONS = "Claude/local-agent-mode-sessions"


class ClaudeCode(Format):
    name = AGENT
    title = "Claude Code"
    places = (
        *(Place(f"{home}/projects", {"CLAUDE_CONFIG_DIR": home}) for home in ("~/.claude", "~/.config/claude")),
        Place(f"<config>/{_DESKTOP_SESSIONS}"),
        Place(f"%LOCALAPPDATA%/Packages/Claude_*/LocalCache/Roaming/{_DESKTOP_SESSIONS}", systems=("Windows",)),
    )
    lacks = "Reasoning tokens, which are inside the output, side requests such as a title's, and the git remote."
    version = 2
    unread = (("local_*/audit.jsonl", "it is the desktop app's log of a session, which has a transcript too"),)
    resumable = True
    reader = ClaudeReader
    tally = ClaudeTally

    def recognises(self, source: Input) -> bool:
        is_qwen = any("systemPayload" in each or "parts" in as_object(each.get("message")) for each in source.opening)
        return source.stem != "journal" and not is_qwen and any(map(_is_claude_record, source.opening))

    def companions(self, path: Path) -> list[Path]:
        if path.name.startswith("agent-"):
            return [_meta(Input(path, Limits())).path, _home(path) / _SPILLS]
        return [path.parent / path.name.partition(".")[0] / _SPILLS]

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        opening = _first_values(source)
        if "timestamp" not in opening:
            yield from _without_session(source)
            return
        meta, notices = _read_meta(source)
        yield _session(source, opening, meta)
        yield from notices
        for line in source.lines():
            if isinstance(line, Record) and line.data.get("type") == "user":
                yield from _add_spilled(source, line)
            yield line

    def home_of(self, record: Json, before: Json) -> str | None:
        session_id, agent_id = as_text(record.get("sessionId")), as_text(record.get("agentId"))
        if session_id and "type" in record:
            return f"{session_id}/subagents/agent-{agent_id}.jsonl" if agent_id else f"{session_id}.jsonl"
        return "" if _is_claude_record(record) else None


def _is_claude_record(record: Json) -> bool:
    kind = record.get("type")
    if kind in ("user", "assistant") and type(record.get("message")) is dict:
        return "sessionId" in record or "uuid" in record
    return "type" in record and (not _OWN_FIELDS.isdisjoint(record) or (kind in _BOOKKEEPING and "sessionId" in record))


def _home(path: Path) -> Path:
    """The folder with what lies beside a transcript. A subagent shares its parent's."""
    above = path.parts[-2:-5:-1]
    return path.parents[above.index("subagents") + 1] if "subagents" in above else path.parent


def _add_spilled(source: Input, record: Record) -> Iterator[Notice]:
    """Gives the record the whole of each result that it only previews."""
    for block in as_list(dig(record.data, "message", "content")):
        if not (is_preview(dig(block, "content")) and (call_id := as_text(block.get("tool_use_id")))):
            continue
        stated = _SAVED_TO.search(output_text(block["content"]))
        path = stated[1].strip() if stated else as_text(dig(record.data, "toolUseResult", "persistedOutputPath"))
        home, owner = _home(source.path), as_text(record.data.get("sessionId")) or source.stem
        if not path or not is_plain_name(owner):
            continue
        try:
            below = f"{owner}/{_SPILLS}" if home == source.path.parent else _SPILLS
            if (text := read_spilled(home, below, path, source.limits)) is not None:
                record.source.setdefault("spilled", {})[call_id] = text
        except UnreadableError as error:
            yield Notice(place="", line=record.line, message=str(error))


def _first_values(source: Input) -> dict[str, str]:
    """The first value of each field that describes the session. Bookkeeping records lack most of them."""
    found: dict[str, str] = {}
    for record in source.records():
        for name in ("sessionId", "agentId", "cwd", "version", "timestamp"):
            if (value := as_text(record.get(name))) and (name != "timestamp" or parse_time(value) is not None):
                found.setdefault(name, value)
        if found.keys() >= {"sessionId", "cwd", "timestamp"}:
            break
    return found


def _without_session(source: Input) -> Iterator[Notice]:
    """Files that hold only titles and the like are common, and not worth a word."""
    for line in source.lines():
        if isinstance(line, Notice):
            yield line
        elif "message" in line.data:
            yield skipped(line.line, "no record of the file has a valid timestamp")


def _session(file: Input, opening: dict[str, str], meta: Json | None) -> Session:
    path, stem, stated_id = file.path, file.stem, opening.get("sessionId")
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
        session.subagent = True
        session.source_agent = f"{AGENT}/{as_text((meta or {}).get('agentType')) or 'subagent'}"
        session.options["subagent"] = present(hash=name.removeprefix("agent-"), raw_session_id=stated_id, meta=meta)
    elif stem != session.id and _has_own_records(file):
        # Some releases open a resumed session with the earlier one's records, still under the earlier id.
        session.id, session.parent_session_id = stem, session.id
    return session


def _has_own_records(source: Input) -> bool:
    stem = source.stem
    return bool(UUID.fullmatch(stem)) and any(record.get("sessionId") == stem for record in source.records())


def _meta(source: Input) -> Input:
    return source.beside(f"{source.stem}.meta.json")


def _read_meta(source: Input) -> tuple[Json | None, list[Notice]]:
    meta = _meta(source)
    if not source.path.name.startswith("agent-") or not meta.path.exists():
        return None, []
    try:
        if type(meta.document) is not dict:
            raise UnreadableError("not a JSON object")
        return meta.document, []
    except (OSError, UnreadableError) as error:
        return None, [Notice(place="", message=f"{path_text(meta.path.name)} was not read: {error}")]
