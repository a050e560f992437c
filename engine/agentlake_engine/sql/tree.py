"""Reads and builds nodes of DuckDB's parse tree, as ``json_serialize_sql`` gives it. Empty fields are absent."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

Node = dict[str, Any]

_NESTED = (dict, list)


def walk(root: Any) -> list[Node]:
    """Every node at or below a node or a list of them, each before those inside it."""
    found = [root]
    for item in found:
        for child in item.values() if type(item) is dict else item:
            if type(child) in _NESTED:
                found.append(child)
    return [item for item in found if type(item) is dict]


def depth(root: Node) -> int:
    """How deeply its expressions, relations and queries are nested."""
    found: list[tuple[Any, int]] = [(root, 0)]
    for item, level in found:
        children = item.values() if type(item) is dict else item
        found += [(child, level + ("type" in child)) for child in children if type(child) in _NESTED]
    return max(level for _, level in found)


def copy(node: Node) -> Node:
    copied: Node = msgspec.json.decode(msgspec.json.encode(node))
    return copied


def placeholders(nodes: Iterable[Node]) -> frozenset[str]:
    return frozenset(node["identifier"].lower() for node in nodes if node.get("class") == "PARAMETER")


def functions(nodes: Iterable[Node]) -> frozenset[str]:
    return frozenset(node["function_name"].lower() for node in nodes if "function_name" in node)


def call(node: Node) -> tuple[str, list[Node]]:
    """A function's name and arguments. Anything else has the empty name."""
    if node.get("class") == "LAMBDA" and node.get("syntax_type") == "SINGLE_ARROW":
        return "->", [node["lhs"], node["expr"]]
    arguments = node.get("arguments", [])
    # Named arguments may come in any order, and `column.function()` keeps its first in the name.
    if node.get("class") != "FUNCTION" or node.get("schema") or any("name" in argument for argument in arguments):
        return "", []
    return node["function_name"].lower(), [argument["expression"] for argument in arguments]


def constant_text(node: Node, params: Mapping[str, Any]) -> str | None:
    """The value of a string literal, of a parameter bound to a string, or of several of them joined."""
    match node.get("class"):
        case "CONSTANT" if node.get("literal", {}).get("kind") == "STRING":
            text: str = node["literal"].get("text", "")
            return text
        case "PARAMETER" if isinstance(value := params.get(node["identifier"].lower()), str):
            return value
        case "CAST" if is_text_cast(node):
            return constant_text(node["child"], params)
    pending, pieces = [node], []
    while pending:
        name, arguments = call(piece := pending.pop())
        if name in ("||", "concat"):
            pending += reversed(arguments)
        elif piece is node or (found := constant_text(piece, params)) is None:
            return None
        else:
            pieces.append(found)
    return "".join(pieces)


def constant_integer(node: Node, params: Mapping[str, Any]) -> int | None:
    if node.get("class") == "PARAMETER":
        value = params.get(node["identifier"].lower())
        return value if type(value) is int else None
    found = node.get("literal", {})
    return int(found["text"]) if found.get("kind") == "INTEGER" and found["text"].isdigit() else None


def is_text_cast(node: Node) -> bool:
    target = node.get("type_expr", {})
    is_text = target.get("type_name", "").upper() in ("VARCHAR", "TEXT", "STRING")
    return node.get("class") == "CAST" and is_text and not target.get("children")


def conjuncts(node: Node | None) -> list[Node]:
    if node is None:
        return []
    if node.get("type") == "CONJUNCTION_AND":
        return [found for child in node["children"] for found in conjuncts(child)]
    return [node]


def overwrite(node: Node, replacement: Node) -> None:
    """Changes a node where it stands. It keeps its alias."""
    kept = {"alias": node["alias"]} if "alias" in node else {}
    node.clear()
    node.update(replacement, **kept)


def constant(value: str | bool) -> Node:
    kind, text = ("STRING", value) if isinstance(value, str) else ("BOOLEAN", str(value).lower())
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": kind, "text": text}}


def column(*names: str) -> Node:
    return {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": list(names)}


def function(name: str, *arguments: Node) -> Node:
    return {
        "class": "FUNCTION",
        "type": "FUNCTION",
        "function_name": name,
        "qualified_name": {"path": [name]},
        "order_bys": {"type": "ORDER_MODIFIER"},
        "arguments": [{"expression": argument} for argument in arguments],
    }


def conjunction(children: list[Node], operator: str = "AND") -> Node:
    joined = {"class": "CONJUNCTION", "type": f"CONJUNCTION_{operator}", "children": children}
    return children[0] if len(children) == 1 else joined


def select(expression: Node) -> Node:
    return {
        "type": "SELECT_NODE",
        "cte_map": {},
        "select_list": [expression],
        "from_table": {"type": "EMPTY"},
        "aggregate_handling": "STANDARD_HANDLING",
    }
