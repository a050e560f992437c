"""The tables of docs/reference/dialects.md say what happens."""

import re

import pytest

from agentlake_engine.errors import UnsupportedError
from tests.engine.dialects.sqlite.oracle import HERE

PAGE = (HERE.parents[3] / "docs/reference/dialects.md").read_text("utf-8")


def examples(heading):
    """The code spans of each row of the table under a heading."""
    section = PAGE.split(f"\n### {heading}\n")[1].split("\n#")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")][2:]
    assert rows
    return [[cell.replace("\\|", "|") for cell in re.findall(r"\| `([^`]+)` (?=\|)", row)] for row in rows]


@pytest.mark.parametrize("cells", examples("SQLite's SQL that is refused"), ids=lambda cells: cells[0][:40])
def test_refusals(awkward, cells):
    refused, *instead = cells
    with pytest.raises(UnsupportedError):
        awkward.actual(refused)
    for sql in instead:
        assert awkward.actual(sql)[1]


@pytest.mark.parametrize("cells", examples("Answers that differ from SQLite"), ids=lambda cells: cells[0][:40])
def test_differences(awkward, cells):
    sql, theirs, ours = cells
    assert theirs != ours
    assert repr(awkward.actual(sql)[1][0][0]) == ours
    if awkward.database.execute("SELECT sqlite_version() LIKE '3.40.%'").fetchone()[0]:
        assert repr(awkward.expected(sql)[1][0][0]) == theirs
