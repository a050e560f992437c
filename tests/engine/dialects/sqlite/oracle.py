"""Runs a statement on SQLite and on a snapshot of the same file, and says how the answers differ."""

import math
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import agentlake

HERE = Path(__file__).parent


def statements(path):
    """Those of a case file, where each ends with a semicolon at the end of a line and comments have their own lines."""
    text = "".join(line for line in path.read_text("utf-8").splitlines(keepends=True) if not line.startswith("--"))
    return [statement.strip() for statement in text.split(";\n") if statement.strip()]


class Oracle:
    def __init__(self, database, lake, source):
        self.database, self.lake, self.source = database, lake, source

    def expected(self, sql, params=()):
        cursor = self.database.execute(sql, params)
        return [column[0] for column in cursor.description], cursor.fetchall()

    def actual(self, sql, params=()):
        result = self.lake.sql(sql, params, dialect="sqlite", source=self.source)
        return list(result.columns), result.fetchall()

    def difference(self, sql, params=()):
        """None if names, rows, types and order agree, or both fail in the same words. Our refusals are raised."""
        try:
            names, rows = self.expected(sql, params)
        except sqlite3.Error as error:
            try:
                return f"SQLite says {error}, and we give {self.actual(sql, params)}"
            except agentlake.Error as ours:
                return None if ours.message == str(error) else f"SQLite says {error}, and we say {ours.message}"
        our_names, our_rows = self.actual(sql, params)
        if names != our_names:
            return f"the columns are {our_names} and not {names}"
        if len(rows) != len(our_rows):
            return f"there are {len(our_rows)} rows and not {len(rows)}"
        for place, (row, ours) in enumerate(zip(rows, our_rows, strict=True)):
            for name, cell, our_cell in zip(names, row, ours, strict=True):
                if not same(cell, our_cell):
                    return f"row {place}, column {name}: {our_cell!r} and not {cell!r} (in {row!r:.200})"
        return None


def same(expected, actual):
    """Sums of reals depend on the order of their terms in the last digits."""
    if type(expected) is not type(actual):
        return False
    return expected == actual or (isinstance(expected, float) and math.isclose(expected, actual, rel_tol=1e-13))


@contextmanager
def oracle_for(path, store):
    agentlake.sync([f"db={path}"], store=store)
    with closing(sqlite3.connect(path)) as database, agentlake.open(store) as lake:
        yield Oracle(database, lake, "db")
