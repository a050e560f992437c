"""What the translating dialects share: ways to keep long chains shallow, and the refusal of what they cannot read."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from agentlake_engine.errors import LimitError, UnsupportedError

T = TypeVar("T")

#: A chain with no more operators than this is written as it is.
SHORT_CHAIN = 24
_RUN = 8


def folded(
    operands: Sequence[T], steps: Sequence[Callable[[T, T], T]], let: Callable[..., T], most: int = SHORT_CHAIN
) -> T:
    """Applies each step to the result so far and the next operand.

    DuckDB limits how deep an expression is. A long chain is therefore cut into a few runs, each of which takes the
    last one's result as a lambda's argument, and is cut in the same way. ``let`` makes that lambda.
    """
    result = operands[0]
    if len(steps) <= most:
        for step, operand in zip(steps, operands[1:], strict=True):
            result = step(result, operand)
        return result
    size = max(_RUN, math.ceil(len(steps) / _RUN))
    for start in range(0, len(steps), size):
        run = steps[start : start + size]
        result = let(lambda *named, run=run: folded(named, run, let, _RUN), result, *operands[start + 1 :][:size])
    return result


def balanced(queries: Sequence[str], operator: str) -> str:
    """Joins queries by a set operator for which the grouping does not matter."""
    if len(queries) <= _RUN:
        return f" {operator} ".join(f"({query})" for query in queries)
    groups = [balanced(queries[start : start + _RUN], operator) for start in range(0, len(queries), _RUN)]
    return balanced(groups, operator)


@contextmanager
def refusing(dialect: str) -> Iterator[None]:
    """The parsers are lenient, so a tree may have a shape that no rule expects. That is a refusal like any other."""
    try:
        yield
    except RecursionError:
        raise LimitError("the statement is nested too deeply", hint="Name its inner parts in a WITH clause.") from None
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnsupportedError(
            f"the {dialect} dialect cannot translate this statement ({error})",
            hint="Write it another way, or use the duckdb dialect.",
        ) from error


class Parts(dict[str, Any]):
    """A node's parts, which know whether they were asked for."""

    def __init__(self, parts: dict[str, Any]) -> None:
        super().__init__(parts)
        self.unread = {name for name, part in parts.items() if part}

    def __getitem__(self, name: str) -> Any:
        self.unread.discard(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.unread.discard(name)
        return super().get(name, default)
