"""Qwen Code keeps one file for each session and subagent. Its lines look like Claude Code's, around Gemini's parts."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.composing import ComposedActivity, ComposedTally, ComposingReader, without_session
from agentlake_ingest.formats.gemini.content import listed, response_part, responses, said_parts, usage_of, user_parts
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.locations import Place
from agentlake_ingest.formats.parts import INJECTED, UNKNOWN_PROJECT, text_part
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Fact, Json, Message, Part, Record, Session, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_count, as_object, as_text, dig, parse_time, present, words

AGENT = "qwen-code"

_SUBTYPES = words("""
    agent_bootstrap agent_launch_prompt agent_mention agent_message agent_retry agent_session_ready at_command
    attribution_snapshot background_task_completed branch_checkpoint chat_compression code_mode_tool_result cron
    custom_title file_history_snapshot generated_ui_state goal_runtime goal_state goal_turn_end memory_catalog_snapshot
    mid_turn_user_message notification omni_recall parent_session realtime_message rewind session_approval_mode
    session_artifact_event session_artifact_snapshot session_execution_engine session_model session_source
    session_sources_snapshot session_workflow_mode slash_command tool_loop_end turn_attempt turn_result ui_telemetry
    user_text_elements
""")
#: The subtypes of a user's line that a person typed or spoke.
_TYPED = (None, "mid_turn_user_message", "realtime_message")
_COUNTS = ("prompt", "cachedContent", "toolUsePrompt", "candidates", "thoughts", "total")
_LOGGED_COUNTS = ("input", "cached_content", "tool", "output", "thoughts", "total")


class QwenReader(ComposingReader):
    record_types = ("user", "assistant", "tool_result", "system")

    def add(self, record: Record) -> Iterable[Message]:
        data = record.data
        kind, subtype, content = data.get("type"), data.get("subtype"), dig(data, "message", "parts")
        if subtype is not None:
            self.check_type(subtype, _SUBTYPES, "subtype")
        role, parts = "system", said_parts(content, INJECTED)
        if kind == "assistant":
            calls = (call for item in listed(content) if (call := as_object(item.get("functionCall"))))
            role = "assistant"
            parts = [*said_parts(content), *(self.call(c.get("id"), c.get("name"), c.get("args")) for c in calls)]
        elif kind == "user" or kind == "tool_result":
            is_typed = kind == "user" and subtype in _TYPED and data.get("provenance") in (None, "real_user")
            role = "user"
            parts = user_parts(content, as_text(dig(data, "systemPayload", "displayText"))) if is_typed else parts
            parts += self._results(content, as_object(data.get("toolCallResult")))
        elif subtype == "slash_command" and dig(data, "systemPayload", "phase") == "invocation":
            parts = [text_part(dig(data, "systemPayload", "rawCommand"), INJECTED)]
        return self.compose(record, data.get("uuid"), parse_time(data.get("timestamp")), role, parts, subtype or kind)

    def _results(self, content: object, ending: Json) -> Iterator[Part]:
        found = responses(content)
        for each in found:
            call_id = each.get("id") or ending.get("callId")
            is_own = len(found) == 1 or call_id == ending.get("callId")
            yield response_part(self, call_id, each.get("response"), ending if is_own else {})


class QwenActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self.title = as_text(dig(session.options, "subagent", "description"))

    def observe(self, message: Message) -> None:
        if not (data := raw_record(message)):
            return
        payload = as_object(data.get("systemPayload"))
        self.copied = "forkedFrom" in data
        self.branch = None if (branch := as_text(data.get("gitBranch"))) == "HEAD" else branch or self.branch
        self.folder = as_text(data.get("cwd")) or self.folder
        self.title = as_text(payload.get("customTitle")) or self.title
        logged = as_object(payload.get("uiEvent"))
        if data.get("type") == "assistant":
            self.use_model(message, as_text(data.get("model")))
        elif data.get("subtype") == "chat_compression":
            self.event(message, "compaction")
        elif logged.get("event.name") == "qwen-code.api_error":
            self.api_error(message, *map(logged.get, ("status_code", "error_type", "error_message", "error")))
        elif data.get("subtype") == "turn_result" and payload.get("state") == "cancelled":
            self.event(message, "interruption")


class QwenTally(ComposedTally):
    """The telemetry repeats each response's counts. It counts only for those that have no line, as of a compaction."""

    activity_type = QwenActivity

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._model = dig(session.options, "subagent", "model")
        self._has_subagent_files = bool(dig(session.options, "source", "has_subagent_files"))
        #: By the size of their prompts: the responses that were logged, and how many have a line.
        self._logged: dict[int, list[Usage]] = {}
        self._written = Counter[int]()

    def observe(self, message: Message) -> None:
        data = raw_record(message)
        logged = as_object(dig(data, "systemPayload", "uiEvent"))
        if counts := as_object(data.get("usageMetadata")):
            values = [counts.get(f"{name}TokenCount") for name in _COUNTS]
            key = _key(data, data.get("agentId"), values)
            self.count(usage_of(key, message, data.get("model") or self._model, values))
            self._written[as_count(values[0])] += not self.activity.copied
        elif logged.get("event.name") == "qwen-code.api_response" and not self.activity.copied:
            prompt_id = as_text(logged.get("prompt_id")) or ""
            if self._has_subagent_files and (logged.get("subagent_name") or prompt_id.count("#") == 2):
                return
            values = [logged.get(f"{name}_token_count") for name in _LOGGED_COUNTS]
            usage = usage_of(_key(data, logged.get("subagent_id"), values), message, logged.get("model"), values)
            usage.echo = True
            self.activity.place(usage)
            self._logged.setdefault(as_count(values[0]), []).append(usage)

    def finish(self) -> Iterator[Fact]:
        for size, logged in self._logged.items():
            for usage in logged[self._written[size] :]:
                self.count_placed(usage)
        return super().finish()


def _key(data: Json, agent_id: object, counts: list[object]) -> str:
    """A subagent's response has no id in common with its parent's telemetry."""
    if agent_id:
        return key_of(AGENT, data.get("sessionId"), agent_id, as_count(counts[0]), as_count(counts[3]))
    return key_of(AGENT, data.get("uuid"), data.get("timestamp"))


class QwenCode(Format):
    name = AGENT
    title = "Qwen Code"
    #: Early releases wrote Gemini CLI's files, into ``tmp``.
    places = tuple(
        Place(f"~/.qwen/{name}", dict.fromkeys(("QWEN_RUNTIME_DIR", "QWEN_HOME"), "~/.qwen"))
        for name in ("projects", "tmp")
    )
    lacks = "The git remote."
    resumable = True
    reader = QwenReader
    tally = QwenTally

    def recognises(self, source: Input) -> bool:
        return any(
            "sessionId" in record
            and "uuid" in record
            and ("systemPayload" in record or "parts" in as_object(record.get("message")))
            for record in source.opening
        )

    def companions(self, path: Path) -> list[Path]:
        source = Input(path, Limits())
        return [_meta(source).path if path.name.startswith("agent-") else _subagents(source)]

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        dated = (
            each for each in source.records() if as_text(each.get("sessionId")) and parse_time(each.get("timestamp"))
        )
        if (first := next(dated, None)) is None:
            yield from without_session(source.lines())
            return
        found = present(
            adapter=AGENT, version=first.get("version"), has_subagent_files=_subagents(source).is_dir() or None
        )
        session = Session(
            id=first["sessionId"],
            source_agent=AGENT,
            created_at=parse_time(first["timestamp"]) or 0,
            project=as_text(first.get("cwd")) or UNKNOWN_PROJECT,
            parent_session_id=as_text(dig(first, "forkedFrom", "sessionId")),
            options={"source": found},
        )
        notices: list[Notice] = []
        if (agent_id := as_text(first.get("agentId"))) and first.get("isSidechain", True):
            (meta, notices), above = source.companion(_meta(source).path.name), session.id
            session.source_agent += (
                f"/{as_text(meta.get('agentType')) or as_text(first.get('agentName')) or 'subagent'}"
            )
            spawner = as_text(meta.get("parentAgentId"))
            session.id, session.subagent = f"{above}/agent-{agent_id}", True
            session.parent_session_id = f"{above}/agent-{spawner}" if spawner else above
            model = dig(meta, "persistedCliFlags", "model")
            session.options["subagent"] = present(description=meta.get("description"), model=meta.get("model") or model)
        yield session
        yield from notices
        yield from source.lines()


def _meta(source: Input) -> Input:
    return source.beside(f"{source.stem}.meta.json")


def _subagents(source: Input) -> Path:
    return source.path.absolute().parent.parent / "subagents" / source.stem
