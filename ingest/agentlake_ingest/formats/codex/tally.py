"""How Codex's calls ended. An event may know more than the result, and a long command ends in a later call."""

from collections.abc import Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.codex.activity import CodexActivity, kind_and_payload
from agentlake_ingest.formats.codex.outputs import read_output, runs_of
from agentlake_ingest.formats.codex.usage import CodexUsage
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import Fact, Json, Message, Part, Session, ToolUse
from agentlake_ingest.formats.signatures import tests_failed
from agentlake_ingest.formats.tally import Ending, Tally, command_of, failure, mcp_server_of, raw_record
from agentlake_ingest.formats.values import as_count, as_int, as_object, as_text, dig

#: The events, and the items, that say how a call ended.
_ENDS = ("exec_command_end", "mcp_tool_call_end", "patch_apply_end", "dynamic_tool_call_response")
_ITEMS = ("CommandExecution", "McpToolCall", "FileChange", "DynamicToolCall")


class CodexTally(Tally):
    activity_type = CodexActivity
    activity: CodexActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._lineage = self.activity.lineage
        self._usage = CodexUsage(self._lineage, as_object(raw_record(session).get("payload")))
        #: How calls ended, where an event or a script's run says so, by call id.
        self._exits: dict[str, Ending] = {}
        #: The calls whose commands are still running, by process, and the process that each poll is for.
        self._running: dict[str, tuple[ToolUse, Ending]] = {}
        self._polls: dict[str, str] = {}

    def observe(self, message: Message) -> None:
        if message.role != "system":
            self._usage.inherits_total &= message.role != "assistant"
            return
        kind, payload = kind_and_payload(message)
        for usage in self._usage.add(message, kind, payload):
            self.count(usage)
        if kind in _ENDS:
            self._note_end(payload.get("call_id"), payload, message.timestamp)
        elif kind == "item_completed" and dig(payload, "item", "type") in _ITEMS:
            self._note_end(payload["item"].get("id"), payload["item"], message.timestamp)

    def circumstances(self, message: Message, part: Part) -> object:
        # A replay has new timestamps.
        params = part.variant.get("params")
        return self._lineage.scope, dig(params, "script") or params

    def call(self, message: Message, part: Part) -> ToolUse:
        use, params = super().call(message, part), part.variant.get("params")
        use.echo = self._lineage.replaying
        use.mcp_server = use.mcp_server or mcp_server_of(as_text(dig(raw_record(message), "payload", "namespace")))
        if use.call_id and (runs := runs_of(params)):
            codes = [code for run in runs if (code := as_int(run.get("exit_code"))) is not None]
            use.command = "\n".join(filter(None, map(command_of, runs))) or None
            self._exits[use.call_id] = Ending("ok", None, max(codes, key=bool, default=None))
        elif use.call_id and use.tool_name == "write_stdin":
            process = self._polls[use.call_id] = str(dig(params, "session_id"))
            if process in self._running:
                use.command = self._running[process][0].command
        return use

    def failed_tests(self, command: str, result: Part) -> bool:
        return tests_failed(command, read_output(result.variant.get("result"), self.limits).text)

    def ending(self, message: Message, part: Part) -> Ending | None:
        call_id = part.call_id or ""
        output = read_output(part.variant.get("result"), self.limits)
        polled = self._polls.pop(call_id, None)
        if output.process and polled is None:
            self._stop_waiting(output.process)
            if use := self.open.get(call_id):
                self._running[output.process] = (use, Ending("ok", None, duration_ms=output.duration_ms))
                return None
        if polled in self._running and output.exit_code is not None:
            # The poll that saw the end reports it, and one failure must not count twice.
            first = self._running[polled][0]
            if poll := self.open.get(call_id):
                poll.tests_failed, first.tests_failed = poll.tests_failed or first.tests_failed, False
            started = first.call_id or ""
            seen = self._exits.get(started) or Ending("ok", message.timestamp)
            self._exits[started] = Ending("ok", seen.timestamp, duration_ms=seen.duration_ms)
            self._stop_waiting(polled)
        code = output.exit_code
        if (stated := self._exits.pop(call_id, None)) and code is None:
            code = stated.exit_code
        if stated and (stated.outcome == "declined" or (stated.outcome == "error" and not (code or output.failed))):
            return stated._replace(timestamp=message.timestamp, duration_ms=output.duration_ms)
        failed = output.failed or part.is_failure or code
        ending = failure(output.text, message.timestamp, code) if failed else Ending("ok", message.timestamp, code)
        return ending._replace(duration_ms=output.duration_ms)

    def finish(self) -> Iterator[Fact]:
        for process in list(self._running):
            self._stop_waiting(process)
        for usage in self._usage.finish():
            self.count(usage)
        return super().finish()

    def _stop_waiting(self, process: str) -> None:
        if process in self._running:
            use, so_far = self._running.pop(process)
            self.end(use.call_id or "", self._exits.pop(use.call_id or "", so_far))

    def _note_end(self, call_id: object, event: Json, timestamp: int) -> None:
        if type(call_id) is not str or (use := self.open.get(call_id)) is None:
            return
        use.mcp_server = as_text(dig(event, "invocation", "server") or event.get("server")) or use.mcp_server
        result, code = as_object(event.get("result")), as_int(event.get("exit_code"))
        answer = as_object(result.get("Ok", result))
        said = (event.get("error"), result.get("Err"), answer.get("content"), event.get("content_items"))
        output = next(filter(None, map(output_text, (*said, event.get("aggregated_output"), event.get("stderr")))), "")
        refused = "Err" in result or answer.get("isError") is True or event.get("success") is False
        if event.get("status") == "declined":
            ending = Ending("declined", timestamp)
        elif code or (code is None and (refused or event.get("status") == "failed")):
            ending = failure(output, timestamp, code)
        else:
            ending = Ending("ok", timestamp, code)
        self._exits[call_id] = ending._replace(duration_ms=_milliseconds(event.get("duration")))
        # A command that is never polled again prints only here.
        use.tests_failed |= tests_failed(use.command or "", output)


def _milliseconds(duration: object) -> int | None:
    seconds = as_int(dig(duration, "secs"))
    return None if seconds is None or seconds < 0 else seconds * 1000 + as_count(dig(duration, "nanos")) // 1_000_000
