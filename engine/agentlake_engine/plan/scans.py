"""The SQL that reads a table's Parquet files."""

from bisect import bisect_left
from dataclasses import dataclass, field

from agentlake_engine.plan.sidecars import Extracts, read_files, read_with_sidecars, serving
from agentlake_engine.schema.extracts import whole_text
from agentlake_engine.sql.text import folded_name, identifier, number_list
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CORE, ROW, Column, Manifest, Segment, Sidecar, Table

#: A longer list of row ids is quicker to parse as a string, and to test as a join.
_MAX_LISTED_ROWS = 100
#: So few rows of each file are fetched sooner from the small pages of the segment's own.
_FEW_ROWS_PER_FILE = 16
_ROW_COLUMN = Column(name=ROW, type="BIGINT")
#: For a query that names none. As a lookup in no table, it is NULL and is read from nowhere.
_NO_COLUMN = Column(name="#none", type="BIGINT", lookup="#none")


@dataclass
class Scan:
    """One read of a table. The planner narrows it to what the query can be shown to need."""

    table: Table
    segments: list[Segment]
    #: The ids of the only rows to read, in ascending order.
    rows: list[int] | None = None
    #: With ``rows``: a ``_score`` for each.
    scores: list[float] | None = None
    #: In place of ``rows`` and their scores, where they are too many to write out: a frame with both.
    hits: str = ""
    best_first: bool = False
    #: The folded names that the query uses, if it can use no other column.
    named: set[str] | None = None
    #: The hidden columns that the query names, each under the name that it has there.
    added: dict[str, Column] = field(default_factory=dict)
    #: Scans of the tables that hold its lookup columns, by their names.
    lookups: dict[str, "Scan"] = field(default_factory=dict)
    #: Cheaper expressions for JSON columns, which serve this query as well as the real ones.
    substitutes: dict[str, str] = field(default_factory=dict)
    #: What the query takes from sidecars, in place of reading a text.
    extracts: Extracts | None = None
    #: The sidecars that are read in place of their segments' files, by the segments' ``first_row``.
    sidecars: dict[int, Sidecar] = field(default_factory=dict)
    #: The positions, among the conjuncts of its WHERE, of those that ``rows`` are known to meet.
    answered: tuple[int, ...] = ()
    #: A query that gives ``rows`` without reading a file, with the columns that are named and any ``#score``.
    held: str = ""
    #: Its rows are read in one pass, although the query keeps only the first few in some order.
    at_once: bool = False
    #: What EXPLAIN says about the index.
    remark: str = "scanned"
    #: What a reader of the rows should know.
    warning: str = ""

    def keep_rows(self, rows: list[int]) -> None:
        self.rows = sorted(rows)
        self.segments = [
            segment
            for segment in self.segments
            if bisect_left(self.rows, segment.first_row) < bisect_left(self.rows, segment.first_row + segment.rows)
        ]

    def describe(self) -> str:
        files = "no file is read" if self.held else f"{len(self.segments)} of {len(self.table.segments)} files"
        kept = f", with {', '.join(each.name for each in self.extracts.wanted)}" if self.extracts else ""
        sidecars = f"; reads {len(self.sidecars)} of them from sidecars{kept}" if self.sidecars else ""
        return f"{self.table.qualified_name}: {self.remark} ({files}){sidecars}"

    def columns(self, *, with_hidden: bool = False) -> dict[str, Column]:
        """What the query reads, by the names that it uses."""
        with_hidden = with_hidden and self.table.schema != CORE
        columns = (*self.table.columns, _ROW_COLUMN) if with_hidden else self.table.visible_columns
        if self.named is not None:
            columns = tuple([column for column in columns if folded_name(column.name) in self.named] or [_NO_COLUMN])
        return {column.name: column for column in columns} | self.added

    def stored_names(self, *, with_hidden: bool = False) -> list[str]:
        """The columns that it needs of its files."""
        own = [column.name for column in self.columns(with_hidden=with_hidden).values() if not column.lookup]
        return [*dict.fromkeys([*own, *(key for other in self.lookups.values() for key in other.table.key), ROW])]

    def choose_sidecars(self, *, with_hidden: bool) -> None:
        many = self.rows is None or len(self.rows) > _FEW_ROWS_PER_FILE * len(self.segments)
        if (many or self.extracts) and not self.held:
            names = self.stored_names(with_hidden=with_hidden)
            found = ((segment.first_row, serving(segment, names, self.extracts)) for segment in self.segments)
            self.sidecars = {first_row: sidecar for first_row, sidecar in found if sidecar}

    def join_lookups(self, manifest: Manifest) -> None:
        self.lookups = {}
        for column in self.columns().values():
            if column.lookup and (other := manifest.table(CORE, column.lookup)):
                self.lookups.setdefault(other.name, Scan(other, list(other.segments)))

    def looked_up(self, other: Table) -> list[str]:
        """The columns to read of a lookup's table."""
        return sorted({*other.key, *(column.name for column in self.columns().values() if column.lookup == other.name)})

    def sql(self, store: Store, *, with_hidden: bool = False) -> str:
        """With hidden columns, a source table also keeps its stored order, which they are needed to reproduce."""
        with_hidden = with_hidden and self.table.schema != CORE
        columns = self.columns(with_hidden=with_hidden).items()
        scored = self.scores is not None
        if not self.segments:
            nulls = [f"NULL::{column.type} AS {identifier(name)}" for name, column in columns]
            nulls += self.extracts.unread() if self.extracts else []
            return f"SELECT {', '.join([*nulls, *['NULL::FLOAT AS _score'] * scored])} LIMIT 0"
        listed = [f"{self._expression(column)} AS {identifier(name)}" for name, column in columns]
        listed += self.extracts.names() if self.extracts else []
        listed += ['"#score" AS _score'] * scored
        query = f"SELECT {', '.join(listed)} {self._joined_rows(store, with_hidden=with_hidden)}"
        if self.best_first:
            return f'{query} ORDER BY "#score" DESC'
        if with_hidden and self.rows is not None and not scored:
            places = " ".join(
                f"WHEN {identifier(ROW)} - {segment.first_row} BETWEEN 0 AND {segment.rows - 1} THEN {n}"
                for n, segment in enumerate(self.segments)
            )
            return f"{query} ORDER BY CASE {places} END, {identifier(ROW)}"
        return f"{query} OFFSET 0" if self.at_once else query

    def stored_rows(self, store: Store) -> str:
        """A FROM clause for the rows as they are stored."""
        return f"FROM {read_files(store, (segment.file for segment in self.segments))}{self._row_filter()}"

    def _joined_rows(self, store: Store, *, with_hidden: bool) -> str:
        if self.held:
            return f"FROM ({self.held})"
        joins = ""
        for name, other in self.lookups.items():
            if other.segments:
                listed = (f"{identifier(each)} AS {identifier(name + each)}" for each in self.looked_up(other.table))
                matches = " AND ".join(f"{identifier(key)} = {identifier(name + key)}" for key in other.table.key)
                joins += f" LEFT JOIN (SELECT {', '.join(listed)} {other.stored_rows(store)}) ON {matches}"
        names = self.stored_names(with_hidden=with_hidden)
        rows = read_with_sidecars(store, self.table, self.segments, self.sidecars, names, self.extracts)
        return f"FROM (FROM {rows}{self._row_filter()}){joins}" if joins else f"FROM {rows}{self._row_filter()}"

    def _expression(self, column: Column) -> str:
        if column.lookup:
            stored = column.lookup in self.lookups and self.lookups[column.lookup].segments
            value = f"{identifier(column.lookup + column.name) if stored else 'NULL'}::{column.type}"
            return f"coalesce({value}, false)" if column.type == "BOOLEAN" else value
        if column.name in self.substitutes:
            return self.substitutes[column.name]
        if column.type != "JSON":
            return identifier(column.name)
        return f"({whole_text(self.table, column)})::JSON"

    def _row_filter(self) -> str:
        if self.rows is None:
            return f' JOIN {identifier(self.hits)} ON "#hit" = {identifier(ROW)}' if self.hits else ""
        ids = f"unnest({number_list(self.rows, 'BIGINT')})"
        few = len(self.rows) <= _MAX_LISTED_ROWS
        condition = f" WHERE {identifier(ROW)} IN ({', '.join(map(str, self.rows)) if few else f'SELECT {ids}'})"
        if self.scores is None:
            return condition
        hits = f'SELECT {ids} AS "#hit", unnest({number_list(self.scores, "FLOAT")}) AS "#score"'
        return f' JOIN ({hits}) ON "#hit" = {identifier(ROW)}{condition if few else ""}'
