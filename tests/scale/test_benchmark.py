"""The benchmark's queries and corpus on S3, on Spark and through a hub."""

import pytest

import agentlake
from bench.corpus.swarm import write_swarm
from bench.corpus.transcripts import write_laptops, write_transcripts
from bench.parts.queries import difference
from bench.queries import QUERIES
from bench.remote import answer
from tests.ingest.pipeline.team.test_hub import UNLABELLED
from tests.scale.test_spark_answers import assert_same
from tests.support.seaweed import transfers
from tests.support.syncing import contents, exchange, manifest_of, value
from tests.support.team import Team

pytestmark = [
    pytest.mark.scale,
    # The corpus' generator forks, and the test process has threads.
    pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning"),
]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, s3):
    """One store, opened locally and from S3."""
    folder, url = tmp_path_factory.mktemp("corpus"), f"s3://{s3.bucket}/benchmark"
    write_transcripts(folder / "transcripts", 5_000_000)
    write_swarm(folder / "swarm.db", 2000)
    agentlake.sync([folder / "transcripts", f"swarm={folder / 'swarm.db'}"], folder / "store")
    agentlake.publish(url, store=folder / "store")
    with agentlake.open(folder / "store") as local, agentlake.open(url) as published:
        yield local, published


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.name)
def test_a_query_gives_the_same_rows_from_s3(corpus, query):
    local, published = corpus
    assert difference(answer(published, query), answer(local, query)) is None


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.name)
def test_a_query_gives_the_same_rows_on_spark(corpus, sail, query):
    local, published = corpus
    found = published.sql(query.duckdb, engine="spark", remote=sail.remote)
    assert_same(local.sql(query.duckdb), found, sorted if query.ranked else list)


@pytest.mark.parametrize("table", ["session_stats", "turns", "session_events", "file_edits", "git_events"])
def test_a_table_of_activity_has_the_same_rows_on_spark(corpus, sail, table):
    local, published = corpus
    sql = f"FROM {table} ORDER BY ALL"
    assert_same(local.sql(sql), published.sql(sql, engine="spark", remote=sail.remote))


@pytest.mark.parametrize("report", ["failures", "cost", "activity", "sessions"])
def test_a_report_gives_the_same_rows_on_spark(corpus, sail, report):
    local, _ = corpus
    sql = local.report_sql(report)
    # Costs are added in another order, so a sum that lies on a tie may round to the next millionth.
    assert_same(local.sql(sql), local.sql(sql, engine="spark", remote=sail.remote), within=1.1e-6)


def test_forty_laptops_give_what_one_sync_of_their_transcripts_gives(url, cache, tmp_path):
    team = Team(tmp_path, url)
    for folder in write_laptops(tmp_path / "transcripts", 20_000_000, 40):
        laptop = team.laptop(folder.name)
        agentlake.sync(folder, laptop.store, user=laptop.user)
        laptop.publish()
    team.sync()
    agentlake.sync(tmp_path / "transcripts", tmp_path / "whole")
    assert contents(team.hub, UNLABELLED) == contents(tmp_path / "whole", UNLABELLED)
    assert value(team.hub, "SELECT count(DISTINCT user_name) FROM sessions") == 40
    with transfers() as idle:
        assert not team.sync().changed
    laptop.write("88888888-new", exchange("new"))
    copied = laptop.push().copied_bytes
    with transfers() as busy:
        assert team.sync().sessions_changed == 1
    assert len(idle) <= 3 * 40 + 1
    assert (
        sum(busy) - sum(idle)
        < copied + (laptop.store / f"manifests/{manifest_of(laptop.store).id}.json").stat().st_size * 2
    )
