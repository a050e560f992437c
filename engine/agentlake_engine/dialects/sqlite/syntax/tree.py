"""The tree of a SELECT. Expressions compare by what they say, and the parts of a query by identity."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from agentlake_engine.dialects.sqlite.syntax.tokens import Token

Scalar = int | float | str | bytes | None


def fits_integer(number: int) -> bool:
    return -(2**63) <= number < 2**63


@dataclass(frozen=True)
class Expression:
    def children(self) -> list[Expression]:
        """Apart from what subqueries hold."""
        members = (member if isinstance(member, tuple) else (member,) for member in vars(self).values())
        return [child for member in members for child in member if isinstance(child, Expression)]

    def walk(self) -> Iterator[Expression]:
        yield self
        for child in self.children():
            yield from child.walk()

    @cached_property
    def collation_inside(self) -> str:
        """That of the first COLLATE in it."""
        if isinstance(self, Collate):
            return self.collation
        return next((child.collation_inside for child in self.children() if child.collation_inside), "")


@dataclass(frozen=True)
class Literal(Expression):
    value: Scalar
    #: As written. It tells 1 from 1.0, and a column's position from a parameter.
    text: str = ""


@dataclass(frozen=True)
class Name(Expression):
    column: str
    table: str | None = None
    #: In double quotes, which make a string of a name that no column has.
    may_be_string: bool = False


@dataclass(frozen=True)
class Operation(Expression):
    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Chain(Expression):
    """A long run such as ``a + b - c``. As nested operations it would be too deep to compare, hash or walk."""

    operands: tuple[Expression, ...]
    #: Between the operands, applied from the left.
    operators: tuple[str, ...]


def operands(expression: Expression | None, operator: str) -> list[Expression]:
    """What a chain of AND, or of OR, connects."""
    if isinstance(expression, Operation) and expression.operator == operator:
        return [inner for operand in expression.operands for inner in operands(operand, operator)]
    return [expression] if expression else []


@dataclass(frozen=True)
class Cast(Expression):
    operand: Expression
    type: str


@dataclass(frozen=True)
class Collate(Expression):
    operand: Expression
    collation: str


@dataclass(frozen=True)
class Case(Expression):
    conditions: tuple[Expression, ...]
    #: One for each condition, and then the default.
    results: tuple[Expression, ...]


@dataclass(frozen=True)
class Row(Expression):
    items: tuple[Expression, ...]


@dataclass(frozen=True)
class Subquery(Expression):
    select: Select


@dataclass(frozen=True)
class Exists(Expression):
    select: Select


@dataclass(frozen=True)
class In(Expression):
    operand: Expression
    candidates: tuple[Expression, ...] | Select


@dataclass(frozen=True)
class Ordering(Expression):
    operand: Expression
    descending: bool = False
    nulls_first: bool = True


@dataclass(frozen=True)
class Window(Expression):
    base: str | None = None
    partition: tuple[Expression, ...] = ()
    order: tuple[Ordering, ...] = ()
    #: Its keywords, with the expressions of its bounds among them.
    frame: tuple[str | Expression, ...] = ()


@dataclass(frozen=True)
class Call(Expression):
    name: str
    arguments: tuple[Expression, ...] = ()
    distinct: bool = False
    order: tuple[Ordering, ...] = ()
    filter: Expression | None = None
    window: Window | None = None
    #: ``scalar`` or ``aggregate`` for a macro of the store.
    macro: str | None = None


@dataclass(eq=False)
class Item:
    """A result column. Without an expression it is ``*``, or ``table.*``."""

    expression: Expression | None
    alias: str | None = None
    text: str = ""
    table: str | None = None


@dataclass(eq=False)
class Source:
    """A member of FROM: a name, a table function, a subquery or a join in parentheses."""

    name: str = ""
    schema: str | None = None
    arguments: tuple[Expression, ...] | None = None
    select: Select | None = None
    nested: list[Source] = field(default_factory=list)
    cte: Cte | None = None
    alias: str | None = None
    #: How it joins what comes before it: INNER, LEFT, RIGHT or FULL.
    join: str = "INNER"
    natural: bool = False
    on: Expression | None = None
    using: tuple[str, ...] = ()
    #: In the text: where it starts, where its alias would start, and where that ends.
    start: int = 0
    alias_start: int = 0
    end: int = 0
    #: False for the table after IN.
    aliasable: bool = True

    def members(self) -> list[Source]:
        return [member for source in self.nested for member in source.members()] or [self]

    @property
    def label(self) -> str:
        """A name that no other source of the statement has."""
        return f"source_{self.start}"


@dataclass(eq=False)
class Core:
    """One SELECT of a compound."""

    items: list[Item] = field(default_factory=list)
    distinct: bool = False
    sources: list[Source] = field(default_factory=list)
    where: Expression | None = None
    group: tuple[Expression, ...] = ()
    having: Expression | None = None
    windows: dict[str, Window] = field(default_factory=dict)


@dataclass(eq=False)
class Values:
    rows: tuple[tuple[Expression, ...], ...]


@dataclass(eq=False)
class Cte:
    name: str
    columns: tuple[str, ...]
    select: Select


@dataclass(eq=False)
class Select:
    arms: list[Core | Values]
    #: Between the arms: UNION, UNION ALL, INTERSECT or EXCEPT.
    operators: list[str] = field(default_factory=list)
    ctes: list[Cte] = field(default_factory=list)
    order: tuple[Ordering, ...] = ()
    limit: Expression | None = None
    offset: Expression | None = None


@dataclass
class Qualifier:
    """The ``table`` or ``schema.table`` before a column."""

    start: int
    table: Token
    source: Source | None = None


@dataclass
class Outline:
    """What the parser noted about the text, from which the statement is respelled for SQLite to check."""

    sources: list[Source] = field(default_factory=list)
    qualifiers: list[Qualifier] = field(default_factory=list)
    #: Each column's name in an expression, folded, after the span of it and its qualifier.
    names: list[tuple[int, int, str]] = field(default_factory=list)
    #: The span of each USING clause, and its columns.
    usings: list[tuple[int, int, tuple[str, ...]]] = field(default_factory=list)
    #: For each call of a store's macro: where it begins, where its arguments begin and end, and its kind.
    macros: list[tuple[int, int, int, str]] = field(default_factory=list)
    #: Spans that only a recent SQLite can read.
    recent: list[tuple[int, int]] = field(default_factory=list)
