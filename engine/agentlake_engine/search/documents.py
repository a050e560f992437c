"""What the index holds for one text. This is most of a sync's work, so ordinary text is not split in Python."""

import re
import string
from dataclasses import dataclass
from typing import Any
from unicodedata import is_normalized

import msgspec

from agentlake_engine.search.terminal import without_escapes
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
_BASE64_MASK = bytes(ord("x" if chr(byte) in _BASE64 else " ") for byte in range(256))
_PAYLOAD_RUN = b"x" * 512
_LONG_RUN = b"x" * LONG_WORD
_WORD_MASK = bytes(ord(" " if byte == ord(" ") else "x") for byte in range(256))
# Stored JSON escapes only control characters. The word that a short escape makes, such as "nerror" of "\nError", is
# allowed for when searching. Those of the long ones are indexed.
_AFTER_ESCAPE = re.compile(r"\\(u00[0-9A-Za-z\x80-\U0010ffff]*)")
_KEEPING_NUMBERS = msgspec.json.Decoder(float_hook=str.encode)


@dataclass(slots=True)
class Document:
    #: The searchable text's tokens in order, with spaces between.
    tokens: str
    length: int
    #: Its words, where those are not its tokens: a run of Chinese is one word, and a token for each character.
    words: str | None
    #: It holds text that is not indexed by its letters, so any predicate may be true of it.
    opaque: bool
    #: Other words that a predicate on the column can see: JSON's keys and numbers, and text that is no tool's.
    extra: str = ""
    #: It has ``\u`` escapes: read as JSON, it may hold words that are not indexed.
    escaped: bool = False
    #: The searchable text has a terminal's escapes. Its tokens leave them out, and its words as written are extra.
    coloured: bool = False


def text_document(text: str) -> Document:
    document = _with_extra(text, [])
    document.escaped = "\\u" in text
    return document


def part_document(literal: str) -> Document:
    """For ``parts.variant_data``, whose searchable text is the decoded strings of a tool's call or result."""
    variant = _KEEPING_NUMBERS.decode(literal)
    others = [key for key in BODY_KEYS if key in variant] if isinstance(variant, dict) else []
    body = "\n".join(strings_in([variant.pop(key) for key in others], others)) if others else ""
    others += strings_in(variant, others)
    if "\\u00" in literal:
        others += _AFTER_ESCAPE.findall(literal)
    return _with_extra(body, others)


def _with_extra(text: str, others: list[str]) -> Document:
    document = _document(without_escapes(text)) if text else Document("", 0, None, opaque=False)
    if "\x1b" in text:
        document.coloured = True
        others.append(text)
    if not others:
        return document
    extra = " ".join(others)
    # Most are a few keys and an id, too short to hold a payload or a long word.
    if len(extra) < LONG_WORD and (folded := fold_bytes(extra.encode())) is not None:
        document.extra = folded.decode()
    else:
        rest = _document(extra)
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
        elif type(item) is bool:
            others.append("true" if item else "false")
        else:
            others.append((item if type(item) is bytes else msgspec.json.encode(item)).decode())
    return found


def without_payloads(text: str) -> str:
    """Drops base64: runs of 512 or more of its characters that mix both cases and digits."""
    data = text.encode()
    mask, kept, position = data.translate(_BASE64_MASK) + b" ", [], 0
    while (start := mask.find(_PAYLOAD_RUN, position)) >= 0:
        stop = mask.index(b" ", start)
        run = data[start:stop]
        encoded = all(re.search(kind, run) for kind in (b"[a-z]", b"[A-Z]", b"[0-9]"))
        kept += [data[position:start], b" " if encoded else run]
        position = stop
    return b"".join([*kept, data[position:]]).decode() if kept else text


def _document(text: str) -> Document:
    may_have_run = _has_long_stretch(text)
    kept = without_payloads(text) if may_have_run else text
    opaque = len(kept) != len(text)
    if (folded := fold_bytes(kept.encode())) is not None:
        mask = (b" " + folded).translate(_WORD_MASK)
        if not may_have_run or _LONG_RUN not in mask:
            return Document(folded.decode(), mask.count(b" x"), None, opaque)
    plain = fold(kept)
    words = hash_long_words(plain)
    tokens = hash_long_words(split_unspaced(plain if is_normalized("NFC", kept) else fold_for_ranking(kept)))
    return Document(tokens, len(tokens.split()), None if tokens == words else words, opaque or "#" in words)


def _has_long_stretch(text: str) -> bool:
    """Whether there may be ``LONG_WORD`` characters without a space, as a payload and a long word both have."""
    position = 0
    while position + LONG_WORD <= len(text):
        if not (position := text.rfind(" ", position, position + LONG_WORD) + 1):
            return True
    return False
