import pytest

from tests.support.seaweed import running_s3


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """A server with one bucket. Its variables are set for the rest of the session."""
    with running_s3(tmp_path_factory.mktemp("seaweedfs")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server
