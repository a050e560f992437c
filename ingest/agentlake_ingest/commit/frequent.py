"""Chooses, from a sample of a column, the JSON paths that a sidecar keeps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from agentlake_engine.schema.extracts import PLAIN_KEY, Keys

#: Each path costs a sync a little for every row, whether the row has it or not.
MOST_PATHS = 64
_MOST_STEPS = 8
#: An object with more keys is a map, whose keys are data.
_MOST_KEYS = 64
#: Of longer values only the length is kept.
_LONGEST_MEAN = 400
#: What a text that does not repeat shrinks to.
_COMPRESSED = 0.4


@dataclass
class Seen:
    """The values at one path in the sample."""

    count: int = 0
    characters: int = 0
    distinct: set[Any] = field(default_factory=set)

    @property
    def cost(self) -> float:
        """Roughly the bytes that they take in a file."""
        return self.count / 4 + _COMPRESSED * sum(len(value) if type(value) is str else 5 for value in self.distinct)


@dataclass
class Choice:
    values: list[Keys] = field(default_factory=list)
    lengths: list[Keys] = field(default_factory=list)


def sample_paths(texts: Sequence[str]) -> dict[Keys, Seen]:
    """The paths of scalars that occur more than once. There are none unless most of the texts are JSON objects."""
    documents = [document for text in texts if text.lstrip().startswith("{") and (document := _parsed(text))]
    seen: dict[Keys, Seen] = defaultdict(Seen)
    for document in documents if 2 * len(documents) > len(texts) else ():
        for keys, value in _scalars(document):
            found = seen[keys]
            found.count += 1
            found.characters += len(value) if type(value) is str else 0
            found.distinct.add(value)
    return {keys: found for keys, found in seen.items() if found.count >= min(2, len(texts))}


def choose(seen: dict[Keys, Seen], room: float) -> Choice:
    """The commonest paths. Those that cost least for each value are kept whole, for as long as there is room."""
    plain = [keys for keys in seen if all(type(key) is int or PLAIN_KEY.fullmatch(str(key)) for key in keys)]
    commonest = sorted(plain, key=lambda keys: -seen[keys].count)[:MOST_PATHS]
    choice = Choice()
    for cost, keys in sorted(((seen[keys].cost, keys) for keys in commonest), key=lambda pair: pair[0]):
        if seen[keys].characters > _LONGEST_MEAN * seen[keys].count or cost > room:
            choice.lengths.append(keys)
        else:
            choice.values.append(keys)
            room -= cost
    return choice


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None


def _scalars(document: dict[str, Any]) -> Iterator[tuple[Keys, Any]]:
    """Of an array, only the first element is looked at."""
    pending: list[tuple[Keys, Any]] = [((), document)]
    for keys, value in pending:
        if type(value) not in (dict, list):
            yield keys, value
        elif len(keys) < _MOST_STEPS and type(value) is list:
            pending += [((*keys, 0), first) for first in value[:1]]
        elif len(keys) < _MOST_STEPS and len(value) <= _MOST_KEYS:
            pending += [((*keys, key), inner) for key, inner in value.items()]
