"""Finds the store that a command or a call means."""

import os

from agentlake_engine.store.folder import Store

StorePath = str | os.PathLike[str] | None


def store_location(store: StorePath) -> str:
    """The given location, or else ``AGENTLAKE_STORE``, or else the user's data folder."""
    if location := os.fspath(store or os.environ.get("AGENTLAKE_STORE", "")):
        return location
    import platformdirs

    return platformdirs.user_data_dir("agentlake", appauthor=False)


def local_store(store: StorePath) -> Store:
    return Store(store_location(store))
