"""Cuts the stretch of a text that shows why it was found."""

import re
import unicodedata
from bisect import bisect_right
from dataclasses import dataclass

from agentlake_engine.search.fields import stems_of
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
    text = " ".join(unicodedata.normalize("NFC", text).split())
    folded, wanted = fold(text), fold_for_ranking(words).split()
    unspaced = [word for word in wanted if split_unspaced(word) != word]
    stems = set(stems_of([word for word in wanted if word not in unspaced]))
    tokens = list(set(split_unspaced(folded).split()))
    forms = [token for token, stem in zip(tokens, stems_of(tokens), strict=True) if stem in stems]
    patterns = [*map(re.escape, unspaced), *(f"(?<![a-z0-9]){re.escape(form)}(?![a-z0-9])" for form in forms)]
    return _cut(text, list(re.finditer("|".join(patterns), folded)) if patterns else [], length)


def snippet_of_substring(text: str, substring: str, length: int = SNIPPET_CHARACTERS) -> Snippet:
    text = " ".join(text.split())
    pattern = re.escape(" ".join(substring.split()))
    return _cut(text, list(re.finditer(pattern, text, re.IGNORECASE)) if pattern else [], length)


def _cut(text: str, matches: list[re.Match[str]], length: int) -> Snippet:
    lead = length // 4
    ends = [match.end() for match in matches]

    def variety(first: int) -> int:
        return len({match[0] for match in matches[first : bisect_right(ends, matches[first].start() + length - lead)]})

    anchor = matches[max(range(len(matches)), key=variety)].start() if matches else 0
    start = max(min(anchor - lead, len(text) - length), 0)
    if start and (space := text.find(" ", start, anchor)) >= 0:
        start = space + 1
    stop = start + length
    shift = bool(start) - start
    spans = [(m.start() + shift, min(m.end(), stop) + shift) for m in matches if start <= m.start() < stop]
    return Snippet(f"{'…' * bool(start)}{text[start:stop]}{'…' * (stop < len(text))}", spans)
