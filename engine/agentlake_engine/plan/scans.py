"""The SQL that reads a table's Parquet files."""

import glob
from bisect import bisect_left
from dataclasses import dataclass, field

from agentlake_engine.schema.core import RAW_RECORD, RAW_RECORD_MARKER
from agentlake_engine.sql.text import folded_name, identifier, literal, number_list
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CORE, ROW, Column, Segment, Table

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
    #: Cheaper expressions for JSON columns, which serve this query as well as the real ones.
    substitutes: dict[str, str] = field(default_factory=dict)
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
        return f"{self.table.qualified_name}: {self.remark} ({files})"

    def sql(self, store: Store, *, with_hidden: bool = False) -> str:
        """With hidden columns, a source table also keeps its stored order, which they are needed to reproduce."""
        with_hidden = with_hidden and self.table.schema != CORE
        columns = (*self.table.columns, Column(name=ROW, type="BIGINT")) if with_hidden else self.table.visible_columns
        if self.named is not None:
            columns = tuple(column for column in columns if folded_name(column.name) in self.named) or columns[:1]
        scored = self.scores is not None
        if not self.segments:
            nulls = [f"NULL::{column.type} AS {identifier(column.name)}" for column in columns]
            return f"SELECT {', '.join([*nulls, *['NULL::FLOAT AS _score'] * scored])} LIMIT 0"
        listed = [f"{self._expression(column)} AS {identifier(column.name)}" for column in columns]
        listed += ['"#score" AS _score'] * scored
        query = f"SELECT {', '.join(listed)} {self.stored_rows(store)}"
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

    def _expression(self, column: Column) -> str:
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
