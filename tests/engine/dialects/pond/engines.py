"""agentlake and DataFusion over the same rows."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import agentlake
from agentlake_engine.schema.core import MESSAGES, PARTS, SESSIONS
from tests.engine.dialects.pond import corpus
from tests.engine.dialects.pond.oracle import Oracle, rows_of
from tests.support.stores import source_table, write_store

CASES = Path(__file__).parent / "cases"


def read_cases(pattern, separator="\n"):
    """The cases in some data files, without their comments."""
    texts = [path.read_text(encoding="utf-8") for path in sorted(CASES.glob(pattern))]
    lines = [line for text in texts for line in text.splitlines() if not line.startswith("--")]
    return [case.strip() for case in "\n".join(lines).split(separator) if case.strip()]


@dataclass
class Engines:
    lake: agentlake.Lake
    oracle: Oracle

    @classmethod
    @contextmanager
    def open(cls, folder):
        rows = corpus.transcripts()
        contents = [(table, rows[table.name]) for table in (SESSIONS, MESSAGES, PARTS)]
        contents.append((source_table("extra", "samples", **corpus.SAMPLE_TYPES), corpus.samples()))
        with agentlake.open(write_store(folder, [(table, [rows]) for table, rows in contents])) as lake:
            yield cls(lake, Oracle(contents))

    def run(self, sql, params=()):
        return self.lake.sql(sql, params, dialect="pond")

    def assert_same(self, sql, expected=None, *, names=True):
        expected = self.oracle.run(sql) if expected is None else expected
        result = self.run(sql)
        found = result.arrow()
        arrange = list if "ORDER BY" in sql.rpartition(")")[2] else lambda rows: sorted(rows, key=repr)
        ours, theirs = arrange(rows_of(found)), arrange(rows_of(expected))
        assert ours == theirs, f"{sql}\n{[pair for pair in zip(ours, theirs, strict=False) if pair[0] != pair[1]][:2]}"
        assert not names or list(result.columns) == expected.column_names, sql
