"""What the index holds for one cell."""

import re
import string
from dataclasses import dataclass
from typing import Any

import msgspec

from agentlake_engine.search.tokens import LONG_WORD, fold, fold_for_ranking, hash_long_words, split_unspaced

#: The keys of a part's ``variant_data`` that ``fts()`` and ``FROM contains_tokens()`` search.
BODY_KEYS = ("params", "result")

_BASE64 = f"{string.ascii_letters}{string.digits}+/_-"
_BASE64_RUN = re.compile(f"(?<![{_BASE64}])[{_BASE64}]{{512,}}")
_RUN_MASK = bytes(ord("x") if byte > 127 or chr(byte) in _BASE64 else 0 for byte in range(256))
_LONG_RUN = b"x" * LONG_WORD


@dataclass(slots=True)
class Document:
    #: The words of the searchable text.
    words: set[str]
    #: Other words that a predicate on the cell can see: JSON keys, or ``nerror`` in the literal ``\nError``.
    extra: set[str]
    #: The searchable text as tokens in order, to be stemmed.
    ranked: str
    #: The cell holds text that is not indexed by its letters, so any predicate may be true of it.
    opaque: bool
    #: The cell has ``\u`` escapes: read as JSON, it may hold words that are not indexed.
    escaped: bool = False


def text_document(text: str) -> Document:
    document = _document(text)
    document.escaped = "\\u" in text
    return document


def part_document(literal: str) -> Document:
    """For ``parts.variant_data``, whose searchable text is the decoded strings of a tool's call or result."""
    variant = msgspec.json.decode(literal)
    if not isinstance(variant, dict):
        variant = {"": variant}
    document = _document("\n".join(strings_in([variant.pop(key, None) for key in BODY_KEYS])))
    seen = "\n".join([literal, *strings_in(variant)]) if "\\" in literal else literal
    if _has_long_run(seen):
        kept = without_payloads(seen)
        folded = hash_long_words(fold(kept))
        document.opaque |= len(kept) != len(seen) or "#" in folded
    else:
        folded = fold(seen)
    document.extra = set(folded.split()) - document.words
    return document


def strings_in(value: Any) -> list[str]:
    """The string values inside decoded JSON, in order."""
    found, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, dict):
            pending.extend(reversed(item.values()))
        elif isinstance(item, list):
            pending.extend(reversed(item))
    return found


def without_payloads(text: str) -> str:
    """Drops base64: runs of 512 or more of its characters that mix both cases and digits."""

    def keep_unless_encoded(run: re.Match[str]) -> str:
        return " " if all(re.search(kind, run[0]) for kind in ("[a-z]", "[A-Z]", "[0-9]")) else run[0]

    return _BASE64_RUN.sub(keep_unless_encoded, text)


def _has_long_run(text: str) -> bool:
    """A quick test that spares nearly all text the search for payloads and long words."""
    return len(text) >= LONG_WORD and _LONG_RUN in text.encode().translate(_RUN_MASK)


def _document(text: str) -> Document:
    long_run = _has_long_run(text)
    kept = without_payloads(text) if long_run else text
    folded = fold(kept)
    ranked = folded if kept.isascii() else split_unspaced(fold_for_ranking(kept))
    if long_run:
        folded, ranked = hash_long_words(folded), hash_long_words(ranked)
    return Document(set(folded.split()), set(), ranked, opaque=len(kept) != len(text) or "#" in folded)
