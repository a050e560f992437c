"""What a dialect is: a translation to DuckDB's SQL, and the settings and macros that the translation relies on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from agentlake_engine.errors import Error
from agentlake_engine.schema.catalog import MacroKind
from agentlake_engine.schema.extracts import ANY_KIND, INTEGER
from agentlake_engine.store.manifest import Manifest, SqliteSchema, Table

Params = Sequence[Any] | Mapping[str, Any]


@dataclass(frozen=True)
class PathReader:
    """How a function of a JSON path is answered from a sidecar. Kinds are those of ``schema/extracts.py``."""

    #: Where the value has one of these, the function depends on nothing else in the document.
    kinds: str = ANY_KIND
    #: Kinds, and the function's result for them as SQL of the stored text, which is ``{0}``.
    quick: tuple[tuple[str, str], ...] = ()
    #: Where the value has one of these, the result is as long as the stored text.
    same_length: str = ""


_AS_TEXT = PathReader(quick=((ANY_KIND, "{0}"),), same_length=ANY_KIND)
DUCKDB_READERS = {
    **dict.fromkeys(("->>", "json_extract_string", "json_extract_path_text"), _AS_TEXT),
    **dict.fromkeys(("->", "json_extract", "json_extract_path", "json_value"), PathReader()),
    # It tells -0 from 0, which have the same text.
    "json_type": PathReader(ANY_KIND.replace(INTEGER, "")),
    **dict.fromkeys(("json_array_length", "json_keys"), PathReader()),
}


class Scope(Protocol):
    """What a translation may know about the snapshot that the statement runs on."""

    @property
    def manifest(self) -> Manifest: ...

    @property
    def source(self) -> str | None:
        """The source whose tables bare names mean first."""

    def resolve(self, schema: str | None, name: str) -> Table:
        """The table that a name means. Raises an error with a hint if it is unknown, ambiguous or withheld."""

    def macro_kind(self, name: str) -> MacroKind | None:
        """Of a macro in the store's ``views.sql``, which a translation may call as it stands."""

    def sqlite_schema(self, source: str) -> SqliteSchema: ...

    def json_kinds(self, table: Table, column: str, path: str) -> str | None:
        """The kinds of all the values at a path, if sidecars tell them."""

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

    #: The functions of a path that a sidecar can answer. Each gives NULL both for a NULL document and for no value.
    path_readers: ClassVar[Mapping[str, PathReader]] = DUCKDB_READERS
    #: Functions that count a text's characters, each with the kinds for which it counts as DuckDB does.
    length_functions: ClassVar[Mapping[str, str]] = dict.fromkeys(
        ("length", "char_length", "character_length"), ANY_KIND
    )
    #: Functions of one text that are true of all standard JSON.
    validity_functions: ClassVar[frozenset[str]] = frozenset({"json_valid"})
    #: Functions that read a time from their first argument, each with SQL that gives the same of a TIMESTAMP.
    time_functions: ClassVar[Mapping[str, str]] = {}

    def translate(self, sql: str, params: Params, scope: Scope) -> Translation:
        if isinstance(params, Mapping):
            return Translation(sql, params)
        return Translation(sql, {str(position): value for position, value in enumerate(params, 1)})

    def reword(self, error: Error) -> Error:
        """An error of the translated statement, as this dialect's users know it."""
        return error
