"""The folders under which agents keep their history, on Linux, macOS and Windows. None of them need exist."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

System = Literal["Linux", "macOS", "Windows"]
SYSTEMS: tuple[System, ...] = ("Linux", "macOS", "Windows")
UNIX: tuple[System, ...] = ("Linux", "macOS")
WINDOWS: tuple[System, ...] = ("Windows",)
#: What ``<config>`` stands for in a :class:`Place`.
CONFIG = {"Linux": "~/.config", "macOS": "~/Library/Application Support", "Windows": "%APPDATA%"}


class Place(NamedTuple):
    """A folder or database of an agent's. The manual prints it, and a sync looks there."""

    #: Starts with ``~``, ``<config>``, ``%APPDATA%`` or ``%LOCALAPPDATA%``, and may hold ``*``. ``XDG_CONFIG_HOME``
    #: and ``XDG_DATA_HOME`` move ``~/.config`` and ``~/.local/share``.
    path: str
    #: The agent's own variables, each with the start of ``path`` that it replaces. The first that is set wins.
    #: ``ROOT/data`` is a folder below the variable's. A relative value for the whole path names a file beside it.
    moved_by: Mapping[str, str] = {}
    systems: tuple[System, ...] = SYSTEMS

    def shown(self, system: System) -> str | None:
        return self.path.replace("<config>", CONFIG[system]) if system in self.systems else None

    def paths(self) -> list[Path]:
        """On this machine. Only what matches a ``*`` is sure to exist."""
        systems: dict[str, System] = {"win32": "Windows", "darwin": "macOS"}
        if systems.get(sys.platform, "Linux") not in self.systems:
            return []
        start, folder = next((start, folder) for start, folder in self._starts() if self.path.startswith(start))
        rest = self.path.removeprefix(start).lstrip("/")
        return sorted(folder.glob(rest)) if "*" in rest else [folder / rest]

    def _starts(self) -> list[tuple[str, Path]]:
        moved = []
        for name, start in self.moved_by.items():
            variable, _, below = name.partition("/")
            if value := chosen(variable):
                beside = Place(start).paths()[0].parent if start == self.path else Path()
                moved.append((start, beside / value / below))
        return [
            *moved,
            *((start, config_folder()) for start in ("<config>", "%APPDATA%")),
            ("%LOCALAPPDATA%", data_folder()),
            ("~/.config/", xdg_config()),
            ("~/.local/share/", xdg_data()),
            ("~", Path.home()),
        ]


def chosen(variable: str) -> Path | None:
    """The path in an environment variable, as in ``chosen("CODEX_HOME") or Path.home() / ".codex"``."""
    return Path(os.path.expanduser(value)) if (value := os.environ.get(variable)) else None  # noqa: PTH111


def xdg_config() -> Path:
    """For programs that follow Linux's convention on every system."""
    return chosen("XDG_CONFIG_HOME") or Path.home() / ".config"


def xdg_data() -> Path:
    return chosen("XDG_DATA_HOME") or Path.home() / ".local" / "share"


def config_folder() -> Path:
    """The system's own, where desktop programs such as VS Code keep everything."""
    return _native("APPDATA", "Roaming") or xdg_config()


def data_folder() -> Path:
    """The system's own, for what stays on one machine."""
    return _native("LOCALAPPDATA", "Local") or xdg_data()


def _native(variable: str, name: str) -> Path | None:
    windows = chosen(variable) or Path.home() / "AppData" / name
    return {"win32": windows, "darwin": Path.home() / "Library" / "Application Support"}.get(sys.platform)
