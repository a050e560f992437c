"""The table of scalar functions, which the modules of this package fill."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from agentlake_engine.dialects.sqlite.values import Value
from agentlake_engine.errors import UnsupportedError

Rewrite = TypeVar("Rewrite", bound=Callable[..., Value])


class Function(NamedTuple):
    rewrite: Callable[..., Value]
    #: With constant arguments, SQLite's own result can stand for the call.
    folds: bool


FUNCTIONS: dict[str, Function] = {}


def function(*names: str, folds: bool = True) -> Callable[[Rewrite], Rewrite]:
    def register(rewrite: Rewrite) -> Rewrite:
        FUNCTIONS.update(dict.fromkeys(names, Function(rewrite, folds)))
        return rewrite

    return register


def constant_text(value: Value, what: str) -> str:
    """For an argument that shapes the translation."""
    if not isinstance(value.constant, str | int):
        raise UnsupportedError(
            f"{what} must be a constant text", hint="Write a string or a parameter, or choose between calls with CASE."
        )
    return str(value.constant)
