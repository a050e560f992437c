"""A session as a reader sees it: a list of entries, in turns. It holds little text, so it is quick at any length."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby
from typing import Literal, NamedTuple

import msgspec

from agentlake.read import Reader
from agentlake.read.sessions import SessionHeader, children_of, find_session, has_column, message_order, session_with_id
from agentlake_engine.errors import NotFoundError

Kind = Literal["prompt", "reply", "thought", "call", "result", "context", "event", "record", "child"]

#: The system's records that a reader needs to follow a session, by their content.
EVENTS = {"compact_boundary": "The context was compacted", "api_error": "The model's API failed"}
INTERRUPTIONS = ("[Request interrupted by user", "<turn_aborted>")
#: How text starts that an editor or the harness adds to a prompt.
_ADDED = ("<ide_", "<system-reminder>")
_TITLE_CHARACTERS = 140
_SLASH_COMMAND = "<command-message>"
_COMMAND_PIECES = re.compile(r"<command-(?:name|args)>([^<]*)")

_MESSAGES = """
    SELECT message_id, timestamp, role, left(content, 40), {is_copy} FROM core.messages
    WHERE session_id = ? ORDER BY {order}"""
_PARTS = """
    SELECT message_id, id, type, provenance, call_id, tool_name, is_failure,
           coalesce(left(ltrim(text, e' \\n'), 400), ''), coalesce(length(text), 0)
    FROM (SELECT *, if(type IN ('text', 'reasoning'), variant_data ->> 'text', NULL) AS text
          FROM core.parts WHERE session_id = ?)
    ORDER BY ordinal, id"""
_USES = """
    SELECT message_id, call_id, tool_name, outcome, exit_code, duration_ms, error_signature,
           if(tool_name = 'write_stdin', command, NULL)
    FROM core.tool_uses WHERE session_id = ?"""
_SPENT = """
    SELECT message_id, sum(cost_usd), coalesce(sum(total_tokens) FILTER (cost_usd IS NULL), 0)
    FROM core.token_usage WHERE session_id = ? GROUP BY ALL"""
_TURNS = """
    SELECT message_id, prompt, turn, started_at, duration_ms, calls, failures, cost_usd, coalesce(unpriced, 0),
           interrupted
    FROM core.turns LEFT JOIN (
        SELECT turn, sum(total_tokens) AS unpriced FROM core.token_usage
        WHERE session_id = $1 AND cost_usd IS NULL GROUP BY ALL
    ) USING (turn)
    WHERE session_id = $1 ORDER BY turn"""
_LABELS = "SELECT title, user_name, repo, branch FROM core.session_stats WHERE session_id = ?"
# A child may begin with a copy of its parent's prompts. Its brief is the one that its own first response answers.
_CHILDREN = """
    WITH spent AS (
        SELECT session_id, sum(cost_usd) AS cost, min(timestamp) AS answered
        FROM core.token_usage WHERE session_id IN ({ids}) GROUP BY ALL
    )
    SELECT session_id, arg_max(left(search_text, 200), timestamp), any_value(cost)
    FROM core.messages LEFT JOIN spent USING (session_id)
    WHERE session_id IN ({ids}) AND role = 'user' AND search_text IS NOT NULL AND coalesce(timestamp <= answered, true)
    GROUP BY ALL"""


class Use(msgspec.Struct, omit_defaults=True):
    """How a call ended, as ``tool_uses`` has it, so that a transcript agrees with every count."""

    tool: str | None
    outcome: str
    exit_code: int | None = None
    duration_ms: int | None = None
    error: str | None = None
    #: The command whose output this call polls for.
    polled: str | None = None


class Entry(msgspec.Struct, omit_defaults=True):
    """One thing that was said or done. A call's result belongs to the call."""

    #: The id of its message, with a number after it for all but the message's first entry.
    key: str
    kind: Kind
    message: str
    time: datetime
    parts: list[str] = []
    #: The length of its text.
    size: int = 0
    call: str | None = None
    #: The message and the part of a call's result.
    result: tuple[str, str] | None = None
    use: Use | None = None
    #: History that a fork or resume copied, which counts in the session that it came from.
    copied: bool = False
    #: Of a prompt that was queued, which is in no part.
    text: str | None = None


class Turn(msgspec.Struct):
    """A prompt, and all up to the next one."""

    number: int
    #: Of the entry with which it begins.
    key: str
    prompt: str
    started_at: datetime
    duration_ms: int = 0
    calls: int = 0
    failures: int = 0
    cost_usd: float | None = None
    unpriced_tokens: int = 0
    interrupted: bool = False


class Child(msgspec.Struct):
    """A subagent or a fork. Its entry has its id as the key."""

    session: SessionHeader
    prompt: str | None = None
    cost_usd: float | None = None


class Labels(msgspec.Struct):
    title: str | None = None
    user: str | None = None
    repo: str | None = None
    branch: str | None = None


class Outline(msgspec.Struct):
    session: SessionHeader
    labels: Labels
    #: None if the store lacks it.
    parent: SessionHeader | None
    entries: list[Entry]
    turns: list[Turn]
    children: list[Child]


class _Part(NamedTuple):
    id: str
    type: str
    provenance: str
    call_id: str | None
    tool: str | None
    is_failure: bool | None
    opening: str
    size: int


class _Message(NamedTuple):
    id: str
    time: datetime
    role: str
    content: str | None
    is_copy: bool
    parts: list[_Part]
    entries: list[Entry]


_Spent = dict[str, tuple[float | None, int]]
#: By message and call id. Where an agent gives no ids, all the calls of a message are in one list.
_Uses = defaultdict[tuple[str, str | None], list[Use]]


def outline(lake: Reader, session: str, *, records: bool = False, message: str | None = None) -> Outline:
    """``records`` adds an entry for each message that says nothing to a reader. ``message`` has one in any case."""
    lake = lake.pinned()
    if (header := find_session(lake, session)) is None:
        raise NotFoundError(f"no such session: {session}", hint="It may be in another store, or have been forgotten.")
    ids, parts = [header.session_id], defaultdict(list)
    for message_id, *part in lake.sql(_PARTS, ids).fetchall():
        parts[message_id].append(_Part(*part))
    knows_copies = has_column(lake.manifest, "messages", "is_copy")
    listing = _MESSAGES.format(is_copy="is_copy" if knows_copies else "false", order=message_order(lake.manifest))
    messages = [_Message._make((*row, parts[row[0]], [])) for row in lake.sql(listing, ids).fetchall()]
    uses: _Uses = defaultdict(list)
    for message_id, call_id, *use in lake.sql(_USES, ids).fetchall():
        uses[message_id, call_id].append(Use(*use))
    spent = {message_id: (cost, unpriced) for message_id, cost, unpriced in lake.sql(_SPENT, ids).fetchall()}

    _add_entries(messages, uses)
    if not knows_copies:
        _infer_copies(messages, spent)
    has_turns = header.kind != "subagent" and has_column(lake.manifest, "turns", "turn")
    turns = _stored_turns(lake, header.session_id, messages) if has_turns else _inferred_turns(messages, spent)
    for each in messages:
        if not each.entries and each.role != "tool" and (records or each.id == message):
            each.entries.append(Entry(each.id, "record", each.id, each.time, copied=bool(each.is_copy)))
    children = _children(lake, header.session_id)
    entries = list(_with_children([entry for each in messages for entry in each.entries], children))
    parent = header.parent_session_id and session_with_id(lake, header.parent_session_id)
    labelled = lake.sql(_LABELS, ids).fetchall() if has_column(lake.manifest, "session_stats", "title") else []
    return Outline(header, Labels(*next(iter(labelled), ())), parent or None, entries, turns, children)


def typed_text(text: str) -> str:
    """A slash command as it was typed."""
    return " ".join(_COMMAND_PIECES.findall(text)).strip() or text if text.lstrip().startswith(_SLASH_COMMAND) else text


def title_of(prompt: str) -> str:
    words = " ".join(re.sub(r"\*\*(\S[^*\n]*)\*\*|^#+ ", r"\1", typed_text(prompt), flags=re.MULTILINE).split())
    return words if len(words) <= _TITLE_CHARACTERS else f"{words[:_TITLE_CHARACTERS].rsplit(' ', 1)[0]}…"


def _add_entries(messages: list[_Message], uses: _Uses) -> None:
    """Some agents use an id again, so a result answers the latest call before it that has its id."""
    answerable: dict[str | None, Entry] = {}
    early: dict[str | None, tuple[_Message, Entry]] = {}
    pairs: list[tuple[Entry, _Message, Entry]] = []
    for message in messages:
        if message.role == "system" and message.content in EVENTS:
            message.entries.append(Entry(message.id, "event", message.id, message.time, copied=bool(message.is_copy)))
        for kind, parts in _grouped(message):
            key = f"{message.id}#{len(message.entries)}" if message.entries else message.id
            entry = Entry(key, kind, message.id, message.time, [part.id for part in parts], sum(p.size for p in parts))
            entry.call, entry.copied = parts[0].call_id, bool(message.is_copy)
            message.entries.append(entry)
            if kind == "call":
                entry.use = _take_use(uses[message.id, entry.call], parts[0].tool)
                answerable[entry.call] = entry
            elif kind == "result" and entry.call and entry.call in answerable:
                pairs.append((answerable.pop(entry.call), message, entry))
            elif kind == "result" and entry.call:
                early[entry.call] = message, entry
    # A result can be written before its call.
    pairs += [(answerable[call_id], *found) for call_id, found in early.items() if call_id in answerable]
    for call, message, result in pairs:
        call.result = message.id, result.parts[0]
        message.entries.remove(result)


def _take_use(uses: list[Use], tool: str | None) -> Use | None:
    return uses.pop(next((n for n, use in enumerate(uses) if use.tool == tool), 0)) if uses else None


def _grouped(message: _Message) -> Iterator[tuple[Kind, list[_Part]]]:
    for kind, parts in groupby(message.parts, lambda part: _kind(message.role, part)):
        if kind in ("call", "result"):
            yield from ((kind, [part]) for part in parts)
        elif kind:
            yield kind, list(parts)


def _kind(role: str, part: _Part) -> Kind | None:
    if part.type in ("tool_call", "tool_result"):
        return "call" if part.type == "tool_call" else "result"
    if role == "system" or (part.type in ("text", "reasoning") and not part.opening):
        return None
    if part.type == "reasoning":
        return "thought"
    if role == "user" and part.opening.startswith((*INTERRUPTIONS, _SLASH_COMMAND)):
        return "prompt" if part.opening.startswith(_SLASH_COMMAND) else "event"
    if part.provenance == "injected" or part.opening.startswith(_ADDED) or part.type not in ("text", "file"):
        return "context"
    return "prompt" if role == "user" else "reply"


def _infer_copies(messages: list[_Message], spent: _Spent) -> None:
    """For a store without ``is_copy``. A call that counts in another session shows that the history is copied.

    The copy ends at the prompt that the session's own first response answers.
    """

    def is_own(message: _Message) -> bool:
        return message.id in spent or any(entry.use for entry in message.entries)

    first_own = next((n for n, message in enumerate(messages) if is_own(message)), len(messages))
    before = [entry for message in messages[:first_own] for entry in message.entries]
    if foreign := [n for n, entry in enumerate(before) if entry.kind == "call"]:
        prompts = [n for n, entry in enumerate(before) if entry.kind == "prompt" and first_own < len(messages)]
        answers = [n + 1 for n, entry in enumerate(before) if entry.kind == "reply" and first_own == len(messages)]
        for entry in before[: max(foreign[-1] + 1, *prompts, *answers, 0)]:
            entry.copied = True
    for message in messages[first_own:]:
        for entry in message.entries:
            entry.copied = entry.kind == "call" and not entry.use


def _stored_turns(lake: Reader, session_id: str, messages: list[_Message]) -> list[Turn]:
    """Gives a prompt's entry to each message that begins a turn and has none."""
    by_id, turns = {message.id: message for message in messages}, []
    for message_id, prompt, number, *facts in lake.sql(_TURNS, [session_id]).fetchall():
        message = by_id[message_id]
        if not (entry := next((each for each in message.entries if each.kind == "prompt"), None)):
            entry = Entry(f"{message_id}#prompt", "prompt", message_id, message.time, size=len(prompt), text=prompt)
            message.entries.append(entry)
        turns.append(Turn(number, entry.key, title_of(prompt[:400]), *facts))
    return turns


def _inferred_turns(messages: list[_Message], spent: _Spent) -> list[Turn]:
    """For a subagent's briefs, which are not in ``turns``, and for a store that lacks that table."""
    turns: list[Turn] = []
    for message in messages:
        own = [entry for entry in message.entries if not entry.copied]
        if prompt := next((entry for entry in own if entry.kind == "prompt"), None):
            opening = next((part.opening for part in message.parts if part.id in prompt.parts and part.opening), "")
            turns.append(Turn(len(turns) + 1, prompt.key, title_of(opening), message.time))
        if not turns:
            continue
        turn, outcomes = turns[-1], [entry.use.outcome for entry in own if entry.use]
        interrupted = message.role == "user" and any(entry.kind == "event" for entry in own)
        if message.role in ("assistant", "tool") or interrupted:
            turn.duration_ms = max(turn.duration_ms, round((message.time - turn.started_at).total_seconds() * 1000))
        turn.interrupted |= interrupted
        turn.calls += len(outcomes)
        turn.failures += outcomes.count("error")
        cost, unpriced = spent.get(message.id, (None, 0))
        turn.cost_usd = turn.cost_usd if cost is None else (turn.cost_usd or 0) + cost
        turn.unpriced_tokens += unpriced
    return turns


def _children(lake: Reader, session_id: str) -> list[Child]:
    if not (headers := children_of(lake, session_id)):
        return []
    ids = [header.session_id for header in headers]
    sql = _CHILDREN.format(ids=", ".join(f"${n}" for n in range(1, len(ids) + 1)))
    facts = {key: (title_of(prompt), cost) for key, prompt, cost in lake.sql(sql, ids).fetchall()}
    return [Child(header, *facts.get(header.session_id, ())) for header in headers]


def _with_children(entries: list[Entry], children: list[Child]) -> Iterator[Entry]:
    """Each child comes where it began, which is just after the call that started it."""
    waiting = [Entry(each.session.session_id, "child", "", each.session.created_at) for each in reversed(children)]
    for entry in entries:
        while waiting and waiting[-1].time < entry.time:
            yield waiting.pop()
        yield entry
    yield from reversed(waiting)
