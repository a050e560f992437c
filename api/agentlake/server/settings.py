"""The limits that can change while a server runs: from its settings file, else the environment, else their default."""

import logging
import os
import secrets
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from agentlake_engine.errors import NotFoundError, StoreError, UsageError
from agentlake_ingest.commit.files import create_file

log = logging.getLogger(__name__)

FILE_VARIABLE = "AGENTLAKE_SETTINGS_FILE"
_LARGEST_TIME = 2**31 - 1
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Setting:
    key: str
    #: A flag has a ``bool``.
    default: int
    meaning: str
    least: int = 1
    most: int = 2**53 - 1

    @property
    def is_flag(self) -> bool:
        return isinstance(self.default, bool)

    def parse(self, text: str) -> int | None:
        text = text.strip()
        if self.is_flag:
            return _FLAGS.get(text.lower())
        is_number = text.isascii() and text.isdigit() and len(text) < 100
        return int(text) if is_number and self.least <= int(text) <= self.most else None

    def refusal(self, text: str) -> UsageError:
        if self.is_flag:
            return UsageError(f"Invalid {self.key} (must be one of the strings true, false, 1 or 0)")
        too_large = text.isdigit() and len(text) >= len(str(self.most))
        most = f" and <= {self.most}" if too_large else ""
        return UsageError(f"Invalid {self.key} (must be an integer >= {self.least}{most})")


BOUNDED = Setting("DB_QUERY_BOUNDED_ENABLED", True, "Whether the two budgets and the concurrency cap apply")
HTTP_BUDGET_MS = Setting(
    "DB_QUERY_HTTP_BUDGET_MS", 10_000, "Time for /api/db-query, and for /api/sql in JSON", most=_LARGEST_TIME
)
HTTP_MAX_ROWS = Setting("DB_QUERY_HTTP_MAX_ROWS", 1000, "Rows that /api/db-query returns")
MCP_BUDGET_MS = Setting("DB_QUERY_MCP_BUDGET_MS", 5000, "Time for the db-query tool", most=_LARGEST_TIME)
MCP_MAX_ROWS = Setting("DB_QUERY_MCP_MAX_ROWS", 100, "Rows that the db-query tool returns")
CONCURRENCY_CAP = Setting("DB_QUERY_CONCURRENCY_CAP", 3, "Queries that run at once, over all routes and tools")
MCP_MAX_BYTES = Setting("AGENTLAKE_MCP_MAX_BYTES", 10_000, "Size of a db-query tool result", least=2000)
EXPORT_BUDGET_MS = Setting(
    "AGENTLAKE_EXPORT_BUDGET_MS", 600_000, "Time for /api/sql in the other formats", most=_LARGEST_TIME
)
MAX_WORKERS = Setting("AGENTLAKE_MAX_WORKERS", 16, "Worker processes, whatever the concurrency cap")
WORKER_MEMORY_MB = Setting("AGENTLAKE_WORKER_MEMORY_MB", 1024, "Memory of one worker", least=192, most=2**30)
WORKER_THREADS = Setting("AGENTLAKE_WORKER_THREADS", 0, "Threads of one query; 0 is one a core", least=0, most=1024)
QUERY_DISK_MB = Setting("AGENTLAKE_QUERY_DISK_MB", 16_384, "Disk for one query's spills, and its result", most=2**30)
EXPORT_KEEP_SECONDS = Setting("AGENTLAKE_EXPORT_KEEP_SECONDS", 3600, "Age at which an export link expires")
EXPORT_KEEP_MB = Setting("AGENTLAKE_EXPORT_KEEP_MB", 2048, "Size of all linked exports, past which the oldest expire")
EXPORT_READ_MB = Setting("AGENTLAKE_EXPORT_READ_MB", 100, "Size of an export that MCP can read as a resource")

SETTINGS = {
    setting.key: setting
    for setting in (
        *(BOUNDED, HTTP_BUDGET_MS, HTTP_MAX_ROWS, MCP_BUDGET_MS, MCP_MAX_ROWS, CONCURRENCY_CAP),
        *(MCP_MAX_BYTES, EXPORT_BUDGET_MS, MAX_WORKERS, WORKER_MEMORY_MB, WORKER_THREADS, QUERY_DISK_MB),
        *(EXPORT_KEEP_SECONDS, EXPORT_KEEP_MB, EXPORT_READ_MB),
    )
}


class Saved(msgspec.Struct, frozen=True, rename="camel"):
    """One entry of the settings file."""

    value: str
    description: str | None = None
    created_at: str | None = None
    last_updated_at: str | None = None


def id_of(key: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, key))


class Settings:
    """Reads afresh each time, so that an edit by any process applies to the next request."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp: tuple[int, int, int] | None = None
        self._saved: dict[str, Saved] = {}
        self._warned_unbounded = False
        self._load()

    def __getitem__(self, setting: Setting) -> int:
        return self.resolve(setting)[0]

    def resolve(self, setting: Setting) -> tuple[int, Literal["file", "environment", "default"]]:
        """The value, and where it is from. As in agent-swarm, text that is not valid counts as not set."""
        if (saved := self.saved().get(setting.key)) and (value := setting.parse(saved.value)) is not None:
            return value, "file"
        if (value := setting.parse(os.environ.get(setting.key, ""))) is not None:
            return value, "environment"
        return setting.default, "default"

    def bounded(self) -> bool:
        if not (bounded := bool(self[BOUNDED])) and not self._warned_unbounded:
            log.warning("%s is false: the query budgets and the concurrency cap are lifted", BOUNDED.key)
        self._warned_unbounded = not bounded
        return bounded

    def budget_seconds(self, budget: Setting) -> float | None:
        return self[budget] / 1000 if self.bounded() else None

    def saved(self) -> dict[str, Saved]:
        try:
            self._load()
        except UsageError as error:
            log.warning("%s; the settings read before it stay", error.message)
        return self._saved

    def put(self, key: str, value: object, description: str | None = None) -> Saved:
        if key not in SETTINGS:
            raise UsageError(f"Unknown setting {key!r}", hint=f"The settings are {', '.join(SETTINGS)}.")
        setting, text = SETTINGS[key], str(value).strip()
        if setting.parse(text) is None or (setting.is_flag and not isinstance(value, str)):
            raise setting.refusal(text)
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        before = self.saved().get(key)
        entry = Saved(text, description, before.created_at if before else now, now)
        self._write({**self._saved, key: entry})
        return entry

    def delete(self, key_or_id: str) -> None:
        kept = {key: entry for key, entry in self.saved().items() if key_or_id not in (key, id_of(key))}
        if len(kept) == len(self._saved):
            raise NotFoundError("Config not found")
        self._write(kept)

    def _load(self) -> None:
        try:
            found = self.path.stat()
        except OSError:
            self._stamp, self._saved = None, {}
            return
        if (stamp := (found.st_ino, found.st_mtime_ns, found.st_size)) == self._stamp:
            return
        self._stamp = stamp
        try:
            entries = msgspec.json.decode(self.path.read_text("utf-8-sig"), type=dict[str, Saved | str | int | bool])
        except (OSError, UnicodeDecodeError, msgspec.DecodeError) as error:
            raise UsageError(f"cannot read the settings in {self.path}: {error}", "Correct or delete it.") from error
        # By hand, people write the value alone.
        self._saved = {key: each if isinstance(each, Saved) else Saved(str(each)) for key, each in entries.items()}

    def _write(self, entries: dict[str, Saved]) -> None:
        draft = self.path.with_name(f".{self.path.name}.{secrets.token_hex(4)}")
        try:
            with create_file(draft) as stream:
                stream.write(msgspec.json.format(msgspec.json.encode(entries)) + b"\n")
            draft.replace(self.path)
        except OSError as error:
            raise StoreError(
                f"cannot save the settings in {self.path}: {error.strerror}",
                hint=f"Set {FILE_VARIABLE} to a file that the server may write.",
            ) from error
