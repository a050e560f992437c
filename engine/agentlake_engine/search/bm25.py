"""BM25 over a whole snapshot, from tantivy's scores over one segment.

tantivy weighs a term by the statistics of its own index, so a row's score would depend on which rows happen to
share its segment. Its formula can be solved for the term's frequency in the row, which depends on nothing else.
"""

import math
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

    def score(self, frequency: int, length: int) -> float:
        return self.idf * (K1 + 1) * frequency / (frequency + self._damping(length))

    def frequency(self, tantivy_score: float, length: int) -> int:
        """The frequency for which tantivy, using this weight, gives that score."""
        if length >= _EXACT_LENGTHS:
            dropped = max((length - _EXACT_LENGTHS).bit_length() - 4, 0)
            stored = ((length - _EXACT_LENGTHS) >> dropped << dropped) + _EXACT_LENGTHS
        else:
            stored = length
        headroom = self.idf * (K1 + 1) - tantivy_score
        if headroom <= 0:
            return length
        return min(max(round(self._damping(stored) * tantivy_score / headroom), 1), length)

    def _damping(self, length: int) -> float:
        return K1 * (1 - B + B * length / self.average_length)
