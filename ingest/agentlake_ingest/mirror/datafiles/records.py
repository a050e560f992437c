"""Reads the files whose values have types of their own: NDJSON and Parquet. What is nested becomes JSON."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import IO, Any

from agentlake_engine.limits import Limits
from agentlake_engine.schema.declaring import JSON, TEXT
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.mirror.datafiles.cells import ISO_TIMES, Survey
from agentlake_ingest.mirror.datafiles.sheet import BOOLEAN, DATE, LOCAL_TIME, MOMENT, Sheet, Text, UnclearError

_BATCH_ROWS = 4096
_WHOLE = tuple(f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint"))
#: By DuckDB's name for a type: the type that is stored, and the expression for its values. Any other becomes text.
_PARQUET_FORMS: dict[str, tuple[str | None, str]] = {
    **dict.fromkeys(_WHOLE, ("BIGINT", "{}")),
    **dict.fromkeys(("list", "array", "struct", "map"), (JSON, "to_json({})::VARCHAR")),
    **dict.fromkeys(("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"), (LOCAL_TIME, "epoch_us({})")),
    "timestamp with time zone": (MOMENT, "epoch_us({})"),
    "date": (DATE, "{} - DATE '1970-01-01'"),
    "boolean": (BOOLEAN, "{}"),
    "blob": ("BLOB", "{}"),
    "double": ("DOUBLE", "{}"),
    # By way of its digits, so that 0.1 stays 0.1.
    "float": ("DOUBLE", "{}::VARCHAR::DOUBLE"),
    "ubigint": (None, "{}"),
    "decimal": (None, "{}"),
}


def read_ndjson(file: IO[bytes], limits: Limits, notices: list[Notice]) -> Sheet:
    text = Text(file, limits, notices)
    kinds: dict[str, set[type]] = defaultdict(set)
    times: dict[str, Survey] = defaultdict(lambda: Survey(ISO_TIMES))
    faults: dict[str, list[int]] = defaultdict(list)
    for line, record in _objects(text, limits, faults):
        for name, value in record.items():
            kinds[name].add(type(value))
            if type(value) is str:
                times[name].add(value, line)
    if not kinds:
        first = min(((lines[0], cause) for cause, lines in faults.items()), default=None)
        cause = f"line {first[0]} {first[1]}" if first else "it has no fields"
        raise UnclearError(cause, "NDJSON has one JSON object on each line.")
    notices += (Notice(place="", line=at[0], message=f"skipped: it {why}", count=len(at)) for why, at in faults.items())
    forms = {name: _form(found - {type(None)}, name, times[name], notices) for name, found in kinds.items()}
    rows = (
        [None if (value := record.get(name)) is None else read(value) for name, (_, read) in forms.items()]
        for _, record in _objects(text, limits, defaultdict(list))
    )
    return Sheet([(name, kind) for name, (kind, _) in forms.items()], rows)


def _objects(text: Text, limits: Limits, faults: dict[str, list[int]]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Python's own parser keeps the digits of a long id."""
    for at, line in enumerate(text, 1):
        try:
            if line.strip():
                record = json.loads(line, parse_constant=lambda word: None if word == "NaN" else float(word))
                if "\\u" in line:
                    json.dumps(record, ensure_ascii=False).encode()
                if type(record) is not dict:
                    faults["is not a JSON object"].append(at)
                elif line.count("[") + line.count("{") > limits.max_json_depth < _depth(record):
                    raise RecursionError
                else:
                    yield at, record
        except RecursionError:
            faults[f"is nested more than {limits.max_json_depth} deep"].append(at)
        except ValueError:
            faults["is not valid JSON"].append(at)


def _depth(value: object) -> int:
    if isinstance(value, dict | list):
        return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)
    return 0


def _form(kinds: set[type], name: str, times: Survey, notices: list[Notice]) -> tuple[str | None, Callable[..., Any]]:
    if kinds == {str}:
        return times.form(name, notices)
    if kinds == {bool}:
        return BOOLEAN, bool
    if kinds & {bool, dict, list}:
        return JSON, lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return None, _exact


def _exact(value: object) -> object:
    """A number that SQLite cannot hold is kept as its digits."""
    if isinstance(value, Decimal):
        if value.as_tuple().exponent:
            return float(value) if Decimal(repr(float(value))) == value else f"{value:f}"
        value = int(value)
    return str(value) if isinstance(value, int) and not -(1 << 63) <= value < 1 << 63 else value


def read_parquet(file: IO[bytes]) -> Sheet:
    import duckdb
    import pyarrow as pa
    import pyarrow.parquet as pq

    faults = (pa.ArrowException, duckdb.Error, OSError)
    settings: Any = {"threads": 1, "enable_external_access": False}
    try:
        parquet = pq.ParquetFile(file, page_checksum_verification=True)
        names, places = parquet.schema_arrow.names, [f"c{at}" for at in range(len(parquet.schema_arrow))]
        with duckdb.connect(config=settings) as database:
            types = database.from_arrow(parquet.schema_arrow.empty_table().rename_columns(places)).types
    except faults as error:
        raise UnclearError(f"it is not a whole Parquet file: {error}") from None
    forms = [_PARQUET_FORMS.get(kind.id, (TEXT, "{}::VARCHAR")) for kind in types]
    select = ", ".join(expression.format(place) for (_, expression), place in zip(forms, places, strict=True))

    def rows() -> Iterator[list[object]]:
        try:
            with duckdb.connect(config=settings) as database:
                database.execute("SET TimeZone = 'UTC'")
                for batch in parquet.iter_batches(_BATCH_ROWS, use_threads=False):
                    found = database.from_arrow(batch.rename_columns(places)).select(select).fetchall()
                    yield from (list(map(_exact, row)) for row in found)
        except faults as error:
            raise UnclearError(f"its rows cannot be decoded: {error}") from None

    return Sheet([(name, kind) for name, (kind, _) in zip(names, forms, strict=True)], rows())
