"""SQLite's tokens, each with its place in the text."""

import re
import string
from typing import NamedTuple

from agentlake_engine.errors import ParseError, SeveralStatementsError

_TOKEN = re.compile(
    r"""
      (?P<space>[ \t\n\f\r\ufeff]+|--[^\n]*|/\*.*?(?:\*/|\Z))
    | (?P<blob>[xX]'[^']*')
    | (?P<word>[A-Za-z_\x80-\U0010ffff][\w$\x80-\U0010ffff]*)
    | (?P<string>'[^']*(?:''[^']*)*')
    | (?P<quoted>"[^"]*(?:""[^"]*)*"|`[^`]*(?:``[^`]*)*`|\[[^\]]*\])
    | (?P<number>0[xX][0-9a-fA-F]+|(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)
    | (?P<parameter>\?\d*|[:@$][\w$\x80-\U0010ffff]+)
    | (?P<symbol>->>|->|\|\||<<|>>|<=|>=|<>|!=|==|.)
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)


class Token(NamedTuple):
    #: A group's name in the pattern above, or ``end``.
    kind: str
    text: str
    #: A symbol, or a word in capitals. Empty for the other kinds, so that ``'AND'`` is never a keyword.
    key: str
    start: int
    end: int

    @property
    def content(self) -> str:
        """The name or the string, without its quotes."""
        if self.kind not in ("string", "quoted"):
            return self.text
        mark = self.text[0]
        return self.text[1:-1] if mark == "[" else self.text[1:-1].replace(mark * 2, mark)


def read_statement(sql: str) -> list[Token]:
    """The tokens of the one statement in ``sql``, closed by an ``end`` token."""
    tokens = [
        Token(kind, found[0], found[0].translate(_UPPER) if kind in ("word", "symbol") else "", *found.span())
        for found in _TOKEN.finditer(sql)
        if (kind := found.lastgroup or "") != "space"
    ]
    end = len(sql)
    while tokens and tokens[-1].key == ";":
        end = tokens.pop().start
    if any(token.key == ";" for token in tokens):
        raise SeveralStatementsError("Only one SQL statement is allowed")
    if not tokens:
        raise ParseError("the text holds no statement")
    return [*tokens, Token("end", "", "", end, end)]
