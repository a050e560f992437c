"""Chooses each column's stored type from its values, and turns values into it without losing any."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from agentlake_engine.store.manifest import CLASS_CODES, ROWID, Column, StorageClass, class_column
from agentlake_ingest.mirror.reading import Field

#: A double holds every integer up to here.
EXACT_INTEGER = 1 << 53

_CLASSES: dict[type, StorageClass] = {int: "integer", bool: "integer", float: "real", str: "text", bytes: "blob"}
_CODES = {kind: CLASS_CODES[name] for kind, name in _CLASSES.items()}
_TYPES: dict[StorageClass, str] = {"integer": "BIGINT", "real": "DOUBLE", "text": "VARCHAR", "blob": "BLOB"}
#: Of the values in a column that is not mixed. Truth values and times are integers.
CLASS_OF_TYPE: dict[str, StorageClass] = {"JSON": "text", **{kind: name for name, kind in _TYPES.items()}}
#: For a column without values: SQLite's rules of affinity, then what the usual NUMERIC declarations come to hold.
_DECLARED_TYPES = (
    ("INT", "BIGINT"),
    ("CHAR|CLOB|TEXT", "VARCHAR"),
    ("BLOB", "BLOB"),
    ("REAL|FLOA|DOUB|NUM|DEC", "DOUBLE"),
    ("BOOL", "BIGINT"),
)


def classes_of(values: Iterable[object]) -> set[StorageClass]:
    return {_CLASSES[kind] for kind in set(map(type, values)) if kind in _CLASSES}


def has_wide_integer(values: Iterable[object]) -> bool:
    return any(type(value) is int and abs(value) > EXACT_INTEGER for value in values)


def choose_column(field: Field, classes: Collection[StorageClass], wide: bool) -> Column:
    """``wide`` says that some integer is past ``EXACT_INTEGER``."""
    ordered = tuple(name for name in CLASS_CODES if name in classes)
    if field.type:
        kind = field.type
    elif not ordered:
        kind = next((kind for mark, kind in _DECLARED_TYPES if re.search(mark, field.declared.upper())), "VARCHAR")
    elif len(ordered) == 1:
        kind = _TYPES[ordered[0]]
    else:
        kind = "DOUBLE" if ordered == ("integer", "real") and not wide else "VARCHAR"
    return Column(
        name=field.name,
        type=kind,
        hidden=field.name == ROWID,
        declared=field.declared,
        collation=field.collation,
        classes=ordered,
    )


def is_mixed(column: Column) -> bool:
    return len(column.classes) > 1


def layout(columns: Iterable[Column]) -> list[tuple[str, str, bool]]:
    """All that a segment's file depends on."""
    return [(column.name, column.type, is_mixed(column)) for column in columns]


def with_class_columns(columns: Sequence[Column]) -> tuple[Column, ...]:
    mixed = filter(is_mixed, columns)
    return (*columns, *(Column(name=class_column(column.name), type="TINYINT", hidden=True) for column in mixed))


def fits(column: Column, values: Sequence[object], classes: Collection[StorageClass]) -> bool:
    if not is_mixed(column):
        return column.type not in _TYPES.values() or all(_TYPES[name] == column.type for name in classes)
    return column.type == "VARCHAR" or (set(classes) <= {"integer", "real"} and not has_wide_integer(values))


def stored_values(column: Column, values: Sequence[Any]) -> Iterator[tuple[str, Sequence[Any]]]:
    """The values of the column, and of its class column if it has one, by name."""
    if not is_mixed(column):
        yield column.name, values
        return
    yield column.name, values if column.type == "DOUBLE" else list(map(_as_text, values))
    yield class_column(column.name), [_CODES.get(type(value)) for value in values]


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return value.hex().upper() if isinstance(value, bytes) else repr(value)
