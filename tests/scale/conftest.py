import secrets

import pytest

from tests.support.publishing import write_history
from tests.support.sail import running_sail
from tests.support.seaweed import running_s3


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A server with one bucket. Its variables are set for the rest of the session."""
    with running_s3(tmp_path_factory.mktemp("seaweedfs")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    return write_history(tmp_path_factory.mktemp("history"))


@pytest.fixture
def url(s3):
    """A prefix that nothing has been published to."""
    return f"s3://{s3.bucket}/{secrets.token_hex(4)}/our lake"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTLAKE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def sail(s3, tmp_path_factory):
    """A cluster that has the S3 server's credentials."""
    with running_sail(tmp_path_factory.mktemp("sail")) as server:
        yield server
