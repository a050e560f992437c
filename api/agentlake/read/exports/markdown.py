"""A conversation as Markdown. What was said keeps its own Markdown, but no HTML or image in it takes effect."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from agentlake.read.entries import heading_of, said_in
from agentlake.read.exports import captions
from agentlake.read.exports.conversation import Conversation, Piece
from agentlake.read.outline import typed_text
from agentlake.read.rendering.calls import Call
from agentlake.read.rendering.diffs import GAP
from agentlake.read.rendering.texts import STYLED_CHARACTERS
from agentlake.read.rendering.values import spelled
from agentlake.terminal import printable
from agentlake_engine.search.terminal import as_shown

_PARSER = MarkdownIt("js-default", {"html": True}).disable("reference")
_SIGNS = re.compile(r"[\\`*\[\]<>|#~]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|&(?=#?\w+;)")


def write(conversations: Iterable[Conversation]) -> Iterator[str]:
    blocks = (block for conversation in conversations for block in _blocks(conversation) if block)
    yield from ("\n" * bool(number) + f"{printable(block)}\n" for number, block in enumerate(blocks))


def _blocks(conversation: Conversation) -> Iterator[str]:
    """Its subagents follow it, and each is named where it began."""
    is_subagent = conversation.session.kind == "subagent"
    yield f"# {_escaped(f'{captions.subagent_name(conversation)}: ' * is_subagent + conversation.title)}"
    yield "\n".join(f"- **{name}:** {_escaped(value)}" for name, value in captions.session_facts(conversation).items())
    yield f"*{captions.COPIED}*" * conversation.has_copies
    speaker = ""
    for step, pieces in conversation:
        conversation.job.left_out["images, which HTML would show"] += sum(len(each.stored.images) for each in pieces)
        for piece in pieces:
            if piece.entry.kind == "prompt":
                turn, speaker = conversation.turns.get(piece.entry.key), "user"
                yield f"## {captions.prompt_name(conversation, turn)}: User"
                facts = (captions.moment(conversation, piece.entry.time), captions.turn_facts(turn))
                yield f"*{' · '.join(filter(None, facts))}*"
            elif step.source == "agent" and speaker != "agent":
                speaker = "agent"
                yield "### Assistant"
            yield from _piece(piece, conversation.project)
        yield from (f"*The subagent {_escaped(key)} began here. It follows below.*" for key in step.subagents)
    for key in (key for step in conversation.steps for key in step.subagents):
        yield from _blocks(conversation.subagent(key))


def _piece(piece: Piece, project: str) -> Iterator[str]:
    kind, text = piece.entry.kind, piece.text
    if call := piece.stored.call(project):
        yield from _call(piece, call)
    elif kind in ("prompt", "reply"):
        yield _prose(typed_text(text) if kind == "prompt" else text)
    elif kind == "thought":
        yield text and "\n".join(f"> {line}".rstrip() for line in f"**Thinking**\n\n{_prose(text)}".split("\n"))
    else:
        yield f"**{_escaped(heading_of(piece.entry, piece.stored, None).label)}**"
        yield _fenced(text) * (kind != "event" and bool(text))


def _call(piece: Piece, call: Call) -> Iterator[str]:
    ending = captions.ending(piece)
    yield f"**Tool: {_escaped(piece.tool)}**{f' ({ending})' * bool(ending)}"
    yield call.command and _fenced(call.command, "bash")
    yield call.script and _fenced(call.script, "javascript")
    for change in call.changes:
        lines = [f"@@ {text}".rstrip() if sign == GAP else sign + text for sign, text in change.lines]
        yield _fenced("\n".join([f"--- {change.path}{f' ({change.note})' * bool(change.note)}", *lines]), "diff")
    yield "\n".join(f"- [{'x' if state == 'done' else ' '}] {_escaped(text)}" for state, text in call.tasks)
    yield call.prose and _fenced(call.prose, "markdown")
    yield _fenced(spelled(call.rest), "yaml") if call.rest else ""
    if piece.stored.result:
        output = said_in(piece.stored.result).strip("\n")
        yield f"Result:\n\n{_fenced(output)}" if output.strip() else "*No output.*"


def _prose(text: str) -> str:
    """A block with HTML or an image becomes code, and a code block that was left open is closed."""
    text = as_shown(text).strip("\n")
    if len(text) > STYLED_CHARACTERS:
        return _fenced(text)
    blocks: dict[int, list[Token]] = {}
    for token in _PARSER.parse(text):
        start = token.map[0] if token.level == 0 and token.map else next(reversed(blocks))
        blocks.setdefault(start, []).extend([token, *(token.children or ())])
    lines = text.split("\n")
    spans = pairwise([*blocks, len(lines)])
    return "\n\n".join(_inert("\n".join(lines[start:end]).rstrip("\n"), blocks[start]) for start, end in spans)


def _inert(source: str, tokens: list[Token]) -> str:
    if tokens[0].type in ("fence", "code_block"):
        return _fenced(tokens[0].content.removesuffix("\n"), re.sub(r"[^\w+#-].*", "", tokens[0].info.strip()))
    # An image may get its address from anywhere in the file, and the parser does not look below its depth.
    acts = any(
        token.type in ("html_block", "html_inline", "image")
        or (token.type == "text" and "![" in token.content)
        or token.level >= _PARSER.options.maxNesting // 2
        for token in tokens
    )
    return _fenced(source) if acts else source


def _fenced(text: str, language: str = "text") -> str:
    text = as_shown(text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _escaped(text: str) -> str:
    return _SIGNS.sub(r"\\\g<0>", " ".join(text.split()))
