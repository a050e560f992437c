"""The little of SQL's text that the mirror reads and writes. SQLite itself answers everything else."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agentlake_engine.sql.text import folded_name

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`|\[[^\]]*\]|[\w$\x80-\U0010ffff]+|\S)""",
    re.DOTALL,
)


def quote(name: str) -> str:
    """In backticks, since SQLite takes a double-quoted name that it cannot find for a string."""
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def words(sql: str) -> list[str]:
    """The tokens, unquoted and folded."""
    return [folded_name(_unquote(token)) for token in _TOKEN.findall(sql) if token]


class Item(NamedTuple):
    """A column's definition, or an argument of a virtual table."""

    words: list[str]
    #: The name after COLLATE, as written.
    collation: str


def items(sql: str) -> Iterator[Item]:
    """What lies between the commas of the first parentheses."""
    found: list[str] = []
    depth, collation, last = 0, "", ""
    for token in filter(None, _TOKEN.findall(sql)):
        if depth == 1 and token in ",)":
            yield Item(found, collation)
            if token == ")":
                return
            found, collation = [], ""
        elif depth:
            found.append(folded_name(_unquote(token)))
            if depth == 1 and folded_name(last) == "collate":
                collation = _unquote(token)
        depth, last = depth + (token == "(") - (token == ")"), token


def _unquote(token: str) -> str:
    mark = token[0]
    if mark in "\"'`":
        return token[1:-1].replace(mark * 2, mark)
    return token[1:-1] if mark == "[" else token
