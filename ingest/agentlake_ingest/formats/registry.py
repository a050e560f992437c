"""Finds the formats: a folder here that lists ``FORMATS``, or another package's entry point."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.plugins import load_plugins

ENTRY_POINTS = "agentlake.formats"
#: Of all that every format shares, such as error signatures. Raising it has every stored session read again.
SHARED_VERSION = 1
#: As in a format's ``unread``, for the agents that have no format.
_UNREAD = ((".aider.chat.history.md", "it is Aider's history, whose format is not read"),)


def installed_formats() -> dict[str, Format]:
    """By name, in the order in which they are asked whether they recognise a file."""
    return _load()[0]


def unread_files() -> list[tuple[str, str]]:
    """The patterns of the agents' files that are not read, each with its reason."""
    return [*_UNREAD, *(reason for each in installed_formats().values() for reason in each.unread)]


def format_troubles() -> list[str]:
    """Why some package's format is not among them."""
    return _load()[1]


def format_versions() -> dict[str, str]:
    """A copy of other agents' sessions is counted by their tallies, and so changes with any of them."""
    formats = installed_formats()
    own = {name: f"{SHARED_VERSION}.{each.version}" for name, each in formats.items()}
    others = sum(each.version for each in formats.values())
    return {name: own[name] if each.reader else f"{own[name]}.{others}" for name, each in formats.items()}


@cache
def _load() -> tuple[dict[str, Format], list[str]]:
    folders = (each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.ispkg)
    formats = {each.name: each for folder in folders for each in import_module(f"{__package__}.{folder}").FORMATS}

    def add(kind: type[Format]) -> None:
        if not issubclass(kind, Format) or kind.name in formats:
            raise TypeError("it must be a subclass of Format with a name of its own")
        formats[kind.name] = kind()

    return formats, load_plugins(ENTRY_POINTS, add)
