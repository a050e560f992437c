"""Finds the store that a command or a call means."""

import os
import re

from agentlake_engine.errors import UsageError
from agentlake_engine.settings import SOURCE, STORE, user_path
from agentlake_engine.store.folder import Store
from agentlake_engine.store.objects import is_remote as is_remote

StorePath = str | os.PathLike[str] | None


def store_location(store: StorePath) -> str:
    """The given location, or else ``AGENTLAKE_STORE``, or else the user's data folder."""
    if location := os.fspath(store or STORE.read()):
        return normalized(location)
    import platformdirs

    return platformdirs.user_data_dir("agentlake", appauthor=False)


def chosen_source(source: str | None) -> str | None:
    """Where bare table names are looked up first."""
    return source or SOURCE.read() or None


def normalized(location: str) -> str:
    """A folder's path, or a URL that begins with ``s3://``. A ``Path`` leaves only one slash of the two."""
    found = re.match(r"(s3|file):/|([a-z][a-z0-9+.-]+)://", location, re.I)
    if found is None:
        return str(user_path(location))
    if found[2]:
        raise UsageError(f"a store cannot be at a {found[2]}:// URL", hint="Name a folder, or s3://BUCKET/PREFIX.")
    if found[1].lower() == "s3":
        return f"s3://{location[found.end() :].removeprefix('/')}"
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    parts = urlsplit(location)
    if parts.netloc not in ("", "localhost"):
        raise UsageError("a file:// URL cannot name a host", hint="Write file:///PATH, or just the path.")
    return url2pathname(parts.path)


def open_store(store: StorePath) -> Store:
    """For reading."""
    location = store_location(store)
    if not is_remote(location):
        return Store(location)
    from agentlake_engine.store.remote import RemoteStore

    return RemoteStore(location)


def local_store(store: StorePath) -> Store:
    """For what only a folder allows."""
    location = store_location(store)
    if is_remote(location):
        raise UsageError(
            "the store is not a local folder, and one in S3 is read-only",
            hint="Sync and verify a local store, and `agentlake publish` it.",
        )
    return Store(location)
