"""What a dialect is: a translation to DuckDB's SQL, and the settings and macros that the translation relies on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from agentlake_engine.errors import Error
from agentlake_engine.store.manifest import Manifest, SqliteSchema, Table

Params = Sequence[Any] | Mapping[str, Any]


class Scope(Protocol):
    """What a translation may know about the snapshot that the statement runs on."""

    @property
    def manifest(self) -> Manifest: ...

    @property
    def source(self) -> str | None:
        """The source whose tables bare names mean first."""

    def resolve(self, schema: str | None, name: str) -> Table:
        """The table that a name means. Raises an error with a hint if it is unknown, ambiguous or withheld."""

    def sqlite_schema(self, source: str) -> SqliteSchema: ...

    def describe(self, translation: "Translation") -> list[tuple[str, str]]:
        """The names and DuckDB types of a translated query's columns, without running it."""


@dataclass(frozen=True)
class Translation:
    """A statement in DuckDB's SQL. It still passes the guard, and its table names are resolved afterwards.

    Besides DuckDB's own, it may call the dialect's macros, ``contains_tokens`` and ``fts``.
    """

    sql: str
    #: By placeholder: ``"1"`` for ``$1`` or the first ``?``, ``"name"`` for ``$name``.
    params: Mapping[str, Any] = field(default_factory=dict)
    #: The result's column names by position. None, for all or for one, keeps DuckDB's.
    names: Sequence[str | None] | None = None
    #: Worth keeping for the statement's next run on this snapshot, and holds neither the present time nor an answer.
    lasting: bool = False


class Dialect:
    """Subclasses override what differs from DuckDB. One instance serves many threads."""

    name: ClassVar[str]
    #: DuckDB settings, fixed before the configuration is locked. The time zone is always UTC.
    settings: ClassVar[Mapping[str, str]] = {}
    #: Name to the text that follows it in CREATE MACRO. One is created when a statement, or another macro, first
    #: names it. No name may be one of DuckDB's own functions.
    macros: ClassVar[Mapping[str, str]] = {}

    case_sensitive_tokens: ClassVar[bool] = False
    #: JSON columns reach the user as text and not as nested values.
    json_as_text: ClassVar[bool] = False
    #: In text, JSON and CSV, an interval is written as ``PT3600.5S``.
    iso_durations: ClassVar[bool] = False
    #: Source tables show their rowid and class columns, so the translation expands ``*`` itself.
    sees_hidden: ClassVar[bool] = False
    #: Without a named source, the store's only source with tables is meant.
    assumes_only_source: ClassVar[bool] = False
    #: A parameter that the statement has no placeholder for is an error.
    refuses_unused_params: ClassVar[bool] = False
    #: The translation answers a plain EXPLAIN. EXPLAIN ANALYZE is always DuckDB's.
    has_own_explain: ClassVar[bool] = False

    # The planner looks through these macros, to use an index or to read less of a row.
    #: ``f(json, '$.path')``, giving that value, its JSON text or its decoded string.
    path_functions: ClassVar[frozenset[str]] = frozenset()
    #: ``f(json, 'key', ...)``, giving the same.
    key_functions: ClassVar[frozenset[str]] = frozenset()
    #: ``f(text, pattern[, escape])``, true only where LIKE or ILIKE is.
    like_functions: ClassVar[frozenset[str]] = frozenset()

    def translate(self, sql: str, params: Params, scope: Scope) -> Translation:
        if isinstance(params, Mapping):
            return Translation(sql, params)
        return Translation(sql, {str(position): value for position, value in enumerate(params, 1)})

    def reword(self, error: Error) -> Error:
        """An error of the translated statement, as this dialect's users know it."""
        return error
