"""Codex's facts: cumulative token counts, forks that replay their parent, and commands that end in a later call."""

from collections.abc import Iterator

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.codex.activity import CodexActivity
from agentlake_ingest.formats.codex.outputs import read_output, runs_of
from agentlake_ingest.formats.records import Fact, Json, Message, Part, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import Ending, Tally, command_of, failure, key_of, raw_record
from agentlake_ingest.formats.values import as_count, as_int, as_object, as_text, dig

_COUNTS = (
    "input_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
    "output_tokens",
    "reasoning_output_tokens",
)


class CodexTally(Tally):
    activity_type = CodexActivity
    activity: CodexActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        meta = as_object(raw_record(session).get("payload"))
        self._lineage = self.activity.lineage
        self._provider = as_text(meta.get("model_provider"))
        self._model: str | None = None
        self._total = [0] * len(_COUNTS)
        #: A fork that only points at its history may report its parent's last response before it has had one.
        self._inherits_total = bool(meta.get("history_base"))
        #: How commands exited, where an event or a script's run says so, by call id.
        self._exits: dict[str, Ending] = {}
        #: The calls whose commands are still running, by process, and the process that each poll is for.
        self._running: dict[str, tuple[ToolUse, Ending]] = {}
        self._polls: dict[str, str] = {}

    def observe(self, message: Message) -> None:
        if message.role != "system":
            self._inherits_total &= message.role != "assistant"
            return
        record = raw_record(message)
        payload = as_object(record.get("payload"))
        kind = payload.get("type") if record.get("type") == "event_msg" else record.get("type")
        if kind == "token_count":
            self._count(message, as_object(payload.get("info")))
        elif kind == "turn_context":
            self._model = as_text(payload.get("model")) or self._model
        elif kind == "exec_command_end":
            self._note_exit(payload.get("call_id"), payload, message.timestamp)
        elif kind == "item_completed" and dig(payload, "item", "type") == "CommandExecution":
            self._note_exit(payload["item"].get("id"), payload["item"], message.timestamp)

    def circumstances(self, message: Message, part: Part) -> object:
        # A replay has new timestamps.
        params = part.variant.get("params")
        return self._lineage.scope, dig(params, "script") or params

    def call(self, message: Message, part: Part) -> ToolUse:
        use, params = super().call(message, part), part.variant.get("params")
        use.echo = self._lineage.replaying
        if use.call_id and (runs := runs_of(params)):
            codes = [code for run in runs if (code := as_int(run.get("exit_code"))) is not None]
            use.command = "\n".join(filter(None, map(command_of, runs))) or None
            self._exits[use.call_id] = Ending("ok", None, max(codes, key=bool, default=None))
        elif use.call_id and use.tool_name == "write_stdin":
            process = self._polls[use.call_id] = str(dig(params, "session_id"))
            if process in self._running:
                use.command = self._running[process][0].command
        return use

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
            self._exits.pop(self._running[polled][0].call_id or "", None)
            self._stop_waiting(polled)
        code = output.exit_code
        if (stated := self._exits.pop(call_id, None)) and code is None:
            code = stated.exit_code
        failed = output.failed or part.is_failure or code
        ending = failure(output.text, message.timestamp, code) if failed else Ending("ok", message.timestamp, code)
        return ending._replace(duration_ms=output.duration_ms)

    def finish(self) -> Iterator[Fact]:
        for process in list(self._running):
            self._stop_waiting(process)
        return super().finish()

    def _stop_waiting(self, process: str) -> None:
        if process in self._running:
            use, so_far = self._running.pop(process)
            self.end(use.call_id or "", self._exits.pop(use.call_id or "", so_far))

    def _note_exit(self, call_id: object, event: Json, timestamp: int) -> None:
        code = as_int(event.get("exit_code"))
        if type(call_id) is str and call_id in self.open and code is not None:
            output = as_text(event.get("aggregated_output")) or as_text(event.get("stderr")) or ""
            self._exits[call_id] = failure(output, timestamp, code) if code else Ending("ok", timestamp, code)

    def _count(self, message: Message, info: Json) -> None:
        """An event is repeated with the same total, and counts only when that moves."""
        total, last = _counts(info.get("total_token_usage")), _counts(info.get("last_token_usage"))
        if total == self._total or not (total or last):
            return
        earlier, self._total = self._total, total or self._total
        if self._inherits_total:
            return
        spent = last or [max(now - before, 0) for now, before in zip(self._total, earlier, strict=True)]
        sent, cached, written, output, reasoning = spent
        cached, reasoning = min(cached, sent), min(reasoning, output)
        written = min(written, sent - cached)
        self.count(
            Usage(
                key=key_of(self._lineage.scope, total or message.timestamp, spent),
                message_id=message.id,
                timestamp=message.timestamp,
                echo=self._lineage.replaying,
                model=self._model,
                provider=self._provider,
                input_tokens=sent - cached - written,
                cache_read_tokens=cached,
                cache_write_tokens=written,
                output_tokens=output - reasoning,
                reasoning_tokens=reasoning,
            )
        )


def _counts(usage: object) -> list[int] | None:
    return [as_count(usage.get(name)) for name in _COUNTS] if type(usage) is dict else None
