"""What a server and its workers say to each other: pickles, each after its length."""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agentlake_engine.errors import Error

LENGTH = struct.Struct("!Q")


@dataclass(frozen=True)
class Allowance:
    """What a worker may use."""

    memory_bytes: int
    disk_bytes: int
    threads: int


@dataclass(frozen=True)
class Job:
    #: Takes a lake. It travels by name, so it is a module-level function or a ``partial`` of one.
    task: Callable[..., Any]
    seconds: float | None
    allowance: Allowance


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: Error | None = None
    snapshot: str | None = None
    warnings: tuple[str, ...] = ()
    #: Of an exception that is not one of agentlake's errors.
    traceback: str | None = None


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data
