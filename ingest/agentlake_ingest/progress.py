"""How long work tells its caller where it is."""

from collections.abc import Callable

#: Called with the step's name, how much of it is done, and its size if that is known.
Progress = Callable[[str, int, int | None], None]


def silent(step: str, done: int, total: int | None) -> None:
    """Reports nothing."""
