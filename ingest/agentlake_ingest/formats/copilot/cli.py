"""Copilot CLI keeps a log of events for each session, and newer releases one database of all their requests."""

import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.composing import ComposingReader, Stopped, split_exit, without_session
from agentlake_ingest.formats.copilot.cli_tally import REQUESTS, CopilotTally, is_subagents
from agentlake_ingest.formats.edits import diff_lines
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import INJECTED, UNKNOWN_PROJECT, file_part, reasoning_part, text_part
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json, Message, Part, Record, Session
from agentlake_ingest.formats.sqlite_rows import cell_json, open_beside
from agentlake_ingest.formats.values import (
    UUID,
    as_object,
    as_objects,
    as_text,
    dig,
    json_or_text,
    parse_time,
    present,
    words,
)

AGENT = "copilot-cli"

_TYPES = words("""
    abort assistant.fusion_phase_completed assistant.fusion_phase_failed assistant.message assistant.reasoning
    assistant.turn_end assistant.turn_start external_tool.completed external_tool.requested hook.end hook.start
    permission.assentDetected permission.carriedForward permission.completed permission.contextualAuthorization
    permission.messageAuthorization permission.messageAuthorizationDegraded permission.messageAuthorizationRead
    permission.requested session.auto_mode_resolved session.autopilot_objective_changed session.binary_asset
    session.canvas.recorded session.canvas.removed session.compaction_complete session.compaction_start
    session.completion_receipt session.context_changed session.context_cleared session.error session.fusion_completed
    session.fusion_resolved session.fusion_route_failed session.handoff session.info session.mode_changed
    session.mode_notice_delivered session.model_change session.model_deselected session.permission_recovery
    session.permissions_changed session.plan_changed session.remote_steerable_changed session.resume
    session.schedule_cancelled session.schedule_created session.schedule_rearmed session.session_limits_changed
    session.shutdown session.snapshot_rewind session.start session.task_complete session.title_changed
    session.truncation session.usage_checkpoint session.warning session.workspace_file_changed skill.invoked
    subagent.completed subagent.configured subagent.deselected subagent.failed subagent.selected subagent.started
    system.message system.notification tool.execution_complete tool.execution_start tool.user_requested
    tool_search.activated user.message
""")
#: The field with the words of an event that is no conversation.
_WORDS = {
    "system.notification": "content",
    "skill.invoked": "content",
    "session.compaction_complete": "summaryContent",
    "session.error": "message",
}
_STOPPED: dict[str | None, Stopped] = {"denied": "denied", "rejected": "denied", "cancelled": "cancelled"}
_HARNESS_OPENINGS = ("<skill-context", "<system_notification>", "<system_reminder>")
_FORKED = re.compile(rf"Forked from .*?({UUID.pattern})\)?(?: as |\.?$)", re.DOTALL)
_TITLE = re.compile(r"""^(name|summary): +(?![|>])["']?(.+?)["']?\s*$""", re.MULTILINE)
_REQUEST_COLUMNS = words("""
    id agent_id model initiator created_at input_tokens output_tokens cache_read_tokens cache_write_tokens
    reasoning_tokens total_nano_aiu request_multiplier duration_ms
""")
_EARLIEST = "it is from a release of Copilot CLI before November 2025, whose format is not read"


class CopilotReader(ComposingReader):
    record_types = _TYPES | {REQUESTS}

    def type_of(self, record: Record) -> object:
        return record.source.get("table") or record.data.get("type")

    def add(self, record: Record) -> Iterable[Message]:
        event, kind = record.data, as_text(self.type_of(record))
        if kind == REQUESTS:
            own_id = f"request {event.get('id')} {event.get('created_at')}"
            return self.compose(record, own_id, parse_time(event.get("created_at")), "system", [], kind)
        data, role, parts = as_object(event.get("data")), "assistant", list[Part]()
        if kind == "user.message":
            role, parts = "user", _user_parts(event, data)
        elif kind == "assistant.message":
            parts += [reasoning_part(thought)] if (thought := data.get("reasoningText")) else []
            parts += [text_part(said)] if (said := data.get("content")) else []
            parts += (self._call(each, "name") for each in as_objects(data.get("toolRequests")))
        elif kind == "assistant.reasoning" and data.get("content"):
            parts = [reasoning_part(data["content"])]
        elif kind == "tool.user_requested":
            # The user's own command is no call of the model's.
            self.tool_names[as_text(data.get("toolCallId"))] = as_text(data.get("toolName"))
            role, parts = "user", [text_part(data.get("arguments"), INJECTED)]
        elif kind == "tool.execution_start" and as_text(data.get("toolCallId")) not in self.tool_names:
            parts = [self._call(data, "toolName")]
        elif kind == "tool.execution_complete":
            parts = [self._result(data)]
        elif kind in _WORDS and (said := data.get(_WORDS[kind])):
            role, parts = "system", [text_part(said, INJECTED)]
        return self.compose(record, event.get("id"), parse_time(event.get("timestamp")), role, parts, kind)

    def _call(self, data: Json, name: str) -> Part:
        return self.call(data.get("toolCallId"), data.get(name), json_or_text(data.get("arguments"), self.limits))

    def _result(self, data: Json) -> Part:
        output = dig(data, "error", "message") or dig(data, "result", "content") or data.get("error") or ""
        exit_code = dig(data, "shellExecution", "exitCode")
        if exit_code is None and type(output) is str and output.rstrip().endswith(">"):
            exit_code = split_exit(output)[1]
        diff = as_text(dig(data, "result", "detailedContent")) or ""
        is_edit = self.tool_names.get(as_text(data.get("toolCallId"))) == "edit" and "\n@@" in diff
        return self.result(
            data.get("toolCallId"),
            output,
            failed=data.get("success") is False,
            exit_code=exit_code,
            stopped=_STOPPED.get(as_text(dig(data, "error", "code"))),
            change=(None, *diff_lines(diff)) if is_edit else None,
        )


def _user_parts(event: Json, data: Json) -> list[Part]:
    content, source = as_text(data.get("content")) or "", as_text(data.get("source")) or "user"
    files = [
        file_part(each.get("mimeType"), each.get("displayName"), None) for each in as_objects(data.get("attachments"))
    ]
    is_typed = source == "user" or source.startswith("command-")
    if (
        not is_typed
        or data.get("isAutopilotContinuation")
        or is_subagents(event)
        or content.startswith(_HARNESS_OPENINGS)
    ):
        return [text_part(content or data.get("transformedContent"), INJECTED)]
    return [text_part(content), *files] if content else files or [text_part(data.get("transformedContent"), INJECTED)]


class CopilotCli(Format):
    name = AGENT
    title = "GitHub Copilot CLI"
    places = (Place("~/.copilot/session-state", {"COPILOT_HOME": "~/.copilot"}),)
    lacks = (
        "Without `session-store.db`, usage is a total for each run, and a run that did not end has only its output."
        " A subagent's work counts in its parent's session."
    )
    unread = (
        ("history-session-state/*.json", _EARLIEST),
        ("GitHub.copilot-chat/transcripts/*.jsonl", "it repeats a chat that is read from VS Code's chatSessions"),
    )
    edited_by = "agent"
    reader = CopilotReader
    tally = CopilotTally

    def recognises(self, source: Input) -> bool:
        return any(
            each.get("type") == "session.start" and "producer" in as_object(each.get("data")) for each in source.opening
        )

    def companions(self, path: Path) -> list[Path]:
        """Not the database's log, which would have every session read again whenever any of them goes on."""
        return [path.with_name("workspace.yaml"), *_databases(path)]

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        header, rest = source.header()
        data = as_object(header.get("data"))
        session_id = as_text(data.get("sessionId"))
        created_at = parse_time(data.get("startTime")) or parse_time(header.get("timestamp"))
        if not (session_id and created_at):
            yield from without_session(rest)
            return
        session = Session(
            id=session_id,
            source_agent=AGENT,
            created_at=created_at,
            project=as_text(dig(data, "context", "cwd")) or UNKNOWN_PROJECT,
            options={"source": present(adapter=AGENT, title=_title(source), raw_record=header)},
        )
        ancestors = _ancestors(source, created_at)
        session.parent_session_id = ancestors[-1] if ancestors else None
        yield session
        requests = deque[Json]()
        try:
            for path in filter(Path.is_file, _databases(source.path)):
                copied = (row for each in ancestors for row in _requests(path, each))
                requests += (row for row in copied if (parse_time(row.get("created_at")) or 0) < created_at)
                requests += _requests(path, session_id)
        except SourceError as error:
            yield Notice(place="", message=f"the usage of its requests was not read: {error.message}")
        number = 1
        for line in rest:
            if not isinstance(line, Notice):
                number, time = line.number, parse_time(line.data.get("timestamp")) or 0
                while requests and (parse_time(requests[0].get("created_at")) or 0) <= time:
                    yield Record(number, requests.popleft(), {"table": REQUESTS})
            yield line
        yield from (Record(number, row, {"table": REQUESTS}) for row in requests)


def _ancestors(source: Input, created_at: int) -> list[str]:
    """The earliest first. A fork opens with events that are older than itself, and then says whose they are."""
    second = next(islice(source.records(), 1, None), {})
    if (parse_time(second.get("timestamp")) or created_at) >= created_at:
        return []
    notes = (as_object(each.get("data")) for each in source.records() if each.get("type") == "session.info")
    said = (as_text(note.get("message")) or "" for note in notes if note.get("infoType") == "fork")
    return [found[1] for text in said if (found := _FORKED.match(text))]


def _databases(path: Path) -> list[Path]:
    return [
        above.with_name("session-store.db") for above in path.absolute().parents[:2] if above.name == "session-state"
    ]


def _requests(path: Path, session_id: str) -> list[Json]:
    with open_beside(path) as database:
        columns = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [REQUESTS])]
        if "session_id" not in columns or not (chosen := [name for name in columns if name in _REQUEST_COLUMNS]):
            return []
        rows = database.execute(
            f"SELECT {', '.join(chosen)} FROM {REQUESTS} WHERE session_id = ? ORDER BY rowid", [session_id]
        )
        return [dict(zip(chosen, map(cell_json, row), strict=True)) for row in rows]


def _title(source: Input) -> str | None:
    """A name that the user gave comes before the summary."""
    with suppress(OSError):
        found = dict(_TITLE.findall(source.beside("workspace.yaml").head.decode(errors="replace")))
        return found.get("name") or found.get("summary")
    return None
