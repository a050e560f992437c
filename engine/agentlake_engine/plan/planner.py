"""Turns a translated statement into the one that runs, in which every table is a scan of the snapshot's files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import duckdb
import msgspec

from agentlake_engine.dialects.base import Dialect, Translation
from agentlake_engine.errors import QueryError, RefusedError
from agentlake_engine.limits import Limits
from agentlake_engine.plan import by_name
from agentlake_engine.plan.calendar_calls import calendar_rewrites
from agentlake_engine.plan.column_use import narrow_columns
from agentlake_engine.plan.conditions import Conditions
from agentlake_engine.plan.information_schema import describing_query
from agentlake_engine.plan.levels import levels
from agentlake_engine.plan.naming import SCAN_PREFIX, check_cte_names, drop_schemas_from_columns, keep_column_names
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.text_needs import need
from agentlake_engine.plan.token_tests import speed_up_token_tests
from agentlake_engine.schema.catalog import Catalog
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.guard import guard
from agentlake_engine.sql.references import SEARCH_FUNCTIONS, Reference, references
from agentlake_engine.sql.text import identifier
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.folder import Snapshot
from agentlake_engine.store.manifest import ROW, Manifest, SqliteSchema, Table

if TYPE_CHECKING:
    from collections.abc import Callable

    from agentlake_engine.search.reader import Indexes


@dataclass
class Plan:
    #: Reads only the relations in ``prelude``.
    body: str
    #: A WITH clause, or nothing.
    prelude: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    #: The functions that it calls, of which some are macros that must be created.
    functions: frozenset[str] = frozenset()
    scans: Sequence[Scan] = ()

    def columns(self, cursor: duckdb.DuckDBPyConnection, names: Sequence[str | None] | None) -> list[tuple[str, str]]:
        """Names and types. A name in ``names`` overrides DuckDB's."""
        described = f"{self.prelude} SELECT column_name, column_type FROM (DESCRIBE {self.body}\n)"
        found = cursor.execute(described, self.params).fetchall()
        chosen = names or [None] * len(found)
        return [(own if name is None else name, kind) for name, (own, kind) in zip(chosen, found, strict=True)]


class Planner:
    """Plans one statement. It is also the :class:`~agentlake_engine.dialects.base.Scope` of its translation."""

    def __init__(
        self,
        snapshot: Snapshot,
        catalog: Catalog,
        dialect: Dialect,
        create_macros: "Callable[[Iterable[str]], None]",
        cursor: duckdb.DuckDBPyConnection,
        limits: Limits,
        indexes: "Callable[[], Indexes]",
    ) -> None:
        self._store = snapshot.store
        self._catalog = catalog
        self._create_macros = create_macros
        self._dialect = dialect
        self._cursor = cursor
        self._limits = limits
        self._indexes = indexes
        #: The tables that the statement is known to name, for the hints of its errors.
        self.tables: list[Table] = []

    @property
    def manifest(self) -> Manifest:
        return self._catalog.manifest

    @property
    def source(self) -> str | None:
        return self._catalog.source

    def resolve(self, schema: str | None, name: str) -> Table:
        return self._catalog.resolve(schema, name)

    def sqlite_schema(self, source: str) -> SqliteSchema:
        found = self.manifest.source(source)
        if found is None or found.schema is None:
            return SqliteSchema(entries=())
        return msgspec.json.decode(self._store.read(found.schema), type=SqliteSchema)

    def _parse(self, sql: str) -> Node:
        return parser.parse(self._cursor, sql)

    def _unparse(self, node: Node) -> str:
        return parser.unparse(self._cursor, node)

    def describe(self, translation: Translation) -> list[tuple[str, str]]:
        return self.plan(translation, use_index=False).columns(self._cursor, translation.names)

    def plan(self, translation: Translation, *, use_index: bool = True) -> Plan:
        """Without the index the plan is a plain one, to compare against or to hand to another engine."""
        root = self._parse(translation.sql)
        guard(root)
        nodes = tree.walk(root)
        check_cte_names(nodes)
        params = self._checked_params(nodes, translation.params)
        found = references(root)
        quicker = list(calendar_rewrites(found, self._catalog, params)) if use_index else []
        token_tests = [node for node in nodes if node.get("function_name", "").lower() in SEARCH_FUNCTIONS]
        keep_column_names(nodes, [*(r.node for r in found), *token_tests, *(old for old, _ in quicker)], self._unparse)
        drop_schemas_from_columns(nodes, found)
        described = [describing_query(reference, self._catalog) for reference in found]
        read = [reference for reference, query in zip(found, described, strict=True) if query is None]
        scans = {id(reference.node): self._scan(reference, params, use_index=use_index) for reference in read}
        self._add_named_columns(root, nodes, scans, params)
        relations: dict[str, str] = {}
        for reference, query in zip(found, described, strict=True):
            if query is None:
                scan = scans[id(reference.node)]
                narrow_columns(scan, reference, self._dialect, params)
                scan.join_lookups(self.manifest)
                query = scan.sql(self._store, with_hidden=self._dialect.sees_hidden)
            relations[f"{SCAN_PREFIX}{len(relations)}"] = query
        for reference, name in zip(found, relations, strict=True):
            reference.point_at(name)
        for old, new in quicker:
            tree.overwrite(old, new)
        if token_tests:
            speed_up_token_tests(root, params, case_sensitive=self._dialect.case_sensitive_tokens)
        body = self._unparse(root)
        final = self._parse(body)
        guard(final, relations)
        nodes = tree.walk(final)
        functions = frozenset(node["function_name"].lower() for node in nodes if "function_name" in node)
        self._create_macros(functions)
        ctes = ", ".join(f"{identifier(name)} AS NOT MATERIALIZED ({query})" for name, query in relations.items())
        used = {name: params[name] for name in _placeholders(nodes)}
        return Plan(body, f"WITH {ctes}" if ctes else "", used, functions, list(scans.values()))

    def _add_named_columns(
        self, root: Node, nodes: Sequence[Node], scans: Mapping[int, Scan], params: Mapping[str, Any]
    ) -> None:
        if self._dialect.sees_hidden:
            named = {tuple(node["column_names"]) for node in nodes if "column_names" in node}
            for node in nodes:
                if scan := scans.get(id(node)):
                    columns = (column for column in scan.table.columns if column.by_name)
                    scan.added = {column.name: column for column in columns if (node["alias"], column.name) in named}
        elif any(column.by_name for scan in scans.values() for column in scan.table.columns):
            selects = levels(root, scans)
            found = by_name.mentions(selects)
            if found and not self._binds(root, scans, params):
                by_name.expose(found, selects, params, lambda old: keep_column_names(nodes, old, self._unparse))

    def _binds(self, root: Node, scans: Mapping[int, Scan], params: Mapping[str, Any]) -> bool:
        """Whether the statement is one for the first release after all, by names that only binding can tell."""
        if any(scan.table.yields for scan in scans.values()):
            return False
        trial = msgspec.json.decode(msgspec.json.encode(root))
        relations: list[str] = []
        for own, copy in zip(references(root), references(trial), strict=True):
            scan = scans.get(id(own.node))
            query = replace(scan, segments=[]).sql(self._store) if scan else describing_query(own, self._catalog)
            relations.append(f"{identifier(name := f'{SCAN_PREFIX}{len(relations)}')} AS ({query})")
            copy.point_at(name)
        self._create_macros({node["function_name"].lower() for node in tree.walk(trial) if "function_name" in node})
        used = {name: params[name] for name in _placeholders(tree.walk(trial))}
        try:
            Plan(self._unparse(trial), f"WITH {', '.join(relations)}", used).columns(self._cursor, None)
        except duckdb.BinderException:
            return False
        return True

    def _scan(self, reference: Reference, params: Mapping[str, Any], *, use_index: bool) -> Scan:
        if "at_clause" in reference.node:
            raise RefusedError("AT is not allowed: a query reads the current snapshot")
        if reference.function_name:
            from agentlake_engine.plan.search_functions import search_scan

            scan = search_scan(reference, self._catalog, params, self._indexes(), self._limits)
        else:
            table = self._catalog.resolve_path(reference.path)
            scan = Scan(table, list(table.segments))
            conditions = Conditions(reference, table, self._dialect, params)
            _skip_files(scan, conditions)
            if use_index and table.indexed and scan.segments:
                self._use_index(scan, conditions, params)
        self.tables.append(scan.table)
        return scan

    def _use_index(self, scan: Scan, conditions: Conditions, params: Mapping[str, Any]) -> None:
        needs = [found for condition in conditions.all if (found := need(conditions, condition))]
        if not needs:
            return
        from agentlake_engine.plan.index_use import answer_token_test, propose_rows

        # The index ignores case, so it can only propose rows to a dialect that does not.
        exact = not self._dialect.case_sensitive_tokens and len(needs) == 1
        if not (exact and answer_token_test(scan, conditions, params, self._indexes(), self._recheck)):
            propose_rows(scan, needs, self._indexes())

    def _recheck(self, scan: Scan, column: str, words: str) -> list[int]:
        self._create_macros({"contains_tokens"})
        rows = scan.stored_rows(self._store)
        query = f"SELECT {identifier(ROW)} FROM ({rows}) WHERE contains_tokens({identifier(column)}, ?)"
        return [row for (row,) in self._cursor.execute(query, [words]).fetchall()]

    def _checked_params(self, nodes: Sequence[Node], given: Mapping[str, Any]) -> dict[str, Any]:
        params = {str(name).lstrip("$").lower(): value for name, value in given.items()}
        wanted = _placeholders(nodes)
        if wanted - params.keys() or (self._dialect.refuses_unused_params and params.keys() - wanted):
            listed = ", ".join(f"${name}" for name in sorted(wanted, key=lambda name: (len(name), name))) or "none"
            raise QueryError(
                f"the statement's placeholders ({listed}) do not match the {len(params)} parameter(s) given",
                hint="Give one value for each ?, in order: --param VALUE on the command line.",
            )
        return params


def _placeholders(nodes: Sequence[Node]) -> set[str]:
    return {node["identifier"].lower() for node in nodes if node.get("class") == "PARAMETER"}


def _skip_files(scan: Scan, conditions: Conditions) -> None:
    for column, values in conditions.equalities():
        scan.segments = [
            segment
            for segment in scan.segments
            for low, high in [segment.ranges.get(column, (0, 0))]
            if not (isinstance(low, str) and isinstance(high, str)) or any(low <= value <= high for value in values)
        ]
