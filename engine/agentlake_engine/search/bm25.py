"""BM25 over a whole snapshot, from tantivy's scores over one segment.

tantivy weighs a term by the statistics of its own index, so a row's score would depend on which rows happen to
share its segment. Its formula can be solved for the term's frequency in the row, which depends on nothing else.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

K1, B = 1.2, 0.75
#: tantivy keeps a row's length in one byte: exact below this, and to four significant bits above.
_EXACT_LENGTHS = 24


def idf(holding: int, documents: int) -> float:
    return math.log(1 + (documents - holding + 0.5) / (holding + 0.5))


@dataclass(frozen=True)
class Weight:
    """All that a term's score depends on besides the row."""

    idf: float
    average_length: float

    def scores(self, frequencies: Iterable[int], lengths: Iterable[int]) -> list[float]:
        most, base, slope = self.idf * (K1 + 1), K1 * (1 - B), K1 * B / self.average_length
        return [
            most * count / (count + base + slope * length) for count, length in zip(frequencies, lengths, strict=True)
        ]

    def frequencies(self, tantivy_scores: Iterable[float], lengths: Sequence[int]) -> list[int]:
        """The frequencies for which tantivy, using this weight, gives those scores."""
        most = self.idf * (K1 + 1)
        damping = {length: K1 * (1 - B + B * _as_stored(length) / self.average_length) for length in set(lengths)}
        return [
            round(damping[length] * score / (most - score)) or 1 if score < most else length
            for score, length in zip(tantivy_scores, lengths, strict=True)
        ]


def ceiling(score: float, most: float, stretch: float) -> float:
    """The most that a row can score over the snapshot, given tantivy's score for it with the snapshot's idfs.

    ``most`` is the score of a row full of every term, and ``stretch`` is the snapshot's average length over tantivy's.
    For one term, a longer average does no more than multiplying the frequency by ``stretch`` would. That curve is
    concave, so it bounds a sum of terms too. tantivy rounds lengths down, and adds the scores of a word's forms where
    we add their frequencies: both can only raise its score.
    """
    share, stretch = min(score / most, 1.0), max(stretch, 1.0)
    return most * stretch * share / (1 + (stretch - 1) * share)


def _as_stored(length: int) -> int:
    above = length - _EXACT_LENGTHS
    dropped = max(above.bit_length() - 4, 0)
    return length if above < 0 else (above >> dropped << dropped) + _EXACT_LENGTHS
