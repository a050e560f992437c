"""Translates the bound expressions of DuckDB's plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import duckdb

from agentlake_engine.spark.constants import evaluate, source_of
from agentlake_engine.spark.functions import translate_call
from agentlake_engine.spark.functions.casts import cast
from agentlake_engine.spark.reading import pass_over
from agentlake_engine.spark.types import BOOLEAN, Type, unsupported
from agentlake_engine.spark.values import Value, fresh, let, sortable
from agentlake_engine.sql.text import identifier
from agentlake_engine.sql.tree import Node

_COMPARISONS = {
    "COMPARE_EQUAL": "{} = {}",
    "COMPARE_NOTEQUAL": "{} <> {}",
    "COMPARE_LESSTHAN": "{} < {}",
    "COMPARE_LESSTHANOREQUALTO": "{} <= {}",
    "COMPARE_GREATERTHAN": "{} > {}",
    "COMPARE_GREATERTHANOREQUALTO": "{} >= {}",
    "COMPARE_NOT_DISTINCT_FROM": "{} <=> {}",
    "COMPARE_DISTINCT_FROM": "NOT ({} <=> {})",
}
_OPERATORS = {
    "OPERATOR_NOT": "(NOT {first})",
    "OPERATOR_IS_NULL": "({first} IS NULL)",
    "OPERATOR_IS_NOT_NULL": "({first} IS NOT NULL)",
    "OPERATOR_COALESCE": "coalesce({first}, {rest})",
    "COMPARE_IN": "({first} IN ({rest}))",
    "COMPARE_NOT_IN": "(NOT ({first} IN ({rest})))",
}
_OVER_ITEMS = {
    **dict.fromkeys(("list_transform", "array_transform", "list_apply", "apply"), "transform"),
    **dict.fromkeys(("list_filter", "array_filter", "filter"), "filter"),
}


def name_of(call: Node) -> str:
    name: str = call["qname"]["path"][-1]
    return name.lower()


def comparison(kind: str, left: Value, right: Value) -> str:
    if left.type.children:
        raise unsupported(f"comparing values of type {left.type}")
    return f"({_COMPARISONS[kind].format(left, right)})"


@dataclass(frozen=True)
class Expressions:
    """Translates expressions over some columns, which the plan refers to by position."""

    cursor: duckdb.DuckDBPyConnection
    columns: Sequence[Value]

    def __call__(self, node: Node) -> Value:
        match node["expression_class"]:
            case "BOUND_REF":
                return self.columns[node["index"]]
            case "BOUND_CONSTANT":
                kind = Type.of(node["value"]["type"])
                return evaluate(self.cursor, source_of(node["value"], kind), kind)
            case "BOUND_CONJUNCTION":
                word = f" {node['type'].removeprefix('CONJUNCTION_')} "
                return Value(BOOLEAN, f"({word.join(self(child).sql for child in node['children'])})")
            case "BOUND_CASE":
                return self._case(node)
            case "BOUND_OPERATOR" if node["type"] in _OPERATORS:
                return self._operator(node)
            case "BOUND_FUNCTION":
                return self._function(node)
        raise unsupported(node["type"].removeprefix("OPERATOR_").removeprefix("BOUND_"))

    def order(self, orders: Sequence[Node]) -> list[tuple[Value, str]]:
        """Each key with its direction, which always says where NULLs go."""
        keys = [(self(order["expression"]), order) for order in orders]
        return [
            (Value(key.type, sortable(key)), f"{order['type'].removesuffix('ENDING')} {order['null_order']}")
            for key, order in keys
        ]

    def _case(self, node: Node) -> Value:
        checks = (f"WHEN {self(check['when_expr'])} THEN {self(check['then_expr'])}" for check in node["case_checks"])
        return Value(Type.of(node["return_type"]), f"CASE {' '.join(checks)} ELSE {self(node['else_expr'])} END")

    def _operator(self, node: Node) -> Value:
        first, *rest = map(self, node["children"])
        if node["type"].startswith("COMPARE") and first.type.children:
            raise unsupported(f"IN on values of type {first.type}")
        sql = _OPERATORS[node["type"]].format(first=first, rest=", ".join(map(str, rest or [first])))
        return Value(Type.of(node["return_type"]), sql)

    def _function(self, node: Node) -> Value:
        name, kind, children = name_of(node), Type.of(node["return_type"]), node.get("children", [])
        lenient = (node.get("function_data") or {}).get("try_cast", False)
        # The rest of it is what the binder made of the arguments.
        pass_over(node, "function_data")
        if name == "invoke":
            return Value(kind, self._invoke(children[0], list(map(self, children[1:]))))
        if any(child["expression_class"] == "BOUND_LAMBDA" for child in children):
            return Value(kind, self._over_items(name, children))
        arguments = list(map(self, children))
        if node["type"] in _COMPARISONS:
            return Value(kind, comparison(node["type"], *arguments))
        if node["type"] == "COMPARE_BETWEEN":
            low = comparison("COMPARE_GREATERTHANOREQUALTO", arguments[0], arguments[1])
            return Value(kind, f"({low} AND {comparison('COMPARE_LESSTHANOREQUALTO', arguments[0], arguments[2])})")
        if folded := self._folded(name, arguments, kind, lenient=lenient):
            return folded
        return cast(arguments[0], kind, lenient=lenient) if name == "__cast" else translate_call(name, arguments, kind)

    def _folded(self, name: str, arguments: list[Value], kind: Type, *, lenient: bool) -> Value | None:
        sources = [argument.constant.source for argument in arguments if argument.constant]
        if not sources or len(sources) < len(arguments) or name in ("error", "row"):
            return None
        call = f"{identifier(name)}({', '.join(sources)})"
        if name == "__cast":
            call = f"{'TRY_CAST' if lenient else 'CAST'}({sources[0]} AS {kind})"
        try:
            return evaluate(self.cursor, call, kind)
        except duckdb.Error:
            # It may stand in a branch that no row takes.
            return None

    def _invoke(self, function: Node, arguments: list[Value], named: tuple[Value, ...] = ()) -> str:
        if len(named) == len(arguments):
            count = function["parameter_count"]
            return replace(self, columns=[*reversed(named[:count]), *named[count:]])(function["lambda_expr"]).sql
        argument = arguments[len(named)]
        if argument.constant or argument.type.id == "JSON":
            return self._invoke(function, arguments, (*named, argument))
        return let(argument, lambda name: self._invoke(function, arguments, (*named, Value(argument.type, name))))

    def _over_items(self, name: str, children: list[Node]) -> str:
        if name not in _OVER_ITEMS or children[1]["parameter_count"] != 1:
            raise unsupported(f"the function {name} with this lambda")
        items, *captured = map(self, [children[0], *children[2:]])
        item = Value(items.type.children[0], fresh("v"))
        body = replace(self, columns=[item, *captured])(children[1]["lambda_expr"])
        return f"{_OVER_ITEMS[name]}({items}, {item} -> {body})"
