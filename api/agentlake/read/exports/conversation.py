"""A session as every format needs it: a list of steps, each a prompt or one whole response with its calls' results.

The steps are laid out from the outline, which holds little text. Their text is read a few steps at a time.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from agentlake.read import Reader
from agentlake.read.entries import Stored, Wanted, field_of, file_label, said_in, stored_rows
from agentlake.read.exports.cleaning import Cleaner
from agentlake.read.outline import Entry, Labels, Turn, outline, title_of
from agentlake.read.rendering.values import image_address
from agentlake.read.sessions import has_column, is_subagent, message_order

#: How many entries have their text in memory at a time.
PAGE_ENTRIES = 400
#: What stands for the result of a call that has none, in the formats that demand one.
NO_RESULT = "[No result was recorded.]"

_MESSAGES = """
    SELECT message_id, timestamp, role, {is_copy}, if(role = 'assistant', options ->> '$.anthropic.id', NULL),
           json_get_int(options, 'anthropic', 'usage', 'cache_creation', 'ephemeral_1h_input_tokens'),
           role = 'system' AND message_id IN (SELECT message_id FROM core.parts WHERE session_id = $1 AND type = 'text')
    FROM core.messages WHERE session_id = $1 ORDER BY {order}"""
_INSTRUCTIONS = """
    SELECT message_id, list(id ORDER BY ordinal) FROM core.parts
    WHERE session_id = ? AND type = 'text' AND message_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"""
_USAGE = """
    SELECT message_id, timestamp, model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens,
           reasoning_tokens, cost_usd
    FROM core.token_usage WHERE session_id = ? ORDER BY ALL"""


@dataclass
class Job:
    """What the conversations of one export share."""

    lake: Reader
    clean: Cleaner
    zone: str
    #: By what they are, in the plural.
    left_out: Counter[str]
    written: int = 0

    def subagents_of(self, ids: Sequence[str]) -> list[str]:
        sql = f"""
            SELECT session_id FROM core.sessions
            WHERE parent_session_id IN (SELECT unnest(?::VARCHAR[])) AND {is_subagent(self.lake.manifest)}"""
        return [key for (key,) in self.lake.sql(sql, [list(ids)]).fetchall()]


class Usage(NamedTuple):
    time: datetime
    model: str | None
    input: int | None
    cache_read: int | None
    cache_write: int | None
    output: int | None
    reasoning: int | None
    cost_usd: float | None
    #: The share of ``cache_write`` that has a higher price.
    cached_for_an_hour: int | None


class Piece(NamedTuple):
    """An entry with its rows, which have been cleaned."""

    entry: Entry
    stored: Stored
    #: Of a thought that is just as its provider signed it.
    signature: str | None = None

    @property
    def text(self) -> str:
        """What was said or thought. A file is named, and a result whose call is not exported says what it is."""
        texts = [f"[{file_label(part)}]" if part.type == "file" else said_in(part) for part in self.stored.parts]
        lead = [f"[The result of an earlier call to {self.tool}:]"] * (self.entry.kind == "result")
        return "\n\n".join(text for text in (*lead, *texts) if text.strip())

    @property
    def tool(self) -> str:
        return next((part.tool for part in self.stored.parts if part.tool), "unknown")

    @property
    def arguments(self) -> dict[str, Any]:
        """Every format wants an object, and some tools take free text."""
        params = field_of(self.stored.parts[0], "params")
        return params if isinstance(params, dict) else {} if params is None else {"input": params}

    @property
    def output(self) -> str | None:
        """A call's result as the model was given it."""
        if self.stored.result is None:
            return None
        result = field_of(self.stored.result, "result")
        return "\n".join(map(_block_text, result if isinstance(result, list) else [result]))

    @property
    def failed(self) -> bool:
        result, use = self.stored.result, self.entry.use
        return bool(result and result.failed) or bool(use and use.outcome in ("error", "declined"))


@dataclass
class Step:
    source: Literal["user", "agent", "system"]
    time: datetime
    entries: list[Entry] = field(default_factory=list)
    usage: Usage | None = None
    #: The sessions that began after this step and before the next.
    subagents: list[str] = field(default_factory=list)


class _Message(NamedTuple):
    id: str
    time: datetime
    role: str
    is_copy: bool
    response: str | None
    cached_for_an_hour: int | None
    #: Whether it is the system's, and has text for the model.
    instructs: bool


class Conversation:
    def __init__(self, job: Job, session_id: str, above: tuple[str, ...] = ()) -> None:
        self.job, self._above = job, (*above, session_id)
        self.outline = outline(job.lake, session_id)
        self.session = self.outline.session
        self.project, title, user, *others = job.clean.values([self.session.project, *astuple(self.outline.labels)])
        self.labels = Labels(title, None if job.clean.anonymises else user, *others)
        self.turns: dict[str, Turn] = {turn.key: turn for turn in self.outline.turns}
        self.has_copies = any(entry.copied for entry in self.outline.entries)
        self.steps = self._laid_out()

    def is_empty(self, *, nests: bool) -> bool:
        if nests:
            return not any(step.source != "system" or step.subagents for step in self.steps)
        return not any(entry.kind in ("prompt", "reply", "call") for step in self.steps for entry in step.entries)

    @cached_property
    def title(self) -> str:
        # A prompt is cut short only once it is clean, since the start of a secret would not be recognised.
        prompts = [entry for step in self.steps for entry in step.entries if entry.kind == "prompt"]
        title = self.labels.title or next((piece.text for piece in self._pieces(prompts[:1])), "")
        return title_of(title) or self.session.session_id

    def __iter__(self) -> Iterator[tuple[Step, list[Piece]]]:
        self.job.written += 1
        page: list[Step] = []
        size = 0
        for step in self.steps:
            page.append(step)
            size += len(step.entries)
            if size >= PAGE_ENTRIES or step is self.steps[-1]:
                pieces = self._pieces([entry for each in page for entry in each.entries])
                yield from ((each, [next(pieces) for _ in each.entries]) for each in page)
                page, size = [], 0

    def subagent(self, session_id: str) -> "Conversation":
        return Conversation(self.job, session_id, self._above)

    def _pieces(self, entries: list[Entry]) -> Iterator[Piece]:
        wanted = [Wanted(entry, open=True) for entry in entries]
        rows = stored_rows(self.job.lake, self.session.session_id, wanted) if wanted else []
        for entry, stored, cleaned in zip(entries, rows, self.job.clean.stored(rows), strict=True):
            if entry.use and entry.use.polled:
                # The outline's copy of a command may have been cut in the middle of a secret.
                entry = replace(entry, use=replace(entry.use, polled=None))
            match stored.parts:
                case [part] if cleaned.parts[0].variant == part.variant and entry.kind == "thought":
                    signature = ((part.options or {}).get("anthropic") or {}).get("signature")
                    yield Piece(entry, cleaned, signature if isinstance(signature, str) else None)
                case _:
                    yield Piece(entry, cleaned)

    def _laid_out(self) -> list[Step]:
        lake, ids = self.job.lake, [self.session.session_id]
        is_copy = "is_copy" if has_column(lake.manifest, "messages", "is_copy") else "false"
        listing = _MESSAGES.format(is_copy=is_copy, order=message_order(lake.manifest))
        messages = [_Message(*row) for row in lake.sql(listing, ids).fetchall()]
        usage, entries = defaultdict(list), self._own_entries(messages)
        for_an_hour = {message.id: message.cached_for_an_hour for message in messages}
        for message_id, *row in lake.sql(_USAGE, ids).fetchall():
            usage[message_id].append(Usage._make((*row, for_an_hour.get(message_id))))
        # Some agents note a response's usage before its lines, and some after them.
        first = next((each for each in messages if each.id in usage or _responds(entries[each.id])), None)
        layout = _Layout(usage_leads=first is not None and first.role != "assistant")
        for message in messages:
            layout.add(message, entries[message.id], usage.pop(message.id, []))
        steps = layout.finish([each for rows in usage.values() for each in rows])
        for child in self.outline.children:
            if child.session.kind == "subagent" and child.session.session_id not in self._above:
                began = child.session.created_at
                steps = steps or [Step("system", began)]
                before = next((step for step in reversed(steps) if step.time <= began), steps[0])
                before.subagents.append(child.session.session_id)
        return steps

    def _own_entries(self, messages: list[_Message]) -> defaultdict[str, list[Entry]]:
        """By their messages. The system's instructions, which the outline has no entries for, are context."""
        own = {message.id: message for message in messages if not message.is_copy}
        entries = defaultdict(list)
        if instructing := [message.id for message in own.values() if message.instructs]:
            for key, parts in self.job.lake.sql(_INSTRUCTIONS, [self.session.session_id, instructing]).fetchall():
                entries[key].append(Entry(key, "context", key, own[key].time, parts))
        for entry in self.outline.entries:
            if not entry.copied:
                entries[entry.message].append(entry)
            elif entry.result and entry.result[0] in own and len(own) < len(messages):
                key, part = entry.result
                entries[key].append(Entry(key, "result", key, own[key].time, [part]))
        return entries


class _Layout:
    """Gathers messages into steps. A response is the lines with one id, or else those that nothing comes between."""

    def __init__(self, *, usage_leads: bool) -> None:
        self._steps: list[Step] = []
        self._by_id: dict[str, Step] = {}
        self._latest: Step | None = None
        self._is_open = False
        self._usage_leads = usage_leads
        self._waiting: Usage | None = None

    def add(self, message: _Message, entries: list[Entry], usage: list[Usage]) -> None:
        if message.role == "assistant" and (entries or usage):
            step = self._response(message, bool(usage))
            step.entries += entries
            if usage and not step.usage:
                step.usage, *usage = usage
        elif entries:
            is_system = message.role == "system" and all(entry.kind != "prompt" for entry in entries)
            self._steps.append(Step("system" if is_system else "user", message.time, entries))
        if message.role == "tool" or (entries and message.role != "assistant"):
            self._is_open = False
        for each in usage:
            if self._usage_leads:
                self._set_apart([self._waiting])
                self._waiting, self._is_open = each, False
            elif self._latest and not self._latest.usage:
                self._latest.usage, self._is_open = each, False
            else:
                self._set_apart([each])

    def finish(self, usage: list[Usage]) -> list[Step]:
        self._set_apart([self._waiting, *usage])
        return self._steps

    def _response(self, message: _Message, has_usage: bool) -> Step:
        if message.response in self._by_id:
            return self._by_id[message.response]
        if not (self._latest and self._is_open and not message.response and not (has_usage and self._latest.usage)):
            self._latest = Step("agent", message.time, usage=self._waiting)
            self._steps.append(self._latest)
            self._waiting, self._is_open = None, not message.response
        if message.response:
            self._by_id[message.response] = self._latest
        return self._latest

    def _set_apart(self, usage: Sequence[Usage | None]) -> None:
        """A response of which only the usage is known is still a step, so that the totals hold."""
        self._steps += [Step("agent", each.time, usage=each) for each in usage if each]


class CallIds:
    """Gives each call of a conversation an id that no other has, and that fits the format. Most keep their own."""

    def __init__(self, pattern: str = ".+") -> None:
        self._pattern, self._given = re.compile(pattern), set[str]()

    def of(self, piece: Piece) -> str:
        call_id, number = piece.entry.call or "", len(self._given)
        while call_id in self._given or not self._pattern.fullmatch(call_id):
            number += 1
            call_id = f"call_{number}"
        self._given.add(call_id)
        return call_id


def as_json(value: object) -> str:
    """On one line for any reader, including those that take Unicode's separators for line breaks."""
    return re.sub(
        "[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(value).decode()
    )


def _responds(entries: list[Entry]) -> bool:
    return any(entry.kind in ("reply", "thought", "call") for entry in entries)


def _block_text(block: Any) -> str:
    match block:
        case str() | None:
            return "[image]" if image_address(block) else block or ""
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"type": "image" | "input_image" | "document" as kind}:
            return f"[{kind.removeprefix('input_')}]"
    return as_json(block)
