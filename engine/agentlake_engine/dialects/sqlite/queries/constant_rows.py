"""Rows that are known before the query runs: VALUES, and what SQLite's catalog says."""

import json
from collections.abc import Sequence

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.replica.database import Rows
from agentlake_engine.dialects.sqlite.rows import Column, Key, Query
from agentlake_engine.dialects.sqlite.syntax.tree import Values
from agentlake_engine.dialects.sqlite.values import CLASS_OF, TYPES, Value, all_classes, from_parts, widen
from agentlake_engine.sql.text import literal


def values_query(values: Values, context: Context) -> Query:
    rows = [[context.value(cell) for cell in row] for row in values.rows]
    classes = [all_classes(cells) for cells in zip(*rows, strict=True)]
    listed = ", ".join(f"({', '.join(map(widen, row, classes))}, {place})" for place, row in enumerate(rows))
    alias = context.statement.alias()
    columns = [Column(f"column{place + 1}", Value(f"{alias}.col{place}", each)) for place, each in enumerate(classes)]
    order = [Key(f"{alias}.col{len(classes)}")]
    return Query(columns, f"FROM (VALUES {listed}) AS {alias}", order, at_most_one_row=len(rows) == 1)


def rows_query(found: Rows, alias: str) -> Query:
    """Each column travels as JSON in a string, which DuckDB reads far faster than a list of literals."""
    lists = [f"unnest(range({len(found.rows)})) AS place"]
    columns = []
    for place, name in enumerate(found.names):
        cells = [row[place] for row in found.rows]
        parts = {}
        for kind, storage_class in CLASS_OF.items():
            if any(type(cell) is kind for cell in cells):
                field = f"{storage_class[0]}{place}"
                lists.append(f"unnest({_texts([cell if type(cell) is kind else None for cell in cells])}) AS {field}")
                read = f"{alias}.{field}"
                parts[storage_class] = f"unhex({read})" if kind is bytes else f"{read}::{TYPES[storage_class]}"
        columns.append(Column(name, from_parts(parts)))
    return Query(columns, f"FROM (SELECT {', '.join(lists)}) AS {alias}", [Key(f"{alias}.place")])


def _texts(cells: Sequence[object]) -> str:
    texts = [None if cell is None else cell.hex() if isinstance(cell, bytes) else str(cell) for cell in cells]
    return f"""from_json({literal(json.dumps(texts))}, '["VARCHAR"]')"""
