"""Functions on values of any class."""

from functools import reduce

from agentlake_engine.dialects.sqlite.conversions import as_text, by_class, holds, is_null
from agentlake_engine.dialects.sqlite.functions.registry import function
from agentlake_engine.dialects.sqlite.operators import choices
from agentlake_engine.dialects.sqlite.operators.comparisons import collated, collation_of, comparable
from agentlake_engine.dialects.sqlite.values import (
    BLOB,
    INTEGER,
    NULL,
    REAL,
    TEXT,
    TYPES,
    Value,
    boolean,
    let_values,
    macro,
    typed,
)

function("coalesce", "ifnull", folds=False)(choices.coalesce)


@function("iif", "if", folds=False)
def iif(*arguments: Value) -> Value:
    pairs = len(arguments) // 2
    default = arguments[-1] if len(arguments) % 2 else NULL
    return choices.case(arguments[: pairs * 2 : 2], [*arguments[1::2], default])


@function("nullif", folds=False)
def nullif(value: Value, other: Value) -> Value:
    return let_values(lambda one, two: choices.case([_test(one, "=", two)], [NULL, one]), value, other)


@function("max", folds=False)
def greatest(*values: Value) -> Value:
    return _extreme(">=", values)


@function("min", folds=False)
def least(*values: Value) -> Value:
    return _extreme("<", values)


@function("likely", "unlikely", "likelihood", folds=False)
def unchanged(value: Value, *_: Value) -> Value:
    return value.plain()


@function("typeof")
def typeof(value: Value) -> Value:
    name = by_class(value, "VARCHAR", {name: f"CASE WHEN {{}} IS NOT NULL THEN '{name}' END" for name in TYPES})
    return typed(TEXT, f"coalesce({name}, 'null')")


@function("quote")
def quote(value: Value) -> Value:
    conversions = {
        INTEGER: "({})::VARCHAR",
        TEXT: "'''' || replace({}, '''', '''''') || ''''",
        BLOB: "'X''' || hex({}) || ''''",
    }
    quoted = by_class(value, "VARCHAR", {**conversions, REAL: lambda real: macro("real_literal", real)})
    return typed(TEXT, f"coalesce({quoted}, 'NULL')")


@function("contains_tokens", folds=False)
def contains_tokens(text: Value, words: Value) -> Value:
    return boolean(f"contains_tokens({as_text(text)}, {as_text(words)})")


def _test(left: Value, operator: str, right: Value, collation: str | None = None) -> Value:
    """Functions compare without affinity."""
    collation = collation_of([left, right]) if collation is None else collation
    return boolean(f" {operator} ".join(comparable([collated(left, collation), collated(right, collation)])))


def _extreme(keeps: str, values: tuple[Value, ...]) -> Value:
    collation = collation_of(values)

    def better(best: Value, other: Value) -> Value:
        kept = boolean(f"{is_null(best)} OR {holds(_test(best, keeps, other, collation))}")
        return choices.case([kept], [best, other])

    return reduce(lambda best, other: let_values(better, best, other), values)
