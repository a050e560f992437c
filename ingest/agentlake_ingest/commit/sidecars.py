"""Gives a segment its sidecar: its narrow columns again, and beside them what queries often take from the wide ones."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from msgspec.structs import replace

from agentlake_engine.schema import extracts
from agentlake_engine.schema.core import RAW_RECORD
from agentlake_engine.schema.extracts import Extract, Keys, document_of, is_split, path_of
from agentlake_engine.sql.text import literal
from agentlake_engine.store.folder import DATA, Store
from agentlake_engine.store.manifest import CORE, ROW, Column, Segment, Sidecar, Table
from agentlake_ingest.commit.frequent import Choice, choose, sample_paths
from agentlake_ingest.commit.scratch_sql import FLUSHING
from agentlake_ingest.commit.segments import write_narrow

#: A column is copied if its values are this short, in memory and in the file.
_NARROW_BYTES, _NARROW_STORED_BYTES = 128, 32
#: The values of a document's paths may take this share of what it takes itself, and a little in any case.
_ROOM, _LEAST_ROOM_BYTES = 0.08, 32
#: With a larger share of text that is not plain JSON, a column's paths are not kept.
_MOST_REST = 0.2
_SAMPLE_ROWS = (128, 1024)
_BATCH_ROWS = 4096
_TIME = r"^[1-9]\d{3}-\d\d-\d\d([T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?Z?)?$"
#: DuckDB reads a trailing comma, NaN and Infinity, and SQLite does not. The tests before the last only save time.
_STRICT = r"""CASE WHEN NOT json_valid(doc) THEN false
    WHEN regexp_matches(doc, ',\s*[\]}]') OR CASE
        WHEN contains(doc, 'NaN') OR contains(doc, 'Inf') OR contains(doc, 'nan') OR contains(doc, 'inf')
        THEN regexp_matches(doc, '(?i)(?:^|[\[,:])\s*-?(?:nan|inf)') END
    THEN NOT regexp_matches(regexp_replace(doc, '"(?:[^"\\]|\\.)*"', '0', 'g'), '(?i),\s*[\]}]|nan|inf')
    WHEN doc IS NOT NULL THEN true END"""
_TYPES, _KINDS = pa.array(extracts.KIND_OF_TYPE), list(extracts.KIND_OF_TYPE.values())
_STRING_CODE = _KINDS.index(extracts.STRING)
_INTEGER_CODES = pa.array([code for code, kind in enumerate(_KINDS) if kind == extracts.INTEGER], pa.int8())


def add_sidecar(store: Store, table: Table, segment: Segment, named: Sequence[str] = ()) -> Segment:
    """``named`` are paths, each as ``COLUMN$.path``, to keep whatever the sample says."""
    columns = [column for column in table.stored_columns if _is_read(table, column)]
    with pq.ParquetFile(store.locate(segment.file), pre_buffer=False) as file, _database().cursor() as cursor:
        # In pieces, since a column that is read at once grows by doubling.
        names = [*(column.name for column in columns), ROW]
        rows = pa.Table.from_batches(file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False))
        builder = _Builder(table, rows, _stored_bytes(file.metadata), cursor)
        for column in columns:
            if column.type in ("VARCHAR", "JSON"):
                builder.add_text(column, [*map(extracts.split_path, named)])
    sidecar = Sidecar(version=extracts.VERSION, named=tuple(named))
    if table.indexed or any(not name.startswith("length") for name in builder.kinds):
        relative = f"{DATA}/{Path(segment.file.path).stem}-{secrets.token_hex(4)}.sidecar"
        write_narrow(store, relative, pa.table(builder.columns), copies=rows.column_names)
        sidecar = replace(
            sidecar,
            file=store.describe(relative),
            columns=tuple(name for name in rows.column_names if name in builder.columns),
            extracts=builder.kinds,
            rests=tuple(builder.rests),
        )
    return replace(segment, sidecar=sidecar)


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Starting one takes longer than a small segment does."""
    return duckdb.connect(
        config={"threads": 1, "autoinstall_known_extensions": False, "temp_directory": "", **FLUSHING}
    )


def _is_read(table: Table, column: Column) -> bool:
    """The sync's own columns are left out."""
    return column.name != ROW and (
        table.schema != CORE or column in table.nameable_columns or column.name == RAW_RECORD
    )


def _stored_bytes(metadata: pq.FileMetaData) -> dict[str, int]:
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    return {
        name: sum(group.column(place).total_compressed_size for group in groups)
        for place, name in enumerate(metadata.schema.names)
    }


@dataclass
class _Path:
    """What is kept of one path, batch by batch, so that long values are never all in memory."""

    #: Its values, and not only their lengths.
    whole: bool
    values: list[pa.Array] = field(default_factory=list)
    quoted: list[pa.Array] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)

    def add(self, texts: pa.Array, codes: pa.Array) -> None:
        kinds = {_KINDS[code] for code in pc.unique(codes).drop_null().to_pylist()}
        if extracts.INTEGER in kinds:
            digits = pc.max(pc.filter(pc.binary_length(texts), pc.is_in(codes, _INTEGER_CODES))).as_py()
            kinds |= {extracts.REAL} if digits > extracts.MOST_DIGITS else set()
        if not self.whole and pc.any(pc.match_substring(texts, "\0")).as_py():
            kinds.add(extracts.HAS_NUL)
        self.kinds |= kinds
        self.values.append(texts if self.whole else pc.utf8_length(texts).cast(pa.int64()))
        self.quoted.append(pc.equal(codes, _STRING_CODE))


class _Builder:
    def __init__(self, table: Table, rows: pa.Table, stored: dict[str, int], cursor: duckdb.DuckDBPyConnection) -> None:
        self._table, self._rows, self._stored, self._cursor = table, rows, stored, cursor
        json = {column.name for column in table.columns if column.type == "JSON"}
        self.columns = {name: rows[name] for name in rows.column_names if name not in json and self._is_narrow(name)}
        self.kinds: dict[str, str] = {}
        self.rests: list[str] = []

    def add_text(self, column: Column, named: Sequence[tuple[str, Keys]]) -> None:
        name, table = column.name, self._table
        is_raw = (table.schema, name) == (CORE, RAW_RECORD)
        if name not in self.columns and not is_raw and not is_split(table, column):
            self._add_length(Extract("length", name), self._rows[name], extracts.STRING)
        owner = next(each for each in table.columns if each.name == "options") if is_raw else column
        wanted = [keys for each, keys in named if each == owner.name and document_of(table, owner, keys) == name]
        if (table.schema == CORE and column.type != "JSON" and not wanted) or (is_raw and self._has_inline_record()):
            return
        sample, prefix = self._sample(name), extracts.RAW_PATH if is_raw else ()
        if sample and column.type == "VARCHAR" and sample[0][:4].isdigit():
            self._add_time(name)
        seen = {(*prefix, *keys): found for keys, found in sample_paths(sample).items()}
        seen = {keys: found for keys, found in seen.items() if document_of(table, owner, keys) == name}
        values = len(self._rows) - self._rows[name].null_count
        choice = choose(seen, len(sample) * max(_ROOM * self._stored[name] / max(values, 1), _LEAST_ROOM_BYTES))
        choice.values += [keys for keys in wanted if keys not in choice.values and keys != prefix]
        if choice.values or choice.lengths:
            self._add_paths(name, choice, prefix, is_json=column.type == "JSON")

    def _has_inline_record(self) -> bool:
        """Whether a row without a raw record of its own may have one in its ``options``."""
        inline = f"{RAW_RECORD} IS NULL AND (contains(options, '{RAW_RECORD}') OR contains(options, '\\u00'))"
        return bool(pc.any(self._select(inline, self._rows.select(["options", RAW_RECORD]))[0]).as_py())

    def _is_narrow(self, name: str) -> bool:
        column = self._rows[name]
        short = column.nbytes - 4 * len(column) <= _NARROW_BYTES * (len(column) - column.null_count) + len(column) * 5
        return bool(short and self._stored[name] <= _NARROW_STORED_BYTES * len(column) + 4096)

    def _sample(self, name: str) -> list[str]:
        """Evenly spread over the rows that have a value, since a segment is sorted."""
        column = self._rows[name]
        present = pc.indices_nonzero(pc.is_valid(column))
        count = min(len(present), max(_SAMPLE_ROWS[0], min(len(present) // 16, _SAMPLE_ROWS[1])))
        return [column[present[len(present) * number // count].as_py()].as_py() for number in range(count)]

    def _add(self, extract: Extract, values: pa.ChunkedArray, kinds: str = "") -> None:
        if extract.column not in self.columns:
            self.columns[extract.column], self.kinds[extract.name] = values, kinds

    def _select(self, listed: str, rows: pa.Table) -> pa.Table:
        return self._cursor.from_arrow(rows).select(listed).to_arrow_table()

    def _add_length(self, extract: Extract, texts: pa.ChunkedArray, kinds: str) -> None:
        lengths, nuls = self._select("length(t), contains(t, chr(0))", pa.table({"t": texts})).columns
        self._add(extract, lengths, kinds + extracts.HAS_NUL * bool(pc.any(nuls).as_py()))

    def _add_time(self, name: str) -> None:
        time = f"CASE WHEN regexp_matches(t, {literal(_TIME)}) THEN TRY_CAST(t AS TIMESTAMP) END"
        (times,) = self._select(time, pa.table({"t": self._rows[name]})).columns
        if times.null_count == self._rows[name].null_count:
            self._add(Extract("time", name), times)

    def _add_paths(self, name: str, choice: Choice, prefix: Keys, *, is_json: bool) -> None:
        """``prefix`` leads from the column that a query names to this one."""
        documents = self._rows.select([name]).rename_columns(["doc"])
        if not is_json:
            (valid,) = self._select(_STRICT, documents).columns
            rest = pc.if_else(valid, None, documents["doc"])
            if (pc.sum(pc.binary_length(rest)).as_py() or 0) > _MOST_REST * documents.nbytes:
                return
            self._add(Extract("valid", name), pc.if_else(valid, valid, None))
            if rest.null_count < len(rest):
                self.columns[Extract("rest", name).column] = rest
                self.rests.append(name)
                documents = pa.table({"doc": pc.if_else(valid, documents["doc"], None)})
        paths = {keys: _Path(whole=keys in choice.values) for keys in (*choice.values, *choice.lengths)}
        try:
            self._extract(documents, {str(path_of(keys[len(prefix) :])): path for keys, path in paths.items()})
        except (OSError, pa.ArrowException, duckdb.InvalidInputException) as error:
            # A sync writes no such JSON column. A query of one reads its text, and gets this error.
            if "Malformed JSON" in str(error):
                return
            raise
        for keys, path in paths.items():
            extract = Extract("value" if path.whole else "length", name, str(path_of(keys)))
            kinds = "".join(sorted(path.kinds))
            if path.whole and extract.column not in self.columns and extracts.needs_quoted_column(kinds):
                self.columns[extract.quoted_column] = pa.chunked_array(path.quoted)
            self._add(extract, pa.chunked_array(path.values), kinds)

    def _extract(self, documents: pa.Table, paths: dict[str, _Path]) -> None:
        """One call reads all the paths of a row."""
        listed = f"[{', '.join(map(literal, paths))}]"
        found = self._cursor.from_arrow(documents).select(
            f"json_extract_string(doc, {listed}), json_type(doc, {listed})"
        )
        for batch in found.to_arrow_reader(_BATCH_ROWS):
            texts, codes = batch[0].flatten(), pc.index_in(batch[1].flatten(), _TYPES).cast(pa.int8())
            lengths = pc.list_value_length(batch[0])
            first = pc.subtract(pc.cumulative_sum(lengths, skip_nulls=True), lengths)
            for place, path in enumerate(paths.values()):
                places = pc.add(first, place)
                path.add(texts.take(places), codes.take(places))
