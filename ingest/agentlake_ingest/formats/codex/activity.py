"""Codex's prompts, events and edits. A fork replays them, and a long command prints in later calls."""

from itertools import compress

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import Activity, Call, resolved, text_of
from agentlake_ingest.formats.codex.lineage import Lineage
from agentlake_ingest.formats.codex.messages import REQUEST, typed_parts
from agentlake_ingest.formats.codex.outputs import read_output
from agentlake_ingest.formats.edits import Edit, diff_lines, line_count, patch_edits
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import Json, Message, Part, Session, ToolUse
from agentlake_ingest.formats.tally import raw_record
from agentlake_ingest.formats.values import as_object, as_text, dig, json_text

#: Where a compaction has its summary, and a voice call what was said.
_WORDS = {"compacted": "message", "realtime_item": "text"}
_PATCHED = "Success. Updated the following files"


class CodexActivity(Activity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        header = raw_record(session)
        meta = as_object(header.get("payload", header))
        self.lineage = Lineage(session.id, meta)
        self.remote, self.branch = as_text(dig(meta, "git", "repository_url")), as_text(dig(meta, "git", "branch"))
        self._id = session.id
        self._turn_failed = False
        self._goal: str | None = None
        #: The watched calls whose commands are still running, by process, and by the id of each poll.
        self._running: dict[str, Call] = {}
        self._polls: dict[str, Call] = {}

    def origin(self, message: Message) -> str:
        """A replay may leave records out, so those of a turn go together. The first stands for what precedes them."""
        self.lineage.reach(raw_record(message).get("ordinal"))
        if message.role == "system":
            kind, payload = kind_and_payload(message)
            if kind == "task_started":
                self.lineage.start_turn(payload.get("turn_id"))
            elif kind == "session_meta":
                self.lineage.add_meta(payload)
        self.copied = self.lineage.replaying
        return self.lineage.stretch if self.copied or self.messages > 1 else self._id

    def observe(self, message: Message) -> None:
        if message.role != "system":
            return
        kind, payload = kind_and_payload(message)
        if kind == "turn_context":
            self.folder = as_text(payload.get("cwd")) or self.folder
            self.use_model(message, None if self.copied else as_text(payload.get("model")))
        elif kind == "task_started":
            self._turn_failed = False
        elif kind == "compacted":
            self.event(message, "compaction")
        elif kind == "turn_aborted" and payload.get("reason") == "interrupted":
            self.event(message, "interruption")
        elif kind == "error" or kind == "stream_error":
            self._fail(message, payload)
        elif kind == "task_complete" and payload.get("error") and not self._turn_failed:
            self._fail(message, as_object(payload["error"]) or {"message": payload["error"]})
        elif kind == "thread_name_updated" and not self.copied:
            self.title = as_text(payload.get("thread_name")) or self.title
        elif kind == "patch_apply_end" and payload.get("success") is not False:
            self._record_changes(payload.get("call_id"), payload)
        elif kind == "item_completed" and (item := as_object(payload.get("item"))).get("type") == "FileChange":
            if item.get("status") not in ("failed", "declined"):
                self._record_changes(item.get("id"), item)
        elif kind == "exec_command_end" and (call := self.calls.get(as_text(payload.get("call_id")) or "")):
            # A command that is never polled again prints only here.
            call.output = f"{as_text(payload.get('aggregated_output')) or ''}\n{call.output}"

    def prompt(self, message: Message) -> str | None:
        if message.role != "user":
            return None
        typed = compress(message.parts, typed_parts(message.parts, kind_and_payload(message)[1]))
        own = list(filter(None, map(text_of, typed)))
        if not own and all(part.type == "text" for part in message.parts):
            return None
        text, *request = REQUEST.split("\n".join(own), maxsplit=1)
        return request[0].strip() if request else text

    def injected(self, message: Message) -> list[str]:
        if message.parts:
            return super().injected(message)
        kind, payload = kind_and_payload(message)
        if kind == "inter_agent_communication" or (kind == "response_item" and payload.get("type") == "agent_message"):
            return [output_text(payload.get("content"))]
        if kind == "thread_goal_updated" and (goal := as_text(dig(payload, "goal", "objective"))) != self._goal:
            self._goal = goal
            return [goal or ""]
        if kind == "item_completed" and dig(payload, "item", "type") == "Plan":
            return [as_text(payload["item"].get("text")) or ""]
        return [as_text(payload.get(_WORDS[kind])) or ""] if type(kind) is str and kind in _WORDS else []

    def may_edit(self, use: ToolUse) -> bool:
        """Early releases patch through the shell tool, and late ones from a script."""
        return use.tool_name in ("apply_patch", "exec") or "*** Begin Patch" in (use.command or "")

    def edits(self, call: Call) -> list[Edit]:
        params = call.part.variant.get("params")
        patch = as_text(params) or as_text(dig(params, "input")) or call.use.command or ""
        found = patch_edits(patch) if _PATCHED in call.output else []
        return [edit._replace(path=resolved(edit.path, call.folder)) for edit in found]

    def watch(self, use: ToolUse, part: Part) -> None:
        if use.tool_name != "write_stdin":
            super().watch(use, part)
        elif use.call_id and (call := self._running.get(str(dig(part.variant, "params", "session_id")))):
            self._polls[use.call_id] = call

    def hear(self, message: Message, result: Part, *, awaited: bool) -> None:
        if call := self._polls.pop(result.call_id or "", None):
            call.output += self.printed(call, result)
        super().hear(message, result, awaited=awaited)

    def printed(self, call: Call, result: Part) -> str:
        output = read_output(result.variant.get("result"), self.limits)
        call.unsuccessful = output.failed or output.process is not None
        self._running = {process: each for process, each in self._running.items() if each is not call}
        if output.process:
            self._running[output.process] = call
        return output.text

    def _fail(self, message: Message, error: Json) -> None:
        self._turn_failed, info = True, error.get("codex_error_info")
        self.api_error(message, json_text(info) if type(info) is dict else info, error.get("message"))

    def _record_changes(self, call_id: object, event: Json) -> None:
        """A script's patch has an id of its own, and goes to the latest script that spells out a patch."""
        scripts = [
            call
            for call in self.calls.values()
            if "apply_patch" in (as_text(dig(call.part.variant, "params", "script")) or "")
        ]
        if call := self.calls.get(as_text(call_id) or "") or (scripts[-1] if scripts else None):
            edits = (_edit(path, as_object(change)) for path, change in as_object(event.get("changes")).items())
            resolved_edits = [edit._replace(path=resolved(edit.path, call.folder)) for edit in edits]
            # One patch may be told of by both kinds of event.
            if call.recorded[-len(resolved_edits) :] != resolved_edits:
                call.recorded += resolved_edits


def kind_and_payload(message: Message) -> tuple[object, Json]:
    record = raw_record(message)
    payload = as_object(record.get("payload"))
    return payload.get("type") if record.get("type") == "event_msg" else record.get("type"), payload


def _edit(path: str, change: Json) -> Edit:
    content, diff, moved = change.get("content"), change.get("unified_diff"), as_text(change.get("move_path"))
    lines = line_count(content) if type(content) is str else None
    if change.get("type") == "add":
        return Edit(path, "add", lines, 0)
    if change.get("type") == "delete":
        return Edit(path, "delete", 0, lines)
    return Edit(moved or path, "move" if moved else "update", *(diff_lines(diff) if type(diff) is str else ()))
