"""The SQL dialects. Each is loaded when first used, since the translating ones import a parser."""

from functools import cache
from importlib import import_module

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.errors import UsageError

#: Each is a module or package here, with a ``DIALECT``.
DIALECTS = ("duckdb", "pond", "sqlite")


@cache
def load_dialect(name: str) -> Dialect:
    if name not in DIALECTS:
        raise UsageError(f"there is no dialect {name!r}", hint=f"The dialects are {', '.join(DIALECTS)}.")
    dialect: Dialect = import_module(f"{__name__}.{name}").DIALECT
    return dialect
