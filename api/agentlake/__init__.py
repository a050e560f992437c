"""Read-only SQL, search and export over everything AI agents did.

The names in ``__all__`` are the public API. Each is imported when first used, so that a command loads only what
it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentlake_engine.errors import Error

if TYPE_CHECKING:
    from agentlake.config import StorePath
    from agentlake.lake import Lake
    from agentlake.syncing import forget, publish, remove, sync, verify, watch
    from agentlake_engine.run.database import Resources
    from agentlake_engine.run.result import Page, Result

__version__ = "0.1.0"
__all__ = [
    "Error",
    "Lake",
    "Page",
    "Resources",
    "Result",
    "forget",
    "open",
    "publish",
    "remove",
    "sync",
    "verify",
    "watch",
]

_HOMES = {
    "Lake": "agentlake.lake",
    "Resources": "agentlake_engine.run.database",
    **dict.fromkeys(("Page", "Result"), "agentlake_engine.run.result"),
    **dict.fromkeys(("forget", "publish", "remove", "sync", "verify", "watch"), "agentlake.syncing"),
}


def open(store: "StorePath" = None, *, resources: "Resources | None" = None) -> "Lake":
    """Opens a store for reading: the one named, or else ``AGENTLAKE_STORE``, or else the user's own."""
    from agentlake.lake import Lake

    return Lake(store, resources=resources)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'agentlake' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
