"""The file system from which DuckDB reads a remote store: it has the data files that queries are planned on, and no
others, so DuckDB meets neither a URL nor a credential."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from agentlake_engine.errors import Error, StoreError
from agentlake_engine.store.blocks import BlockReader
from agentlake_engine.store.folder import DATA
from agentlake_engine.store.manifest import File
from agentlake_engine.store.objects import missing_extra

try:
    from fsspec import AbstractFileSystem
except ModuleNotFoundError:
    raise missing_extra() from None

_PROTOCOL = "agentlake"
FOLDER = f"{_PROTOCOL}://{DATA}/"


def path_of(file: File) -> str:
    return f"{_PROTOCOL}://{file.path}"


def raised_error(message: str) -> Error | None:
    """DuckDB passes on what a file system raises as the text of its traceback."""
    found = re.fullmatch(r"Traceback .*\n(?: .*\n)*(\w+):? ?(.*)(?:\nhint: (.*))?", message)
    if found is None:
        return None
    if found[1] == KeyboardInterrupt.__name__:
        raise KeyboardInterrupt
    kinds = {kind.__name__: kind for kind in StoreError.__subclasses__()}
    return kinds.get(found[1], StoreError)(found[2] or found[1], found[3])


class DataFiles(AbstractFileSystem):  # type: ignore[misc]
    protocol = _PROTOCOL
    cachable = False

    def __init__(self, files: dict[str, File], open_file: Callable[[File], BlockReader]) -> None:
        super().__init__()
        self._files = files
        self._open_file = open_file

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._file(path).bytes, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._file(path).mtime_ns / 1e9, UTC)

    def _open(self, path: str, mode: str = "rb", **_: Any) -> BlockReader:
        if mode != "rb":
            raise PermissionError(path)
        return self._open_file(self._file(path))

    def _file(self, path: str) -> File:
        if (file := self._files.get(self._strip_protocol(path))) is None:
            raise FileNotFoundError(path)
        return file
