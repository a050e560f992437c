"""Replaces the calls that read a JSON path, a length or a time from a text by what the sidecars keep of it.

A call is replaced where it stands, so it is still tried on just the rows that reach it. For a row that has no
extracts, because it is not plain JSON or its segment lacks them, the call itself runs on the text. So it gives what
it always did, its errors included.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agentlake_engine.dialects.base import PathReader
from agentlake_engine.plan.column_use import column_uses
from agentlake_engine.plan.compilation import Compilation
from agentlake_engine.plan.json_access import json_access
from agentlake_engine.plan.levels import Level, alias_of
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.sidecars import Extracts, has_extract, serving
from agentlake_engine.schema.extracts import ANY_KIND, Extract, document_of, is_split, path_of, usable_sidecar
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.text import folded_name
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import Column

_TIME_CASTS = {
    "TIMESTAMP": "{0}",
    "DATETIME": "{0}",
    "DATE": "{0}::DATE",
    "TIMESTAMPTZ": "make_timestamptz(epoch_us({0}))",
    "TIMESTAMP WITH TIME ZONE": "make_timestamptz(epoch_us({0}))",
}


@dataclass(frozen=True)
class Use:
    """A call that an extract can answer."""

    node: Node
    column: Column
    extract: Extract
    kinds: str = ANY_KIND
    #: SQL for the call, in which ``{0}`` is the extract. None for a function of a path.
    template: str | None = "{0}"


def read_extracts(statement: Compilation) -> None:
    if any(usable_sidecar(segment) for scan in statement.scans.values() for segment in scan.table.segments):
        changes = []
        for number, level in enumerate(statement.levels):
            for place, relation in enumerate(level.relations):
                if (scan := level.scans.get(id(relation))) and scan.named is not None:
                    changes += _Table(statement, level, relation, scan).changes(Extracts(f"#{number}.{place}"))
        statement.rewrite(changes)


class _Table:
    """One read of a table."""

    def __init__(self, statement: Compilation, level: Level, relation: Node, scan: Scan) -> None:
        self._statement, self._level, self._relation, self._scan = statement, level, relation, scan
        self._alias = alias_of(relation)
        self._parameters = _lambda_parameters(level.nodes)
        self._sidecars = [*filter(None, map(usable_sidecar, scan.table.segments))]
        texts = (column for column in scan.table.visible_columns if column.type in ("VARCHAR", "JSON"))
        self._texts = {folded_name(column.name): column for column in texts}

    def changes(self, wanted: Extracts) -> list[tuple[Node, Node]]:
        scan, uses, inside = self._scan, [], set[int]()
        # A call comes before those inside it.
        for node in self._level.nodes if self._sidecars else ():
            if id(node) not in inside and (use := next(filter(self._is_stored, self._readings(node)), None)):
                uses.append(use)
                inside.update(map(id, tree.walk(node)))
        if not uses:
            return []
        for use in uses:
            wanted.wanted[use.extract] = "".join(set(use.kinds) & set(wanted.wanted.get(use.extract, ANY_KIND)))
        clauses = tree.walk([value for key, value in self._level.select.items() if key != "cte_map"])
        named = scan.named
        scan.named = set(column_uses((node for node in clauses if id(node) not in inside), self._alias))
        scan.join_lookups(self._statement.setting.catalog.manifest)
        columns = scan.stored_names(with_hidden=self._statement.dialect.sees_hidden)
        sidecars = [serving(segment, columns, wanted) for segment in scan.table.segments]
        if not any(sidecars):
            scan.named = named
            return []
        documents = dict.fromkeys(use.extract.document for use in uses)
        wanted.rests = [name for name in documents if any(not each or name in each.rests for each in sidecars)]
        scan.extracts = wanted
        texts = [
            self._answer(use, wanted, {kind for each in sidecars if each for kind in each.extracts[use.extract.name]})
            for use in uses
        ]
        answers = parser.parse(self._statement.setting.cursor, f"SELECT {', '.join(texts)}")["select_list"]
        return [(use.node, self._with_rest(use, wanted, new)) for use, new in zip(uses, answers, strict=True)]

    def _is_stored(self, use: Use) -> bool:
        return any(has_extract(sidecar, use.extract, use.kinds) for sidecar in self._sidecars)

    def _readings(self, node: Node) -> Iterator[Use]:
        """The ways in which an extract could answer a node."""
        dialect = self._statement.dialect
        name, arguments = _call(node)
        if found := self._path(node):
            yield Use(node, found[0], found[1], found[2].kinds, None)
        elif name in dialect.length_functions and len(arguments) == 1:
            kinds = dialect.length_functions[name]
            if found := self._path(arguments[0]):
                kinds = "".join(kind for kind in kinds if kind in found[2].same_length)
                yield from [Use(node, found[0], found[1]._replace(what="length"), kinds)] if kinds else ()
            elif column := self._whole(arguments[0]):
                yield Use(node, column, Extract("length", column.name), kinds)
        elif name in dialect.validity_functions and len(arguments) == 1 and (column := self._whole(arguments[0])):
            yield Use(node, column, Extract("valid", column.name))
        elif name in dialect.time_functions and arguments and (column := self._whole(arguments[0])):
            yield Use(node, column, Extract("time", column.name), template=dialect.time_functions[name])
        elif node.get("class") == "CAST" and not node.get("type_expr", {}).get("children"):
            template = _TIME_CASTS.get(node.get("type_expr", {}).get("type_name", "").upper())
            if template and (column := self._whole(node["child"])):
                yield Use(node, column, Extract("time", column.name), template=template)
        elif node.get("type") in ("OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"):
            test = "{0} IS NULL" if node["type"] == "OPERATOR_IS_NULL" else "{0} IS NOT NULL"
            if column := self._whole(node["children"][0]):
                yield Use(node, column, Extract("length", column.name), template=test)

    def _path(self, node: Node) -> tuple[Column, Extract, PathReader] | None:
        statement = self._statement
        reader = statement.dialect.path_readers.get(tree.call(node)[0])
        access = json_access(node, statement.dialect, statement.params) if reader else None
        if reader and access and access.complete and (column := self._column(access.target)):
            document, path = document_of(self._scan.table, column, access.keys), path_of(access.keys)
            return (column, Extract("value", document, path), reader) if document and path else None
        return None

    def _whole(self, node: Node) -> Column | None:
        column = self._column(node)
        return column if column and not is_split(self._scan.table, column) else None

    def _column(self, node: Node) -> Column | None:
        """The column of text that a node is, if it can be nothing else."""
        while tree.is_text_cast(node):
            node = node["child"]
        *qualifier, name = map(folded_name, node.get("column_names", [""]))
        if name not in self._texts or qualifier not in ([], [self._alias]):
            return None
        level = self._level
        others = [relation for relation in level.relations if relation is not self._relation]
        if qualifier:
            clash = any(alias_of(other) == self._alias for other in others)
        else:
            clash = name in level.aliases or any(name in level.offered(other) for other in others)
        return None if clash or {name, self._alias} & self._parameters else self._texts[name]

    def _answer(self, use: Use, wanted: Extracts, kinds: set[str]) -> str:
        stored = wanted.name(use.extract.column)
        if use.template is not None:
            return use.template.format(stored)
        dialect, name = self._statement.dialect, tree.call(use.node)[0]
        for allowed, template in dialect.path_readers[name].quick:
            if kinds <= set(allowed):
                return template.format(stored)
        # Any other function is given a document of that one value.
        wanted.quoted.add(use.extract)
        value = f"WHEN true THEN to_json({stored})::VARCHAR WHEN false THEN coalesce({stored}, 'null')"
        document = f"""'{{"v":' || CASE {wanted.name(use.extract.quoted_column)} {value} END || '}}'"""
        function = {"->": "json_extract"}.get(name, name)
        return f"{function}({document}, '{'v' if name in dialect.key_functions else '$.v'}')"

    def _with_rest(self, use: Use, wanted: Extracts, answer: Node) -> Node:
        if use.extract.document not in wanted.rests:
            return answer
        rest = tree.column(wanted.prefix + Extract("rest", use.extract.document).column)
        original = {key: value for key, value in tree.copy(use.node).items() if key != "alias"}
        for node in tree.walk(original):
            if "column_names" in node and self._column(node) is use.column:
                tree.overwrite(node, rest)
        missing = {"class": "OPERATOR", "type": "OPERATOR_IS_NULL", "children": [rest]}
        checks = [{"when_expr": missing, "then_expr": answer}]
        return {"class": "CASE", "type": "CASE_EXPR", "case_checks": checks, "else_expr": original}


def _call(node: Node) -> tuple[str, list[Node]]:
    """Also sees ``f(x)`` in ``invoke(lambda v: f(v), x)``, by which a translation computes x once."""
    name, arguments = tree.call(node)
    if name == "invoke" and len(arguments) == 2 and arguments[0].get("class") == "LAMBDA":
        inner, passed = tree.call(arguments[0]["expr"])
        if [each.get("column_names") for each in passed] == [arguments[0]["lhs"].get("column_names", ())]:
            return inner, arguments[1:]
    return name, arguments


def _lambda_parameters(nodes: Sequence[Node]) -> set[str]:
    heads = [node["lhs"] for node in nodes if node.get("syntax_type") == "LAMBDA_KEYWORD"]
    return {folded_name(name) for node in tree.walk(heads) for name in node.get("column_names", ())}
