"""The types that SQL's type names stand for in DataFusion."""

from sqlglot import exp

from agentlake_engine.dialects.pond import types
from agentlake_engine.dialects.pond.syntax import pass_over, unsupported
from agentlake_engine.dialects.pond.types import Type

_PLAIN = {
    name: kind
    for names, kind in {
        "BOOLEAN": types.BOOLEAN,
        "TINYINT": Type("TINYINT"),
        "SMALLINT": Type("SMALLINT"),
        "INT": types.INTEGER,
        "BIGINT": types.BIGINT,
        "FLOAT": types.FLOAT,
        "DOUBLE": types.DOUBLE,
        "CHAR VARCHAR TEXT": types.TEXT,
        "JSON JSONB": types.JSON,
        "VARBINARY BINARY": types.BLOB,
        "DATE": types.DATE,
        "TIME": types.TIME,
        "INTERVAL": types.INTERVAL,
    }.items()
    for name in names.split()
}


def read_type(node: exp.Expr) -> Type:
    name = node.this.name
    # The parser marks the types that hold others, which the name says too.
    node.args.get("nested")
    if name == "ARRAY" and len(node.expressions) == 1:
        return types.list_of(read_type(node.expressions[0]))
    if name in _PLAIN and _PLAIN[name].is_text:
        for size in node.expressions:
            pass_over(size)
    sizes = [int(size.this.this) for size in node.expressions if size.this.is_int]
    if name == "DECIMAL":
        return types.decimal(*[*sizes, 0][:2]) if sizes else types.decimal(38, 10)
    # pond sets no session time zone, so WITH TIME ZONE adds none.
    if name in ("TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMPNTZ", "DATETIME"):
        return Type("TIMESTAMP", sizes[0]) if sizes else types.TIMESTAMP
    # DataFusion takes no notice of the size of a text, an integer or a FLOAT.
    if name not in _PLAIN or (sizes and name in ("DOUBLE", "TIME")):
        raise unsupported(node, "Cast to BIGINT, DOUBLE, DECIMAL, VARCHAR, BOOLEAN, DATE or TIMESTAMP.")
    return _PLAIN[name]
