"""Reads and counts one agent's journal. Where several kinds of record say the same, only one of them counts."""

from collections.abc import Iterable

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.chat import BlockReader, injected
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, Stopped
from agentlake_ingest.formats.parts import file_part, reasoning_part, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    as_count,
    as_known_count,
    as_object,
    as_objects,
    as_text,
    dig,
    json_or_text,
    time_from_millis,
    words,
)

AGENT = "kimi-code"

_TYPES = words("""
    agent.message.appended agent.turn.ended agent.turn.started background.stop changeNotifier.snapshot config.update
    context.append_loop_event context.append_message context.apply_compaction context.clear context.undo
    context.update_token_count cron.add cron.cursor cron.delete file_history.checkpoint file_history.tracked forked
    full_compaction.begin full_compaction.cancel full_compaction.complete goal.clear goal.create goal.update
    interaction.request interaction.resolved interruptionReminder.recorded llm.request llm.tools_snapshot
    mcp.server_failed mcp.tools_discovered metadata micro_compaction.apply permission.record_approval_result
    permission.set_mode plan.revision plan_mode.cancel plan_mode.enter plan_mode.exit plugin.session_start profile.bind
    prompt.aborted prompt.completed prompt.steered runtime.set_binding subagent.cancelled subagent.completed
    subagent.failed subagent.spawned subagent.started swarm_mode.enter swarm_mode.exit task.started task.terminated
    task.waitDelivered token_counting.measured token_counting.rebased token_counting.truncated
    token_counting.turn_recorded tools.register_user_tool tools.reset_active_tools tools.set_active_tools
    tools.unregister_user_tool tools.update_store tower_mode.enter tower_mode.exit turn.cancel turn.ended turn.prompt
    turn.steer turn.step.interrupted turn.step.retrying usage.record
""")
_STEPS = ("step.begin", "step.end", "content.part", "tool.call", "tool.result")
_STOPPED: dict[str | None, Stopped] = {"rejected": "denied", "cancelled": "cancelled"}


class KimiReader(BlockReader):
    record_types = _TYPES

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        #: By call id: the user's decision, until the result comes.
        self._decisions: dict[str | None, Stopped | None] = {}

    def add(self, record: Record) -> Iterable[Message]:
        data, time = record.data, time_from_millis(record.data.get("time"))
        role, parts = data.get("type"), list[Part]()
        if role == "context.append_message":
            role, parts = self._message(as_object(data.get("message")))
        elif role == "context.append_loop_event":
            role, parts = self._step(as_object(data.get("event")))
        elif role == "context.apply_compaction":
            parts = self.parts(role, as_text(data.get("summary")) or dig(data, "summary", "content"))
        elif role == "permission.record_approval_result":
            self._decisions[as_text(data.get("toolCallId"))] = _STOPPED.get(as_text(dig(data, "result", "decision")))
        return self.say(record, None, time, role, parts)

    def block(self, block: Json) -> Part:
        kind = str(block.get("type"))
        if kind.endswith("_url"):
            return file_part(None, None, dig(block, kind.replace("_url", "Url"), "url") or dig(block, kind, "url"))
        return reasoning_part(block.get("think")) if kind == "think" else super().block(block)

    def _message(self, said: Json) -> tuple[object, list[Part]]:
        """Only a session that was imported has responses and results in this form."""
        role, origin = said.get("role"), as_object(said.get("origin"))
        if role == "tool":
            return role, [self._result(said.get("toolCallId"), {**said, "output": said.get("content")})]
        parts = self.parts(role, said.get("content"))
        for each in as_objects(said.get("toolCalls")):
            call = as_object(each.get("function")) or each
            parts.append(self.call(each.get("id"), call.get("name"), json_or_text(call.get("arguments"), self.limits)))
        is_brief = self.session.subagent and origin.get("name") == "subagent"
        if role != "user" or origin.get("kind") in (None, "user") or is_brief:
            return role, parts
        if origin.get("trigger") != "user-slash":
            return role, injected(parts)
        name = origin.get("skillName") or origin.get("commandName")
        typed = f"/{name} {as_text(origin.get('skillArgs')) or as_text(origin.get('commandArgs')) or ''}".strip()
        return role, [text_part(typed), *injected(parts)]

    def _step(self, event: Json) -> tuple[object, list[Part]]:
        self.check_type(kind := event.get("type"), _STEPS, "event")
        if kind == "content.part":
            return "assistant", self.parts("assistant", event.get("part"))
        if kind == "tool.call":
            return "assistant", [self.call(event.get("toolCallId"), event.get("name"), event.get("args"))]
        if kind == "tool.result":
            return "tool", [self._result(event.get("toolCallId"), as_object(event.get("result")))]
        return kind, []

    def _result(self, call_id: object, result: Json) -> Part:
        failed, stopped = result.get("isError") is True, self._decisions.pop(as_text(call_id), None)
        return self.result(
            call_id, result.get("output"), failed=failed, stopped=stopped, duration_ms=result.get("durationMs")
        )


class KimiActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self.title = as_text(dig(session.options, "source", "title"))
        self._forked_at = session.created_at if dig(session.options, "source", "forked") else 0

    def origin(self, message: Message) -> str:
        data = raw_record(message)
        return key_of(
            data.get("type"),
            message.timestamp,
            dig(data, "event", "uuid"),
            dig(data, "message", "id"),
            message.search_text,
        )

    def observe(self, message: Message) -> None:
        data = raw_record(message)
        kind, error = data.get("type"), as_object(data.get("error"))
        self.copied = message.timestamp < self._forked_at
        if kind == "llm.request" and data.get("kind") != "compaction":
            self.use_model(message, as_text(data.get("model")))
        elif kind == "context.apply_compaction":
            self.event(message, "compaction")
        elif kind == "turn.cancel" and data.get("target") != "queued":
            self.event(message, "interruption")
        elif kind == "turn.step.retrying":
            self.api_error(message, *map(data.get, ("statusCode", "errorName", "errorMessage")))
        elif kind == "turn.ended" and str(error.get("code")).startswith("provider."):
            self.api_error(message, error.get("code"), error.get("message"))


class KimiTally(ComposedTally):
    activity_type = KimiActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        #: The models' real names, by the aliases under which their usage is recorded.
        self._models: dict[str | None, str | None] = {}

    def observe(self, message: Message) -> None:
        data = raw_record(message)
        kind, model = data.get("type"), as_text(data.get("model"))
        if kind == "llm.request":
            self._models[as_text(data.get("modelAlias"))] = model
        elif kind == "usage.record" and (spent := as_object(data.get("usage"))):
            self.count(
                Usage(
                    key=key_of(AGENT, message.timestamp, spent, data.get("agentId")),
                    message_id=message.id,
                    timestamp=message.timestamp,
                    model=self._models.get(model) or model,
                    input_tokens=as_known_count(spent.get("inputOther")),
                    cache_read_tokens=as_count(spent.get("inputCacheRead")),
                    cache_write_tokens=as_count(spent.get("inputCacheCreation")),
                    output_tokens=as_known_count(spent.get("output")),
                )
            )
        elif kind == "context.append_message" and message.role == "assistant":
            self.lacks_usage = True
