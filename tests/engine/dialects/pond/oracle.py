"""pond's engine: real DataFusion, with pond's own functions added in plain Python."""

import json
import math
import re
from contextlib import suppress
from datetime import datetime, timedelta

import datafusion
import pyarrow as pa

from tests.engine.dialects.pond.corpus import as_json

_MISSING = object()
_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "JSON": pa.string(),
    "BIGINT": pa.int64(),
    "INTEGER": pa.int32(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
}


def _walk(document, keys):
    value = json.loads(document)
    for key in keys:
        if isinstance(value, list) and key.isdigit() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key, _MISSING) if isinstance(value, dict) else _MISSING
    return value


def _by_path(convert, missing=None):
    def function(document, path):
        value = _walk(document, re.findall(r"\w+", path))
        return missing if value is _MISSING else convert(value)

    return function


def _by_keys(convert):
    def function(document, *keys):
        value = _walk(document, keys)
        return None if value is _MISSING or value is None else convert(value)

    return function


def _tokens(text):
    return set(re.findall(r"[^\W_]+", text))


_GETTERS = {
    "json_get_string": (_by_keys(lambda value: value if isinstance(value, str) else as_json(value)), pa.string()),
    "json_get_int": (_by_keys(lambda value: int(value) if isinstance(value, int) else None), pa.int64()),
    "json_get_float": (_by_keys(lambda value: float(value) if isinstance(value, int | float) else None), pa.float64()),
    "json_get_bool": (_by_keys(lambda value: value if isinstance(value, bool) else None), pa.bool_()),
}
_OF_TWO = {
    **_GETTERS,
    "json_get": (_by_keys(as_json), pa.string()),
    "json_extract": (_by_path(as_json), pa.string()),
    "json_exists": (_by_path(lambda value: True, missing=False), pa.bool_()),
    "json_array_length": (_by_path(lambda value: len(value) if isinstance(value, list) else 0), pa.int64()),
    "contains_tokens": (lambda text, words: _tokens(words) <= _tokens(text), pa.bool_()),
}
#: A Python function has one number of arguments in DataFusion, so a getter of several keys is called by another name.
_SEVERAL_KEYS = re.compile(r"(json_get_\w+)(\([\w.]+((?:, *'\w+'){2,})\))")


class Oracle:
    def __init__(self, contents):
        """``contents`` pairs each table with its rows."""
        config = datafusion.SessionConfig().with_information_schema(True).with_target_partitions(1)
        self._context = datafusion.SessionContext(config)
        for table, rows in contents:
            schema = pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in table.visible_columns])
            self._context.register_record_batches(table.name, [pa.Table.from_pylist(rows, schema).to_batches()])
        for name, (function, result) in _OF_TWO.items():
            self._register(name, function, 2, result)
        for name, (function, result) in _GETTERS.items():
            for keys in range(2, 7):
                self._register(f"{name}__{keys}", function, keys + 1, result)

    def _register(self, name, function, count, result):
        def on_arrays(*arrays):
            rows = zip(*(array.to_pylist() for array in arrays), strict=True)
            return pa.array([None if None in row else function(*row) for row in rows], result)

        self._context.register_udf(datafusion.udf(on_arrays, [pa.string()] * count, result, "immutable", name))

    def run(self, sql):
        sql = _SEVERAL_KEYS.sub(lambda call: f"{call[1]}__{call[3].count(',')}{call[2]}", sql)
        frame = self._context.sql(sql)
        names = [re.sub(r"__\d\(", "(", name) for name in frame.schema().names]
        # The sides of a UNION may disagree on whether a column is nullable, so the batches' schemas are set aside.
        tables = [pa.Table.from_arrays(batch.columns, names) for batch in frame.collect()]
        return pa.concat_tables(tables) if tables else frame.schema().empty_table().rename_columns(names)

    def attempt(self, sql):
        """None where DataFusion itself fails, as on a division by zero. It has no exception class of its own."""
        with suppress(Exception):
            return self.run(sql)


def rows_of(table):
    """Rows in a form that is equal where both the values and their kinds are."""
    columns = [_in_microseconds(column).to_pylist() for column in table.columns]
    return [tuple(map(_comparable, row)) for row in zip(*columns, strict=True)]


def _in_microseconds(column):
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return column.cast(pa.duration("us"), safe=False) if pa.types.is_duration(column.type) else column


def _comparable(value):
    match value:
        case pa.MonthDayNano():
            span = timedelta(days=value.days, microseconds=value.nanoseconds // 1000)
            return (value.months, span) if value.months else span
        case list():
            return [_comparable(item) for item in value]
        case float():
            # The last digits depend on the order of summation and on the maths library.
            return "float", "nan" if math.isnan(value) else float(f"{value:.11e}")
        case datetime() if value.tzinfo:
            return "instant", value.timestamp()
        case None | str() | timedelta():
            return value
    return type(value).__name__, str(value)
