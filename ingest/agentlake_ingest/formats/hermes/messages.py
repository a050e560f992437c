"""Maps Hermes's rows, which are OpenAI's messages.

Hermes writes history again, under new row ids and often with new times, when it compacts, retries or branches. So a
message is known by what it says, and a copy by having been written in one rush with its neighbours.
"""

import re
from collections import Counter
from typing import Any

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.chat import BlockReader, injected
from agentlake_ingest.formats.composing import Stopped
from agentlake_ingest.formats.parts import file_part, message_of, output_text, reasoning_part, text_part
from agentlake_ingest.formats.records import Json, Message, Part, Record, Session
from agentlake_ingest.formats.tally import key_of, raw_record
from agentlake_ingest.formats.values import as_list, as_object, as_text, dig, json_or_text, time_from_millis

SUMMARY = re.compile(r"\[(?:CONTEXT COMPACTION|CONTEXT SUMMARY|PRIOR CONTEXT)")

#: In microseconds, between rows that one transaction inserts, and between those that are copied one by one.
_ONE_INSERT, _ONE_COPYING = 100, 250_000
#: An id this long is not used for two calls.
_UNIQUE_ID_CHARS = 12
_STRUCTURED = "\0json:"
_STEER = re.compile(r"\s*\[OUT-OF-BAND USER MESSAGE[^\]]*\]\n(.*?)\n\[/OUT-OF-BAND USER MESSAGE\]", re.DOTALL)
_DENIED = re.compile(r"BLOCKED: |Command denied")
_CANCELLED = re.compile(r"\[?Tool execution (?:cancelled|skipped)")


def time_of(seconds: object) -> int | None:
    if (type(seconds) is not float and type(seconds) is not int) or time_from_millis(seconds * 1000) is None:
        return None
    return max(round(seconds * 1_000_000), 0)


class HermesReader(BlockReader):
    record_types = ("user", "assistant", "tool", "system", "session_meta")
    harness_text = re.compile(
        rf"\A(?:{SUMMARY.pattern}|\[System: |\[IMPORTANT: (?!The user has invoked)|\[SYSTEM: (?!The user has invoked)"
        r"|\[ASYNC DELEGATION|\[Continuing toward your|\[Your active task list|You just executed tool calls but"
        r"|You've reached the maximum number of tool-calling).*"
        r"|^\[(?:System note|Note): [^\]]*\]|<memory-context>.*?(?:</memory-context>|\Z)",
        re.DOTALL | re.MULTILINE,
    )

    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        self._is_scheduled = raw_record(session).get("source") == "cron"
        #: A row waits for the next, whose time tells whether they were written together.
        self._held: Record | None = None
        self._previous: int | None = None
        self._inheriting = bool(session.parent_session_id)
        self._seen = Counter[str]()
        #: What the rows that were compacted away say, with their times.
        self._archived: dict[str, set[int]] = {}

    def type_of(self, record: Record) -> object:
        return record.data.get("role")

    def add(self, record: Record) -> list[Message]:
        held, self._held = self._held, record
        return self._messages(held, time_of(record.data.get("timestamp"))) if held else []

    def finish(self) -> list[Message]:
        """The totals of a session that has lost its messages need one to be booked at."""
        if self._held:
            return self._messages(self._held, None)
        return [message_of("totals", self.time, "system", [], self.sequel(Record(0, {})), "usage")]

    def _messages(self, record: Record, following: int | None) -> list[Message]:
        row, role = record.data, record.data.get("role")
        time = time_of(row.get("timestamp")) or self.time
        calls = list(map(as_object, as_list(json_or_text(row.get("tool_calls"), self.limits))))
        ids = [as_text(each) or "" for each in [call.get("id") for call in calls] or [row.get("tool_call_id")]]
        # Compaction shortens the arguments and results that it keeps.
        by_ids = all(len(each) >= _UNIQUE_ID_CHARS for each in ids)
        key = key_of(role, ids, None if by_ids else [row.get("content"), [call.get("function") for call in calls]])
        before, after = (abs(time - each) if each else _ONE_COPYING for each in (self._previous, following))
        times = self._archived.get(key)
        is_repeat = times and (by_ids or time in times or min(before, after) < _ONE_INSERT)
        self._inheriting &= time < self.session.created_at or (before if self._previous else after) < _ONE_COPYING
        self._previous = time
        if row.get("compacted") == 1:
            self._archived.setdefault(key, set()).add(time)
        if is_repeat:
            key, role = f"{key}-again", "kept by a compaction"
        self._seen[key] += 1
        parts, steers = ([], []) if is_repeat else self._parts(row, calls)
        said = self.say(record, f"{key}-{self._seen[key]}", time, "user" if role == "tool" else role, parts)
        said += self.follow(record, f"{key}-{self._seen[key]}:steer", time, "user", steers)
        for message in said if self._inheriting else ():
            message.options["hermes"] = {"inherited": True}
        return said

    def _parts(self, row: Json, calls: list[Json]) -> tuple[list[Part], list[Part]]:
        """With what the user typed during a call, which Hermes appends to its result."""
        role, content = row.get("role"), row.get("content")
        if type(content) is str and content.startswith(_STRUCTURED):
            content = json_or_text(content.removeprefix(_STRUCTURED), self.limits)
        if role == "tool":
            body, *typed = _STEER.split(content) if type(content) is str else [content]
            return [self._result(row, body)], [text_part(text) for text in typed[::2]]
        parts = self.parts(role, content)
        unasked = role == "user" and (row.get("observed") == 1 or self._is_scheduled)
        made_up = unasked or SUMMARY.match(output_text(content))
        thought = row.get("reasoning") or row.get("reasoning_content")
        parts = [*([reasoning_part(thought)] if thought else []), *(injected(parts) if made_up else parts)]
        for call in calls:
            asked = as_object(call.get("function")) or call
            arguments = json_or_text(asked.get("arguments"), self.limits)
            parts.append(self.call(call.get("id"), asked.get("name"), arguments))
        return parts, []

    def block(self, block: Json) -> Part:
        if block.get("type") in ("image_url", "input_image"):
            return file_part(None, None, dig(block, "image_url", "url") or block.get("image_url"))
        return super().block(block)

    def _result(self, row: Json, content: Any) -> Part:
        """There is no flag for a failure. A result is usually a JSON object, which a hint in plain text may follow."""
        body = json_or_text(content, self.limits)
        if type(body) is not dict:
            body = content
        fields = as_object(json_or_text(body.partition("\n\n")[0], self.limits) if type(body) is str else body)
        call_id = as_text(row.get("tool_call_id"))
        self.tool_names.setdefault(call_id, as_text(row.get("tool_name")))
        words = as_text(fields.get("error")) or as_text(body) or ""
        stopped: Stopped | None = "denied" if _DENIED.match(words) else "cancelled" if _CANCELLED.match(words) else None
        failed = bool(fields.get("error")) or fields.get("success") is False or words.startswith("Error executing tool")
        return self.result(call_id, body, failed=failed, exit_code=fields.get("exit_code"), stopped=stopped)
