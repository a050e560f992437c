"""What the passes of the compiler work on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import duckdb

from agentlake_engine.dialects.base import Dialect
from agentlake_engine.limits import Limits
from agentlake_engine.plan.information_schema import describing_query
from agentlake_engine.plan.levels import Level, levels
from agentlake_engine.plan.plans import prelude_of, scan_name
from agentlake_engine.plan.scans import Scan
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.references import Reference, references
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Table


@dataclass
class Setting:
    """Where one statement is planned."""

    store: Store
    catalog: Catalog
    dialect: Dialect
    limits: Limits
    cursor: duckdb.DuckDBPyConnection
    create_macros: Callable[[Iterable[str]], None]
    #: The tables that the statement is known to name, for the hints of its errors.
    tables: list[Table] = field(default_factory=list)
    #: Arrow tables that its scans read, by the names under which the cursor that runs it must know them.
    frames: dict[str, Any] = field(default_factory=dict)


class Compilation:
    """A guarded statement, whose tree each pass changes in place."""

    def __init__(self, setting: Setting, root: Node, params: Mapping[str, Any]) -> None:
        self.setting = setting
        self.dialect = setting.dialect
        self.root = root
        #: As parsed. Those that a pass adds are not among them.
        self.nodes = tree.walk(root)
        self.references = references(root)
        self._all_params = params
        late = _late_placeholders(self.nodes)
        #: Only those that may decide how it is compiled, so that it serves for any value of the others.
        self.params = {name: params[name] for name in tree.placeholders(self.nodes) - late}
        #: By the ``id`` of their reference's node.
        self.scans: dict[int, Scan] = {}
        self.answerable: dict[int, list[int]] = {}
        self.warnings: list[str] = []
        #: The columns of the views and frames that it reads, by their folded names.
        self.added: dict[str, list[str]] = {}
        #: The folded column names that came with macros. A column of the caller must not take their place.
        self.defined_names: set[str] = set()

    @cached_property
    def levels(self) -> list[Level]:
        return levels(self.root, self.scans, self.added)

    def reads(self) -> Iterator[tuple[Reference, Scan]]:
        return ((found, self.scans[id(found.node)]) for found in self.references if id(found.node) in self.scans)

    def keep_names(self, changing: Iterable[Node]) -> None:
        """A column without an alias is named by its expression. Where that is about to change, it gets the old one."""
        ids = set(map(id, changing))
        items = [item for node in self.nodes for item in node.get("select_list", ())] if ids else []
        for item in items:
            if "alias" not in item and item["class"] != "STAR" and not ids.isdisjoint(map(id, tree.walk(item))):
                names = item.get("column_names")
                item["alias"] = names[-1] if names else parser.unparse_expression(self.setting.cursor, item)

    def rewrite(self, changes: Sequence[tuple[Node, Node]]) -> None:
        """Overwrites each node with its replacement."""
        self.keep_names(old for old, _ in changes)
        for old, new in changes:
            tree.overwrite(old, new)

    def text(self) -> str:
        """The statement as it stands, with a CTE's name for each table."""
        root = tree.copy(self.root)
        for number, reference in enumerate(references(root)):
            reference.point_at(scan_name(number))
        return parser.unparse(self.setting.cursor, root)

    def describe(self, body: str, nodes: Sequence[Node]) -> list[tuple[str, str]]:
        """Binds a text of the statement, whose nodes those are, to tables without files."""
        setting = self.setting
        setting.create_macros(tree.functions(nodes))
        queries = [
            scan.sql(setting.store, with_hidden=self.dialect.sees_hidden)
            if (scan := self.scans.get(id(reference.node)))
            else str(describing_query(reference, setting.catalog))
            for reference in self.references
        ]
        described = f"{prelude_of(queries)} SELECT column_name, column_type FROM (DESCRIBE {body}\n)"
        params = {name: self._all_params[name] for name in tree.placeholders(nodes)}
        return setting.cursor.execute(described, params).fetchall()


def _late_placeholders(nodes: Sequence[Node]) -> frozenset[str]:
    """Those that are only compared, counted or searched for, and so decide no type and no rewrite."""
    late: list[Node | None] = []
    for node in nodes:
        if node.get("class") in ("COMPARISON", "BETWEEN") or node.get("type") == "LIMIT_MODIFIER":
            late += map(node.get, ("left", "right", "lower", "upper", "limit", "offset"))
        elif node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN"):
            late += node["children"]
        elif node.get("type") == "TABLE_FUNCTION" and Reference(node, node).is_search:
            late += tree.call(node["function"])[1][1:]
        elif node.get("type") == "TABLE_FUNCTION" and Reference(node, node).function_name == "json_each":
            late += tree.call(node["function"])[1][:1]
        elif tree.call(node)[0] in ("~~", "~~*", "contains"):
            late += tree.call(node)[1][1:]
    ids = set(map(id, late))
    return tree.placeholders(nodes) - tree.placeholders(node for node in nodes if id(node) not in ids)
