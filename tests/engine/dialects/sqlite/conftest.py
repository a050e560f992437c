from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.engine.dialects.sqlite.oracle import oracle_for
from tests.support.databases import platform_database, run_script, swarm_database


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    script = (Path(__file__).parent / "awkward.sql").read_text("utf-8")
    with oracle_for(run_script(folder / "awkward.db", script), folder / "store") as oracle:
        yield oracle


@pytest.fixture(scope="session")
def swarm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swarm")
    with oracle_for(swarm_database(folder / "swarm.db", datetime.now(UTC)), folder / "store") as oracle:
        yield oracle


@pytest.fixture(scope="session")
def platform(tmp_path_factory):
    folder = tmp_path_factory.mktemp("platform")
    with oracle_for(platform_database(folder / "platform.db", datetime.now(UTC)), folder / "store") as oracle:
        yield oracle
