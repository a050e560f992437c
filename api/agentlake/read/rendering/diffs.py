"""Changes to files as diffs, whether a call gives them as a patch or as the text before and after."""

import re
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

from agentlake.read.rendering import Element, Node, Span, wrapped
from agentlake.read.rendering.texts import highlighted, lexer_for

KEPT, ADDED, REMOVED, GAP = " ", "+", "-", "@"
_CLASSES = {KEPT: "div.line", ADDED: "div.line.added", REMOVED: "div.line.removed", GAP: "div.line.gap"}
#: Past this many pairs of lines, the matcher takes its shortcuts, and may show more lines as changed than were.
_PAIRS_COMPARED = 250_000
_PATCH = re.compile(r"^\*\*\* Begin Patch\r?\n(.*?)(?:^\*\*\* End Patch|\Z)", re.MULTILINE | re.DOTALL)
_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_NOTES = {"Add": "new file", "Update": "", "Delete": "deleted"}


class Change(NamedTuple):
    """What a call does to one file."""

    path: str
    #: Each with its sign.
    lines: list[tuple[str, str]]
    note: str = ""


def replacements(path: str, pairs: list[tuple[str, str]]) -> Change:
    lines: list[tuple[str, str]] = []
    for pair in pairs:
        before, after = (text.removesuffix("\n").split("\n") if text else [] for text in pair)
        lines += [(GAP, "")] * bool(lines)
        matcher = SequenceMatcher(None, before, after, autojunk=len(before) * len(after) > _PAIRS_COMPARED)
        for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            lines += [(KEPT if kind == "equal" else REMOVED, line) for line in before[old_start:old_end]]
            lines += [(ADDED, line) for line in after[new_start:new_end] if kind != "equal"]
    return Change(path, lines)


def patched(text: str) -> tuple[list[Change], str]:
    """The changes in a patch of ``apply_patch``'s form, and the text around it, such as a shell's command."""
    if not (patch := _PATCH.search(text)):
        return [], text
    changes: list[Change] = []
    for line in patch[1].removesuffix("\n").split("\n"):
        if file := _FILE.match(line):
            changes.append(Change(file[2].strip(), [], _NOTES[file[1]]))
        elif not changes:
            return [], text
        elif line.startswith(("@@", "*** ")):
            if (heading := line.lstrip("@* ")) or changes[-1].lines:
                changes[-1].lines.append((GAP, heading))
        else:
            changes[-1].lines.append((line[0], line[1:]) if line.startswith((KEPT, ADDED, REMOVED)) else (KEPT, line))
    return changes, f"{text[: patch.start()]}…{text[patch.end() :]}" if text.strip() != patch[0].strip() else ""


def counts(changes: list[Change]) -> list[Node]:
    signs = [sign for change in changes for sign, _ in change.lines]
    shown = (("span.inserted", "+", signs.count(ADDED)), ("span.deleted", "−", signs.count(REMOVED)))
    return [Element(selector, [f"{sign}{count:,}"]) for selector, sign, count in shown if count]


def diff(change: Change) -> Element:
    lexer = lexer_for(change.path)
    # Each side is read as a text of its own, so that a string which only one of them opens colours no other line.
    old, new = (
        iter(highlighted([text for sign, text in change.lines if sign in (KEPT, side)], lexer))
        for side in (REMOVED, ADDED)
    )
    changed = _changed_words(change.lines)
    rows: list[Node] = []
    for n, (sign, text) in enumerate(change.lines):
        if sign == KEPT:
            next(old)
        nodes: list[Node] = [text] if sign == GAP else next(old if sign == REMOVED else new)
        rows.append(Element(_CLASSES[sign], wrapped(nodes, [changed[n]], ["span.changed"]) if n in changed else nodes))
    title = Element("div.file", [change.path, f" ({change.note})" * bool(change.note)])
    return Element("div.diff", [title, Element("pre.code.lines", rows)] if rows else [title])


def _changed_words(lines: list[tuple[str, str]]) -> dict[int, Span]:
    """Where lines are replaced one for one and stay much the same, the stretch of each that differs."""
    runs = [list(run) for _, run in groupby(range(len(lines)), lambda n: lines[n][0])]
    spans: dict[int, Span] = {}
    for removed, added in pairwise(runs):
        if (lines[removed[0]][0], lines[added[0]][0]) != (REMOVED, ADDED) or len(removed) != len(added):
            continue
        for before, after in zip(removed, added, strict=True):
            old, new = lines[before][1], lines[after][1]
            head = _shared_start(old, new)
            tail = _shared_start(old[head:][::-1], new[head:][::-1])
            if 3 * (len(old[:head].strip()) + tail) > max(len(old.strip()), len(new.strip())):
                spans |= {before: (head, len(old) - tail), after: (head, len(new) - tail)}
    return {n: span for n, span in spans.items() if span[0] < span[1]}


def _shared_start(one: str, other: str) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
