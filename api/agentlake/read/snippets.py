"""Finds where a text matches a search, and cuts the stretch that shows why it was found."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass

from agentlake_engine.search.fields import stems_of
from agentlake_engine.search.queries import plain_clauses
from agentlake_engine.search.terminal import without_escapes
from agentlake_engine.search.tokens import fold, fold_for_ranking, split_unspaced

SNIPPET_CHARACTERS = 240

Span = tuple[int, int]


@dataclass(frozen=True)
class Snippet:
    text: str
    #: Where the matches are in it, as ranges of code points.
    highlights: list[Span]


def snippet_of_words(text: str, words: str, length: int = SNIPPET_CHARACTERS) -> Snippet:
    """Shows the stretch with the most of the words, in any of their forms."""
    text = " ".join(unicodedata.normalize("NFC", without_escapes(text)).split())
    return _cut(text, matches_of_words(text, words), length)


def snippet_of_substring(text: str, substring: str, length: int = SNIPPET_CHARACTERS) -> Snippet:
    """Leaves out a terminal's escapes, unless what was asked for is part of one."""
    shown = without_escapes(text)
    text = " ".join((shown if matches_of_substring(shown, substring) else text).split())
    return _cut(text, matches_of_substring(text, substring), length)


def matches_of_words(text: str, words: str) -> list[re.Match[str]]:
    """Where the text has the words and "phrases" of a search, in any of their forms. A phrase matches only whole."""
    folded = fold(text)
    tokens = list(set(split_unspaced(folded).split()))
    stems = stems_of(tokens)

    def pattern(word: str) -> str:
        if split_unspaced(word) != word:
            return re.escape(word)
        [wanted] = stems_of([word])
        forms = [re.escape(token) for token, stem in zip(tokens, stems, strict=True) if stem == wanted]
        return f"(?<![a-z0-9])(?:{'|'.join(forms) or '(?!)'})(?![a-z0-9])"

    phrases = [fold_for_ranking(terms).split() for kind, terms in plain_clauses(words) if kind != "excluded"]
    patterns = [" *".join(map(pattern, phrase)) for phrase in sorted(phrases, key=len, reverse=True) if phrase]
    return list(re.finditer("|".join(patterns), folded)) if patterns else []


def matches_of_substring(text: str, substring: str) -> list[re.Match[str]]:
    """In any case, and with any white space for any other."""
    pattern = r"\s+".join(map(re.escape, substring.split()))
    return list(re.finditer(pattern, text, re.IGNORECASE)) if pattern else []


def best_match(matches: list[re.Match[str]], reach: int = SNIPPET_CHARACTERS * 3 // 4) -> re.Match[str]:
    """The one that the most different matches follow within ``reach`` characters."""
    ends = [match.end() for match in matches]

    def variety(first: int) -> int:
        return len({match[0].lower() for match in matches[first : bisect_right(ends, matches[first].start() + reach)]})

    return matches[max(range(len(matches)), key=variety)]


def _cut(text: str, matches: list[re.Match[str]], length: int) -> Snippet:
    lead = length // 4
    anchor = best_match(matches, length - lead).start() if matches else 0
    start = max(min(anchor - lead, len(text) - length), 0)
    if start and (space := text.find(" ", start, anchor)) >= 0:
        start = space + 1
    stop = start + length
    shift = bool(start) - start
    spans = [(m.start() + shift, min(m.end(), stop) + shift) for m in matches if start <= m.start() < stop]
    return Snippet(f"{'…' * bool(start)}{text[start:stop]}{'…' * (stop < len(text))}", spans)
