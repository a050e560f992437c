"""DataFusion's types, and the one that it picks where two meet."""

import re
from functools import reduce
from typing import NamedTuple

from agentlake_engine.sql.text import identifier

#: From narrow to wide, with the digits that each needs as a decimal.
_INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 20, "UBIGINT": 20}
_MOST_DIGITS = 38


class Type(NamedTuple):
    #: DuckDB's name for it, or LIST, STRUCT, DURATION (the difference of two timestamps) or NULL.
    kind: str
    #: Digits after the point: a decimal's, or those of a timestamp's or duration's seconds.
    scale: int = 0
    precision: int = 0
    zone: str | None = None
    item: "Type | None" = None
    fields: "tuple[tuple[str, Type], ...]" = ()

    @property
    def sql(self) -> str:
        """The DuckDB type that holds such a value."""
        if self.item:
            return f"{self.item.sql}[]"
        if self.kind == "STRUCT":
            return f"STRUCT({', '.join(f'{identifier(name)} {kind.sql}' for name, kind in self.fields)})"
        if self.kind == "DECIMAL":
            return f"DECIMAL({self.precision}, {self.scale})"
        if self.zone:
            return "TIMESTAMPTZ"
        # The unsigned numbers are ranks and lengths, which DuckDB optimises only while they stay signed.
        return {"UBIGINT": "BIGINT", "DURATION": "INTERVAL", "NULL": "INTEGER"}.get(self.kind, self.kind)

    @property
    def is_integer(self) -> bool:
        return self.kind in _INTEGER_DIGITS

    @property
    def is_float(self) -> bool:
        return self.kind in ("FLOAT", "DOUBLE")

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.is_float or self.kind == "DECIMAL"

    @property
    def is_text(self) -> bool:
        return self.kind in ("VARCHAR", "JSON")

    @property
    def is_moment(self) -> bool:
        return self.kind in ("TIMESTAMP", "DATE")

    @property
    def is_span(self) -> bool:
        return self.kind in ("DURATION", "INTERVAL")


NULL, BOOLEAN, TEXT, JSON, BLOB = map(Type, ("NULL", "BOOLEAN", "VARCHAR", "JSON", "BLOB"))
INTEGER, BIGINT, UNSIGNED, FLOAT, DOUBLE = map(Type, ("INTEGER", "BIGINT", "UBIGINT", "FLOAT", "DOUBLE"))
DATE, TIME, INTERVAL = map(Type, ("DATE", "TIME", "INTERVAL"))
TIMESTAMP = Type("TIMESTAMP", scale=9)


def decimal(precision: int, scale: int) -> Type:
    return Type("DECIMAL", min(scale, _MOST_DIGITS), min(precision, _MOST_DIGITS))


def list_of(item: Type) -> Type:
    return Type("LIST", item=item)


def from_duckdb(name: str) -> Type:
    if name.endswith("[]"):
        return list_of(from_duckdb(name[:-2]))
    if digits := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", name):
        return decimal(int(digits[1]), int(digits[2]))
    if name in ("TIMESTAMP", "TIMESTAMP WITH TIME ZONE"):
        return Type("TIMESTAMP", scale=6, zone=None if name == "TIMESTAMP" else "UTC")
    return {"HUGEINT": BIGINT, '"NULL"': NULL}.get(name, Type(name))


def as_decimal(number: Type) -> Type:
    if number.is_float:
        return decimal(14, 7) if number == FLOAT else decimal(30, 15)
    return decimal(_INTEGER_DIGITS[number.kind], 0) if number.is_integer else number


def common_type(*types: Type, text_wins: bool = False) -> Type:
    """Where text meets a number, comparisons and ``coalesce`` read it as one; CASE and UNION let the text win."""
    return reduce(lambda left, right: _wider(left, right, text_wins), types, NULL)


def _wider(left: Type, right: Type, text_wins: bool) -> Type:
    if left == right or NULL in (left, right):
        return right if left == NULL else left
    if left.item and right.item:
        return list_of(_wider(left.item, right.item, text_wins))
    if left.fields and len(left.fields) == len(right.fields):
        others = dict(right.fields)
        return left._replace(
            fields=tuple((name, _wider(kind, others.get(name, kind), text_wins)) for name, kind in left.fields)
        )
    if left.is_text or right.is_text:
        other = right if left.is_text else left
        return TEXT if other.is_text or (text_wins and not other.is_moment) else other
    if left.is_number and right.is_number:
        return _wider_number(left, right)
    if left.kind == right.kind:
        return left._replace(scale=min(left.scale, right.scale), zone=left.zone or right.zone)
    if left.is_moment and right.is_moment:
        return TIMESTAMP
    return right if left == BOOLEAN else left


def _wider_number(left: Type, right: Type) -> Type:
    kinds = {left.kind, right.kind}
    if "DECIMAL" not in kinds and (left.is_float or right.is_float):
        return DOUBLE if "DOUBLE" in kinds else FLOAT
    if not kinds & {"DECIMAL", "UBIGINT"}:
        return max(left, right, key=lambda integer: _INTEGER_DIGITS[integer.kind])
    left, right = as_decimal(left), as_decimal(right)
    scale = max(left.scale, right.scale)
    return decimal(max(left.precision - left.scale, right.precision - right.scale) + scale, scale)
