"""DuckDB's types, and the Spark types that hold their values."""

from dataclasses import dataclass

from agentlake_engine.errors import UnsupportedError
from agentlake_engine.sql.tree import Node

LOCAL_HINT = "Run it without --engine spark, or rewrite that part."

INTEGERS = frozenset({"TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UBIGINT", "HUGEINT"})
EXACT_NUMBERS = INTEGERS | {"DECIMAL"}
FLOATS = frozenset({"FLOAT", "DOUBLE"})
NUMBERS = EXACT_NUMBERS | FLOATS
TEXTS = frozenset({"VARCHAR", "JSON"})
TIMESTAMPS = frozenset({"TIMESTAMP", "TIMESTAMP WITH TIME ZONE"})
MOMENTS = TIMESTAMPS | {"DATE"}

_SPARK_TYPES = {
    **{name: name for name in ("BOOLEAN", "TINYINT", "SMALLINT", "BIGINT", "FLOAT", "DOUBLE", "DATE")},
    **dict.fromkeys(TEXTS, "STRING"),
    # Both sides work in UTC, where the two kinds of timestamp are one.
    **dict.fromkeys(TIMESTAMPS, "TIMESTAMP"),
    "BLOB": "BINARY",
    "HUGEINT": "DECIMAL(38,0)",
    "INTEGER": "INT",
    # Microseconds. Only the difference of two timestamps gets this far.
    "INTERVAL": "BIGINT",
    "NULL": "INT",
    "UBIGINT": "DECIMAL(20,0)",
}


def unsupported(construct: str) -> UnsupportedError:
    return UnsupportedError(f"{construct} cannot be translated exactly for Spark", hint=LOCAL_HINT)


@dataclass(frozen=True)
class Type:
    id: str
    width: int = 0
    scale: int = 0
    #: A list's item, or a tuple's fields.
    children: tuple["Type", ...] = ()

    @classmethod
    def of(cls, node: Node) -> "Type":
        info = node.get("type_info", {})
        children = [info["child_type"]] if "child_type" in info else [f["second"] for f in info.get("child_types", ())]
        name = info.get("alias") or (f"COLLATE {info['collation']}" if info.get("collation") else node["id"])
        return cls(name, info.get("width", 0), info.get("scale", 0), tuple(map(cls.of, children)))

    def __str__(self) -> str:
        if self.id == "LIST":
            return f"{self.children[0]}[]"
        return f"DECIMAL({self.width},{self.scale})" if self.id == "DECIMAL" else self.id

    @property
    def spark(self) -> str:
        if self.id == "DECIMAL":
            return str(self)
        if self.id == "LIST":
            return f"ARRAY<{self.children[0].spark}>"
        if self.id == "TUPLE":
            return f"STRUCT<{', '.join(f'n{n}: BOOLEAN, f{n}: {its.spark}' for n, its in enumerate(self.children))}>"
        if self.id not in _SPARK_TYPES:
            raise unsupported(f"a value of type {self}")
        return _SPARK_TYPES[self.id]


BIGINT, BOOLEAN, VARCHAR = Type("BIGINT"), Type("BOOLEAN"), Type("VARCHAR")
