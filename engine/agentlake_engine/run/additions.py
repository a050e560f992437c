"""What a statement can use besides the snapshot's tables: the views and macros of ``views.sql``, and data frames.

A view is planned as a statement of its own in the ``duckdb`` dialect, behind the same guard, and stands where a table's
scan would. So it means the same for every dialect, and no name of its caller can reach into it.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import duckdb

from agentlake_engine.dialects import load_dialect
from agentlake_engine.dialects.base import Translation
from agentlake_engine.errors import Error, LimitError, QueryError, UsageError
from agentlake_engine.plan import macros
from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.planner import Planner
from agentlake_engine.plan.plans import Plan
from agentlake_engine.run.execution import Execution, frame_name
from agentlake_engine.run.failures import explain_failure
from agentlake_engine.run.subquery import distinct_names
from agentlake_engine.schema import TABLES
from agentlake_engine.schema.catalog import Additions, Catalog, MacroKind
from agentlake_engine.schema.definitions import Checked, Definition, Definitions
from agentlake_engine.sql import parser, tree
from agentlake_engine.sql.references import SEARCH_FUNCTIONS
from agentlake_engine.sql.text import folded_name, identifier
from agentlake_engine.sql.tree import Node
from agentlake_engine.store.manifest import CORE, Column, Table

if TYPE_CHECKING:
    import pyarrow as pa

#: Reads of tables and views, once the views in a view are written out. Binding takes too long with many more.
_MOST_READS = 200
_DEEPEST = 32


def arrow_tables(frames: Mapping[str, Any]) -> "dict[str, pa.Table]":
    """By folded name. Each is read whole now, since a result runs its statement each time that it is asked."""
    import pyarrow as pa

    tables = {}
    for name, frame in frames.items():
        if (key := folded_name(str(name))) in tables or not key or any(key == table.name for table in TABLES):
            raise UsageError(f"a frame cannot be named {name!r}: another table is", hint="Choose another name.")
        try:
            frame = frame.collect() if type(frame).__name__ == "LazyFrame" else frame
            tables[key] = frame.read_all() if isinstance(frame, pa.RecordBatchReader) else pa.table(frame)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise UsageError(
                f"the frame {name!r} cannot be read: {error}",
                hint="Give a Polars, pandas or Arrow table with one type in each column.",
            ) from error
        if not tables[key].num_columns:
            raise UsageError(f"the frame {name!r} has no columns")
    return {name: _in_microseconds(table) for name, table in tables.items()}


def _in_microseconds(table: "pa.Table") -> "pa.Table":
    """pandas counts nanoseconds, which the dialects' functions of time do not take. A time that needs them stays."""
    import pyarrow as pa

    for position, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            with suppress(pa.ArrowInvalid):
                times = table.column(position).cast(pa.timestamp("us", field.type.tz))
                table = table.set_column(position, field.name, times)
    return table


class UserAdditions(Additions):
    """For one statement. What it plans, it keeps until that statement is planned."""

    def __init__(
        self,
        execution: Execution,
        definitions: Definitions,
        setting: Setting,
        planner: Callable[[Setting], Planner],
        *,
        shortcuts: bool,
    ) -> None:
        self._snapshot, self._definitions, self._frames = execution.snapshot, definitions, execution.frames
        self._setting, self._planner, self._shortcuts = setting, planner, shortcuts
        self._planning: list[Definition] = []
        self._views: dict[str, tuple[Table, Plan]] = {}
        shapes = tuple((name, frame.schema.to_string(False, False, False)) for name, frame in self._frames.items())
        self.key: Hashable = definitions.data, setting.dialect.name, shapes

    def frame(self, name: str) -> Table | None:
        if self._planning or (key := folded_name(name)) not in self._frames:
            return None
        columns = self._setting.cursor.execute(f"DESCRIBE {identifier(frame_name(key))}").fetchall()
        return _table(key, [(name, kind) for name, kind, *_ in columns], "virtual")

    def view(self, name: str) -> Table | None:
        if (key := folded_name(name)) not in self._views and (definition := self._view_named(name)):
            self._views[key] = self._planned(definition)
        return self._views[key][0] if key in self._views else None

    def query(self, table: Table) -> str:
        if table.kind == "virtual":
            return f"SELECT * FROM {identifier(frame_name(table.name))}"
        plan = self._views[folded_name(table.name)][1]
        names = ", ".join(identifier(column.name) for column in table.columns)
        return f"{plan.prelude} SELECT * FROM ({plan.body}\n) AS rows({names})"

    def names(self) -> list[str]:
        return [*self._frames, *(view.name for view in self._definitions.views.values())]

    def listed(self) -> list[Table]:
        found: list[Table] = []
        for name in () if self._planning else self.names():
            with suppress(Error):
                found += filter(None, [self.frame(name) or (None if self._stored(name) else self.view(name))])
        return found

    def macro_kind(self, name: str) -> MacroKind | None:
        if (macro := self._macro(name)) is None:
            return None
        if macro.kind == "table macro":
            return "table"
        return "aggregate" if macros.aggregates(self._called(macro)) else "scalar"

    def expand(self, root: Node, *, views_too: bool) -> set[str]:
        def view(path: list[str]) -> Definition | None:
            if not (views_too and folded_name(path[-1]) in self._definitions.views):
                return None
            catalog = self._own_catalog if self._planning else self._setting.catalog
            table = catalog.resolve_path(path)
            if table.schema != CORE or table.kind != "view":
                return None
            found = self._definitions.views[folded_name(table.name)]
            names = ", ".join(identifier(column.name) for column in table.columns)
            return found._replace(body=f"SELECT * FROM ({found.body}\n) AS rows({names})")

        views_too &= self._setting.dialect.name == "duckdb"
        expansion = self._expansion(view)
        expansion.expand(root)
        return expansion.names

    def completed(self, plan: Plan) -> Plan:
        """With what its views need to run, and with a warning for each definition that a name was taken from."""
        plans = [plan, *(each for _, each in self._views.values())]
        warnings = [*(warning for each in plans for warning in each.warnings), *self._hidden(plan)]
        return replace(
            plan,
            functions=frozenset().union(*(each.functions for each in plans)),
            scans=[scan for each in plans for scan in each.scans] if self._shortcuts else plan.scans,
            deep=any(each.deep for each in plans),
            warnings=tuple(dict.fromkeys(warnings)),
        )

    def _hidden(self, plan: Plan) -> Iterator[str]:
        """The definitions that the statement may have meant, where it got a table or a function of that name."""
        for name in {folded_name(scan.table.name) for scan in plan.scans} & self._definitions.views.keys():
            yield self._taken(self._definitions.views[name]).message
        for name in plan.functions & self._definitions.macros.keys():
            yield self._taken(self._definitions.macros[name]).message

    def checked(self) -> Iterator[Checked]:
        for definition in (*self._definitions.views.values(), *self._definitions.macros.values()):
            try:
                if self._stored(definition.name) if definition.kind == "view" else not self._macro(definition.name):
                    raise self._taken(definition)
                if definition.kind != "view":
                    self._called(definition)
                yield Checked(definition, self.view(definition.name) if definition.kind == "view" else None)
            except Error as error:
                yield Checked(definition, fault=error)

    @cached_property
    def _own_catalog(self) -> Catalog:
        return Catalog(self._snapshot.manifest, additions=self)

    def _expansion(self, view: Callable[[list[str]], Definition | None] = lambda path: None) -> macros.Expansion:
        setting = self._setting
        return macros.Expansion(
            setting.cursor, self._own_catalog, self._macro, view, setting.dialect.case_sensitive_tokens
        )

    def _stored(self, name: str) -> bool:
        return any(folded_name(table.name) == folded_name(name) for table in self._own_catalog.tables)

    def _macro(self, name: str) -> Definition | None:
        if (macro := self._definitions.macros.get(name := folded_name(name))) is None:
            return None
        ours = (SEARCH_FUNCTIONS, self._setting.dialect.macros, load_dialect("duckdb").macros, macros.own_functions())
        return None if any(name in names for names in ours) else macro

    def _called(self, macro: Definition) -> Node:
        """A call of it, written out."""
        call = f"{identifier(macro.name)}({', '.join(['NULL'] * len(macro.parameters))})"
        root = parser.parse(self._setting.cursor, f"SELECT {call}" if macro.kind == "macro" else f"FROM {call}")
        self._expansion().expand(root)
        expression: Node = root["select_list"][0]
        return expression

    def _view_named(self, name: str) -> Definition | None:
        """A dialect that cannot call a table macro itself names the call, as in ``"recent"(7)``."""
        for macro in self._definitions.macros.values():
            if name.startswith(f"{identifier(macro.name.lower())}("):
                return Definition(name, "view", macro.line, f"FROM {name}")
        return self._definitions.views.get(folded_name(name))

    def _planned(self, view: Definition) -> tuple[Table, Plan]:
        setting = replace(self._setting, catalog=self._own_catalog, dialect=load_dialect("duckdb"), tables=[])
        with self._inside(view, setting.tables):
            sql, given = view.body, [each.name for each in view.parameters]
            root = self._expansion().body(view)
            if self._setting.dialect.case_sensitive_tokens and "contains_tokens" in tree.functions(tree.walk(root)):
                given += [name for name, _ in self._planner(setting).describe(Translation(sql))][len(given) :]
                sql = parser.unparse(setting.cursor, root)
            plan, columns = self._planner(setting).plan(sql, (), shortcuts=self._shortcuts)
            if plan.prelude.count(" AS NOT MATERIALIZED (") > _MOST_READS:
                raise LimitError("the view is too large once the views in it are written out", "Nest fewer of them.")
            if any(entry.partly for source in self._snapshot.manifest.sources for entry in source.withheld):
                # Its caller may compute with any column that it passes on.
                using_all, _ = self._planner(setting).plan(f"SELECT DISTINCT * FROM ({sql}\n)", (), shortcuts=False)
                plan = replace(plan, warnings=using_all.warnings)
            if len(given) > len(columns):
                raise QueryError(f"{len(given)} names are given for {len(columns)} columns")
        names = distinct_names([*given, *(name for name, _ in columns[len(given) :])])
        return _table(view.name, [(name, kind) for name, (_, kind) in zip(names, columns, strict=True)], "view"), plan

    @contextmanager
    def _inside(self, view: Definition, tables: Sequence[Table]) -> Iterator[None]:
        if view in self._planning or len(self._planning) == _DEEPEST:
            cause = (
                "the definition leads back to itself" if view in self._planning else f"views nest over {_DEEPEST} deep"
            )
            raise view.blamed(QueryError(cause))
        self._planning.append(view)
        try:
            yield
        except duckdb.InterruptException:
            raise
        except duckdb.Error as error:
            raise view.blamed(explain_failure(error, self._snapshot, tables)) from None
        except Error as error:
            raise view.blamed(error) from None
        finally:
            self._planning.pop()

    def _taken(self, definition: Definition) -> Error:
        owner = "table" if definition.kind == "view" else "function"
        return definition.blamed(QueryError(f"the name is taken by a {owner}, which queries get instead. Rename it."))


def _table(name: str, columns: Sequence[tuple[str, str]], kind: Any) -> Table:
    return Table(schema=CORE, name=name, kind=kind, columns=tuple(Column(name=n, type=t) for n, t in columns))
