import sys
from pathlib import Path

import pytest

from agentlake_ingest.formats import locations


@pytest.mark.parametrize(
    ("system", "variables", "config", "data"),
    [
        ("linux", {}, ".config", ".local/share"),
        ("linux", {"XDG_CONFIG_HOME": "~/c", "XDG_DATA_HOME": ""}, "c", ".local/share"),
        ("darwin", {"XDG_CONFIG_HOME": "~/c"}, "Library/Application Support", "Library/Application Support"),
        ("win32", {"APPDATA": "~/roams"}, "roams", "AppData/Local"),
    ],
)
def test_each_system_has_its_own_folders(monkeypatch, system, variables, config, data):
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, variables.get(name, ""))
    monkeypatch.setattr(sys, "platform", system)
    assert (locations.config_folder(), locations.data_folder()) == (Path.home() / config, Path.home() / data)
