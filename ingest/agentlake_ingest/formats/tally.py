"""Pairs tool calls with their results, from the parts alone. Each agent's tally adds what only it records.

A tally reads only what the core tables hold, so a session gives the same facts, under the same keys, whether it comes
from its agent's own files, from a copy of those tables, or from the store.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

import orjson
from xxhash import xxh3_64_hexdigest

from agentlake_engine.limits import Limits
from agentlake_ingest.formats.activity import DENIED, Activity
from agentlake_ingest.formats.memo import Memo
from agentlake_ingest.formats.parts import output_text
from agentlake_ingest.formats.records import (
    Fact,
    Json,
    Message,
    Outcome,
    Part,
    Session,
    SessionCoverage,
    ToolUse,
    Usage,
)
from agentlake_ingest.formats.signatures import NO_MESSAGE, error_signature, tests_failed
from agentlake_ingest.formats.values import RANDOM_ID, as_object, as_text
from agentlake_ingest.redact.placeholders import without_ids

_PATH_PARAMS = ("file_path", "filePath", "notebook_path", "path")
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)", re.MULTILINE)
_SHELL = re.compile(r"(?:.*/)?(?:ba|z|da)?sh")
_MCP_TOOL = re.compile(r"mcp__(.+?)(?:__|$)")
_STATED_EXIT = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,10})\b")
#: How the agents word a call that was stopped, and so did not fail: by the user, by a rule, or along with another.
_DECLINED = re.compile(
    rf"{DENIED.pattern}|(?:<tool_use_error>|Error: )?(?:\[Request interrupted by user|User rejected"
    r"|The user (?:rejected|declined|dismissed)|[^\n]{0,80}(?:rejected|aborted|cancell?ed) by (?:the )?user"
    r"|user (?:rejected|cancelled) MCP tool call|Sibling tool call errored|Cancelled: parallel tool call"
    r"|Tool execution aborted|PreToolUse:\S+ hook |[^\n]{0,300} was blocked\. For security|patch rejected: "
    r"|This action was rejected due to)"
)
#: A command that ends in a search, which exits with 1 when it finds nothing.
_ENDS_IN_SEARCH = re.compile(r"""(?:^|[|;&\n])\s*(?:git )?(?:[ef]?grep|rg) (?:[^|;&\n'"]|&\d|'[^']*'|"[^"]*")*+\Z""")


class Ending(NamedTuple):
    """How a call ended."""

    outcome: Outcome
    timestamp: int | None
    exit_code: int | None = None
    signature: str | None = None
    duration_ms: int | None = None


class Tally:
    """Takes the messages of one session, and gives each of its facts once."""

    #: Finds the prompts, events, edits and git activity.
    activity_type: ClassVar[type[Activity]] = Activity

    def __init__(self, session: Session, limits: Limits) -> None:
        self.limits = limits
        self.activity = self.activity_type(session, limits)
        self.responses = Memo[str, Usage]()
        #: Once set to a list, it gets the key of each response that is counted.
        self.reported: list[str] | None = None
        self._coverages = Counter[str]()
        self.open: dict[str, ToolUse] = {}
        self._ready: list[ToolUse] = []
        self._keys = Memo[str, None]()
        #: Endings that came before their call: clocks run backwards, and a copy is sorted by them.
        self._early: dict[str, Ending] = {}
        #: Set it when the session is known to have spent more than its records tell.
        self.lacks_usage = False
        self._answered = self._counted = False

    def add(self, message: Message) -> list[Fact]:
        """The facts that this message settles."""
        self.activity.add(message)
        self.observe(message)
        self._answered |= message.role == "assistant"
        for part in message.parts:
            if part.type == "tool_call":
                if (call := self.call(message, part)).key not in self._keys:
                    self.activity.watch(call, part)
                self.begin(call)
            elif part.type == "tool_result" and part.call_id:
                self.activity.hear(message, part, awaited=part.call_id in self.open)
                if (use := self.open.get(part.call_id)) and use.command:
                    use.tests_failed |= self.failed_tests(use.command, part)
                if ending := self.ending(message, part):
                    self.end(part.call_id, ending)
        settled, self._ready = self._ready, []
        return [*settled, *self.activity.settled()]

    def finish(self) -> Iterator[Fact]:
        yield from self._ready
        yield from self.open.values()
        yield from self.responses.values()
        yield from self.activity.finish()

    def coverage(self) -> SessionCoverage:
        """How fully the session's usage is recorded, once it has been finished."""
        if not self._counted:
            return "not_recorded" if self._answered or self.lacks_usage else "complete"
        found = +self._coverages
        if self.lacks_usage or "lower_bound" in found:
            return "lower_bound"
        return "totals" if "total" in found else "complete"

    def observe(self, message: Message) -> None:
        """Reads what the parts do not tell, such as token counts."""

    def call(self, message: Message, part: Part) -> ToolUse:
        params = part.variant.get("params")
        return ToolUse(
            key=self.call_key(message, part),
            message_id=message.id,
            timestamp=message.timestamp,
            call_id=part.call_id,
            tool_name=part.tool_name,
            outcome="unfinished",
            command=command_of(params),
            file_path=_file_path(params),
            mcp_server=mcp_server_of(part.tool_name),
        )

    def call_key(self, message: Message, part: Part) -> str:
        if part.call_id and RANDOM_ID.search(part.call_id):
            return part.call_id
        return key_of(part.call_id or part.id, part.tool_name, self.circumstances(message, part))

    def circumstances(self, message: Message, part: Part) -> object:
        """What tells apart two calls with one id, and stays the same when history is copied."""
        return message.timestamp, part.variant.get("params")

    def ending(self, message: Message, part: Part) -> Ending | None:
        """None if this result is not the last word on its call."""
        if not part.is_failure:
            return Ending("ok", message.timestamp)
        output = output_text(part.variant.get("result"))
        stated = _STATED_EXIT.match(output)
        use = self.open.get(part.call_id or "")
        return failure(
            output, message.timestamp, int(stated[1]) if stated else None, from_command=bool(use and use.command)
        )

    def failed_tests(self, command: str, result: Part) -> bool:
        return tests_failed(command, output_text(result.variant.get("result")))

    def begin(self, use: ToolUse) -> None:
        if use.key in self._keys:
            return
        self._keys[use.key] = None
        self.activity.place(use)
        if use.call_id is None or use.outcome != "unfinished":
            self._settle(use)
            return
        if abandoned := self.open.get(use.call_id):
            self._ready.append(abandoned)
        self.open[use.call_id] = use
        if ending := self._early.pop(use.call_id, None):
            self.end(use.call_id, ending)

    def end(self, call_id: str, ending: Ending) -> None:
        use = self.open.pop(call_id, None)
        if use is None:
            self._early[call_id] = ending
            return
        use.outcome, ended_at, use.exit_code, use.error_signature, use.duration_ms = ending
        if use.duration_ms is None and ended_at is not None and ended_at >= use.timestamp:
            use.duration_ms = (ended_at - use.timestamp) // 1000
        self._settle(use)

    def _settle(self, use: ToolUse) -> None:
        if (
            use.exit_code == 1
            and use.error_signature == NO_MESSAGE
            and _ENDS_IN_SEARCH.search((use.command or "")[-2000:])
        ):
            use.error_signature = "no matches found"
        self._ready.append(use)

    def count(self, usage: Usage) -> None:
        """Counts a response, unless it spent nothing. Of several reports, each count's largest is the final one."""
        self._counted |= usage.total_tokens is not None or bool(usage.recorded_cost)
        if usage.input_tokens is None or usage.output_tokens is None:
            usage.coverage = "lower_bound"
        self.activity.place(usage)
        if self.reported is not None:
            self.reported.append(usage.key)
        known = self.responses.get(usage.key)
        if known is None:
            if any(_counts_of(usage)):
                self.responses[usage.key] = usage
                self._coverages[usage.coverage] += 1
            return
        self._coverages[known.coverage] -= 1
        if known.echo and not usage.echo:
            known, usage = usage, known
            self.responses[known.key] = known
        for name in _COUNTS:
            before, now = getattr(known, name), getattr(usage, name)
            if before is None or (now is not None and now > before):
                setattr(known, name, now)
        known.speed, known.service_tier = usage.speed or known.speed, usage.service_tier or known.service_tier
        if known.coverage == "lower_bound":
            known.coverage = usage.coverage
        self._coverages[known.coverage] += 1


_COUNTS = tuple(name for name in Usage.__struct_fields__ if name.endswith(("_tokens", "_searches", "_cost")))
_counts_of = attrgetter(*_COUNTS)


def failure(output: str, timestamp: int | None, exit_code: int | None = None, *, from_command: bool = False) -> Ending:
    if _DECLINED.match(output):
        return Ending("declined", timestamp)
    return Ending(
        "error", timestamp, exit_code, error_signature(output, from_command=from_command or exit_code is not None)
    )


def key_of(*values: object) -> str:
    return xxh3_64_hexdigest(without_ids(orjson.dumps(values, option=orjson.OPT_SORT_KEYS)))


def raw_record(holder: Session | Message | Part) -> Json:
    return as_object(as_object(holder.options.get("source")).get("raw_record"))


def mcp_server_of(name: str | None) -> str | None:
    """From ``mcp__SERVER__TOOL``, or from ``mcp__SERVER`` alone."""
    return found[1] if name and (found := _MCP_TOOL.match(name)) else None


def command_of(params: Any) -> str | None:
    """The command as a person would type it: ``["bash", "-lc", "ls"]`` is ``ls``."""
    if type(params) is not dict:
        return None
    command = params.get("command") or params.get("cmd")
    if type(command) is not list or not all(type(word) is str for word in command):
        return as_text(command)
    if len(command) == 3 and _SHELL.fullmatch(command[0]) and command[1] in ("-c", "-lc"):
        return as_text(command[2])
    return shlex.join(command) or None


def _file_path(params: Any) -> str | None:
    """The path that the call names. For a patch, that of its first file."""
    fields = as_object(params)
    for name in _PATH_PARAMS:
        if path := as_text(fields.get(name)):
            return path
    patch = as_text(params) or as_text(fields.get("patchText")) or as_text(fields.get("input"))
    patched = _PATCHED_FILE.search(patch) if patch else None
    return patched[1].strip() if patched else None
