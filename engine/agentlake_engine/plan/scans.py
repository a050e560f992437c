"""The SQL that reads a table's Parquet files."""

import glob
from bisect import bisect_left
from dataclasses import dataclass, field

from agentlake_engine.schema.core import RAW_RECORD, RAW_RECORD_MARKER
from agentlake_engine.sql.text import folded_name, identifier, literal, number_list
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CORE, ROW, Column, Manifest, Segment, Table

#: A longer list of row ids is quicker to parse as a string, and to test as a join.
_MAX_LISTED_ROWS = 100

WHOLE_OPTIONS = (
    f"CASE WHEN {RAW_RECORD} IS NULL THEN options"
    f" ELSE replace(options, {literal(RAW_RECORD_MARKER)}, '\"{RAW_RECORD}\":' || {RAW_RECORD}) END"
)


@dataclass
class Scan:
    """One read of a table. The planner narrows it to what the query can be shown to need."""

    table: Table
    segments: list[Segment]
    #: The ids of the only rows to read, in ascending order.
    rows: list[int] | None = None
    #: With ``rows``: a ``_score`` for each.
    scores: list[float] | None = None
    best_first: bool = False
    #: The folded names that the query uses, if it can use no other column.
    named: set[str] | None = None
    #: The hidden columns that the query names, each under the name that it has there.
    added: dict[str, Column] = field(default_factory=dict)
    #: Scans of the tables that hold its lookup columns, by their names.
    lookups: dict[str, "Scan"] = field(default_factory=dict)
    #: Cheaper expressions for JSON columns, which serve this query as well as the real ones.
    substitutes: dict[str, str] = field(default_factory=dict)
    #: The positions, among the conjuncts of its WHERE, of those that ``rows`` are known to meet.
    answered: tuple[int, ...] = ()
    #: A query that gives ``rows`` without reading a file, with the columns that are named and any ``#score``.
    held: str = ""
    #: What EXPLAIN says about the index.
    remark: str = "scanned"

    def keep_rows(self, rows: list[int]) -> None:
        self.rows = sorted(rows)
        self.segments = [
            segment
            for segment in self.segments
            if bisect_left(self.rows, segment.first_row) < bisect_left(self.rows, segment.first_row + segment.rows)
        ]

    def describe(self) -> str:
        files = f"{len(self.segments)} of {len(self.table.segments)} files"
        return f"{self.table.qualified_name}: {self.remark} ({'no file is read' if self.held else files})"

    def columns(self, *, with_hidden: bool = False) -> dict[str, Column]:
        """What the query reads, by the names that it uses."""
        columns = (*self.table.columns, Column(name=ROW, type="BIGINT")) if with_hidden else self.table.visible_columns
        if self.named is not None:
            unnamed = [column for column in columns if not column.lookup][:1]
            columns = tuple([column for column in columns if folded_name(column.name) in self.named] or unnamed)
        return {column.name: column for column in columns} | self.added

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
            return f"SELECT {', '.join([*nulls, *['NULL::FLOAT AS _score'] * scored])} LIMIT 0"
        listed = [f"{self._expression(column)} AS {identifier(name)}" for name, column in columns]
        listed += ['"#score" AS _score'] * scored
        query = f"SELECT {', '.join(listed)} {self._joined_rows(store)}"
        if self.best_first:
            return f'{query} ORDER BY "#score" DESC'
        if with_hidden and self.rows is not None and not scored:
            places = " ".join(
                f"WHEN {identifier(ROW)} - {segment.first_row} BETWEEN 0 AND {segment.rows - 1} THEN {n}"
                for n, segment in enumerate(self.segments)
            )
            return f"{query} ORDER BY CASE {places} END, {identifier(ROW)}"
        return query

    def stored_rows(self, store: Store) -> str:
        """A FROM clause for the rows as they are stored."""
        # read_parquet takes patterns, and would make columns of folders named like key=value.
        paths = ", ".join(literal(glob.escape(store.scan_path(segment.file))) for segment in self.segments)
        return f"FROM read_parquet([{paths}], hive_partitioning = false){self._row_filter()}"

    def _joined_rows(self, store: Store) -> str:
        if self.held:
            return f"FROM ({self.held})"
        joins = ""
        for name, other in self.lookups.items():
            if other.segments:
                listed = (f"{identifier(each)} AS {identifier(name + each)}" for each in self.looked_up(other.table))
                matches = " AND ".join(f"{identifier(key)} = {identifier(name + key)}" for key in other.table.key)
                joins += f" LEFT JOIN (SELECT {', '.join(listed)} {other.stored_rows(store)}) ON {matches}"
        return f"FROM ({self.stored_rows(store)}){joins}" if joins else self.stored_rows(store)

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
            return ""
        ids = f"unnest({number_list(self.rows, 'BIGINT')})"
        few = len(self.rows) <= _MAX_LISTED_ROWS
        condition = f" WHERE {identifier(ROW)} IN ({', '.join(map(str, self.rows)) if few else f'SELECT {ids}'})"
        if self.scores is None:
            return condition
        hits = f'SELECT {ids} AS "#hit", unnest({number_list(self.scores, "FLOAT")}) AS "#score"'
        return f' JOIN ({hits}) ON "#hit" = {identifier(ROW)}{condition if few else ""}'


def is_split(table: Table, column: Column) -> bool:
    """Whether the column is an ``options`` whose raw record is stored beside it."""
    return table.schema == CORE and column.name == "options"


def whole_text(table: Table, column: Column) -> str:
    return WHOLE_OPTIONS if is_split(table, column) else identifier(column.name)
