import pytest

from tests.support.team import Team


@pytest.fixture
def store(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def projects(tmp_path):
    """An empty folder for transcripts."""
    (tmp_path / "projects").mkdir()
    return tmp_path / "projects"


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path, str(tmp_path / "team"))
