"""The first half of planning: guards a statement, and rewrites it by a list of passes."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import duckdb

from agentlake_engine.dialects.base import Translation
from agentlake_engine.errors import QueryError, RefusedError
from agentlake_engine.plan.alternatives import join_by_alternatives
from agentlake_engine.plan.by_name import add_named_columns
from agentlake_engine.plan.calendar_calls import speed_up_calendar_calls
from agentlake_engine.plan.column_use import narrow_columns
from agentlake_engine.plan.compilation import Compilation, Setting
from agentlake_engine.plan.extracting import read_extracts
from agentlake_engine.plan.information_schema import describing_query
from agentlake_engine.plan.plans import SCAN_PREFIX, Compiled, Read, scan_name, set_switches
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.token_tests import mark_answerable, searched_table, speed_up_token_tests
from agentlake_engine.plan.withheld import warn_of_withheld_values
from agentlake_engine.schema.catalog import is_addition
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.guard import guard
from agentlake_engine.sql.references import RANKING_FUNCTIONS, references
from agentlake_engine.sql.text import folded_name

Pass = Callable[[Compilation], None]

#: From this nesting on, a plan counts as deep.
_DEEP = 150


def compile_statement(setting: Setting, translation: Translation, *, shortcuts: bool) -> Compiled:
    """Without shortcuts the statement stays a plain one, to compare against or to hand to another engine."""
    root = parser.parse(setting.cursor, translation.sql)
    nodes = tree.walk(root)
    depth = tree.depth(root) if len(nodes) > _DEEP else 0
    if depth > parser.MAX_DEPTH:
        raise parser.too_deep()
    defined_names = setting.catalog.additions.expand(root, views_too=not shortcuts)
    guard(root)
    placeholders = tree.placeholders(nodes)
    params = checked_params(setting, placeholders, translation.params)
    written = references(tree.copy(root))
    statement = Compilation(setting, root, params)
    statement.defined_names = defined_names
    for step in PASSES:
        if shortcuts or step not in SHORTCUTS:
            step(statement)
    reads = [
        Read(before, statement.scans.get(id(after.node)), statement.answerable.get(id(after.node), ()))
        for before, after in zip(written, statement.references, strict=True)
    ]
    body = statement.text()
    unswitched = set_switches(body, reads, [None] * len(reads))
    final = parser.parse(setting.cursor, unswitched)
    guard(final, set(map(scan_name, range(len(reads)))))
    nodes = tree.walk(final)
    try:
        columns = statement.describe(unswitched, nodes)
    except duckdb.BinderException:
        if not any(scan.extracts for scan in statement.scans.values()):
            raise
        # The statement may group by a column, and select a call on it. An error is best told in its own words too.
        return compile_statement(setting, translation, shortcuts=False)
    return Compiled(
        body,
        reads,
        columns,
        tree.functions(nodes),
        placeholders,
        tree.placeholders(nodes),
        {name: repr(value) for name, value in statement.params.items()},
        deep=depth > _DEEP,
        warnings=tuple(statement.warnings),
    )


def checked_params(setting: Setting, wanted: Collection[str], given: Mapping[str, Any]) -> dict[str, Any]:
    params = folded_params(given)
    if {*wanted} - params.keys() or (setting.dialect.refuses_unused_params and params.keys() - {*wanted}):
        listed = ", ".join(f"${name}" for name in sorted(wanted, key=lambda name: (len(name), name))) or "none"
        raise QueryError(
            f"the statement's placeholders ({listed}) do not match the {len(params)} parameter(s) given",
            hint="Give one value for each ?, in order: --param VALUE on the command line.",
        )
    return params


def folded_params(given: Mapping[str, Any]) -> dict[str, Any]:
    return {str(name).lstrip("$").lower(): value for name, value in given.items()}


def resolve_tables(statement: Compilation) -> None:
    catalog = statement.setting.catalog
    if any("value" in node and str(node.get("key")).lower().startswith(SCAN_PREFIX) for node in statement.nodes):
        raise RefusedError(f"names that begin with {SCAN_PREFIX} are reserved")
    statement.keep_names(reference.node for reference in statement.references)
    for reference in statement.references:
        if "at_clause" in reference.node:
            raise RefusedError("AT is not allowed: a query reads the current snapshot")
        if reference.is_search:
            scan = Scan(searched_table(reference, catalog, statement.params), [])
            if is_addition(scan.table):
                raise QueryError(f"{scan.table.name} has no index", hint="Use WHERE contains_tokens(column, 'words').")
            scan.scores = [] if reference.function_name in RANKING_FUNCTIONS else None
        elif describing_query(reference, catalog) is None:
            scan = Scan(catalog.resolve_path(reference.path), [])
        else:
            if reference.names_table:
                statement.setting.tables.append(table := catalog.resolve_path(reference.path))
                statement.added[folded_name(table.name)] = [column.name for column in table.columns]
            continue
        statement.scans[id(reference.node)] = scan
        statement.setting.tables.append(scan.table)


def drop_schemas_from_columns(statement: Compilation) -> None:
    """``source.table.column`` becomes ``table.column``, since a scan has no schema."""
    qualified = [
        [*map(folded_name, r.path)] for r in statement.references if len(r.path) == 2 and "alias" not in r.node
    ]
    for node in statement.nodes if qualified else ():
        names = node.get("column_names", ())
        if len(names) > 2 and [*map(folded_name, names[:2])] in qualified:
            del names[0]


PASSES: tuple[Pass, ...] = (
    resolve_tables,
    drop_schemas_from_columns,
    warn_of_withheld_values,
    add_named_columns,
    narrow_columns,
    read_extracts,
    speed_up_calendar_calls,
    mark_answerable,
    speed_up_token_tests,
    join_by_alternatives,
)
#: These change only the speed of a statement on DuckDB.
SHORTCUTS = frozenset({read_extracts, speed_up_calendar_calls, mark_answerable, join_by_alternatives})
