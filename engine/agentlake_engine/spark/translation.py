"""From a statement that is planned locally to the query that the cluster runs."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from agentlake_engine.errors import UnsupportedError
from agentlake_engine.plan.plans import Plan
from agentlake_engine.plan.scans import Scan
from agentlake_engine.spark.expressions import name_of
from agentlake_engine.spark.operators import Operators
from agentlake_engine.spark.reading import reading_all_of
from agentlake_engine.spark.relations import Relation, Steps, listed
from agentlake_engine.spark.scans import SCORE, views_of
from agentlake_engine.spark.types import FLOATS, LOCAL_HINT, unsupported
from agentlake_engine.spark.values import quoted
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.references import references
from agentlake_engine.sql.text import identifier, literal
from agentlake_engine.sql.tree import Node

_EXACT_COMPARISONS = ("EQUAL", "EQUALTO", "DISTINCT_FROM")


@dataclass(frozen=True)
class Query:
    #: A WITH clause, in Spark SQL.
    steps: str
    rows: Relation
    #: The views that it reads, by name.
    views: Mapping[str, Scan]

    def select(self, expressions: Sequence[str], names: Sequence[str], limit: int | None = None) -> str:
        items = listed(f"{expression} AS {quoted(name)}" for expression, name in zip(expressions, names, strict=True))
        query = f"{self.steps}\nSELECT {items} FROM {self.rows.name}{self.rows.order_by}"
        return query if limit is None or limit >= 2**31 else f"{query} LIMIT {limit:d}"

    def count(self) -> str:
        return f"{self.steps}\nSELECT count(1) AS total FROM {self.rows.name}"


def translate(cursor: duckdb.DuckDBPyConnection, plan: Plan) -> Query:
    root = parser.parse(cursor, plan.body)
    names = sorted({found.path[-1] for found in references(root)}, key=lambda name: (len(name), name))
    if len(names) != len(plan.scans):
        raise UnsupportedError("SHOW and information_schema describe the store, and need no cluster", hint=LOCAL_HINT)
    scans = dict(zip(names, plan.scans, strict=True))
    for name, scan in scans.items():
        columns = [f"{identifier(each)} {column.type}" for each, column in scan.columns().items()]
        columns += [f"{SCORE} FLOAT"] * (scan.scores is not None)
        cursor.execute(f"CREATE TEMP TABLE {identifier(name)} ({listed(columns)})").fetchall()
    _put_parameters(cursor, root, plan.params)
    bound = _bind(cursor, parser.unparse(cursor, root))
    _check_repeated_ctes(bound)
    steps = Steps(cursor)
    with reading_all_of(bound) as watched:
        rows = Operators(steps, scans)(watched)
    for column in rows.columns:
        if any(kind.id in ("TUPLE", "INTERVAL") or kind.children for kind in column.type.children) or (
            column.type.id == "TUPLE"
        ):
            raise unsupported(f"a result column of type {column.type}")
    views = {view: read for name, scan in scans.items() for view, read in views_of(scan, name).items()}
    return Query("WITH " + ",\n".join(steps.definitions), rows, views)


def _put_parameters(cursor: duckdb.DuckDBPyConnection, root: Node, params: Mapping[str, Any]) -> None:
    """A plan is bound without parameters, so each becomes a constant of the type that DuckDB gives it."""
    for node in [node for node in tree.walk(root) if node.get("class") == "PARAMETER"]:
        value = params[node["identifier"].lower()]
        kind, text = cursor.execute("SELECT typeof($1), CAST($1 AS VARCHAR)", [value]).fetchall()[0]
        source = "NULL" if text is None else literal(text) if kind == "VARCHAR" else f"CAST({literal(text)} AS {kind})"
        tree.overwrite(node, parser.parse(cursor, f"SELECT {source}")["select_list"][0])


def _bind(cursor: duckdb.DuckDBPyConnection, sql: str) -> Node:
    options = "optimize := false, skip_null := true"
    bound = json.loads(cursor.execute(f"SELECT json_serialize_plan({literal(sql)}, {options})").fetchall()[0][0])
    if bound["error"]:
        raise unsupported(f"this statement ({bound['error_message']})")
    plan: Node = bound["plans"][0]
    return plan


def _check_repeated_ctes(plan: Node) -> None:
    """DuckDB computes a CTE once and Spark for each use, which matters if it can come out differently."""
    nodes = list(tree.walk(plan))
    uses = Counter(node["cte_index"] for node in nodes if "cte_index" in node)
    ctes = {node["table_index"]: node["children"][0] for node in nodes if "ctename" in node}
    repeated = [index for index in ctes if uses[index] > 1]
    inside: list[Node] = []
    for index in repeated:
        inside += (found := list(tree.walk(ctes[index])))
        repeated += {node["cte_index"] for node in found if "cte_index" in node} - {*repeated}
    for node in inside:
        if node.get("type") == "LOGICAL_LIMIT" and node["children"][0]["type"] != "LOGICAL_ORDER_BY":
            raise unsupported("LIMIT without ORDER BY in a CTE that is read twice")
    if any(map(_adds_floats, inside)) and any(map(_equates_floats, nodes)):
        raise unsupported("testing floating-point sums for equality, when their CTE is read twice,")


def _is_float(node: Node) -> bool:
    return node.get("return_type", {}).get("id") in FLOATS


def _adds_floats(node: Node) -> bool:
    is_total = node.get("expression_class") in ("BOUND_AGGREGATE", "BOUND_WINDOW") and "qname" in node
    return is_total and name_of(node) in ("sum", "avg", "mean") and _is_float(node["children"][0])


def _equates_floats(node: Node) -> bool:
    kind, sides = (
        node.get("comparison") or node.get("type"),
        node.get("children") or [node.get("left"), node.get("right")],
    )
    if not (isinstance(kind, str) and kind.endswith(_EXACT_COMPARISONS)):
        return False
    return all(_is_float(side) and any("index" in inner for inner in tree.walk(side)) for side in sides)
