from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

import agentlake
from agentlake_ingest.derive.prices import PriceBook
from tests.support.syncing import column, manifest_of
from tests.support.transcripts import claude_assistant, codex_id, codex_tokens, codex_turn, write_claude, write_codex

COSTS = "SELECT cost_usd FROM token_usage ORDER BY timestamp"


@pytest.mark.parametrize("moment", [datetime(2025, 1, 5, 3, tzinfo=UTC), datetime(2026, 9, 1, 18, tzinfo=UTC)])
@pytest.mark.parametrize("uncached", [1_000, 197_000, 197_001, 900_000])
def test_rates_agree_with_the_library(moment, uncached):
    usage = genai_prices.Usage(
        input_tokens=uncached + 3000,
        cache_read_tokens=2000,
        cache_write_tokens=1000,
        cache_write_1h_tokens=400,
        output_tokens=700,
    )
    book, compared = PriceBook(), 0
    for provider in get_snapshot().providers:
        for model in provider.models if provider.id in ("anthropic", "openai", "google", "deepseek") else ():
            if provider.find_model(model.id) is model:
                expected = genai_prices.calc_price(
                    usage, model.id, provider_id=provider.id, genai_request_timestamp=moment
                )
                rates = book.rates(provider.id, model.id, int(moment.timestamp() * 1e6), uncached + 3000)
                assert rates.cost(uncached, 2000, 1000, 400, 700) == pytest.approx(float(expected.total_price)), (
                    model.id
                )
                compared += 1
    assert compared > 50


def test_one_hour_cache_writes_reasoning_and_unknown_models(store, projects):
    hour = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100_000}
    hour["cache_creation"] = {"ephemeral_1h_input_tokens": 100_000}
    write_claude(projects, "s", [claude_assistant("a", "x", tokens=hour), claude_assistant("b", "x", 1, model="mine")])
    reasoned = {"input_tokens": 0, "output_tokens": 1_000_000, "reasoning_output_tokens": 600_000}
    write_codex(projects, codex_id(1), [*codex_turn(codex_id(2)), codex_tokens(reasoned, reasoned, 2)])
    agentlake.sync(projects, store)
    assert column(store, COSTS) == [pytest.approx(0.6), None, pytest.approx(10.0)]


def test_a_changed_override_reprices_at_the_next_sync(store, projects):
    write_claude(projects, "s", [claude_assistant("a", "x", model="mine-2.1", tokens=(1_000_000, 2_000_000))])
    agentlake.sync(projects, store)
    messages = manifest_of(store).table("core", "messages")
    for prices, cost in [
        ('["MINE-*"]\ninput = 1\noutput = 2', 5.0),
        ('["mine-*"]\ninput = 1\noutput = 2\n["mine-2.1"]\ninput = 0\noutput = 0', 0.0),
        ("", None),
    ]:
        (store / "prices.toml").write_text(prices)
        assert agentlake.sync(store=store).changed
        assert column(store, COSTS) == [cost]
    assert not agentlake.sync(store=store).changed
    assert manifest_of(store).table("core", "messages") == messages


@pytest.mark.parametrize(
    ("prices", "cause"),
    [("[m", "line|end of document"), ("[m]\ninput = 1", "output"), ("[m]\ninput = 1\noutput = -1", ">= 0")],
)
def test_bad_overrides_are_named(store, projects, prices, cause):
    write_claude(projects, "s", [claude_assistant("a", "x")])
    store.mkdir()
    (store / "prices.toml").write_text(prices)
    with pytest.raises(agentlake.Error, match=f"prices.toml: .*({cause})"):
        agentlake.sync(projects, store)
