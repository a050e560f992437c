import pytest

from tests.support.publishing import write_history


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    return write_history(tmp_path_factory.mktemp("history"))


@pytest.fixture
def url(tmp_path):
    return str(tmp_path / "published")
