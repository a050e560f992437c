"""A translated expression: DuckDB SQL, and what is known about the SQLite values that it gives.

A value of one storage class has that class's DuckDB type. One that may have several is *dynamic*: a struct with a
field for each class, of which at most one is not NULL.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, NamedTuple

from agentlake_engine.dialects.sqlite.syntax.tree import Scalar
from agentlake_engine.sql.text import literal
from agentlake_engine.store.manifest import StorageClass

INTEGER: StorageClass = "integer"
REAL: StorageClass = "real"
TEXT: StorageClass = "text"
BLOB: StorageClass = "blob"
TYPES: dict[StorageClass, str] = {INTEGER: "BIGINT", REAL: "DOUBLE", TEXT: "VARCHAR", BLOB: "BLOB"}
NUMBERS = frozenset({INTEGER, REAL})

Classes = frozenset[StorageClass]
Affinity = Literal["integer", "real", "numeric", "text", "blob"]

CLASS_OF: dict[type, StorageClass] = {int: INTEGER, float: REAL, str: TEXT, bytes: BLOB}
_CHEAP = re.compile(r"""\(*(?:'[^']*(?:''[^']*)*'|-?[\w.]+(?:"[^"]*")?)(?:\)(?:\.\w)?|::\w+)*""")


class Form(Enum):
    """Another spelling of a value, which saves converting it to its own class and back."""

    #: A BOOLEAN.
    TRUTH = auto()
    #: A BOOLEAN that is true where the value is, and may confuse false with NULL, as WHERE does.
    HOLDS = auto()
    #: For a value that is never negative, a BOOLEAN for ``value > 0``.
    POSITIVE = auto()
    TEXT = auto()
    REAL = auto()
    #: The integer that a text is known to spell.
    INTEGER = auto()
    #: What it becomes inside a JSON array or object, if it may itself be JSON.
    JSON = auto()
    #: The stored JSON column itself, which the planner can recognise.
    STORED = auto()
    #: Text that differs at most in the case of ASCII letters.
    CASELESS = auto()
    #: What sorts as it does.
    KEY = auto()
    #: The moment that a text spells. See ``dates.sql``.
    MOMENT = auto()


class Period(NamedTuple):
    """A text that names a day, a month or the like. Rows are grouped far sooner by its start than by writing it."""

    text: str
    start: str
    format: str


class Comparison(NamedTuple):
    """In DuckDB's SQL."""

    left: str
    operator: str
    right: str


class Junction(NamedTuple):
    #: AND or OR.
    operator: str
    operands: "Sequence[Value]"


class StoredJson(NamedTuple):
    """A table's column, and how to ask the snapshot for the kinds of value at a path in it."""

    sql: str
    kinds_at: Callable[[str], str | None]


@dataclass(frozen=True)
class Value:
    sql: str
    #: Empty if it is always NULL.
    classes: Classes
    affinity: Affinity | None = None
    collation: str = ""
    #: The collation comes from COLLATE, and so wins over a column's.
    collation_stated: bool = False
    forms: Mapping[Form, str] = field(default_factory=dict)
    is_constant: bool = False
    constant: Scalar = None
    #: The SQL of each field, if the struct is spelled out here.
    fields: Mapping[StorageClass, str] | None = None
    #: What a condition is made of, as far as that decides where it holds.
    logic: Comparison | Junction | None = None
    period: Period | None = field(default=None, compare=False)
    stored_json: StoredJson | None = None

    @property
    def dynamic(self) -> bool:
        return len(self.classes) > 1

    def part(self, storage_class: StorageClass) -> str:
        """The value where it has this class, and NULL elsewhere."""
        if storage_class not in self.classes:
            return f"NULL::{TYPES[storage_class]}"
        if self.fields:
            return self.fields[storage_class]
        return f"({self.sql}).{storage_class[0]}" if self.dynamic else self.sql

    def parts(self) -> dict[StorageClass, str]:
        return {storage_class: self.part(storage_class) for storage_class in TYPES if storage_class in self.classes}

    def at(self, sql: str) -> "Value":
        """The same value, read from a column or variable that holds it."""
        return Value(sql, self.classes, self.affinity, self.collation, self.collation_stated)

    def plain(self) -> "Value":
        """As the result of a function, which has no affinity or collation."""
        return replace(self, affinity=None, collation="", collation_stated=False)


NULL = Value("NULL", frozenset(), is_constant=True)


def typed(storage_class: StorageClass, sql: str, forms: Mapping[Form, str] | None = None) -> Value:
    return Value(sql, frozenset({storage_class}), forms=forms or {})


def boolean(truth: str, holds: str | None = None) -> Value:
    """SQLite's 1 or 0, from a BOOLEAN."""
    return typed(INTEGER, f"({truth})::BIGINT", {Form.TRUTH: f"({truth})", Form.HOLDS: f"({holds or truth})"})


def constant(scalar: Scalar) -> Value:
    if scalar is None:
        return NULL
    if isinstance(scalar, str):
        sql = literal(scalar)
    elif isinstance(scalar, bytes):
        sql = f"unhex('{scalar.hex()}')"
    else:
        sql = f"({scalar})::BIGINT" if isinstance(scalar, int) else f"'{scalar!r}'::DOUBLE"
    return Value(sql, frozenset({CLASS_OF[type(scalar)]}), is_constant=True, constant=scalar)


def from_parts(parts: Mapping[StorageClass, str]) -> Value:
    """The value that is whichever of these is not NULL."""
    if len(parts) > 1:
        return Value(_struct(parts), frozenset(parts), fields=parts)
    return typed(*next(iter(parts.items()))) if parts else NULL


def _struct(parts: Mapping[StorageClass, str]) -> str:
    return "{" + ", ".join(f"{name[0]}: {parts.get(name, f'NULL::{kind}')}" for name, kind in TYPES.items()) + "}"


def widen(value: Value, classes: Classes) -> str:
    """SQL for the value in the DuckDB type of these classes, which include its own."""
    if len(classes) > 1:
        return value.sql if value.dynamic else _struct(value.parts())
    return value.part(*classes) if classes else "NULL"


def all_classes(values: Iterable[Value]) -> Classes:
    return frozenset().union(*(value.classes for value in values))


def first_of(alternatives: Iterable[str]) -> str:
    listed = list(alternatives) or ["NULL"]
    return listed[0] if len(listed) == 1 else f"coalesce({', '.join(listed)})"


def let(build: Callable[..., str], *operands: str) -> str:
    """Builds SQL that may repeat its operands, yet computes each once."""
    names, wrap = _bind(operands)
    return wrap(build(*names))


def let_values(build: Callable[..., Value], *operands: Value) -> Value:
    """``let`` for values."""
    names, wrap = _bind([operand.sql for operand in operands])
    result = build(*(each if name == each.sql else each.at(name) for name, each in zip(names, operands, strict=True)))
    if result.is_constant:
        return result
    return Value(wrap(result.sql), result.classes, forms={form: wrap(sql) for form, sql in result.forms.items()})


def _bind(operands: Sequence[str]) -> tuple[list[str], Callable[[str], str]]:
    # A variable is named after its value, so that equal expressions stay equal and no inner one hides another.
    # Two equal calls of random() are two values all the same.
    keys = [sql + " " * place * ("random" in sql) for place, sql in enumerate(operands)]
    costly = {key: f"v{zlib.crc32(key.encode()):x}" for key in keys if not _CHEAP.fullmatch(key.rstrip())}

    def wrap(body: str) -> str:
        return f"invoke(lambda {', '.join(costly.values())}: {body}, {', '.join(costly)})" if costly else body

    return [costly.get(key, sql) for key, sql in zip(keys, operands, strict=True)], wrap


def macro(name: str, *arguments: str) -> str:
    """A call of one of the dialect's macros, which repeat their parameters freely."""
    return let(lambda *names: f"sqlite_{name}({', '.join(names)})", *arguments)
