"""Values as pond writes them. They start from the ``json`` format, which has every type without loss."""

import base64
import re
from decimal import Decimal
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

_NOT_FINITE = {"NaN": "NaN", "Infinity": "inf", "-Infinity": "-inf"}


def as_text(value: Any, kind: "DuckDBPyType") -> str:
    if value is None:
        return ""
    match kind.id:
        case "boolean":
            return "true" if value else "false"
        case "float" | "double":
            return _NOT_FINITE[value] if isinstance(value, str) else _number(float(value))
        case "decimal":
            return f"{Decimal(value):.{dict(kind.children)['scale']}f}"
        case "list" | "array":
            return f"[{', '.join(as_text(item, _child(kind, 0)) for item in value)}]"
        case "struct" | "map":
            return "{" + ", ".join(f"{name}: {as_text(item, its)}" for name, item, its in _entries(value, kind)) + "}"
        case name if name.startswith("time"):
            return re.sub(r"\.(\d+)", _fraction, value)
    return str(as_json(value, kind))


def as_json(value: Any, kind: "DuckDBPyType") -> Any:
    if value is None:
        return None
    match kind.id:
        case "float" | "double":
            return None if isinstance(value, str) else float(value)
        case "blob":
            return base64.b64decode(value).hex()
        case "list" | "array":
            return [as_json(item, _child(kind, 0)) for item in value]
        case "struct" | "map":
            return {name: as_json(item, its) for name, item, its in _entries(value, kind) if item is not None}
    return value


def _child(kind: "DuckDBPyType", position: int) -> Any:
    return kind.children[position][1]


def _entries(value: dict[str, Any], kind: "DuckDBPyType") -> list[tuple[str, Any, "DuckDBPyType"]]:
    return [(name, item, _child(kind, 1 if kind.id == "map" else n)) for n, (name, item) in enumerate(value.items())]


def _number(number: float) -> str:
    """Arrow keeps plain digits one power of ten longer than Python, and writes an exponent bare."""
    digits = repr(number)
    return f"{Decimal(digits):f}" if digits.endswith("e-05") else re.sub(r"e\+?(-?)0*", r"e\1", digits)


def _fraction(found: re.Match[str]) -> str:
    """In whole groups of three digits, and only those that are needed."""
    digits = found[1].rstrip("0")
    return f".{digits.ljust(-(-len(digits) // 3) * 3, '0')}" if digits else ""
