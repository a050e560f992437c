"""A translated expression, and the pieces of Spark SQL that all translations are built from."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agentlake_engine.spark.types import Type, unsupported

#: An error that the statement raises on the cluster has its kind and its message between these marks.
RAISED = re.compile(r"<<(unsupported|invalid):([^<>]*)>>")

_SIMPLE = re.compile(r"\w+|'[^']*'")
# Servers differ on doubled quotes, and substitute ${variables} before they parse.
_ESCAPED = re.compile(r"""['\\$\x00-\x1f\x7f]""")
_names = itertools.count()


@dataclass(frozen=True)
class Constant:
    #: As Python has it. A timestamp is in microseconds, a date in days, an interval (months, days, microseconds).
    value: Any
    #: In DuckDB's SQL.
    source: str


@dataclass(frozen=True)
class Value:
    type: Type
    #: None for a constant that Spark has no literal for, which some functions can still use.
    text: str | None
    constant: Constant | None = None
    #: For a value read from JSON: the document, and the path in it.
    origin: tuple["Value", str] | None = None

    @property
    def sql(self) -> str:
        if self.text is None:
            raise unsupported(f"this {self.type} constant")
        return self.text

    def __str__(self) -> str:
        return self.sql

    def known(self, role: str) -> Any:
        """The value of an argument that must be a constant."""
        if self.constant is None or self.constant.value is None:
            raise unsupported(f"{role} that is NULL or not a constant")
        return self.constant.value


def string(text: str) -> str:
    return "'" + _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "'"


def quoted(name: str) -> str:
    if "${" in name:
        raise unsupported(f"the column name {name}")
    return "`" + name.replace("`", "``") + "`"


def fresh(prefix: str) -> str:
    return f"{prefix}{next(_names)}"


def let(value: Value | str, body: Callable[[str], str]) -> str:
    """Names a value that ``body`` mentions several times, so that it is written and computed once."""
    if _SIMPLE.fullmatch(str(value)):
        return body(str(value))
    name = fresh("v")
    # Not [0], for which Sail copies the whole expression several times.
    return f"get(transform(array({value}), {name} -> {body(name)}), 0)"


def refusal(what: str, spark_type: str = "STRING") -> str:
    """Ends the job at a row whose value could come out differently than in DuckDB."""
    return f"CAST(raise_error({string(f'<<unsupported:{what}>>')}) AS {spark_type})"


def failure(message: str, spark_type: str) -> str:
    """Ends the job at a row on which DuckDB fails too."""
    return f"CAST(raise_error({string(f'<<invalid:{message}>>')}) AS {spark_type})"


def matches(text: Value | str, pattern: str) -> str:
    return f"({text} RLIKE {string(pattern)})"


def replaced(text: Value | str, *pairs: tuple[str, str]) -> str:
    for old, new in pairs:
        text = f"replace({text}, {string(old)}, {string(new)})"
    return str(text)


def sortable(value: Value) -> str:
    """For ordering and comparing. Spark puts a list's NULLs first, and DuckDB last."""
    if value.type.id == "LIST" or any(field.children for field in value.type.children):
        raise unsupported(f"comparing or ordering values of type {value.type}")
    return value.sql
