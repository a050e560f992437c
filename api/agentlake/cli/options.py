"""Makes a command's arguments from the options of the ``Lake`` method that it calls."""

import argparse
from collections.abc import Callable
from typing import Any

from agentlake.read.options import options_of


def add_options(parser: argparse.ArgumentParser, method: Callable[..., object], **changes: dict[str, Any]) -> None:
    """``changes`` has further keywords for ``add_argument``, by the option's name."""
    for option in options_of(method):
        meaning, placeholder, choices = option.about
        default = "" if option.kind is bool or option.default in (..., None, 0) else f" (default: {option.default})"
        how: dict[str, Any] = {"help": f"{meaning[0].lower()}{meaning[1:]}{default}"}
        name = option.name if option.positional else f"--{option.name.replace('_', '-')}"
        if option.default is True:
            name, how = f"--no-{name[2:]}", how | {"action": "store_false", "dest": option.name}
        elif option.kind is bool:
            how["action"] = "store_true"
        else:
            how |= {"type": option.kind, "metavar": placeholder, "choices": choices or None}
            how |= {"action": "append"} if option.repeats and not option.positional else {}
        if option.default is not ...:
            how |= {"default": option.default} | (
                {"nargs": "*" if option.repeats else "?"} if option.positional else {}
            )
        parser.add_argument(name, **how | changes.get(option.name, {}))


def given_options(args: argparse.Namespace, method: Callable[..., object]) -> dict[str, Any]:
    return {option.name: getattr(args, option.name) for option in options_of(method)}


def add_text_or_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format", choices=("text", "json"), default="text", help="text to read, or json for a program"
    )
