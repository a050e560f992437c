"""Random sizes, ids and times."""

import base64
from datetime import UTC, datetime
from itertools import pairwise
from random import Random
from typing import NamedTuple

START = datetime(2026, 1, 1, tzinfo=UTC).timestamp()
SPAN_SECONDS = 180 * 86_400


class Sizes(NamedTuple):
    """A distribution of bytes by its quantiles, which were measured on real transcripts."""

    least: int
    p50: int
    p95: int
    p99: int
    most: int

    def draw(self, random: Random) -> int:
        place = random.random()
        for (start, low), (end, high) in pairwise(zip((0, 0.5, 0.95, 0.99, 1), self, strict=True)):
            if place < end:
                return int(low * (high / low) ** ((place - start) / (end - start)))
        return self.most


def uuid(random: Random) -> str:
    digits = random.randbytes(15).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"


def opaque(random: Random, characters: int) -> str:
    """Base64, as in ids, signatures and images."""
    return base64.b64encode(random.randbytes(characters // 4 * 3)).decode()


def api_id(random: Random, prefix: str) -> str:
    return f"{prefix}_{opaque(random, 24).replace('+', 'x').replace('/', 'y')}"


def iso(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC).isoformat(timespec='milliseconds')[:-6]}Z"
