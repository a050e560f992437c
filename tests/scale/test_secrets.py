import pytest

import agentlake
from tests.support.leaks import exposed, leak, leaky_exchange
from tests.support.transcripts import write_claude

pytestmark = pytest.mark.scale
TOKEN = leak("github-pat")


def test_a_store_in_s3_is_searched_with_its_patterns_and_a_hub_keeps_no_secret_of_it(url, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTLAKE_CACHE_DIR", str(tmp_path / "hub-machine" / "cache"))
    agentlake.sync(write_claude(tmp_path / "projects", "a", leaky_exchange("a", TOKEN.text)), tmp_path / "laptop")
    (tmp_path / "laptop" / "redact.toml").write_text("[patterns]\nverb = 'deploy'")
    agentlake.publish(url, tmp_path / "laptop")
    agentlake.sync(f"team={url}", tmp_path / "hub-machine" / "hub", redact=True)
    assert exposed(tmp_path / "hub-machine", [TOKEN]) == set()
    with agentlake.open(url) as lake:
        assert {row[0] for row in lake.report("secrets").fetchall()} == {"github-pat", "verb"}
