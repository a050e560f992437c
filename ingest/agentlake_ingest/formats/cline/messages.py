"""Maps and counts Cline's messages. A tool's result lists what came of each command or file that it was given."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import text_of
from agentlake_ingest.formats.chat import BlockReader, TotallingTally, injected, whole_of
from agentlake_ingest.formats.composing import ComposedActivity, Stopped, usage_within
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import (
    as_count,
    as_dollars,
    as_list,
    as_object,
    as_text,
    dig,
    json_or_text,
    time_from_millis,
)

_WRAPPER = re.compile(r"</?user_(?:input|command)\b[^>]*>")
_EXIT = re.compile(r"Command exited with code (-?\d{1,10})")
_EXIT_LINES = re.compile(r"^\[(?:Command exited with code -?\d+|stderr)\]\n*", re.MULTILINE)
_REJECTED = re.compile(r"rejected by the user|denied by (?:the )?user|was not approved")
_COMPACTIONS = ("compaction", "compaction_summary")


class ClineReader(BlockReader):
    record_types = ("user", "assistant")
    harness_text = re.compile(r"\A\[SYSTEM\].*|<(mode_notice|environment_details)>.*?(?:</\1>|\Z)", re.DOTALL)

    def type_of(self, record: Record) -> object:
        return record.data.get("role")

    def add(self, record: Record) -> list[Message]:
        data, notes = record.data, as_object(record.data.get("metadata"))
        role = "notice" if notes.get("displayOnly") is True else data.get("role")
        made_up = notes.get("userRunSpan") == 0 or notes.get("kind") or notes.get("displayRole") in ("system", "status")
        parts = self.parts(role, data.get("content"))
        parts = injected(parts) if role == "user" and made_up else parts
        return self.say(record, data.get("id"), time_from_millis(data.get("ts")), role, parts)

    def typed(self, text: str) -> Iterator[Part]:
        return super().typed(_WRAPPER.sub("", text))

    def block(self, block: Json) -> Part:
        if block.get("type") != "tool_result":
            return super().block(block)
        body, content = block.get("content"), json_or_text(block.get("content"), self.limits)
        items = [each for each in as_list(content) or [content] if type(dig(each, "success")) is bool]
        errors = [as_text(each.get("error")) or "" for each in items if not each["success"]]
        if items and len(items) == len(as_list(content) or items):
            # What failed comes last, where an error's signature is looked for.
            body = "\n".join(map(_printed, sorted(items, key=lambda each: not each["success"])))
        stated = as_text(dig(content, "error"))
        failed = block.get("is_error") is True or bool(errors) or (bool(stated) and len(content) == 1)
        body = stated if failed and stated and not items else body
        code = next(filter(None, map(_EXIT.match, errors)), None)
        denied = failed and not code and _REJECTED.search(output_text(body)[:500])
        stopped: Stopped | None = "denied" if denied else None
        return self.result(block.get("tool_use_id"), body, failed=failed, stopped=stopped, exit_code=code and code[1])


def _printed(item: Json) -> str:
    error, result = as_text(item.get("error")) or "", output_text(item.get("result"))
    if _EXIT.match(error):
        return _EXIT_LINES.sub("", result) or error
    return "\n".join(filter(None, (result, error)))


class ClineActivity(ComposedActivity):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        notes = as_object(dig(session.options, "source", "manifest", "metadata"))
        self.title = as_text(notes.get("title"))
        self.branch, self.remote = as_text(dig(notes, "git", "branch")), as_text(dig(notes, "git", "url"))
        self._forked_at = session.created_at if notes.get("fork") else 0

    def origin(self, message: Message) -> str:
        """A message without a time of its own takes its session's, which is another in a fork."""
        time = time_from_millis(raw_record(message).get("ts"))
        self.copied = time < self._forked_at if time else self.copied
        return key_of(message.id, time, message.search_text)

    def observe(self, message: Message) -> None:
        record = raw_record(message)
        self.use_model(message, as_text(dig(record, "modelInfo", "id")))
        if dig(record, "metadata", "kind") in _COMPACTIONS:
            self.event(message, "compaction")
        elif dig(record, "metadata", "displayRole") == "error":
            self.api_error(message, *map(text_of, message.parts))


class ClineTally(TotallingTally):
    activity_type = ClineActivity

    def observe(self, message: Message) -> None:
        super().observe(message)
        record = raw_record(message)
        if not (metrics := as_object(record.get("metrics"))):
            return
        key, model = key_of("cline", message.id, record.get("ts")), as_object(record.get("modelInfo"))
        sent, received = metrics.get("inputTokens"), metrics.get("outputTokens")
        read, written = as_count(metrics.get("cacheReadTokens")), as_count(metrics.get("cacheWriteTokens"))
        sent = whole_of(sent, read, written)
        usage = usage_within(key, message, model.get("id"), sent, received, cache_read=read, cache_write=written)
        usage.provider, usage.recorded_cost = as_text(model.get("provider")), as_dollars(metrics.get("cost"))
        if (usage.provider or "").startswith("openai") and any(part.type == "reasoning" for part in message.parts):
            usage.coverage = "lower_bound"
        self.count(usage)

    def totals(self, latest: Message) -> list[Usage]:
        """The manifest's sum shows whether responses were compacted away before a sync saw them."""
        summed = as_count(dig(self.session.options, "source", "manifest", "metadata", "usage", "outputTokens"))
        self.lacks_usage = summed > sum(usage.output_tokens or 0 for usage in self.responses.values())
        return []

    def call(self, message: Message, part: Part) -> ToolUse:
        use, params = super().call(message, part), part.variant.get("params")
        if part.tool_name == "run_commands":
            commands = dig(params, "commands") or params
            use.command = "\n".join(filter(None, map(_command, as_list(commands) or [commands]))) or use.command
        elif files := as_list(dig(params, "files") or dig(params, "file_paths")):
            use.file_path = as_text(dig(files[0], "path") or files[0])
        return use


def _command(given: Any) -> str | None:
    if program := as_text(dig(given, "command")):
        return " ".join([program, *(shlex.quote(str(each)) for each in as_list(given.get("args")))])
    return as_text(given)
