"""Stepping through tokens."""

from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn, TypeVar

from agentlake_engine.dialects.sqlite.syntax.tokens import Token
from agentlake_engine.dialects.sqlite.syntax.tree import Outline, Scalar
from agentlake_engine.errors import ParseError

T = TypeVar("T")

#: The keywords that are never a name.
RESERVED = frozenset(
    {
        *("ADD", "ALL", "ALTER", "AND", "AS", "AUTOINCREMENT", "BETWEEN", "CASE", "CHECK", "COLLATE", "COMMIT"),
        *("CONSTRAINT", "CREATE", "DEFAULT", "DEFERRABLE", "DELETE", "DISTINCT", "DROP", "ELSE", "ESCAPE", "EXCEPT"),
        *("EXISTS", "FOREIGN", "FROM", "GROUP", "HAVING", "IN", "INDEX", "INSERT", "INTERSECT", "INTO", "IS"),
        *("ISNULL", "JOIN", "LIMIT", "NOT", "NOTHING", "NOTNULL", "NULL", "ON", "OR", "ORDER", "PRIMARY"),
        *("REFERENCES", "RETURNING", "SELECT", "SET", "TABLE", "THEN", "TO", "TRANSACTION", "UNION", "UNIQUE"),
        *("UPDATE", "USING", "VALUES", "WHEN", "WHERE"),
    }
)


class Cursor:
    def __init__(self, sql: str, tokens: Sequence[Token], parameters: Mapping[Token, Scalar]) -> None:
        self.sql = sql
        self.tokens = tokens
        self.parameters = parameters
        self.position = 0
        self.outline = Outline()
        #: The kinds of the store's macros that the statement names.
        self.macros: Mapping[str, str] = {}

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def peek(self, ahead: int) -> Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def advance(self) -> Token:
        if self.token.kind == "end":
            self.fail()
        self.position += 1
        return self.tokens[self.position - 1]

    def take(self, *keys: str) -> bool:
        """Steps over these keywords or symbols, if they all come next."""
        if self.token.key != keys[0] or any(self.peek(ahead).key != key for ahead, key in enumerate(keys)):
            return False
        self.position += len(keys)
        return True

    def expect(self, key: str) -> None:
        if not self.take(key):
            self.fail()

    def at_name(self) -> bool:
        return self.token.kind in ("word", "quoted", "string") and self.token.key not in RESERVED

    def name(self) -> str:
        return self.advance().content if self.at_name() else self.fail()

    def series(self, read: Callable[[], T]) -> tuple[T, ...]:
        members = [read()]
        while self.take(","):
            members.append(read())
        return tuple(members)

    def enclosed(self, read: Callable[[], T]) -> tuple[T, ...]:
        """A series in parentheses, which may be empty."""
        self.expect("(")
        members = () if self.token.key == ")" else self.series(read)
        self.expect(")")
        return members

    def fail(self) -> NoReturn:
        raise ParseError("incomplete input" if self.token.kind == "end" else f'near "{self.token.text}": syntax error')
