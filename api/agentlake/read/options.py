"""An option is declared once, as a parameter that is annotated with :class:`About`.

The command line's flags, and the arguments of HTTP routes and MCP tools, are all made from these.
"""

import inspect
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin


class About(NamedTuple):
    meaning: str
    #: What stands for the value in a command's help.
    placeholder: str | None = None
    choices: tuple[str, ...] = ()


class Option(NamedTuple):
    name: str
    about: About
    #: ``str``, ``int`` or ``bool``.
    kind: type
    #: It also takes a list of such values.
    repeats: bool
    positional: bool
    #: ``...`` if it is required.
    default: Any


def options_of(function: Callable[..., object]) -> list[Option]:
    """Those of its parameters, and the keys of a ``TypedDict`` that it unpacks. The others are for Python alone."""
    declared: list[tuple[str, Any, bool, Any]] = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.VAR_KEYWORD:
            [keywords] = get_args(each.annotation)
            declared += [(name, hint, False, None) for name, hint in keywords.__annotations__.items()]
        else:
            default = ... if each.default is each.empty else each.default
            declared.append((each.name, each.annotation, each.kind is not each.KEYWORD_ONLY, default))
    return [_option(*entry) for entry in declared if get_origin(entry[1]) is Annotated]


def _option(name: str, hint: Any, positional: bool, default: Any) -> Option:
    """Of a union, the first member is what a command line or JSON gives."""
    kind, about = get_args(hint)
    kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    return Option(name, about, kinds[0], any(get_origin(each) is Sequence for each in kinds), positional, default)
