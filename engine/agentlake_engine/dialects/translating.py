"""What the translating dialects share: ways to keep long chains shallow, and the refusal of what they cannot read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from agentlake_engine.errors import LimitError, UnsupportedError

#: A chain of operators is computed in runs of this many, since DuckDB limits how deep an expression is.
RUN = 24


def balanced(queries: Sequence[str], operator: str) -> str:
    """Joins queries by a set operator for which the grouping does not matter."""
    if len(queries) <= RUN:
        return f" {operator} ".join(f"({query})" for query in queries)
    groups = [balanced(queries[start : start + RUN], operator) for start in range(0, len(queries), RUN)]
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
