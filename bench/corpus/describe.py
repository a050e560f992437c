"""How varied a folder of JSONL transcripts is, to set generated text beside real text."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from random import Random
from statistics import quantiles

import orjson
import zstandard

_WORD = re.compile(r"[^\W_]+")
_MB = 1_000_000
#: Of a larger folder, randomly chosen files are read.
_SAMPLE_BYTES = 100 * _MB
_VOCABULARY_AT_MB = (1, 2, 4, 8, 16, 32)


def describe(folder: Path) -> dict[str, float]:
    """Text is every JSON string that holds a space, which leaves out ids and base64. zstd takes one file at a time."""
    files = [path for path in sorted(folder.rglob("*.jsonl")) if path.stat().st_size]
    Random(0).shuffle(files)
    packer = zstandard.ZstdCompressor(level=3)
    line_sizes: list[int] = []
    words: set[str] = set()
    vocabulary: dict[int, int] = {}
    raw = packed = text_bytes = text_packed = 0
    for path in files:
        data = path.read_bytes()
        raw, packed = raw + len(data), packed + len(packer.compress(data))
        line_sizes += map(len, lines := data.splitlines())
        texts = [text for line in lines for text in _texts_of(line)]
        text_packed += len(packer.compress("\n".join(texts).encode()))
        for text in texts:
            words.update(_WORD.findall(text.lower()))
            text_bytes += len(text.encode()) + 1
            if text_bytes // _MB in _VOCABULARY_AT_MB:
                vocabulary.setdefault(text_bytes // _MB, len(words))
        if raw > _SAMPLE_BYTES:
            break
    if len(vocabulary) < 2:
        raise ValueError(f"{folder} has under 2 MB of text in *.jsonl files, which is too little to describe")
    first, last = min(vocabulary), max(vocabulary)
    percentiles = quantiles(line_sizes, n=100)
    return {
        "zstd ratio, files": raw / packed,
        "zstd ratio, text": text_bytes / text_packed,
        "text, % of bytes": 100 * text_bytes / raw,
        **{f"distinct words in {size} MB of text": count for size, count in vocabulary.items()},
        "vocabulary growth exponent": math.log(vocabulary[last] / vocabulary[first], last / first),
        "bytes per line, mean": raw / len(line_sizes),
        **{f"bytes per line, p{place}": percentiles[place - 1] for place in (50, 95, 99)},
    }


def _texts_of(line: bytes) -> Iterator[str]:
    with suppress(orjson.JSONDecodeError):
        yield from _texts(orjson.loads(line))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str) and " " in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
