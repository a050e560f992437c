"""The folders under which agents keep their history, on Linux, macOS and Windows. None of them need exist."""

import os
import sys
from pathlib import Path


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
