"""Mirrors one database without the rest of a sync, and reads the result back as SQLite's values."""

from collections import Counter

from msgspec.structs import replace

from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import CLASS_CODES, ROWID, Selection, Source, class_column
from agentlake_ingest.commit.segments import read_segment
from agentlake_ingest.mirror import Follower, mirror_database, open_live
from tests.support.databases import run_script

_CLASSES = {code: name for name, code in CLASS_CODES.items()}
_PARSERS = {"integer": int, "real": float, "text": str, "blob": bytes.fromhex}


def exactly(rows):
    """Tells 1 from 1.0, and 0.0 from -0.0."""
    return [repr(row) for row in rows]


class Mirror:
    def __init__(self, path, store):
        self.path, self.store = path, Store(store)
        self.source, self.tables = Source(name="app", path=str(path)), {}
        self.followed = ()

    def sync(self, script="", *, leave_out=(), forgotten=(), **selection):
        if script:
            run_script(self.path, script)
        self.progress = Counter()
        with open_live(self.path, self.path.parent / "scratch") as database:
            follower = Follower(database, self.store, self.followed, repr(selection))
            self.source, tables = mirror_database(
                database,
                self.store,
                replace(self.source, selection=Selection(**selection)),
                list(self.tables.values()),
                leave_out=leave_out,
                forgotten=forgotten,
                progress=lambda table, rows: self.progress.update({table: rows}),
                follower=follower,
            )
            self.followed = follower.save()
        self.tables = {table.name: table for table in tables}
        return self

    def names(self, table):
        return [column.name for column in self.tables[table].visible_columns]

    def types(self, table):
        return [column.type for column in self.tables[table].visible_columns]

    def files(self, table):
        return [segment.file.path for segment in self.tables[table].segments]

    def rows(self, name, *, rowid=False):
        table, rows = self.tables[name], []
        for segment in table.segments:
            stored = read_segment(self.store, table, segment).to_pydict()
            rows += zip(*(_values(stored, column) for column in [ROWID] * rowid + self.names(name)), strict=True)
        return rows

    def holds(self, text):
        """Whether the text is in any value that was stored."""
        return any(text in repr(self.rows(name)) for name in self.tables)

    @property
    def notices(self):
        return {notice.place: notice.message for notice in self.source.notices}

    @property
    def withheld(self):
        return {".".join(filter(None, (each.table, each.column))): each.reason for each in self.source.withheld}


def _values(stored, column):
    if class_column(column) not in stored:
        return stored[column]
    pairs = zip(stored[column], stored[class_column(column)], strict=True)
    return [None if code is None else _PARSERS[_CLASSES[code]](value) for value, code in pairs]
