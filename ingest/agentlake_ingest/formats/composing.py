"""A reader and a tally for agents whose records state how each call ended.

The reader puts what is stated beside the result, where the tally finds it even if the result's message is a sequel.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Literal

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.activity import Activity, Call, resolved
from agentlake_ingest.formats.edits import Edit
from agentlake_ingest.formats.memo import Memo
from agentlake_ingest.formats.parts import call_part, message_of, output_text, result_part
from agentlake_ingest.formats.protocol import Reader, not_read
from agentlake_ingest.formats.records import Fact, Json, Message, Operation, Part, Record, Session, ToolUse, Usage
from agentlake_ingest.formats.tally import Ending, Tally, failure, key_of
from agentlake_ingest.formats.values import as_count, as_int, as_known_count, as_object, as_text, present

#: A call was ``denied`` by the user or a rule, or ``cancelled`` along with its turn.
Stopped = Literal["denied", "cancelled"]
#: What was done to the file that a call names, and the lines added and removed.
Change = tuple[Operation | None, int | None, int | None]

#: The last line of a command's output, in the words of several agents.
_EXIT_LINE = re.compile(
    r"(?:^\(?Command (?:exited|failed) with (?:exit )?code:? |^Exit Code: "
    r"|<(?:\S+ \S+ completed|exited) with exit code )(-?\d{1,10})[.>)]?\s*\Z",
    re.MULTILINE,
)
_EXIT_LINE_CHARS = 200


def split_exit(output: str) -> tuple[str, int | None]:
    """What a command printed, and the exit code that the agent wrote after it."""
    found = _EXIT_LINE.search(output, max(len(output) - _EXIT_LINE_CHARS, 0))
    return (output[: found.start()], int(found[1])) if found else (output, None)


def without_session(lines: Iterable[Record | Notice]) -> Iterator[Notice]:
    """For a file that does not say whose it is. One of its other notices may tell why."""
    yield from (line for line in lines if isinstance(line, Notice))
    yield not_read("it gives no id or no time for its session")


class ComposingReader(Reader):
    def __init__(self, session: Session, limits: Limits) -> None:
        super().__init__(session, limits)
        #: By call id.
        self.tool_names = Memo[str | None, str | None]()
        #: The time of the last record that had one.
        self.time = session.created_at
        self._digests = Memo[str, str]()

    def call(self, call_id: Any, name: Any, params: Any) -> Part:
        part = call_part(call_id, name, params)
        self.tool_names[part.call_id] = part.tool_name
        return part

    def result(
        self,
        call_id: Any,
        output: Any,
        *,
        failed: bool,
        exit_code: Any = None,
        stopped: Stopped | None = None,
        duration_ms: Any = None,
        change: Change | None = None,
    ) -> Part:
        """``failed`` is the agent's own flag, which a command that exits with another code than 0 may lack."""
        part = result_part(call_id, self.tool_names.get(as_text(call_id)), output, failed=failed)
        stated = present(exit_code=as_int(exit_code), stopped=stopped, duration_ms=as_known_count(duration_ms))
        if stated := stated | present(change=change and list(change)):
            part.options = {"ending": stated}
        return part

    def compose(
        self, record: Record, own_id: Any, timestamp: int | None, role: str, parts: list[Part], kind: Any = None
    ) -> list[Message]:
        """The record's message, with any results apart. With no parts, it is a system message that names its ``kind``.

        A record that repeats an earlier one, id and all, gives nothing.
        """
        message_id, self.time = self.numbered(record), timestamp or self.time
        if own_id := as_text(own_id):
            digest = key_of(record.data)
            if own_id not in self._digests:
                message_id, self._digests[own_id] = own_id, digest
            elif self._digests[own_id] == digest:
                return []
        results = [part for part in parts if part.type == "tool_result"]
        if len(results) == len(parts):
            role, results = "tool" if results else "system", []
        said = [part for part in parts if part.type != "tool_result"] if results else parts
        content = as_text(kind) if role == "system" else None
        first = message_of(message_id, self.time, role, said, self.options(record), content)
        return [first, *self.follow(record, f"{message_id}:results", self.time, "tool", results)]

    def follow(self, record: Record, message_id: str, timestamp: int, role: str, parts: list[Part]) -> list[Message]:
        """A further message of the record, if it has parts."""
        return [message_of(message_id, timestamp, role, parts, self.sequel(record))] if parts else []


class ComposedActivity(Activity):
    def place(self, fact: Fact) -> None:
        super().place(fact)
        fact.echo |= self.copied

    def hear(self, message: Message, result: Part, *, awaited: bool) -> None:
        known = len(self.ready)
        super().hear(message, result, awaited=awaited)
        if _stated(result).get("stopped") == "denied" and len(self.ready) == known:
            self.event(message, "permission_denied", output_text(result.variant.get("result")))

    def edits(self, call: Call) -> list[Edit]:
        """The agent's own count of lines is the better one: it knows how often a text was replaced."""
        found = super().edits(call)
        results = (part for part in (call.answer.parts if call.answer else ()) if part.call_id == call.use.call_id)
        change = next((change for part in results if (change := _stated(part).get("change"))), None)
        if not found and call.use.file_path and change:
            found = [Edit(resolved(call.use.file_path, call.folder), "update")]
        return [Edit(found[0].path, change[0] or found[0].op, *change[1:])] if change and len(found) == 1 else found


class ComposedTally(Tally):
    activity_type: ClassVar[type[Activity]] = ComposedActivity
    #: Whether a result has a time of its own, from which the call's duration follows.
    times_results = True

    def call(self, message: Message, part: Part) -> ToolUse:
        use, params = super().call(message, part), as_object(part.variant.get("params"))
        use.file_path = use.file_path or as_text(params.get("target_file")) or as_text(params.get("absolute_path"))
        return use

    def ending(self, message: Message, part: Part) -> Ending | None:
        stated, timestamp = _stated(part), message.timestamp if self.times_results else None
        if stated.get("stopped"):
            return Ending("declined", timestamp, duration_ms=stated.get("duration_ms"))
        output, exit_code = output_text(part.variant.get("result")), stated.get("exit_code")
        is_command = bool((use := self.open.get(part.call_id or "")) and use.command)
        if is_command or exit_code is not None:
            output, written = split_exit(output)
            exit_code = written if exit_code is None else exit_code
        ending = Ending("ok", timestamp, exit_code)
        if part.is_failure or exit_code:
            ending = failure(output, timestamp, exit_code, from_command=is_command)
        return ending._replace(duration_ms=stated.get("duration_ms"))

    def count_placed(self, usage: Usage) -> None:
        """For usage that was held back. It stays on the branch, and in the turn, where the activity has placed it."""
        placed = usage.branch, usage.span, usage.echo
        self.count(usage)
        usage.branch, usage.span, usage.echo = placed


def _stated(result: Part) -> Json:
    return as_object(result.options.get("ending"))


def usage_within(
    key: str,
    message: Message,
    model: Any,
    sent: Any,
    received: Any,
    *,
    cache_read: Any = 0,
    cache_write: Any = 0,
    reasoning: Any = 0,
) -> Usage:
    """From an input that includes the cache and an output that includes the reasoning. None is not recorded."""
    sent, received, cached = (
        as_known_count(sent),
        as_known_count(received),
        as_count(cache_read) + as_count(cache_write),
    )
    thought = None if received is None else min(as_count(reasoning), received)
    return Usage(
        key=key,
        message_id=message.id,
        timestamp=message.timestamp,
        model=as_text(model),
        input_tokens=None if sent is None else max(sent - cached, 0),
        cache_read_tokens=as_known_count(cache_read),
        cache_write_tokens=as_known_count(cache_write),
        output_tokens=None if received is None else received - (thought or 0),
        reasoning_tokens=thought,
    )
