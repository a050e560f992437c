"""The methods of ``Lake`` besides plain SQL: search, transcripts, reports, the schema and the status.

Each is a function that takes the lake first, and declares its options in its signature (see :mod:`.options`). A server
imports them to describe them, so none loads DuckDB or tantivy until it runs.
"""

from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Protocol

from agentlake_engine.schema.definitions import Checked
from agentlake_engine.store.manifest import Manifest, Source

if TYPE_CHECKING:
    from agentlake_engine.dialects.base import Params
    from agentlake_engine.run.result import Result


class Reader(Protocol):
    """What they need of a ``Lake``."""

    @property
    def location(self) -> str: ...

    @property
    def manifest(self) -> Manifest: ...

    def sql(self, query: str, params: "Params | None" = None, *, timeout: float | None = None) -> "Result": ...

    def checked_at(self, source: Source) -> datetime: ...

    def definitions(self) -> list[Checked]: ...

    def pinned(self) -> "Reader": ...


if not TYPE_CHECKING:

    def __getattr__(name):
        """Loads a module of this package when it is first named."""
        if find_spec(f"{__name__}.{name}") is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f"{__name__}.{name}")
