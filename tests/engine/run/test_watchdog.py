from concurrent.futures import ThreadPoolExecutor

import pytest

from agentlake_engine.errors import QueryTimeoutError

ENDLESS = "SELECT count(*) FROM range(1e15::BIGINT)"


def test_each_statement_has_its_own_deadline(lake):
    def times_out(seconds):
        with pytest.raises(QueryTimeoutError, match=f"the {seconds}s limit"):
            lake.sql(ENDLESS, timeout=seconds).fetchall()

    patient = iter(lake.sql("FROM range(100000)", timeout=1e9))
    assert next(patient) == (0,)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(times_out, (0.4, 0.05, 0.2, 0.1)))
    assert sum(1 for _ in patient) == 99_999
