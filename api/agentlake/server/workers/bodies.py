"""How a task writes a response of any size. Like every task's module, this loads no web framework."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import msgspec

from agentlake_engine.errors import ExportError
from agentlake_engine.limits import MIB

if TYPE_CHECKING:
    from agentlake.lake import Lake
    from agentlake_engine.run.result import Result

_ENCODER = msgspec.json.Encoder(decimal_format="number")


def prepared(path: Path) -> Path:
    """Makes the folder of a draft, which most answers are too small to need."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ExportError(f"cannot write the result in {path.parent}: {error.strerror}") from error
    return path


class Body(io.RawIOBase):
    """Where a task writes a response: into memory while it is small, and else into a file."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._held = bytearray()
        self._in_file = False

    def as_file(self) -> Path:
        """For a task that writes the whole response there itself."""
        self._in_file = True
        return prepared(Path(self._path))

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._held += data
        if len(self._held) > MIB:
            self._move_to_file()
        return len(data)

    def finish(self) -> bytes | None:
        """The whole response, or None if it is in the file."""
        if not self._in_file:
            return bytes(self._held)
        self._move_to_file()
        return None

    def _move_to_file(self) -> None:
        try:
            with self.as_file().open("ab") as file:
                file.write(self._held)
        except OSError as error:
            raise ExportError(f"cannot write the result: {error.strerror}") from error
        self._held.clear()


def written(lake: "Lake", write: Callable[["Lake", Body], object], path: str) -> bytes | None:
    write(lake, body := Body(path))
    return body.finish()


def write_as_json(lake: "Lake", body: Body, task: Callable[["Lake"], object]) -> None:
    body.write(_ENCODER.encode(task(lake)))


def run_statement(lake: "Lake", sql: str, **how: Any) -> "Result":
    return lake.sql(sql, **how)


def write_result(
    lake: "Lake", body: Body, task: Callable[["Lake"], "Result"], format: str, limit: int | None, raw: bool
) -> None:
    result = task(lake)
    if format == "json":
        result.write_json(cast(BinaryIO, body), limit)
    else:
        result.export(body.as_file(), format, limit=limit, raw=raw)
