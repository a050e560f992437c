"""pandas is installed only beside Spark's client, so these run with its tests."""

import pytest

import agentlake
from tests.support.stores import write_store

pytestmark = pytest.mark.scale


def test_a_frame_keeps_long_numbers_beside_nulls(tmp_path):
    with agentlake.open(write_store(tmp_path, [])) as lake:
        frame = lake.sql("FROM (VALUES (9007199254740993, true, 'a'), (NULL, NULL, NULL)) t(n, b, s)").df()
    assert (frame["n"][0], str(frame["b"].dtype), frame.isna().sum().tolist()) == (
        9007199254740993,
        "boolean",
        [1, 1, 1],
    )


def test_a_frame_joins_with_its_index_and_its_missing_values(tmp_path):
    import pandas as pd

    roster = pd.DataFrame({"who": ["ada", "bo"], "rate": [1.5, float("nan")], "team": pd.Categorical(["x", None])})
    with agentlake.open(write_store(tmp_path, [])) as lake:
        for dialect in ("duckdb", "pond", "sqlite"):
            result = lake.sql(
                "SELECT who, rate, team FROM r ORDER BY 1", dialect=dialect, tables={"r": roster.set_index("who")}
            )
            assert result.fetchall() == [("ada", 1.5, "x"), ("bo", None, None)]
