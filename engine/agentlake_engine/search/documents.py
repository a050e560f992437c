"""What the index holds for one cell. This is most of a sync's work, so a text is never split in Python."""

import re
import string
from dataclasses import dataclass
from typing import Any

import msgspec

from agentlake_engine.search.tokens import (
    LONG_WORD,
    fold,
    fold_bytes,
    fold_for_ranking,
    hash_long_words,
    split_unspaced,
)

#: The keys of a part's ``variant_data`` that ``fts()`` and ``FROM contains_tokens()`` search.
BODY_KEYS = ("params", "result")

_BASE64 = f"{string.ascii_letters}{string.digits}+/_-"
_BASE64_RUN = re.compile(f"(?<![{_BASE64}])[{_BASE64}]{{512,}}")
_RUN_MASK = bytes(ord("x") if byte > 127 or chr(byte) in _BASE64 else 0 for byte in range(256))
_LONG_RUN = b"x" * LONG_WORD
_WORD_MASK = bytes(ord(" " if byte == ord(" ") else "x") for byte in range(256))
# Stored JSON escapes only control characters, so these are the only words that its text has and its strings lack.
_AFTER_ESCAPE = re.compile(r"\\([bfnrtu][0-9A-Za-z\x80-\U0010ffff]*)")
_KEEPING_NUMBERS = msgspec.json.Decoder(float_hook=str.encode)


@dataclass(slots=True)
class Document:
    #: The searchable text's tokens in order, with spaces between.
    tokens: str
    length: int
    #: Its words, where those are not its tokens: a run of Chinese is one word, and a token for each character.
    words: str | None
    #: The cell holds text that is not indexed by its letters, so any predicate may be true of it.
    opaque: bool
    #: Other words that a predicate on the cell can see: JSON keys, or ``nerror`` in the literal ``\nError``.
    extra: str = ""
    #: The cell has ``\u`` escapes: read as JSON, it may hold words that are not indexed.
    escaped: bool = False


def text_document(text: str) -> Document:
    document = _document(text)
    document.escaped = "\\u" in text
    return document


def part_document(literal: str) -> Document:
    """For ``parts.variant_data``, whose searchable text is the decoded strings of a tool's call or result."""
    variant = _KEEPING_NUMBERS.decode(literal)
    others: list[str] = []
    keys = [key for key in BODY_KEYS if key in variant] if isinstance(variant, dict) else []
    document = _document("\n".join(strings_in([variant.pop(key) for key in keys], others)))
    others += [*keys, *strings_in(variant, others), *set(_AFTER_ESCAPE.findall(literal))]
    rest = _document(" ".join(others))
    document.extra = rest.tokens if rest.words is None else rest.words
    document.opaque |= rest.opaque
    return document


def strings_in(value: Any, others: list[str] | None = None) -> list[str]:
    """The string values inside decoded JSON, in order. Its keys and other values are added to ``others``."""
    found, pending = [], [value]
    others = [] if others is None else others
    while pending:
        item = pending.pop()
        if type(item) is str:
            found.append(item)
        elif type(item) is dict:
            others += item
            pending += reversed(item.values())
        elif type(item) is list:
            pending += reversed(item)
        else:
            others.append((item if type(item) is bytes else msgspec.json.encode(item)).decode())
    return found


def without_payloads(text: str) -> str:
    """Drops base64: runs of 512 or more of its characters that mix both cases and digits."""

    def keep_unless_encoded(run: re.Match[str]) -> str:
        return " " if all(re.search(kind, run[0]) for kind in ("[a-z]", "[A-Z]", "[0-9]")) else run[0]

    return _BASE64_RUN.sub(keep_unless_encoded, text)


def _document(text: str) -> Document:
    data = text.encode()
    # A quick test spares nearly all text the search for payloads and long words.
    long_run = len(data) >= LONG_WORD and _LONG_RUN in data.translate(_RUN_MASK)
    if long_run or (folded := fold_bytes(data)) is None:
        return _unusual_document(text)
    return Document(folded.decode(), _count(folded), None, opaque=False)


def _unusual_document(text: str) -> Document:
    kept = without_payloads(text)
    words = hash_long_words(fold(kept))
    tokens = words if kept.isascii() else hash_long_words(split_unspaced(fold_for_ranking(kept)))
    opaque = len(kept) != len(text) or "#" in words
    return Document(tokens, _count(tokens.encode()), None if tokens == words else words, opaque)


def _count(folded: bytes) -> int:
    return (b" " + folded).translate(_WORD_MASK).count(b" x")
