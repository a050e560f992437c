"""Expressions, with SQLite's precedence. Shorthand is spelled out: BETWEEN becomes two comparisons."""

from abc import ABC, abstractmethod

from agentlake_engine.dialects.sqlite.syntax import tree
from agentlake_engine.dialects.sqlite.syntax.cursor import Cursor
from agentlake_engine.dialects.sqlite.syntax.tokens import Token
from agentlake_engine.dialects.sqlite.syntax.tree import Call, Expression, Literal, Operation
from agentlake_engine.dialects.translating import SHORT_CHAIN
from agentlake_engine.errors import ParseError
from agentlake_engine.sql.text import folded_name

_PATTERN_OPERATORS = ("LIKE", "GLOB", "REGEXP", "MATCH")
_LEVELS = (
    ("OR",),
    ("AND",),
    (),
    ("=", "==", "!=", "<>", "IS", "IN", "BETWEEN", "ISNULL", "NOTNULL", "NOT", *_PATTERN_OPERATORS),
    ("<", "<=", ">", ">="),
    ("&", "|", "<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
    ("||", "->", "->>"),
    ("COLLATE",),
)
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators}
_NOT, _EQUALITY, _PREFIX = 3, 4, len(_LEVELS) + 1
_CHAINED = ("&", "|", "<<", ">>", "+", "-", "*", "/", "%", "||")
_SPELLINGS = {"==": "=", "!=": "<>"}
_CLOCKS = {"CURRENT_DATE": "date", "CURRENT_TIME": "time", "CURRENT_TIMESTAMP": "datetime"}
_FRAME_UNITS = ("ROWS", "RANGE", "GROUPS")
_FRAME_WORDS = (
    *(*_FRAME_UNITS, "BETWEEN", "AND", "UNBOUNDED", "PRECEDING", "FOLLOWING", "CURRENT", "ROW"),
    *("EXCLUDE", "NO", "OTHERS", "GROUP", "TIES"),
)
SELECT_STARTS = ("SELECT", "WITH", "VALUES")
NULL = Literal(None)


class ExpressionParser(Cursor, ABC):
    @abstractmethod
    def select(self) -> tree.Select: ...

    @abstractmethod
    def whole_table(self) -> tree.Select:
        """The table named after IN, as a query."""

    @abstractmethod
    def note_qualifier(self, start: int, table: Token) -> None: ...

    def expression(self, above: int = 0) -> Expression:
        """An expression whose operators all bind tighter than the level ``above``."""
        left = self._prefixed()
        while (level := _PRECEDENCE.get(self.token.key, 0)) > above:
            operator = self.advance().key
            if operator == "COLLATE":
                left = tree.Collate(left, self.name().upper())
            elif operator in ("AND", "OR"):
                operands = [left, self.expression(level)]
                while self.take(operator):
                    operands.append(self.expression(level))
                left = Operation(operator, tuple(operands))
            elif level == _EQUALITY:
                left = self._test(left, operator)
            elif operator in _CHAINED:
                left = self._chain(left, operator, above)
            else:
                left = Operation(operator, (left, self.expression(level)))
        return left

    def order_by(self) -> tuple[tree.Ordering, ...]:
        return self.series(self._ordering) if self.take("ORDER", "BY") else ()

    def window(self) -> tree.Window:
        if not self.take("("):
            return tree.Window(folded_name(self.name()))
        based = self.at_name() and self.token.key not in ("PARTITION", *_FRAME_UNITS)
        base = folded_name(self.name()) if based else None
        partition = self.series(self.expression) if self.take("PARTITION", "BY") else ()
        order = self.order_by()
        frame: list[str | Expression] = []
        while not self.take(")"):
            frame.append(self.advance().key if self.token.key in _FRAME_WORDS else self.expression())
        return tree.Window(base, partition, order, tuple(frame))

    def _chain(self, left: Expression, operator: str, above: int) -> Expression:
        operators, operands = [operator], [self.expression(_PRECEDENCE[operator])]
        while self.token.key in _CHAINED and (level := _PRECEDENCE[self.token.key]) > above:
            operators.append(self.advance().key)
            operands.append(self.expression(level))
        if len(operators) > SHORT_CHAIN:
            return tree.Chain((left, *operands), tuple(operators))
        for operator, operand in zip(operators, operands, strict=True):
            left = Operation(operator, (left, operand))
        return left

    def _ordering(self) -> tree.Ordering:
        operand = self.expression()
        descending = not self.take("ASC") and self.take("DESC")
        nulls_first = self.advance().key == "FIRST" if self.take("NULLS") else not descending
        return tree.Ordering(operand, descending, nulls_first)

    def _test(self, left: Expression, operator: str) -> Expression:
        """What follows an operator on the level of ``=``."""
        if operator == "NOT":
            return _negated(self._test(left, "ISNULL" if self.take("NULL") else self.advance().key))
        if operator in ("ISNULL", "NOTNULL"):
            return _negated(Operation("IS", (left, NULL)), operator == "NOTNULL")
        if operator == "IS":
            negate = self.take("NOT") != self.take("DISTINCT", "FROM")
            return _negated(Operation("IS", (left, self.expression(_EQUALITY))), negate)
        if operator == "BETWEEN":
            low = self.expression(_NOT)
            self.expect("AND")
            return Operation("AND", (Operation(">=", (left, low)), Operation("<=", (left, self.expression(_EQUALITY)))))
        if operator == "IN":
            return tree.In(left, self._candidates())
        right = self.expression(_EQUALITY)
        if operator in _PATTERN_OPERATORS:
            escape = (self.expression(_EQUALITY),) if self.take("ESCAPE") else ()
            return Call(operator.lower(), (right, left, *escape))
        return Operation(_SPELLINGS.get(operator, operator), (left, right))

    def _candidates(self) -> tuple[Expression, ...] | tree.Select:
        if self.token.key != "(":
            return self.whole_table()
        if self.peek(1).key in SELECT_STARTS:
            return self.enclosed(self.select)[0]
        candidates = self.enclosed(self.expression)
        return candidates[0].select if len(candidates) == 1 and isinstance(candidates[0], tree.Subquery) else candidates

    def _prefixed(self) -> Expression:
        if self.take("NOT"):
            return _negated(self.expression(_NOT))
        if self.token.key == "-" and self.peek(1).text == str(2**63):
            self.position += 2
            return Literal(-(2**63))
        if self.token.key in ("-", "+", "~"):
            return Operation(f"unary {self.advance().key}", (self.expression(_PREFIX),))
        return self._primary()

    def _primary(self) -> Expression:
        token = self.token
        if token.kind in ("number", "blob", "parameter") or (token.kind == "string" and self.peek(1).key != "."):
            self.advance()
            if token.kind == "parameter":
                return Literal(self.parameters[token], f"?{self.parameters[token]!r}")
            return Literal(_literal(token), token.text)
        if token.key == "(":
            if self.peek(1).key in SELECT_STARTS:
                return tree.Subquery(self.enclosed(self.select)[0])
            items = self.enclosed(self.expression)
            return items[0] if len(items) == 1 else tree.Row(items)
        if self.take("NULL"):
            return NULL
        if token.key in _CLOCKS:
            return Call(_CLOCKS[self.advance().key])
        if self.take("CASE"):
            return self._case()
        if self.take("CAST", "("):
            return self._cast()
        if token.key == "EXISTS" and self.peek(2).key in SELECT_STARTS:
            self.advance()
            return tree.Exists(self.enclosed(self.select)[0])
        name = self.name()
        if not self.take("("):
            return self._column(token)
        if (kind := self.macros.get(folded_name(name), "table")) == "table":
            return self._call(folded_name(name))
        start, arguments = self.token.start, () if self.token.key == ")" else self.series(self.expression)
        self.outline.macros.append((token.start, start, self.token.start, kind))
        self.expect(")")
        return Call(folded_name(name), arguments, macro=kind)

    def _column(self, first: Token) -> tree.Name:
        table, column = None, first
        while self.take("."):
            table, column = column, self.advance()
        self.outline.names.append((first.start, column.end, folded_name(column.content)))
        if table is None:
            return tree.Name(column.content, may_be_string=column.text[0] == '"')
        self.note_qualifier(first.start, table)
        return tree.Name(column.content, table.content)

    def _case(self) -> tree.Case:
        subject = None if self.token.key == "WHEN" else self.expression()
        conditions, results = [], []
        while self.take("WHEN"):
            condition = self.expression()
            conditions.append(condition if subject is None else Operation("=", (subject, condition)))
            self.expect("THEN")
            results.append(self.expression())
        results.append(self.expression() if self.take("ELSE") else NULL)
        self.expect("END")
        return tree.Case(tuple(conditions), tuple(results))

    def _cast(self) -> tree.Cast:
        operand = self.expression()
        self.expect("AS")
        words = []
        while self.at_name():
            words.append(self.name())
        if self.token.key == "(":
            self.enclosed(self.expression)
        self.expect(")")
        return tree.Cast(operand, " ".join(words))

    def _call(self, name: str) -> Call:
        distinct = not self.take("ALL") and self.take("DISTINCT")
        arguments = () if self.take("*") or self.token.key == ")" else self.series(self.expression)
        start = self.token.start
        if order := self.order_by():
            self.outline.recent.append((start, self.token.start))
        self.expect(")")
        condition = None
        if self.take("FILTER", "(", "WHERE"):
            condition = self.expression()
            self.expect(")")
        return Call(name, arguments, distinct, order, condition, self.window() if self.take("OVER") else None)


def _negated(expression: Expression, negate: bool = True) -> Expression:
    return Operation("NOT", (expression,)) if negate else expression


def _literal(token: Token) -> tree.Scalar:
    text = token.text
    try:
        if token.kind == "string":
            return token.content
        if token.kind == "blob":
            return bytes.fromhex(text[2:-1])
        if text[:2] in ("0x", "0X"):
            return int.from_bytes(int(text, 16).to_bytes(8), signed=True)
        return int(text) if text.replace("_", "").isdigit() and tree.fits_integer(int(text)) else float(text)
    except (ValueError, OverflowError) as error:
        raise ParseError(f'unrecognized token: "{text}"') from error
