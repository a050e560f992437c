"""A rule translates one kind of node, finding its SQL, its type and its DataFusion name together."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from agentlake_engine.dialects.pond.namespace import Namespace
from agentlake_engine.dialects.pond.values import Value

Rule = Callable[[Any, Namespace], Value]


class Rules(dict[type, Rule]):
    def define(self, *kinds: type) -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.update(dict.fromkeys(kinds, rule))
            return rule

        return register


def operands(node: exp.Expr, names: Namespace) -> tuple[Value, Value]:
    return names.translate(node.this), names.translate(node.expression)


def infix(result: Value, left: Value, operator: str, right: Value) -> Value:
    return result._replace(label=f"{left.label} {operator} {right.label}")
