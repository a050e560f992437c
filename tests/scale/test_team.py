"""A hub that reads an S3 prefix."""

import pytest

import agentlake
from agentlake_engine.errors import SourceError, UsageError
from agentlake_ingest import watch
from tests.ingest.pipeline.team.test_hub import UNLABELLED, TestAnyPlace  # noqa: F401
from tests.ingest.test_watch import watching
from tests.support.seaweed import free_ports
from tests.support.syncing import exchange
from tests.support.team import Team

pytestmark = [pytest.mark.scale, pytest.mark.usefixtures("cache")]


@pytest.fixture
def team(tmp_path, url):
    return Team(tmp_path, url)


def test_a_server_that_is_down_costs_no_history(team, monkeypatch):
    team.laptop("ann", a=exchange("a"))
    team.sync()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(SourceError, match="unreachable"):
        team.sync()
    assert team.sessions() == ["a"]


def test_a_bad_prefix_is_refused_and_not_remembered(team):
    with pytest.raises(SourceError, match="nothing has been published"):
        team.sync()
    with pytest.raises(UsageError) as caught:
        agentlake.sync("s3://key:hush@lake/x", team.hub)
    assert "hush" not in str(caught.value)
    assert not (team.hub / "CURRENT").exists()


def test_forgetting_empties_the_cache_and_the_source_can_be_removed_by_its_url(team, cache):
    team.laptop("ann", a=exchange("a"), b=exchange("b"))
    team.sync()
    assert list(cache.rglob("*.parquet"))
    agentlake.forget("a", team.hub)
    assert not list(cache.rglob("*.parquet"))
    assert agentlake.remove(team.url, team.hub).sessions == 1


def test_a_watcher_sees_a_new_machine(team, monkeypatch):
    monkeypatch.setattr(watch, "REMOTE_SECONDS", 0.5)
    team.laptop("ann", a=exchange("a"))
    with watching(team.url, team.hub) as reports:
        assert next(reports).rows["sessions"] == 1
        team.laptop("bob", b=exchange("b"))
        assert any(report.rows["sessions"] == 2 for report in reports)
