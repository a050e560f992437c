"""Reading a statement with DataFusion's grammar."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError as SqlglotParseError
from sqlglot.errors import TokenError
from sqlglot.parser import IsPredicatePrecedence, Parser
from sqlglot.tokenizer_core import Token, TokenType
from sqlglot.tokens import Tokenizer

from agentlake_engine.dialects.pond.intervals import is_unit
from agentlake_engine.dialects.pond.pipes import PipeParser
from agentlake_engine.dialects.translating import Parts
from agentlake_engine.errors import LimitError, ParseError, SeveralStatementsError, UnsupportedError

DUCKDB_HINT = "Write it another way, or use the duckdb dialect."
#: Of the operands that operators join, of the arms of a CASE, and of the queries that set operators join.
MAX_CHAIN = 2000


def _kinds(names: str) -> frozenset[TokenType]:
    return frozenset(TokenType[name] for name in names.split())


_QUERY_STARTS = _kinds("SELECT WITH VALUES FROM L_PAREN")
_BEFORE_OPERAND = _kinds(
    "SELECT DISTINCT COMMA L_PAREN WHERE HAVING QUALIFY ON AND OR NOT WHEN THEN ELSE BETWEEN FROM JOIN WITH"
    " ORDER_BY GROUP_BY PARTITION_BY EQ NEQ LT LTE GT GTE PLUS DASH SLASH MOD DPIPE"
)
#: Keywords that DataFusion never reads as a name where an operand is due.
_NEVER_NAMES = _QUERY_STARTS | _kinds("NULL TRUE FALSE NOT CASE DISTINCT INTERVAL STRING IDENTIFIER NUMBER")
#: What sqlglot reads well in either role, such as CURRENT and ROWS in a window.
_EITHER = Parser.TYPE_TOKENS | _kinds("VAR ROWS RANGE")
#: Keywords of other grammars, which mean nothing in a DataFusion query.
_PLAIN_WORDS = "ALTER CREATE CURRENT_USER DROP GLOB GRANT LOCK NOTNULL ISNULL REGEXP REVOKE RLIKE ROLLBACK XOR"
_SPECIAL_CALLS = ("CAST", "TRY_CAST", "EXTRACT", "SUBSTRING", "TRIM", "OVERLAY")
#: DataFusion's syntax that sqlglot lacks. A statement that has some is refused, and not called wrong.
_LACKING = re.compile(
    r"@ ?>|< ?@|=>|\{ ?(d|t|ts|fn) |\b(PREWHERE|SETTINGS|FORMAT|VALUES ROW|SUBSTR ?\([^()]* FROM)\b", re.I
)
_CODED_ESCAPE = re.compile(r"(?<!\\)(\\\\)*\\[xuU0-9]")


def _arrow(function: str) -> Callable[..., exp.Expr]:
    return lambda _, document, key: exp.Anonymous(this=function, expressions=[document, key])


class _Tokenizer(Tokenizer):
    BYTE_STRINGS: ClassVar[list[Any]] = [("e'", "'"), ("E'", "'")]
    BYTE_STRING_ESCAPES: ClassVar[list[str]] = ["'", "\\"]
    HEREDOC_STRINGS: ClassVar[list[Any]] = ["$"]
    HEREDOC_STRING_ALTERNATIVE = TokenType.PARAMETER
    HEREDOC_TAG_IS_IDENTIFIER = True
    HEX_STRINGS: ClassVar[list[Any]] = [("x'", "'"), ("X'", "'"), ("0x", "")]
    IDENTIFIERS: ClassVar[list[Any]] = ['"', "`"]
    KEYWORDS: ClassVar[dict[str, TokenType]] = {
        **{word: kind for word, kind in Tokenizer.KEYWORDS.items() if word not in _PLAIN_WORDS.split()},
        "INT8": TokenType.BIGINT,
        "<=>": TokenType.NULLSAFE_EQ,
    }
    SINGLE_TOKENS: ClassVar[dict[str, TokenType]] = {
        **Tokenizer.SINGLE_TOKENS,
        "~": TokenType.RLIKE,
        "$": TokenType.HEREDOC_STRING,
    }


class _Parser(PipeParser):
    """Keeps each call under the name that was written, where sqlglot would map it to a function of its own."""

    IS_PREDICATE_PRECEDENCE = IsPredicatePrecedence.LOW
    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        **{name: Parser.FUNCTION_PARSERS[name] for name in _SPECIAL_CALLS},
        "POSITION": lambda parser: parser._parse_needle_in_text(),
    }
    NO_PAREN_FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {
        name: Parser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE")
    }
    STRING_ALIASES = True
    LAMBDAS: ClassVar[dict[TokenType, Any]] = {}
    COLUMN_OPERATORS: ClassVar[dict[TokenType, Any]] = {
        **Parser.COLUMN_OPERATORS,
        TokenType.ARROW: _arrow("json_extract_path"),
        TokenType.DARROW: _arrow("json_extract_string"),
    }

    def _parse_needle_in_text(self) -> exp.Expr:
        """With commas, the text comes first."""
        arguments = self._parse_csv(self._parse_bitwise)
        if len(arguments) == 1 and self._match(TokenType.IN):
            return exp.StrPosition(this=self._parse_bitwise(), substr=arguments[0])
        return exp.Anonymous(this="position", expressions=arguments)

    def _parse_interval_span(self, this: exp.Expr, parse_function_unit: bool = True) -> exp.Interval:
        """A unit after the amount counts, whatever the amount says."""
        follows = self._curr and self._curr.token_type not in (TokenType.STRING, TokenType.IDENTIFIER)
        unit = self._parse_var(any_token=True, upper=True) if follows and is_unit(self._curr.text) else None
        return exp.Interval(this=this, unit=unit)

    def _parse_value(self, values: bool = True) -> exp.Tuple | None:
        if self._next and self._next.token_type == TokenType.L_PAREN:
            self._match(TokenType.ROW)
        return super()._parse_value(values)


class _DataFusion(sqlglot.Dialect):
    NULL_ORDERING = "nulls_are_large"
    NORMALIZE_NOT_NULL = False
    Tokenizer = _Tokenizer
    Parser = _Parser


_GRAMMAR = _DataFusion()


def parse_query(sql: str) -> exp.Expr | None:
    """The query's tree, or None for a statement of another kind."""
    try:
        tokens = _GRAMMAR.tokenize(sql)
        first = next((token for token in tokens if token.token_type != TokenType.SEMICOLON), None)
        if first is None or first.token_type not in _QUERY_STARTS:
            return None
        _refuse_misread(tokens, sql)
        _free_keywords(tokens)
        trees = _GRAMMAR.parser().parse(_number_placeholders(tokens), sql)
    except TokenError as error:
        raise ParseError(str(error.__cause__ or error), hint="Look for a quote or comment left open.") from None
    except SqlglotParseError as error:
        if lacking := _LACKING.search(" ".join(token.text for token in tokens if token.token_type != TokenType.STRING)):
            raise UnsupportedError(f"the pond dialect cannot read {lacking[0].strip()}", hint=DUCKDB_HINT) from None
        fault = error.errors[0] if error.errors else {}
        cause = str(fault.get("description", error)).partition(" for <class")[0].partition(" but got <")[0]
        raise ParseError(f"{cause} near {fault.get('highlight')!r} on line {fault.get('line')}") from None
    statements = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
    if len(statements) > 1:
        raise SeveralStatementsError("the text holds more than one statement", hint="Send one query at a time.")
    return statements[0]


def _refuse_misread(tokens: list[Token], sql: str) -> None:
    """What sqlglot would make into a tree of another meaning."""
    for token in tokens:
        written = sql[token.start : token.end + 1]
        if (token.token_type == TokenType.BYTE_STRING and _CODED_ESCAPE.search(written)) or (
            token.token_type == TokenType.NUMBER and token.text[-1] in "eE+-"
        ):
            raise UnsupportedError(f"the pond dialect cannot read {written[:200]}", hint=DUCKDB_HINT)


def _free_keywords(tokens: list[Token]) -> None:
    """A keyword that the query gives as an alias (``AS end``) or to a CTE is a name wherever an operand is due."""
    triples = list(zip(tokens, tokens[1:], [*tokens[2:], tokens[0]], strict=False))
    words = [
        (before.token_type, token, after.token_type)
        for before, token, after in triples
        if (token.token_type not in _NEVER_NAMES or token.token_type == TokenType.VALUES) and token.text.isidentifier()
        if after.token_type not in (TokenType.L_PAREN, TokenType.STRING)
    ]
    aliases = {
        token.text.lower()
        for before, token, after in words
        if before == TokenType.ALIAS or (before, after) == (TokenType.WITH, TokenType.ALIAS)
        if token.token_type not in _EITHER
    }
    for before, token, _ in words:
        if token.text.lower() in aliases and (before in _BEFORE_OPERAND or before == TokenType.ALIAS):
            token.token_type, token.text = TokenType.IDENTIFIER, token.text.lower()


def _number_placeholders(tokens: list[Token]) -> list[Token]:
    """Turns each ``?`` into ``$n``, since the tree is not translated in the order of the text."""
    numbered, count = [], 0
    for token in tokens:
        if token.token_type == TokenType.PLACEHOLDER:
            count += 1
            numbered += [Token(TokenType.PARAMETER, "$"), Token.number(count)]
        else:
            numbered.append(token)
    return numbered


def name_of(identifier: exp.Expr) -> str:
    """Without quotes, a name has its ASCII letters in lower case."""
    if not isinstance(identifier, exp.Identifier):
        raise unsupported(identifier, "A plain name belongs there.")
    return identifier.name if identifier.args.get("quoted") else identifier.name.encode().lower().decode()


def unsupported(node: exp.Expr, hint: str = DUCKDB_HINT) -> UnsupportedError:
    text = node.sql(unsupported_level=sqlglot.ErrorLevel.IGNORE)
    return UnsupportedError(f"the pond dialect cannot run {text[:200]}", hint=hint)


def expect_only(node: exp.Expr, clauses: str) -> None:
    """Refuses any other clause at once. Left until the end, one that brings names would fail as an unknown name."""
    known = clauses.split()
    if any(value and clause not in known for clause, value in node.args.items()):
        raise unsupported(node)


def check_length(count: int, what: str) -> None:
    if count > MAX_CHAIN:
        raise LimitError(
            f"the pond dialect takes at most {MAX_CHAIN:,} {what}, not {count:,}",
            hint="Put the values in a VALUES list or an IN list, which have no such limit.",
        )


@contextmanager
def reading_all_of(tree: exp.Expr) -> Iterator[None]:
    """Refuses the statement unless the block asks for every part of every node, so that no rule can drop one."""
    watched = [(node, Parts(node.args)) for node in tree.walk()]
    for node, parts in watched:
        node.args = parts
    yield
    for node, parts in watched:
        if parts.unread:
            raise unsupported(node)


def pass_over(node: exp.Expr) -> None:
    """Counts all of a node as read, for one that is known to change no answer."""
    for inner in node.walk():
        for name in inner.args:
            inner.args.get(name)
