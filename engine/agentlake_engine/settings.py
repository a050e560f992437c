"""Every environment variable that agentlake reads, with its default, unit and meaning.

Those that belong to an agent or a library, such as ``CODEX_HOME`` and ``AWS_PROFILE``, are not here.
"""

import os
from pathlib import Path
from typing import Any, Generic, TypeVar

from agentlake_engine.errors import UsageError

T = TypeVar("T")

MIB = 1024 * 1024
_LONGEST_MS = 2**31 - 1
_FLAGS = {"true": True, "1": True, "false": False, "0": False}

#: By key, in the order of their declaration.
SETTINGS: "dict[str, Setting[Any]]" = {}


class Setting(Generic[T]):
    #: What a valid value is, for an error.
    expected = ""

    def __init__(self, key: str, default: T, unit: str, meaning: str, *, live: bool = False) -> None:
        self.key, self.default, self.unit, self.meaning = key, default, unit, meaning
        #: A server also takes it from its settings file, which can change while it runs.
        self.live = live
        SETTINGS[key] = self

    def parse(self, text: str) -> T | None:
        """None if it is not valid."""
        raise NotImplementedError

    def given(self, text: str) -> T | None:
        """None if it is not set. agent-swarm takes a bad value of its own settings for that, and so do we."""
        if not text.strip():
            return None
        if (value := self.parse(text)) is None and not self.key.startswith("DB_QUERY_"):
            raise UsageError(f"{self.key} must be {self.expected}, not {text.strip()[:100]!r}")
        return value

    def from_environment(self) -> T | None:
        return self.given(os.environ.get(self.key, ""))

    def read(self) -> T:
        """Read afresh each time."""
        return self.default if (value := self.from_environment()) is None else value


class Text(Setting[str]):
    """Empty if it is not set."""

    def __init__(self, key: str, unit: str, meaning: str) -> None:
        super().__init__(key, "", unit, meaning)

    def parse(self, text: str) -> str:
        return text


class Number(Setting[int]):
    def __init__(
        self,
        key: str,
        default: int,
        unit: str,
        meaning: str,
        *,
        least: int = 1,
        most: int = 2**63 - 1,
        live: bool = False,
    ) -> None:
        super().__init__(key, default, unit, meaning, live=live)
        # A page has to hold a live one in a JavaScript number.
        self.least, self.most = least, min(most, 2**53 - 1) if live else most
        span = (
            f"from {least:,} to {most:,}"
            if self.most < 2**53 - 1
            else f"of at least {least}"
            if least > 1
            else "above zero"
        )
        self.expected = f"a whole number {span}"

    def parse(self, text: str) -> int | None:
        text = text.strip()
        is_number = text.isascii() and text.isdigit() and len(text) < 100
        return int(text) if is_number and self.least <= int(text) <= self.most else None


class Flag(Setting[int]):
    expected = "true, false, 1 or 0"

    def parse(self, text: str) -> bool | None:
        return _FLAGS.get(text.strip().lower())


def user_path(path: str | os.PathLike[str]) -> Path:
    """A path as a user gives it, which may begin with ``~``."""
    if "\0" in os.fspath(path):
        raise UsageError(f"the path {os.fspath(path)!r} holds a NUL character")
    try:
        return Path(path).expanduser()
    except RuntimeError:
        home = Path(path).parts[0]
        raise UsageError(f"there is no home folder {home}", f"If that is a folder's name, write ./{home}.") from None


# fmt: off
STORE = Text("AGENTLAKE_STORE", "folder or URL", "The store, in place of `agentlake` in your data folder")
SOURCE = Text("AGENTLAKE_SOURCE", "name", "The source in which bare table names are looked up first")
TZ = Text("AGENTLAKE_TZ", "zone, or `local`", "The time zone of reports, in place of UTC")
CACHE_DIR = Text("AGENTLAKE_CACHE_DIR", "folder", "The cache of stores in S3, in place of one in your cache folder")
SPARK_REMOTE = Text("SPARK_REMOTE", "URL", "The Spark Connect server for `--engine spark`")
NO_COLOR = Text("NO_COLOR", "any text", "Search does not colour its matches")
SYNC_WORKERS = Number("AGENTLAKE_SYNC_WORKERS", 0, "processes",
    "Processes of a large sync, in place of one a core, up to 3")
EMBED_THREADS = Number("AGENTLAKE_EMBED_THREADS", 0, "threads",
    "Threads that embed, in place of one a core, up to 8, or one for a watcher", most=1024)

MAX_SQL_BYTES = Number("AGENTLAKE_MAX_SQL_BYTES", MIB, "bytes", "The size of one statement")
MAX_BODY_BYTES = Number("AGENTLAKE_MAX_BODY_BYTES", 8 * MIB, "bytes", "The size of one HTTP request's body")
MAX_JSON_DEPTH = Number("AGENTLAKE_MAX_JSON_DEPTH", 200, "levels", "How deeply JSON nests in a record or a request")
MAX_LINE_BYTES = Number("AGENTLAKE_MAX_LINE_BYTES", 128 * MIB, "bytes", "The size of one line of a transcript")
MAX_ARCHIVE_BYTES = Number("AGENTLAKE_MAX_ARCHIVE_BYTES", 16384 * MIB, "bytes",
    "The size to which one archive or compressed file unpacks")
MAX_ARCHIVE_MEMBERS = Number("AGENTLAKE_MAX_ARCHIVE_MEMBERS", 200_000, "members", "Files and folders in one archive")
MAX_CACHE_BYTES = Number("AGENTLAKE_MAX_CACHE_BYTES", 4096 * MIB, "bytes", "The size of the cache of stores in S3")

TOKEN = Text("AGENTLAKE_TOKEN", "text", "The bearer token that a server asks for")
ALLOWED_HOSTS = Text("AGENTLAKE_ALLOWED_HOSTS", "names, with commas", "Names under which clients reach a server")
SETTINGS_FILE = Text("AGENTLAKE_SETTINGS_FILE", "file", "Where a server keeps its settings, in place of the store")

BOUNDED = Flag("DB_QUERY_BOUNDED_ENABLED", True, "true or false",
    "Whether the two budgets and the concurrency cap apply", live=True)
HTTP_BUDGET_MS = Number("DB_QUERY_HTTP_BUDGET_MS", 10_000, "ms",
    "Time for /api/db-query, and for /api/sql in JSON", most=_LONGEST_MS, live=True)
HTTP_MAX_ROWS = Number("DB_QUERY_HTTP_MAX_ROWS", 1000, "rows",
    "Rows that /api/db-query returns", live=True)
MCP_BUDGET_MS = Number("DB_QUERY_MCP_BUDGET_MS", 5000, "ms",
    "Time for the db-query tool", most=_LONGEST_MS, live=True)
MCP_MAX_ROWS = Number("DB_QUERY_MCP_MAX_ROWS", 100, "rows",
    "Rows that the db-query tool returns", live=True)
CONCURRENCY_CAP = Number("DB_QUERY_CONCURRENCY_CAP", 3, "queries",
    "Queries that run at once, over all routes and tools", live=True)
MCP_MAX_BYTES = Number("AGENTLAKE_MCP_MAX_BYTES", 10_000, "bytes",
    "Size of a db-query tool result", least=2000, live=True)
EXPORT_BUDGET_MS = Number("AGENTLAKE_EXPORT_BUDGET_MS", 600_000, "ms",
    "Time for /api/sql in the other formats", most=_LONGEST_MS, live=True)
MAX_WORKERS = Number("AGENTLAKE_MAX_WORKERS", 16, "processes",
    "Worker processes, whatever the concurrency cap", live=True)
WORKER_MEMORY_MB = Number("AGENTLAKE_WORKER_MEMORY_MB", 1024, "MB",
    "Memory of one worker", least=192, most=2**30, live=True)
WORKER_THREADS = Number("AGENTLAKE_WORKER_THREADS", 0, "threads",
    "Threads of one query; 0 is one a core", least=0, most=1024, live=True)
QUERY_DISK_MB = Number("AGENTLAKE_QUERY_DISK_MB", 16_384, "MB",
    "Disk for one query's spills, and its result", most=2**30, live=True)
EXPORT_KEEP_SECONDS = Number("AGENTLAKE_EXPORT_KEEP_SECONDS", 3600, "s",
    "Age at which an export link expires", live=True)
EXPORT_KEEP_MB = Number("AGENTLAKE_EXPORT_KEEP_MB", 2048, "MB",
    "Size of all linked exports, past which the oldest expire", live=True)
EXPORT_READ_MB = Number("AGENTLAKE_EXPORT_READ_MB", 100, "MB",
    "Size of an export that MCP can read as a resource", live=True)
# fmt: on
