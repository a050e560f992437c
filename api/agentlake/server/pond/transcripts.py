"""The text that pond's search and get tools answer with, made from the documents of its HTTP routes."""

from collections.abc import Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec

from agentlake.read.sessions import children_of
from agentlake.server.pond.messages import Document, get_message, get_session
from agentlake.server.pond.search import leaves_out_subagents, search

if TYPE_CHECKING:
    from agentlake.lake import Lake

_RULE_COLUMNS = 72
_SEARCH_CHARACTERS = 10_000
_ARROWS = {"tool_call": "->", "tool_result": "<-"}
_MESSAGE_KEY = 'key: "--- [n] role | time | message_id ---" opens a message; "->" is a tool call and "<-" its result.'
_SEARCH_KEY = (
    'key: "--- [n] score | role | time | message_id | project | agent | session_id ---" opens a hit. Sessions come {},'
    " and the hits of each newest first. pond_get_message reads a hit in full, and pond_get_session its session."
)


def search_text(lake: "Lake", **asked: Any) -> str:
    found = search(lake, **asked)
    sessions, in_scope = found["sessions"], found["searchable_in_scope"]
    note = " Subagent sessions are left out: name a session_id or a source_agent such as claude-code/Explore."
    note *= leaves_out_subagents(asked["filters"])
    if not sessions:
        advice = "For exact text, or tool calls and results, use pond_sql." if in_scope else "Widen the filters."
        advice = advice if in_scope or asked["filters"] else "Nothing with a conversation has been synced yet."
        scope = f"{_counted(in_scope, 'searchable message')} in scope"
        return f'pond_search: no matches for "{asked["query"]}" across {scope}.{note} {advice}\n'
    lines: list[str] = []
    shown = 0
    for number, session in enumerate(sessions):
        share = (_SEARCH_CHARACTERS - sum(map(len, lines))) // (len(sessions) - number)
        section, hits = _session_hits(session, number + 1, shown, share)
        lines += section
        shown += hits
    summary = (
        f"pond_search: {_counted(found['matched_total'], 'matching message')} ({in_scope} searchable in scope),"
        f" showing {_counted(shown, 'hit')} from {_counted(len(sessions), 'session')}.{note}"
    )
    order = "newest first, not best first" if asked["sort_by"] == "recency" else "best first"
    more = " More sessions match: raise limit." * found["has_more"]
    return _joined([summary + more, _SEARCH_KEY.format(order), *lines])


def session_text(lake: "Lake", **asked: Any) -> str:
    page = get_session(lake, **asked)
    session, messages, before, after = itemgetter("session", "messages", "before_remaining", "after_remaining")(page)
    total = before + len(messages) + after
    span = f"messages {before + 1}-{before + len(messages)} of {total}" if messages else f"messages 0-0 of {total}"
    lines = [f"pond_get_session: session {session['id']}, {span}."]
    lines.append(f"{_MESSAGE_KEY} Only messages in which someone speaks are listed. pond_get_message shows all parts.")
    if resolved := page.get("resolved_from_message_id"):
        lines.append(f"note: {resolved} is a message id, so this is its session.")
    if before and messages:
        lines.append(f"... {before} earlier messages; pass before_message_id={messages[0]['id']} for them")
    for number, message in enumerate(messages, 1):
        lines += _message(message, f"[{number}]")
    lines += ["", _footer(session)]
    if after and messages:
        lines.append(
            f"... {after} later messages; pass after_message_id={messages[-1]['id']} for them,"
            ' or from="end" for how the session ended'
        )
    is_first_page = not (asked["after_message_id"] or asked["before_message_id"])
    if is_first_page and (children := [each for each in children_of(lake, session["id"]) if each.kind == "subagent"]):
        lines += ["", f"subagents ({len(children)}), each a session that pond_get_session reads:"]
        lines += [f"  {child.session_id} | {child.source_agent}" for child in children]
    return _joined(lines)


def message_text(lake: "Lake", **asked: Any) -> str:
    found = get_message(lake, **asked)
    session, target = found["session"], found["target"]
    context = f"context -{found['context_before']}/+{found['context_after']}"
    lines = [f"pond_get_message: thread around {target['id']} in session {session['id']} ({context})."]
    lines.append(f'{_MESSAGE_KEY} ">" marks the one that you asked for, which is shown in full.')
    # A time has only the digits that it needs, so its Z would spoil the order.
    thread = sorted([target, *found["siblings"]], key=lambda each: (each["timestamp"].rstrip("Z"), each["id"]))
    for number, message in enumerate(thread, 1):
        lines += _message(message, f"[{number}] >" if message is target else f"[{number}]")
        if message is target:
            lines += [line for part in found["target_parts"] for line in _whole_part(part)]
    lines += ["", _footer(session)]
    if left := found["target_parts_remaining"]:
        lines.append(f"... {left} more parts of {target['id']} omitted; pond_sql reads them from parts")
    return _joined(lines)


def _session_hits(session: Document, number: int, hits_before: int, share: int) -> tuple[list[str], int]:
    """The best hits that fit into ``share`` characters, and at least one."""
    place = f"{session['project']} | {session['source_agent']} | {session['session_id']}"
    by_score = sorted(session["matches"], key=itemgetter("score"), reverse=True)
    chosen: list[Document] = []
    for hit in by_score:
        share -= len(hit["text"]) + len(place) + _RULE_COLUMNS
        if share < 0 and chosen:
            break
        chosen.append(hit)
    matched = f"{session['matched_message_count']}/{session['session_messages_count']} matched"
    lines = ["", _rule(f"session [{number}] best {by_score[0]['score']:.2f} | {matched} | {place}")]
    for position, hit in enumerate((hit for hit in session["matches"] if hit in chosen), hits_before + 1):
        facts = f"{hit['score']:.2f} | {hit['role']} | {_time(hit)} | {hit['message_id']}"
        lines += ["", _rule(f"[{position}] {facts} | {place}"), hit["text"]]
    if left := session["matched_message_count"] - len(chosen):
        lines.append(f"... {left} more match(es) in this session; search again with its session_id")
    return lines, len(chosen)


def _message(message: Document, label: str) -> list[str]:
    lines = ["", _rule(f"{label} {message['role']} | {_time(message)} | {message['id']}")]
    lines += [message[key] for key in ("text", "content") if message.get(key)]
    for part in message.get("parts_summary", ()):
        arrow, name, call = _ARROWS.get(part["kind"]), part.get("label", "?"), part.get("call_id", "?")
        lines.append(f"  {arrow} {name} [{call}]" if arrow else f"  [{part['kind']} {name}]")
    return lines


def _whole_part(part: Document) -> Iterator[str]:
    kind = part["type"]
    if kind == "text":
        yield from _indented(part.get("text"), 0)
    elif kind == "reasoning":
        yield "  (reasoning)"
        yield from _indented(part.get("text"), 2)
    elif kind in _ARROWS:
        status = "" if kind == "tool_call" else " (failed)" if part.get("is_failure") else " (ok)"
        yield f"  {_ARROWS[kind]} {part.get('name', '?')} [{part.get('call_id', '?')}]{status}"
        yield from _indented(part.get("params" if kind == "tool_call" else "result"), 5)
    else:
        label = part.get("file_name") or part.get("media_type") or part.get("approval_id", "?")
        verdict = "" if "approved" not in part else " approved" if part["approved"] else " denied"
        yield f"  [{kind} {label}{verdict}]"


def _indented(value: Any, spaces: int) -> list[str]:
    if value is None:
        return []
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return [" " * spaces + line for line in text.removesuffix("\n").split("\n")]


def _rule(text: str) -> str:
    return f"--- {text} ---".ljust(_RULE_COLUMNS, "-")


def _time(message: Document) -> str:
    return f"{message['timestamp'][:19].replace('T', ' ')}Z"


def _footer(session: Document) -> str:
    return f"session {session['id']} | {session['source_agent']} | {session['project']}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _joined(lines: list[str]) -> str:
    return "\n".join(lines) + "\n"
