"""Read-only SQL, search and export over everything AI agents did.

The names in ``__all__`` are the public API. Each is imported when first used, so that a command loads only what
it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentlake_engine.errors import (
    ClusterError,
    Error,
    ExportError,
    LimitError,
    NoStoreError,
    NotFoundError,
    OutOfMemoryError,
    ParseError,
    QueryError,
    QueryTimeoutError,
    RefusedError,
    SeveralStatementsError,
    SourceError,
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    StoreFormatError,
    UnknownColumnError,
    UnknownTableError,
    UnsupportedError,
    UsageError,
    WithheldError,
)

if TYPE_CHECKING:
    from agentlake.config import StorePath
    from agentlake.lake import Lake
    from agentlake.read.exports import Exported
    from agentlake.read.schema import ColumnInfo, Example, MacroInfo, Schema, TableInfo
    from agentlake.read.search import Hit, Hits
    from agentlake.read.sessions import SessionHeader
    from agentlake.read.status import SourceStatus, Status, TableStatus
    from agentlake.read.transcript import Transcript, TranscriptMessage, TranscriptPart
    from agentlake.syncing import forget, publish, remove, restore, sync, verify, watch
    from agentlake_engine.run.database import Resources
    from agentlake_engine.run.result import Page, Result

__version__ = "0.1.0"
__all__ = [
    "ClusterError",
    "ColumnInfo",
    "Error",
    "Example",
    "ExportError",
    "Exported",
    "Hit",
    "Hits",
    "Lake",
    "LimitError",
    "MacroInfo",
    "NoStoreError",
    "NotFoundError",
    "OutOfMemoryError",
    "Page",
    "ParseError",
    "QueryError",
    "QueryTimeoutError",
    "RefusedError",
    "Resources",
    "Result",
    "Schema",
    "SessionHeader",
    "SeveralStatementsError",
    "SourceError",
    "SourceStatus",
    "Status",
    "StoreBusyError",
    "StoreDamagedError",
    "StoreError",
    "StoreFormatError",
    "TableInfo",
    "TableStatus",
    "Transcript",
    "TranscriptMessage",
    "TranscriptPart",
    "UnknownColumnError",
    "UnknownTableError",
    "UnsupportedError",
    "UsageError",
    "WithheldError",
    "forget",
    "open",
    "publish",
    "remove",
    "restore",
    "sync",
    "verify",
    "watch",
]

_HOMES = {
    "agentlake.lake": ("Lake",),
    "agentlake.read.exports": ("Exported",),
    "agentlake.read.schema": ("ColumnInfo", "Example", "MacroInfo", "Schema", "TableInfo"),
    "agentlake.read.search": ("Hit", "Hits"),
    "agentlake.read.sessions": ("SessionHeader",),
    "agentlake.read.status": ("SourceStatus", "Status", "TableStatus"),
    "agentlake.read.transcript": ("Transcript", "TranscriptMessage", "TranscriptPart"),
    "agentlake.syncing": ("forget", "publish", "remove", "restore", "sync", "verify", "watch"),
    "agentlake_engine.run.database": ("Resources",),
    "agentlake_engine.run.result": ("Page", "Result"),
}


def open(store: "StorePath" = None, *, resources: "Resources | None" = None) -> "Lake":
    """Opens a store for reading: the one named, or else ``AGENTLAKE_STORE``, or else the user's own."""
    from agentlake.lake import Lake

    return Lake(store, resources=resources)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'agentlake' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
