"""Turns what agents wrote and ran into trees of elements: Markdown, code, diffs, terminal output and images.

Stored text is only ever a leaf. Tags and classes are this package's own, a link is to the web or to a mail address,
and an image is inline. So a tree is safe to build in a page, or to write as HTML once its leaves are escaped.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

import msgspec

Span = tuple[int, int]

#: The style sheets for these trees and the entries around them, in the workbench and in an exported page.
STYLES = Path(__file__).with_name("styles")
_INLINE = frozenset(("a", "code", "em", "mark", "s", "span", "strong"))


class Element(msgspec.Struct, array_like=True):
    #: A tag with its classes, as in ``div.line.added``.
    selector: str
    children: list["Node"]
    attributes: dict[str, str] = {}


Node = Element | str


def text_of(nodes: Iterable[Node]) -> str:
    """The text as it is read, with a line break after each block."""
    return "".join(node if isinstance(node, str) else text_of(node.children) + _ending(node) for node in nodes)


def as_html(nodes: Iterable[Node]) -> str:
    return "".join(escape(node, quote=False) if isinstance(node, str) else _as_html(node) for node in nodes)


def _as_html(element: Element) -> str:
    tag, *classes = element.selector.split(".")
    attributes = element.attributes | ({"class": " ".join(classes)} if classes else {})
    opening = "".join((tag, *(f' {name}="{escape(value)}"' for name, value in attributes.items())))
    if tag in ("hr", "img"):
        return f"<{opening}>"
    # A parser drops the line break that comes first in a ``pre``.
    return f"<{opening}>{chr(10) * (tag == 'pre')}{as_html(element.children)}</{tag}>"


def wrapped(nodes: Sequence[Node], spans: Sequence[Span], selectors: Sequence[str]) -> list[Node]:
    """Puts an element around each span of :func:`text_of`. The spans are in order, and do not overlap.

    A span over several leaves gets an element in each. All but the first have the class ``rest``.
    """
    ends, position, begun = [end for _, end in spans], 0, set[int]()

    def split(leaf: str) -> Iterator[Node]:
        done = 0
        for n in range(bisect_right(ends, position), len(spans)):
            start, end = max(spans[n][0] - position, 0), ends[n] - position
            if start >= len(leaf):
                break
            yield leaf[done:start]
            yield Element(selectors[n] + ".rest" * (n in begun), [leaf[start:end]])
            begun.add(n)
            done = end
        yield leaf[done:]

    def walk(nodes: Sequence[Node]) -> Iterator[Node]:
        nonlocal position
        for node in nodes:
            if isinstance(node, str):
                yield from filter(None, split(node))
                position += len(node)
            else:
                yield Element(node.selector, list(walk(node.children)), node.attributes)
                position += len(_ending(node))

    return list(walk(nodes))


def _ending(element: Element) -> str:
    return "" if element.selector.partition(".")[0] in _INLINE else "\n"
