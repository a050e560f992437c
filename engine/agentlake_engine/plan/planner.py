"""Translates, compiles and binds a statement, and keeps the first two for its next run. No row is ever kept."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

import msgspec
from msgspec.structs import replace

from agentlake_engine.dialects.base import Params, Translation
from agentlake_engine.plan.binding import OpenIndexes, bind
from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.compiler import compile_statement, folded_params
from agentlake_engine.plan.json_kinds import kinds_at
from agentlake_engine.plan.plans import Compiled, Plan
from agentlake_engine.plan.recent import Recent
from agentlake_engine.plan.sidecars import SidecarDamagedError
from agentlake_engine.schema.extracts import usable_sidecar
from agentlake_engine.store.manifest import Manifest, SqliteSchema, Table

#: Tracing tools put a comment of their own before each run of a statement.
_TAG = re.compile(r"\s*/\*(?:[^*/]|/(?!\*))*\*/")
#: Two values of these are the same if their ``repr`` is.
_PLAIN_TYPES = (type(None), bool, int, float, str, bytes, Decimal, date, datetime)
#: A parse tree takes about fifty times the memory of its text.
_KEPT_CHARACTERS = 400_000


@dataclass
class Memory:
    """What one engine keeps of the statements that it has planned."""

    #: A translation may depend on a snapshot's rows, as on the classes of their values.
    translations: Recent[Translation] = field(default_factory=lambda: Recent(_KEPT_CHARACTERS))
    compiled: Recent[Compiled] = field(default_factory=lambda: Recent(_KEPT_CHARACTERS))
    #: By snapshot.
    shapes: Recent[bytes] = field(default_factory=lambda: Recent(4))

    def shape(self, manifest: Manifest) -> bytes:
        """All that compiling may depend on."""
        if (shape := self.shapes.get(manifest.id)) is None:
            tables = [(replace(table, segments=()), _sidecar_shapes(table)) for table in manifest.tables]
            shape = msgspec.msgpack.encode([tables, [(source.name, source.withheld) for source in manifest.sources]])
            self.shapes.put(manifest.id, shape, 1)
        return shape


class Planner:
    """Plans one statement. It is also the :class:`~agentlake_engine.dialects.base.Scope` of its translation."""

    def __init__(self, setting: Setting, memory: Memory, indexes: OpenIndexes) -> None:
        self._setting = setting
        self._memory = memory
        self._indexes = indexes
        self._shortcuts = False
        self.manifest = setting.catalog.manifest
        self.source = setting.catalog.source
        self.resolve = setting.catalog.resolve
        self._additions = setting.catalog.additions
        self.macro_kind = self._additions.macro_kind

    def sqlite_schema(self, source: str) -> SqliteSchema:
        found = self.manifest.source(source)
        if found is None or found.schema is None:
            return SqliteSchema(entries=())
        return msgspec.json.decode(self._setting.store.read(found.schema), type=SqliteSchema)

    def json_kinds(self, table: Table, column: str, path: str) -> str | None:
        return kinds_at(self._setting, table, column, path) if self._shortcuts else None

    def describe(self, translation: Translation) -> list[tuple[str, str]]:
        return _columns(self._compiled(translation, shortcuts=False), translation)

    def plan(self, sql: str, params: Params, *, shortcuts: bool) -> tuple[Plan, list[tuple[str, str]]]:
        """The plan, and the names and types of its columns."""
        try:
            return self._plan(sql, params, shortcuts=shortcuts)
        except SidecarDamagedError:
            return self._plan(sql, params, shortcuts=False)

    def _plan(self, sql: str, params: Params, *, shortcuts: bool) -> tuple[Plan, list[tuple[str, str]]]:
        self._shortcuts = shortcuts
        translation = self._translated(sql, params)
        compiled = self._compiled(translation, shortcuts=shortcuts)
        plan = bind(self._setting, compiled, folded_params(translation.params), self._indexes, shortcuts=shortcuts)
        return plan, _columns(compiled, translation)

    def _translated(self, sql: str, params: Params) -> Translation:
        dialect, kept = self._setting.dialect, self._memory.translations
        values = params.values() if isinstance(params, Mapping) else params
        if not all(type(value) in _PLAIN_TYPES for value in values):
            return dialect.translate(sql, params, self)
        given = repr([*params.items()] if isinstance(params, Mapping) else {"": [*params]})
        key = self._key(sql, self.manifest.id, given, self._shortcuts)
        if (translation := kept.get(key)) is None:
            translation = dialect.translate(sql, params, self)
            if translation.lasting:
                kept.put(key, translation, len(sql) + len(given) + len(translation.sql))
        return translation

    def _compiled(self, translation: Translation, *, shortcuts: bool) -> Compiled:
        params = folded_params(translation.params)
        kinds = frozenset((name, type(value)) for name, value in params.items())
        key = self._key(translation.sql, self._memory.shape(self.manifest), kinds, shortcuts)
        compiled = self._memory.compiled.get(key)
        if compiled is None or any(repr(params[name]) != value for name, value in compiled.fixed.items()):
            compiled = compile_statement(self._setting, translation, shortcuts=shortcuts)
            if all(kind in _PLAIN_TYPES for _, kind in kinds):
                self._memory.compiled.put(key, compiled, len(compiled.body) + sum(map(len, compiled.fixed.values())))
        return compiled

    def _key(self, sql: str, *more: Hashable) -> Hashable:
        tag = _TAG.match(sql)
        text = sql[tag.end() if tag else 0 :].lstrip(" \n")
        return self._setting.dialect.name, self.source, self._additions.key, text, *more


def _sidecar_shapes(table: Table) -> list[bytes]:
    sidecars = map(usable_sidecar, table.segments)
    return sorted({msgspec.msgpack.encode(each and (each.columns, each.extracts, each.rests)) for each in sidecars})


def _columns(compiled: Compiled, translation: Translation) -> list[tuple[str, str]]:
    names = translation.names or [None] * len(compiled.columns)
    return [(own if name is None else name, kind) for name, (own, kind) in zip(names, compiled.columns, strict=True)]
