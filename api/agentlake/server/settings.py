"""The limits that can change while a server runs: from its settings file, else the environment, else their default."""

import logging
import os
import secrets
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from agentlake_engine.errors import NotFoundError, StoreError, UsageError
from agentlake_engine.settings import BOUNDED, SETTINGS, SETTINGS_FILE, Number, Setting
from agentlake_ingest.commit.files import create_file

log = logging.getLogger(__name__)

LIVE: dict[str, Setting[int]] = {key: setting for key, setting in SETTINGS.items() if setting.live}


class Saved(msgspec.Struct, frozen=True, rename="camel"):
    """One entry of the settings file."""

    value: str
    description: str | None = None
    created_at: str | None = None
    last_updated_at: str | None = None


def id_of(key: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, key))


def _refusal(setting: Setting[int], text: str) -> UsageError:
    """In agent-swarm's words."""
    if not isinstance(setting, Number):
        return UsageError(f"Invalid {setting.key} (must be one of the strings true, false, 1 or 0)")
    too_large = text.isdigit() and len(text) >= len(str(setting.most))
    most = f" and <= {setting.most}" if too_large else ""
    return UsageError(f"Invalid {setting.key} (must be an integer >= {setting.least}{most})")


class Settings:
    """Reads the file afresh each time, so that an edit by any process applies to the next request."""

    def __init__(self, path: Path) -> None:
        self.path, self._name = path, str(path)
        self._stamp: tuple[int, int, int] | None = None
        self._saved: dict[str, Saved] = {}
        self._warned_unbounded = False
        self._load()
        # A bad value stops the server as it starts, and not in the middle of some request.
        self._environment = {key: setting.from_environment() for key, setting in LIVE.items()}

    def __getitem__(self, setting: Setting[int]) -> int:
        return self.resolve(setting)[0]

    def resolve(self, setting: Setting[int]) -> tuple[int, Literal["file", "environment", "default"]]:
        """The value, and where it is from."""
        if (saved := self.saved().get(setting.key)) and (value := setting.parse(saved.value)) is not None:
            return value, "file"
        if (value := self._environment[setting.key]) is not None:
            return value, "environment"
        return setting.default, "default"

    def bounded(self) -> bool:
        if not (bounded := bool(self[BOUNDED])) and not self._warned_unbounded:
            log.warning("%s is false: the query budgets and the concurrency cap are lifted", BOUNDED.key)
        self._warned_unbounded = not bounded
        return bounded

    def budget_seconds(self, budget: Setting[int]) -> float | None:
        return self[budget] / 1000 if self.bounded() else None

    def saved(self) -> dict[str, Saved]:
        try:
            self._load()
        except UsageError as error:
            log.warning("%s; the settings read before it stay", error.message)
        return self._saved

    def put(self, key: str, value: object, description: str | None = None) -> Saved:
        if key not in LIVE:
            raise UsageError(f"Unknown setting {key!r}", hint=f"The settings are {', '.join(LIVE)}.")
        setting, text = LIVE[key], str(value).strip()
        if setting.parse(text) is None or (not isinstance(setting, Number) and not isinstance(value, str)):
            raise _refusal(setting, text)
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
            found = os.stat(self._name)  # noqa: PTH116 - runs several times for each request
        except OSError:
            self._stamp, self._saved = None, {}
            return
        if (stamp := (found.st_ino, found.st_mtime_ns, found.st_size)) == self._stamp:
            return
        self._stamp = stamp
        try:
            entries = msgspec.json.decode(self.path.read_text("utf-8-sig"), type=dict[str, Saved | str | int | bool])
            # By hand, people write the value alone.
            saved = {key: each if isinstance(each, Saved) else Saved(str(each)) for key, each in entries.items()}
            for key in saved.keys() & LIVE.keys():
                LIVE[key].given(saved[key].value)
        except (OSError, UnicodeDecodeError, msgspec.DecodeError, UsageError) as error:
            raise UsageError(f"cannot read the settings in {self.path}: {error}", "Correct or delete it.") from error
        for key in saved.keys() - LIVE.keys():
            log.warning("%s has %r, which is no setting of a server", self.path, key)
        self._saved = saved

    def _write(self, entries: dict[str, Saved]) -> None:
        draft = self.path.with_name(f".{self.path.name}.{secrets.token_hex(4)}")
        try:
            with create_file(draft) as stream:
                stream.write(msgspec.json.format(msgspec.json.encode(entries)) + b"\n")
            draft.replace(self.path)
        except OSError as error:
            raise StoreError(
                f"cannot save the settings in {self.path}: {error.strerror}",
                hint=f"Set {SETTINGS_FILE.key} to a file that the server may write.",
            ) from error
