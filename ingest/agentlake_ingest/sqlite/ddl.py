"""The little of SQL's text that the mirror reads and writes. SQLite itself answers everything else."""

import re

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`|\[[^\]]*\]|[\w$\x80-\U0010ffff]+|\S)""",
    re.DOTALL,
)


def quote(name: str) -> str:
    """In backticks, since SQLite takes a double-quoted name that it cannot find for a string."""
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def fold(name: str) -> str:
    """SQLite ignores the case of ASCII letters only."""
    return name.encode(errors="replace").lower().decode()


def words(sql: str) -> list[str]:
    """The tokens, unquoted and folded."""
    return [_plain(token) for token in _TOKEN.findall(sql) if token]


def arguments(sql: str) -> list[list[str]]:
    """The words of each item in the first parentheses: a table's definitions, or a virtual table's arguments."""
    items: list[list[str]] = [[]]
    depth = 0
    for token in filter(None, _TOKEN.findall(sql)):
        if token == ")" and depth == 1:
            break
        if token == "," and depth == 1:
            items.append([])
        elif depth:
            items[-1].append(_plain(token))
        depth += (token == "(") - (token == ")")
    return items


def _plain(token: str) -> str:
    mark = token[0]
    if mark in "\"'`":
        return fold(token[1:-1].replace(mark * 2, mark))
    return fold(token[1:-1] if mark == "[" else token)
