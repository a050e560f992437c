"""Formats, exports, cancelling and failures."""

import io
import signal
import subprocess
import sys
import time

import polars as pl
import psutil
import pytest

import agentlake
from agentlake_engine.errors import ClusterError, Error, QueryTimeoutError
from tests.support.edges import write_edges
from tests.support.seaweed import free_ports

pytestmark = pytest.mark.scale

ROWS = "SELECT id, id, s, n::HUGEINT AS wide, t::TIMESTAMPTZ AS z, t::TIMESTAMP AS plain FROM lab.edges ORDER BY 1"
ENDLESS = "SELECT max(md5(range::VARCHAR)) FROM range(20000000000)"


@pytest.fixture
def store(tmp_path):
    return write_edges(tmp_path / "store")


@pytest.fixture
def on_cluster(store, sail):
    with agentlake.open(store) as lake:
        yield lambda sql, **options: lake.sql(sql, engine="spark", **{"remote": sail.remote, **options})


def wait_until(pid, *, busy):
    server, deadline = psutil.Process(pid), time.monotonic() + 30
    while (server.cpu_percent(1) > 10) != busy:
        assert time.monotonic() < deadline


def test_a_program_without_a_file_can_ask(store, sail):
    ask = f"agentlake.open({str(store)!r}).sql('SELECT 6 * 7', engine='spark', remote={sail.remote!r}).fetchall()"
    ran = subprocess.run([sys.executable, "-c", f"import agentlake; print({ask})"], capture_output=True, text=True)
    assert ran.stdout == "[(42,)]\n", ran.stderr


def test_every_format_is_the_local_one(store, on_cluster):
    local, found = agentlake.open(store).sql(ROWS), on_cluster(ROWS)
    assert found.arrow() == local.arrow()
    assert list(found) == local.fetchall()
    for format in ("csv", "ndjson"):
        found.export(theirs := io.BytesIO(), format, limit=9)
        local.export(ours := io.BytesIO(), format, limit=9)
        assert theirs.getvalue() == ours.getvalue()


def test_a_page_has_the_true_total(on_cluster):
    page = on_cluster("FROM range(5000) ORDER BY 1 DESC").head(2)
    assert (page.rows, page.total) == ([(4999,), (4998,)], 5000)


def test_the_cluster_writes_a_folder(store, on_cluster, tmp_path):
    assert on_cluster(ROWS).export(f"{tmp_path}/out/") == 16
    assert pl.read_parquet(tmp_path / "out" / "*.parquet").sort("id").equals(agentlake.open(store).sql(ROWS).pl())


def test_an_export_never_touches_what_is_there(on_cluster, tmp_path, s3):
    for target in (f"{tmp_path}/out/", f"s3://{s3.bucket}/exported"):
        assert on_cluster(ROWS).export(target) == 16
        with pytest.raises(Error, match=r"not empty|exists"):
            on_cluster("SELECT 1").export(target)
    assert len(pl.read_parquet(tmp_path / "out" / "*.parquet")) == 16


def test_a_failed_export_leaves_nothing(on_cluster, tmp_path):
    with pytest.raises(Error, match="out of range"):
        on_cluster("SELECT n::TINYINT FROM lab.edges").export(f"{tmp_path}/out/")
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_a_file_that_the_cluster_lacks_is_an_error(store, on_cluster):
    result = on_cluster("SELECT count(*) FROM lab.edges")
    next(store.glob("data/*.parquet")).unlink()
    with pytest.raises(ClusterError):
        result.fetchall()


def test_a_timeout_stops_the_job(on_cluster, sail):
    with pytest.raises(QueryTimeoutError):
        on_cluster(ENDLESS, timeout=4).fetchall()
    wait_until(sail.pid, busy=False)


def test_ctrl_c_stops_the_job(store, sail):
    arguments = ["sql", ENDLESS, "--store", store, "--engine", "spark", "--remote", sail.remote, "--timeout", "60"]
    with subprocess.Popen([sys.executable, "-m", "agentlake", *arguments]) as command:
        wait_until(sail.pid, busy=True)
        command.send_signal(signal.SIGINT)
        assert command.wait(30) == 130
    wait_until(sail.pid, busy=False)


def test_an_unreachable_server_is_named_without_its_token(on_cluster, capfd):
    (port,) = free_ports(1)
    with pytest.raises(ClusterError, match=f"answers at 127.0.0.1:{port}") as caught:
        on_cluster("SELECT 1", remote=f"sc://127.0.0.1:{port}/;token=hunter2").fetchall()
    assert "hunter2" not in "".join([str(caught.value), *capfd.readouterr()])
