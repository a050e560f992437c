"""Prose, code and command output that compress, and bring new words, at about the rate of real transcripts.

Words follow a power law with no last rank, so the vocabulary grows at any size. A session favours the words that it
has used, and repeats runs of its own lines, as an agent does when it reads a file again.
"""

from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Literal, get_args

import msgspec

Kind = Literal["prose", "code", "output"]

#: Shape and offset of the power law. A lower shape has a longer tail.
_RANK_SHAPE, _RANK_OFFSET = 1.3, 1100
#: New draws from the whole vocabulary, for each word written.
_NOVELTY = 0.4
#: The share of lines that repeat earlier ones.
_REPEATS = {"prose": 0.15, "code": 0.65, "output": 0.62}
_PATTERNS = 4000
_LINES_KEPT = 4000
_SYLLABLES = [first + rest for first in "bcdfghlmnprstv" for rest in ("a", "e", "i", "o", "u", "an", "er", "ol")]


class _Language(msgspec.Struct):
    words: str
    fillers: str
    prose: list[str]
    code: list[str]
    output: list[str]


_LANGUAGE = msgspec.toml.decode(Path(__file__).with_name("language.toml").read_bytes(), type=_Language)
_COMMON = _LANGUAGE.words.split()


@lru_cache(1 << 16)
def word_at(rank: int) -> str:
    """English for the commonest ranks. The others are made of syllables, or of two common words."""
    if rank < len(_COMMON):
        return _COMMON[rank]
    if rank > 3000 and rank % 2:
        rest, last = divmod(rank // 2, len(_COMMON))
        return word_at(rest) + _COMMON[last].title()
    word = ""
    while rank:
        rank, digit = divmod(rank, len(_SYLLABLES))
        word += _SYLLABLES[digit]
    return word


def any_word(random: Random) -> str:
    return word_at(int((random.paretovariate(_RANK_SHAPE) - 1) * _RANK_OFFSET))


@cache
def _patterns(kind: Kind) -> tuple[list[str], list[float]]:
    """Lines with a ``%s`` for each word, and their cumulative weights."""
    random, fillers = Random(kind), _LANGUAGE.fillers.split()

    def expand(mark: str) -> str:
        if mark == "~":
            words = random.choices(fillers, k=random.randint(1, 4))
            return " ".join([*words, "%s"])
        if mark == "@":
            return random.choice(("%s", "%s", "%s_%s", "%s.%s", any_word(random)))
        return str(int(random.paretovariate(0.4)) % 10_000) if mark == "#" else mark

    shapes = random.choices(getattr(_LANGUAGE, kind), k=_PATTERNS)
    indents = ["    " * random.randrange(4) if kind == "code" else "" for _ in shapes]
    lines = [indent + "".join(map(expand, shape)) for indent, shape in zip(indents, shapes, strict=True)]
    return lines, list(accumulate(1 / (rank + 30) for rank in range(_PATTERNS)))


class Writer:
    """The text of one session."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._words = [any_word(random) for _ in range(40)]
        self._lines: dict[Kind, list[str]] = {kind: [] for kind in get_args(Kind)}

    def word(self) -> str:
        return self._random.choice(self._words)

    def text(self, kind: Kind, size: int) -> str:
        random, earlier = self._random, self._lines[kind]
        pieces, written = [], 0
        while written < size:
            count = min(random.randint(4, 30), (size - written) // 40 + 1)
            if len(earlier) > count and random.random() < _REPEATS[kind]:
                start = random.randrange(len(earlier) - count)
                piece = "\n".join(earlier[start : start + count])
            else:
                piece = self._new_lines(kind, count)
                earlier += piece.split("\n")
            pieces.append(piece)
            written += len(piece) + 1
        del earlier[:-_LINES_KEPT]
        text = "\n".join(pieces)
        # A word that is cut in two would add to the vocabulary.
        return text[: end if (end := text.find(" ", size)) > 0 else None]

    def _new_lines(self, kind: Kind, count: int) -> str:
        random = self._random
        patterns, weights = _patterns(kind)
        pattern = "\n".join(random.choices(patterns, cum_weights=weights, k=count))
        slots = pattern.count("%s")
        fresh = [any_word(random) for _ in range(int(slots * _NOVELTY + random.random()))]
        self._words += fresh
        # Few words at a time: neighbouring lines speak of the same things.
        topic = fresh + random.choices(self._words, k=slots // 5 + 2)
        while "^" in pattern:
            pattern = pattern.replace("^", random.randbytes(4).hex(), 1)
        return pattern % tuple(random.choices(topic, k=slots))
