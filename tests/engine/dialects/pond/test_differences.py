"""The differences that the manual lists are real, on both engines."""

import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[4] / "docs/reference/dialects.md").read_text("utf-8").split("# The pond dialect\n")[1]
ROWS = re.findall(r"^\| `(SELECT .*?)` \| `(.*?)` \| `(.*?)` \|", PAGE, re.MULTILINE)


def test_every_row_is_checked():
    assert len(ROWS) == PAGE.count("| `SELECT") > 0


@pytest.mark.parametrize(("sql", "in_pond", "here"), ROWS)
def test_a_listed_difference_holds(engines, sql, in_pond, here):
    tables = engines.oracle.run(sql), engines.run(sql).arrow()
    assert [str(table[0][0].as_py()) for table in tables] == [in_pond, here]
    assert in_pond != here
