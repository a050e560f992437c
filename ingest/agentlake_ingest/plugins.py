"""Loads what other packages add."""

from collections.abc import Callable
from importlib.metadata import entry_points
from typing import Any


def load_plugins(group: str, add: Callable[[Any], None]) -> list[str]:
    """Hands over each entry point's object. One that fails must not stop a sync, and is returned as a warning."""
    troubles = []
    for entry in sorted(entry_points(group=group), key=lambda each: each.name):
        try:
            add(entry.load())
        except Exception as error:
            troubles.append(f"{entry.value} cannot be used for {group}: {type(error).__name__}: {error}")
    return troubles
