import sys
from pathlib import Path

import pytest

from agentlake_ingest.formats import locations
from agentlake_ingest.formats.locations import Place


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


GOOSE = Place("~/.local/share/goose/sessions", {"ROOT/data": "~/.local/share/goose"}, ("Linux", "macOS"))
CLINE = Place("~/.cline/data/sessions", {"INNER": "~/.cline/data", "ROOT": "~/.cline"})


@pytest.mark.parametrize(
    ("place", "system", "variables", "expected"),
    [
        (GOOSE, "darwin", {}, [".local/share/goose/sessions"]),
        (GOOSE, "win32", {}, []),
        (GOOSE, "linux", {"XDG_DATA_HOME": "~/x"}, ["x/goose/sessions"]),
        (GOOSE, "linux", {"XDG_DATA_HOME": "~/x", "ROOT": "~/[r]"}, ["[r]/data/sessions"]),
        (CLINE, "win32", {"ROOT": "~/r"}, ["r/data/sessions"]),
        (CLINE, "linux", {"ROOT": "~/r", "INNER": "~/i"}, ["i/sessions"]),
        (Place("~/a/a.db", {"INNER": "~/a/a.db"}), "linux", {"INNER": "b.db"}, ["a/b.db"]),
        (Place("<config>/Code"), "darwin", {}, ["Library/Application Support/Code"]),
        (Place("%LOCALAPPDATA%/a"), "win32", {}, ["AppData/Local/a"]),
        (Place("~/profiles/*"), "linux", {}, ["profiles/work"]),
    ],
)
def test_a_place_follows_the_system_and_its_variables(tmp_path, monkeypatch, place, system, variables, expected):
    (tmp_path / "profiles/work").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_DATA_HOME", "LOCALAPPDATA", "ROOT", "INNER"):
        monkeypatch.setenv(name, variables.get(name, ""))
    monkeypatch.setattr(sys, "platform", system)
    assert place.paths() == [tmp_path / path for path in expected]


def test_a_place_is_shown_as_each_system_has_it():
    assert [Place("<config>/Code", systems=("Linux", "Windows")).shown(each) for each in locations.SYSTEMS] == [
        "~/.config/Code",
        None,
        "%APPDATA%/Code",
    ]
