"""The allow-list of functions: a translation is chosen by a call's name and its arguments' bound types."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from agentlake_engine.spark.types import Type, unsupported
from agentlake_engine.spark.values import Value

#: Gets the type of the result and then the arguments.
Translate = Callable[..., str | Value]
#: The types that one argument may have. None allows any.
Allowed = Collection[str] | None
_T = TypeVar("_T", bound=Translate)

TEXT, WHOLE, LIST = ("VARCHAR", "JSON"), ("INTEGER", "BIGINT"), ("LIST",)

_overloads: dict[str, list[tuple[Sequence[Allowed], range, Translate]]] = defaultdict(list)


def function(names: str, *signature: Allowed, optional: int = 0, repeated: bool = False) -> Callable[[_T], _T]:
    """The last ``optional`` arguments may be left out, or the last one be ``repeated``."""

    def register(translate: _T) -> _T:
        counts = range(len(signature) - optional, 1 << 16 if repeated else len(signature) + 1)
        for name in names.split():
            _overloads[name].append((signature, counts, translate))
        return translate

    return register


def template(names: str, sql: str, *signature: Allowed) -> None:
    """For a translation that only puts the arguments in their places."""
    function(names, *signature)(lambda kind, *arguments: f"CAST({sql.format(*arguments)} AS {kind.spark})")


def translate_call(name: str, arguments: Sequence[Value], kind: Type) -> Value:
    for signature, counts, translate in _overloads.get(name, ()):
        allowed = [*signature, *[*signature[-1:]] * len(arguments)]
        if len(arguments) in counts and all(
            ids is None or argument.type.id in ids for ids, argument in zip(allowed, arguments, strict=False)
        ):
            found = translate(kind, *arguments)
            return found if isinstance(found, Value) else Value(kind, found)
    raise unsupported(f"the function {name}({', '.join(str(argument.type) for argument in arguments)})")
