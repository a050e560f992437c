"""The three kinds of text in a transcript: Markdown, source code, and what a terminal printed."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.util import ClassNotFound
from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style

from agentlake.read.rendering import Element, Node, wrapped
from agentlake_engine.search.terminal import ESCAPES, as_shown

#: Longer text is shown whole but unstyled, as is code with a longer line: parsers can take minutes over either.
STYLED_CHARACTERS = 100_000
_CODE_LINE_CHARACTERS = 2000

_TOKEN_CLASSES = {
    token.Comment: "comment",
    token.Keyword.Type: "type",
    token.Keyword: "keyword",
    token.Operator.Word: "keyword",
    token.String: "string",
    token.Number: "number",
    token.Name.Function: "name",
    token.Name.Tag: "name",
    token.Name.Class: "type",
    token.Name.Builtin: "type",
    token.Generic.Inserted: "inserted",
    token.Generic.Deleted: "deleted",
    token.Generic.Heading: "name",
    token.Generic.Subheading: "name",
}
_LINKABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_ESCAPE = re.compile(ESCAPES)
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,60}m")
_LOOKS_MARKED_UP = re.compile(r"^(?:```|#{1,4} \w|[-*] \S|1\. \S)|`[^`\n]+`|\*\*\w", re.MULTILINE)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Every link is parsed, and :func:`link` decides which can be followed."""
        return True


# A reference's definition would vanish from the text.
_PARSER = _Parser("js-default", {"linkify": True}).disable("reference")
_PARSER.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # type: ignore[union-attr]


def plain(text: str) -> Element:
    return Element("pre", [text])


def typed(text: str) -> Element:
    """What a person wrote. That is as often a pasted log as Markdown, which would lose its spacing."""
    return markdown(text) if _LOOKS_MARKED_UP.search(text) else Element("div.typed", _printed(text))


def markdown(text: str) -> Element:
    if len(text) <= STYLED_CHARACTERS and "\x1b" not in text:
        tokens = _PARSER.parse(text)
        # The parser leaves out what is nested deeper than its limit.
        deepest = max((each.level for block in tokens for each in (block, *(block.children or ()))), default=0)
        if deepest < _PARSER.options.maxNesting // 2:
            return Element("div.prose", _children(SyntaxTreeNode(tokens)))
    return Element("div.typed", _printed(text))


def link(address: str, children: list[Node]) -> Element:
    """Agents mostly link to files on their own machine, which only get their path as a title."""
    if _LINKABLE.match(address):
        return Element("a", children, {"href": address})
    return Element("span.reference", children, {"title": _PARSER.normalizeLinkText(address)[:500]})


def _children(parent: SyntaxTreeNode) -> list[Node]:
    return [node for child in parent.children for node in _converted(child)]


def _converted(node: SyntaxTreeNode) -> list[Node]:
    match node.type:
        case "text" | "text_special":
            return [node.content]
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "code_inline":
            return [Element("code", [node.content])]
        case "fence" | "code_block":
            return [code(node.content.removesuffix("\n"), lexer_named(node.info.strip().partition(" ")[0]))]
        case "link":
            return [link(str(node.attrs["href"]), _children(node))]
        case "image":
            return [link(str(node.attrs["src"]), ["Image: ", *_children(node)])]
        case "ordered_list":
            return [Element("ol", _children(node), {"start": str(node.attrs.get("start", 1))})]
        case "th" | "td":
            side = str(node.attrs.get("style", "")).removeprefix("text-align:")
            return [Element(f"{node.tag}.{side}" if side else node.tag, _children(node))]
        case "inline":
            return _children(node)
    return [Element(node.tag, _children(node))]


@lru_cache(256)
def lexer_named(name: str) -> Lexer | None:
    try:
        return find_lexer_class_by_name(name)()
    except ClassNotFound:
        return None


def lexer_for(path: str) -> Lexer | None:
    name = PurePosixPath(path.replace("\\", "/"))
    return _lexer_for_file(f"file{name.suffix}" if name.suffix else name.name)


@lru_cache(256)
def _lexer_for_file(name: str) -> Lexer | None:
    # Pygments would take these for Transact-SQL.
    found = find_lexer_class_by_name("sql") if name.endswith(".sql") else find_lexer_class_for_filename(name)
    return found() if found else None


def code(text: str, lexer: Lexer | None) -> Element:
    return Element("pre.code", _joined(highlighted(text.split("\n"), lexer)))


def highlighted(lines: list[str], lexer: Lexer | None) -> list[list[Node]]:
    """The nodes of each line."""
    text = "".join(f"{line}\n" for line in lines)
    fits = len(text) <= STYLED_CHARACTERS and max(map(len, lines), default=0) <= _CODE_LINE_CHARACTERS
    tokens = [(kind, piece) for _, kind, piece in lexer.get_tokens_unprocessed(text)] if lexer and fits else []
    # A few lexers drop what they do not know.
    if "".join(piece for _, piece in tokens) != text:
        return [[line] for line in lines]
    drawn: list[list[Node]] = [[]]
    for name, run in groupby(tokens, lambda each: _class_of(each[0])):
        for n, piece in enumerate("".join(piece for _, piece in run).split("\n")):
            if n:
                drawn.append([])
            if piece:
                drawn[-1].append(Element(f"span.{name}", [piece]) if name else piece)
    return drawn[:-1]


@lru_cache(1024)
def _class_of(kind: tuple[str, ...]) -> str:
    return next((name for family, name in _TOKEN_CLASSES.items() if kind[: len(family)] == family), "")


def terminal(text: str) -> Element:
    return Element("pre", _printed(text))


def _printed(text: str) -> list[Node]:
    if "\x1b" not in text or len(text) > STYLED_CHARACTERS:
        return [as_shown(text)]
    decoder = AnsiDecoder()
    return _joined([_coloured(line, decoder) for line in text.split("\n")])


def _coloured(line: str, decoder: AnsiDecoder) -> list[Node]:
    """The line as it was left, in the colours of its last drawing."""
    drawings = [decoder.decode_line(_ESCAPE.sub(_only_colour, drawing)) for drawing in line.split("\r")]
    shown, last = as_shown(line), next(filter(None, reversed(drawings)), drawings[0])
    # An erasure within the drawing leaves only its end.
    cut = 0 if shown.startswith(last.plain) else len(last) - len(shown) if last.plain.endswith(shown) else len(last)
    styled = [span for span in last.spans if span.end > cut and isinstance(span.style, Style)]
    selectors = [".".join(("span", *_classes(span.style))) for span in styled]  # type: ignore[arg-type]
    return wrapped([shown], [(span.start - cut, span.end - cut) for span in styled], selectors)


def _only_colour(escape: re.Match[str]) -> str:
    return escape[0] if _COLOUR.fullmatch(escape[0]) else ""


def _classes(style: Style) -> Iterator[str]:
    """Each colour becomes the nearest of the eight, for which a page has a shade that reads in its theme."""
    for side, colour in (("ink", style.color), ("paper", style.bgcolor)):
        if colour and (number := colour.downgrade(ColorSystem.STANDARD).number) is not None:
            yield f"{side}-{number % 8}"
    yield from (name for name in ("bold", "dim", "italic", "underline") if getattr(style, name))


def _joined(lines: list[list[Node]]) -> list[Node]:
    return [node for line in lines for node in ("\n", *line)][1:]
