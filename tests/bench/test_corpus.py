import pytest

import agentlake
from bench.corpus.activity import PLANTED_SESSIONS
from bench.corpus.describe import describe
from bench.corpus.transcripts import write_transcripts
from bench.queries import QUERIES

SIZE = 10_000_000

# The generator's workers are forked, and the test process has threads.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write_transcripts(folder, SIZE)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.jsonl")}


def test_the_same_size_gives_the_same_bytes(corpus, tmp_path):
    write_transcripts(tmp_path, SIZE)
    assert contents(tmp_path) == contents(corpus)


def test_the_text_compresses_as_real_text_does(corpus):
    described = describe(corpus)
    assert 4.5 < described["zstd ratio, files"] < 7
    assert described["distinct words in 4 MB of text"] > 1.5 * described["distinct words in 1 MB of text"]


def test_every_record_loads_and_each_rare_query_finds_what_was_planted(corpus, tmp_path):
    report = agentlake.sync(corpus, tmp_path / "store")
    assert not report.sources[0].notices
    rare = [query for query in QUERIES if query.goal in ("rare word", "rare substring")]
    with agentlake.open(tmp_path / "store") as lake:
        assert {len(lake.sql(query.duckdb).fetchall()) for query in rare} == {PLANTED_SESSIONS}
