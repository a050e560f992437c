"""Conversations as one HTML file that looks like the workbench's transcript. It has no script, and loads nothing."""

from collections.abc import Iterable, Iterator
from html import escape
from itertools import chain
from pathlib import Path

from agentlake.read.entries import Wanted, rendered_entry
from agentlake.read.exports import captions
from agentlake.read.exports.conversation import Conversation, Piece
from agentlake.read.outline import title_of
from agentlake.read.rendering import STYLES, Element, Node, as_html

_SHEETS = (*(STYLES / f"{name}.css" for name in ("theme", "entries", "rendered")), Path(__file__).with_name("page.css"))
_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{styles}</style>
</head>
<body>
<main>
"""
_BADGES = {"error": "bad", "declined": "warn"}


def write(conversations: Iterable[Conversation]) -> Iterator[str]:
    rest = iter(conversations)
    first = next(rest, None)
    styles = "".join(sheet.read_text("utf-8") for sheet in _SHEETS)
    yield _HEAD.format(title=escape(first.title if first else "No sessions"), styles=styles)
    # The contents are known only at the end. The style sheet puts them beside the text.
    sessions: list[Node] = []
    turns: list[Node] = []
    for number, conversation in enumerate(chain([first] if first else [], rest), 1):
        sessions.append(Element("a", [conversation.title], {"href": f"#session-{number}"}))
        yield f'<section id="session-{number}">'
        yield from _conversation(conversation, turns if number == 1 else None)
        yield "</section>\n"
    contents = Element("nav", sessions if len(sessions) > 1 else turns, {"aria-label": "Contents"})
    yield f"</main>\n{as_html([contents])}\n</body>\n</html>\n"


def _conversation(conversation: Conversation, contents: list[Node] | None, *, inside: bool = False) -> Iterator[str]:
    facts: list[Node] = [
        Element("span.fact", [Element("span", [name]), " ", Element("b", [value])])
        for name, value in captions.session_facts(conversation).items()
    ]
    heading: list[Node] = [Element("h1", [conversation.title])] * (not inside)
    copied: list[Node] = [Element("p.lead", [captions.COPIED])] * conversation.has_copies
    yield as_html([Element("header.session", [*heading, Element("div.totals-line", facts), *copied])])
    for step, pieces in conversation:
        for piece in pieces:
            element = _entry(conversation, piece)
            if contents is not None and (turn := conversation.turns.get(piece.entry.key)):
                element.attributes = {"id": f"turn-{turn.number}"}
                contents.append(
                    Element("a", [f"{turn.number}. {title_of(piece.text)}"], {"href": f"#turn-{turn.number}"})
                )
            yield f"{as_html([element])}\n"
        for subagent in map(conversation.subagent, step.subagents):
            name, line = (
                Element("strong", [captions.subagent_name(subagent)]),
                Element("span.line.grow", [subagent.title]),
            )
            yield f'<details class="entry step child">{as_html([Element("summary", [name, line])])}<div class="inside">'
            yield from _conversation(subagent, None, inside=True)
            yield "</div></details>\n"


def _entry(conversation: Conversation, piece: Piece) -> Element:
    entry = piece.entry
    rendered = rendered_entry(Wanted(entry, open=True, whole=True), piece.stored, conversation.project, True)
    inside = Element("div.inside", rendered.body or [])
    when = captions.moment(conversation, entry.time)
    clock = Element("time", [captions.moment(conversation, entry.time, "%H:%M:%S")], {"title": when})
    if entry.kind == "reply":
        return Element("article.entry.reply", [Element("header", [clock]), inside])
    if entry.kind == "prompt":
        turn = conversation.turns.get(entry.key)
        name, facts = captions.prompt_name(conversation, turn), captions.turn_facts(turn)
        header = Element("header", [Element("strong", [name]), Element("small.grow", [facts]), Element("time", [when])])
        return Element("article.entry.prompt", [header, inside])
    outcome, ending = entry.use.outcome if entry.use else "", captions.ending(piece)
    badge: list[Node] = [Element(f"span.badge.{_BADGES.get(outcome, 'muted')}", [ending])] * bool(ending)
    summary: list[Node] = [
        Element("strong", [rendered.label]),
        Element("span.line.grow", rendered.line),
        Element("span.facts", [*badge, clock]),
    ]
    return Element(
        f"details.entry.step.{entry.kind}{'.failed' * (outcome == 'error')}", [Element("summary", summary), inside]
    )
