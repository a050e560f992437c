"""The manifest: everything that one snapshot consists of, as typed records.

Paths are relative to the store, with ``/`` between folders. Times are microseconds since 1970, in UTC.
"""

import builtins
import re
from collections.abc import Iterator
from typing import Literal

import msgspec

from agentlake_engine.errors import StoreDamagedError, StoreFormatError

FORMAT = 2

#: The SQL schema of the core and derived tables.
CORE = "core"
#: Stored in every Parquet file: the segment's ``first_row`` plus the row's position. Indexes propose rows by it.
ROW = "#row"
#: Stored in source tables that have one: SQLite's rowid.
ROWID = "#rowid"

_NAME = r"(?!\.\.?(/|$))[\w.-]+"
_SAFE_PATH = re.compile(rf"(data|meta|index/{_NAME})/{_NAME}", re.ASCII)
_SEAL = b',"checksum_of_the_above":"'

Scope = Literal["session", "family", "store"]
StorageClass = Literal["integer", "real", "text", "blob"]
#: The values of a class column, which is NULL where its column is.
CLASS_CODES: dict[StorageClass, int] = {"integer": 1, "real": 2, "text": 3, "blob": 4}


def class_column(name: str) -> str:
    """The hidden column that holds the storage class of each value of a mixed column."""
    return f"#class:{name}"


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Base of all stored records."""


class File(Record, frozen=True, kw_only=True):
    path: str
    bytes: int
    checksum: str
    #: While the file keeps this time, a reader trusts it without computing the checksum.
    mtime_ns: int
    #: In a published data file: a checksum of each block, for readers that fetch only some.
    blocks: builtins.bytes = b""


class Index(Record, frozen=True, kw_only=True):
    """The tantivy index of one segment."""

    path: str
    files: tuple[File, ...]
    columns: tuple[str, ...]
    #: For each column, the rows with ranked text and the tokens in them: what BM25 needs across segments.
    documents: tuple[int, ...]
    tokens: tuple[int, ...]
    #: Of the way in which text is split and indexed. A sync builds an index of another version again.
    version: int = 1


class Sidecar(Record, frozen=True, kw_only=True):
    """A narrow Parquet file with a row for each of its segment's. ``schema/extracts.py`` says what it holds."""

    #: None if the segment has nothing that is worth one.
    file: File | None = None
    #: The table's columns of which it has a copy.
    columns: tuple[str, ...] = ()
    #: Each extract, with a letter for each kind of value in it.
    extracts: dict[str, str] = {}
    #: The documents of which some rows are kept whole, since they are not plain JSON.
    rests: tuple[str, ...] = ()
    #: The paths that the user had named when it was built.
    named: tuple[str, ...] = ()
    #: A sync builds one of another version again.
    version: int = 0


class Vectors(Record, frozen=True, kw_only=True):
    """The embeddings of one segment's texts. ``search/vectors.py`` says what the file holds."""

    #: The ``key`` of the model that made them.
    model: str
    #: None while no text has any.
    file: File | None = None
    #: The rows that have vectors, those that have a text and none yet, and the vectors themselves.
    texts: int = 0
    pending: int = 0
    chunks: int = 0


class Recipe(Record, frozen=True, kw_only=True):
    """How a model is run."""

    #: Which of its tokens' vectors make that of a text.
    pooling: Literal["mean", "first"]
    most_tokens: int
    query_prefix: str = ""
    text_prefix: str = ""


class Model(Record, frozen=True, kw_only=True):
    """The store's own copy of an embedding model."""

    #: A hash of the rest.
    key: str
    network: File
    tokenizer: File
    recipe: Recipe


class Segment(Record, frozen=True, kw_only=True):
    """One Parquet file with its index, sidecar and vectors, which all go when it is replaced."""

    file: File
    rows: int
    first_row: int
    #: Size in memory, by which segments are cut and merged.
    text_bytes: int
    index: Index | None = None
    sidecar: Sidecar | None = None
    vectors: Vectors | None = None
    #: The least and greatest value of some text, integer or time columns, so that a query can skip the file.
    ranges: dict[str, tuple[str | int, str | int]] = {}
    #: Source tables only: a hash of the rows as SQLite gave them, and the classes seen in each column.
    fingerprint: str = ""
    classes: dict[str, tuple[StorageClass, ...]] = {}
    #: Source tables only: the columns with text worth an index, and how many values of a column were not UTF-8.
    long_text: tuple[str, ...] = ()
    replaced: dict[str, int] = {}

    @property
    def sidecar_files(self) -> tuple[File, ...]:
        return (self.sidecar.file,) if self.sidecar and self.sidecar.file else ()

    @property
    def vector_files(self) -> tuple[File, ...]:
        return (self.vectors.file,) if self.vectors and self.vectors.file else ()


class Column(Record, frozen=True, kw_only=True):
    """A stored column.

    In a source table, ``classes`` lists the storage classes of all its values and decides ``type``:

    - one class: BIGINT, DOUBLE, VARCHAR or BLOB. With none, the type follows the declared affinity;
    - integers within 2**53 and reals: DOUBLE, with a class column;
    - any other mix: VARCHAR, with a class column. An integer is its digits, a real is Python's ``repr``, and a
      blob is upper-case hexadecimal.
    """

    name: str
    #: DuckDB's name for the type.
    type: str
    hidden: bool = False
    #: A hidden column that a query can still name.
    by_name: bool = False
    #: The table that has this column, joined on that table's ``key``. The files of this one do not have it.
    #: A row with no match there gets NULL, or false in a BOOLEAN column.
    lookup: str = ""
    description: str = ""
    declared: str = ""
    collation: str = ""
    classes: tuple[StorageClass, ...] = ()


class Derivation(Record, frozen=True, kw_only=True):
    """How the rows of a table follow from those of others: settled from ``claims``, or selected by ``sql``."""

    #: The table with a row for every session that holds a copy of a fact.
    claims: str = ""
    #: An ``ORDER BY`` that puts first the claim which knows most about its fact.
    fullest: str = ""
    #: A query in DuckDB's SQL over tables that are declared earlier. It gives the table's columns, by name.
    sql: str = ""
    #: What the query must see to give a session's rows: that session, those with the same root, or all of them.
    scope: Scope = "session"


class Table(Record, frozen=True, kw_only=True):
    """All segments have all ``stored_columns``. A source table's segments and rows are in SQLite's scan order."""

    #: ``CORE``, or the name of the source.
    schema: str
    name: str
    columns: tuple[Column, ...]
    segments: tuple[Segment, ...] = ()
    indexed: tuple[str, ...] = ()
    #: ``view`` and ``virtual`` are the source's own; a ``helper`` is a view that agentlake adds beside them.
    #: A ``file`` is a table made from a file of the user's own, such as a CSV file.
    kind: Literal["table", "view", "virtual", "helper", "file"] = "table"
    #: Bookkeeping of the sync, which no query can name.
    internal: bool = False
    #: A view or virtual table made from conversations. No session can be picked out of it, so ``forget`` withholds it.
    copies_sessions: bool = False
    #: The rest is set for core tables only. ``notes`` are the table's traps.
    description: str = ""
    notes: tuple[str, ...] = ()
    #: The columns that tell its rows apart, those by which a segment is sorted, and those that get ``ranges``.
    key: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    ranges: tuple[str, ...] = ()
    #: A source table of the same name wins the bare name.
    yields: bool = False
    derivation: Derivation | None = None
    #: Raised to have a sync make the table again although its columns and derivation read the same.
    version: int = 1

    @property
    def rows(self) -> int:
        return sum(segment.rows for segment in self.segments)

    @property
    def visible_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if not column.hidden)

    @property
    def nameable_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.by_name or not column.hidden)

    @property
    def stored_columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if not column.lookup)

    @property
    def qualified_name(self) -> str:
        return self.name if self.schema == CORE else f"{self.schema}.{self.name}"


class Selection(Record, frozen=True, kw_only=True):
    """What a user chose to take from a database. Patterns are ``table`` or ``table.column``, with ``*`` wildcards."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    #: Credential tables and columns to store all the same.
    secrets: tuple[str, ...] = ()
    #: The columns to index. None leaves the choice to the length of their text.
    index: tuple[str, ...] | None = None


class Withheld(Record, frozen=True, kw_only=True):
    """A table, a column or some of its values that reach no file of the store."""

    table: str
    column: str | None = None
    reason: str
    #: The column is stored, with NULL in place of the withheld values.
    partly: bool = False


class Notice(Record, frozen=True, kw_only=True):
    """Something in a source that was skipped or replaced."""

    #: A file's path, or ``table`` or ``table.column``.
    place: str
    line: int | None = None
    message: str
    count: int = 1


class Note(Record, frozen=True, kw_only=True):
    """A trap in a source table, shown by ``schema`` and in errors."""

    table: str
    text: str
    #: Columns that people expect in the table but that do not exist, for which this note is the answer.
    guesses: tuple[str, ...] = ()


class Source(Record, frozen=True, kw_only=True):
    name: str
    #: Absolute, on the machine that syncs.
    path: str
    #: Whose history it is, and from where: the ``user_name`` and ``machine`` of its sessions.
    user: str | None = None
    machine: str | None = None
    #: The formats found there, such as ``claude-code`` or ``sqlite``.
    kinds: tuple[str, ...] = ()
    synced_at: int = 0
    #: Why its last sync failed. Its data is then from ``synced_at``.
    error: str | None = None
    selection: Selection = Selection()
    platform: str | None = None
    notes: tuple[Note, ...] = ()
    notices: tuple[Notice, ...] = ()
    withheld: tuple[Withheld, ...] = ()
    #: A :class:`SqliteSchema` as JSON, for a source that has source tables.
    schema: File | None = None
    #: For each large database, by its path: what its pages were like, so that a sync can skip those that still are.
    pages: dict[str, tuple[File, ...]] = {}

    @property
    def page_files(self) -> tuple[File, ...]:
        return tuple(file for files in self.pages.values() for file in files)


class SchemaEntry(Record, frozen=True, kw_only=True):
    """A row of ``sqlite_master``."""

    type: str
    name: str
    tbl_name: str
    rootpage: int | None
    sql: str | None


class SqliteSchema(Record, frozen=True, kw_only=True):
    """A source's own description of itself, which the ``sqlite`` dialect answers from."""

    entries: tuple[SchemaEntry, ...]
    #: Pragmas that describe the whole file, such as ``user_version`` and ``page_count``.
    pragmas: dict[str, int | str] = {}


class Manifest(Record, frozen=True, kw_only=True):
    format: int
    id: str
    created_at: int
    #: The same in all snapshots of one store.
    store_id: str = ""
    tables: tuple[Table, ...] = ()
    sources: tuple[Source, ...] = ()
    #: How far each source has been read. Only a sync opens it.
    ledger: File | None = None
    #: Sessions that later syncs leave out.
    forgotten: tuple[str, ...] = ()
    #: The JSON paths that the user wants in sidecars, each as ``TABLE.COLUMN$.path``.
    extracts: tuple[str, ...] = ()
    #: Two copies of what else they leave out, which no query opens, and how many sessions `forget` has entered there.
    erasures: tuple[File, ...] = ()
    forgotten_by_rule: int = 0
    #: By format: the version of the code that last read its sessions.
    versions: dict[str, str] = {}
    #: The version of the policy by which all that it holds is redacted. Empty if it is not.
    redaction: str = ""
    #: Damaged files that a repair has set aside, each with the least and greatest session id that it may hold.
    set_aside: dict[str, tuple[str, str]] = {}
    #: The name or folder of the model that `sync --embed` has chosen, and its copy, unless that was found damaged.
    embed: str = ""
    model: Model | None = None

    @property
    def model_files(self) -> tuple[File, ...]:
        return (self.model.network, self.model.tokenizer) if self.model else ()

    def table(self, schema: str, name: str) -> Table | None:
        return next((table for table in self.tables if (table.schema, table.name) == (schema, name)), None)

    def source(self, name: str) -> Source | None:
        return next((source for source in self.sources if source.name == name), None)

    def files(self) -> Iterator[File]:
        """Every file that the snapshot needs, apart from the manifest itself."""
        for table in self.tables:
            for segment in table.segments:
                yield segment.file
                yield from segment.index.files if segment.index else ()
                yield from segment.sidecar_files
                yield from segment.vector_files
        yield from self.model_files
        yield from (source.schema for source in self.sources if source.schema)
        yield from (file for source in self.sources for file in source.page_files)
        yield from self.erasures
        if self.ledger:
            yield self.ledger


class _Versioned(msgspec.Struct):
    format: int


def encode_manifest(manifest: Manifest) -> bytes:
    return msgspec.json.encode(manifest)


def sealed(data: bytes) -> bytes:
    """An encoded manifest with its own checksum as the last field, for a published copy, which has no spare."""
    from xxhash import xxh3_128_hexdigest

    return b'%s%s%s"}' % (data[:-1], _SEAL, xxh3_128_hexdigest(data).encode())


def require_inside(manifest: Manifest, place: str) -> None:
    """For a manifest from another machine, whose paths decide what is read and written here."""
    indexes = (segment.index for table in manifest.tables for segment in table.segments if segment.index)
    paths = [*(file.path for file in manifest.files()), *(f"{index.path}/file" for index in indexes)]
    if not (all(map(_SAFE_PATH.fullmatch, paths)) and manifest.id.replace("-", "").isalnum()):
        raise StoreDamagedError(f"the manifest of {place} lists a file outside the store")


def decode_manifest(data: bytes, place: str, hint: str = "Run `agentlake verify --repair`.") -> Manifest:
    """Reads the format first, so that a newer store is refused by name and not as damage."""
    if (at := data.rfind(_SEAL, -64)) >= 0 and sealed(data[:at] + b"}") != data:
        raise StoreDamagedError(f"the manifest {place} does not match its checksum", hint)
    try:
        found = msgspec.json.decode(data, type=_Versioned).format
        if found > FORMAT:
            raise StoreFormatError(
                f"{place} has store format {found}, and this release of agentlake reads up to format {FORMAT}",
                hint="Upgrade agentlake.",
            )
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreDamagedError(f"the manifest {place} is damaged: {error}", hint) from error
