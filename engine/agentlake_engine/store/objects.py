"""What a place that holds a published store says about one of its files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Listed:
    bytes: int
    #: By the clock of whatever keeps it, so that no two machines have to agree on the time.
    age_seconds: float


@dataclass(frozen=True)
class Content:
    data: bytes
    #: Changes whenever the data does.
    version: str
