"""Comparing and sorting, with SQLite's affinities, collations and order of storage classes."""

from collections.abc import Sequence
from dataclasses import replace

from agentlake_engine.dialects.sqlite.conversions import (
    NUMERIC_AFFINITIES,
    as_real,
    is_null,
    with_numeric_affinity,
    with_text_affinity,
)
from agentlake_engine.dialects.sqlite.replica.constants import evaluate
from agentlake_engine.dialects.sqlite.values import (
    BLOB,
    NUMBERS,
    REAL,
    TEXT,
    Comparison,
    Form,
    Junction,
    Value,
    all_classes,
    boolean,
    from_parts,
    let_values,
    macro,
    widen,
)
from agentlake_engine.errors import UnsupportedError

COLLATIONS = ("BINARY", "NOCASE", "RTRIM")

_EXACT_IN_DOUBLE = 2**53
_POSITIVE = ((">", 0), ("<>", 0), (">=", 1))


def compare(operator: str, left: Value, right: Value) -> Value:
    """One of ``= <> < <= > >= IS``."""
    if left.affinity is right.affinity is None and (folded := evaluate(f"? {operator} ?", [left, right])):
        return folded
    if operator == "IS" and not (left.classes and right.classes):
        return boolean(is_null(left if left.classes else right))
    if Form.POSITIVE in left.forms and (operator, right.constant) in _POSITIVE:
        return boolean(left.forms[Form.POSITIVE])
    pair = comparands(left, right)
    one, other = comparable(pair)
    operator = "IS NOT DISTINCT FROM" if operator == "IS" else operator
    first, second = matchable(pair) if operator == "=" else (one, other)
    test = Comparison(first, operator, second)
    return replace(boolean(f"{one} {operator} {other}", " ".join(test)), logic=test)


def is_in_list(subject: Value, candidates: Sequence[Value]) -> Value:
    if not candidates:
        return boolean("false")
    converted = [subject, *(_facing(candidate.plain(), subject) for candidate in candidates)]
    values = [collated(value, subject.collation) for value in converted]
    truth, holds = (f"{first} IN ({', '.join(rest)})" for first, *rest in (comparable(values), matchable(values)))
    first, *rest = matchable(values)
    tests = [replace(boolean(" ".join(test)), logic=test) for test in (Comparison(first, "=", each) for each in rest)]
    return replace(boolean(truth, holds), logic=Junction("OR", tests))


def comparands(left: Value, right: Value) -> list[Value]:
    """The two sides once each has met the other's affinity and their collation."""
    collation = collation_of([left, right])
    return [collated(_facing(left, right), collation), collated(_facing(right, left), collation)]


def collation_of(values: Sequence[Value]) -> str:
    stated = [value for value in values if value.collation_stated]
    return next((value.collation for value in stated or values if value.collation), "")


def collated(value: Value, collation: str) -> Value:
    """A value that compares bytewise as this one does under the collation."""
    if collation in ("", "BINARY") or TEXT not in value.classes:
        return value
    if collation not in COLLATIONS:
        raise UnsupportedError(
            f"the collation {collation} belongs to the application that wrote the database",
            hint="Add COLLATE BINARY or COLLATE NOCASE.",
        )

    def convert(held: Value) -> Value:
        text = macro("lower", held.part(TEXT)) if collation == "NOCASE" else f"rtrim({held.part(TEXT)}, ' ')"
        return from_parts({**held.parts(), TEXT: text})

    return let_values(convert, value)


def comparable(values: Sequence[Value]) -> list[str]:
    """SQL for each that DuckDB compares as SQLite compares the values."""
    classes = all_classes(values)
    if len(classes) <= 1:
        return [widen(value, classes) for value in values]
    if classes == NUMBERS and _doubles_suffice(values):
        return [as_real(value) for value in values]
    return [macro("key", widen(value, classes)) for value in values]


def matchable(values: Sequence[Value]) -> list[str]:
    """Like ``comparable``, for finding where the first equals another. What can equal nothing may become NULL."""
    subject, *others = values
    if subject.classes == {TEXT} or all_classes(others) == {TEXT}:
        if Form.TEXT in subject.forms and BLOB not in subject.classes and all(map(_is_word, others)):
            return [subject.forms[Form.TEXT], *(other.sql for other in others)]
        return [value.part(TEXT) for value in values]
    return comparable(values)


def sort_key(value: Value, collation: str | None = None) -> str:
    """SQL that sorts and groups as the value does."""
    return (
        value.forms.get(Form.KEY)
        or comparable([collated(value, value.collation if collation is None else collation)])[0]
    )


def is_own_key(value: Value) -> bool:
    """Whether values that compare equal are identical."""
    return not value.dynamic and value.collation in ("", "BINARY")


def _doubles_suffice(values: Sequence[Value]) -> bool:
    """Whether at most one of them can be an integer that a double would round onto another's value."""
    risky = [value for value in values if value.classes and not _is_small(value)]
    return all(value.classes == {REAL} for value in risky) or (len(risky) == 1 and len(values) > 1)


def _is_word(value: Value) -> bool:
    """Whether it is a text that no number is written as."""
    return isinstance(value.constant, str) and value.constant[:1].isalpha() and value.constant != "Inf"


def _is_small(value: Value) -> bool:
    return isinstance(value.constant, int | float) and abs(value.constant) < _EXACT_IN_DOUBLE


def _facing(value: Value, other: Value) -> Value:
    if other.affinity in NUMERIC_AFFINITIES and value.affinity not in NUMERIC_AFFINITIES:
        return with_numeric_affinity(value)
    if other.affinity == "text" and value.affinity is None:
        return with_text_affinity(value)
    return value
