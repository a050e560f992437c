import random
from datetime import UTC, datetime, timedelta

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

import agentlake
from agentlake_ingest.derive.price_list import is_local
from agentlake_ingest.derive.prices import PriceBook, current_book
from tests.support.syncing import column, manifest_of
from tests.support.transcripts import claude_assistant, codex_id, codex_tokens, codex_turn, write_claude, write_codex

COSTS = "SELECT cost_usd FROM token_usage ORDER BY timestamp"
NOW = datetime(2026, 11, 2, 12, tzinfo=UTC)
CONTEXTS = {"speed", "service_tier", "processing"}


def cost_of(provider, model, speed=None, tier=None, moment=NOW, uncached=100_000, book=None):
    found = (book or PriceBook()).tier((provider, model, speed, tier), int(moment.timestamp() * 1e6), uncached)
    return found and (pytest.approx(found.cost(uncached, 0, 0, 0, 10_000, 0, 0, 0)), found.source)


def library_models():
    """A third of those at the providers that agents use most, and some of the rest."""
    for provider in get_snapshot().providers:
        usual = provider.id in ("anthropic", "openai", "google", "deepseek", "perplexity")
        for model in provider.models[:: 3 if usual else 60]:
            if provider.find_model(model.id) is model and not is_local(provider.id, model.id.lower()):
                yield provider, model


def test_rates_agree_with_the_library():
    book, compared, chosen = PriceBook(), 0, random.Random(1)
    for provider, model in library_models():
        contexts = [variant.when for variant in model.price_variants or () if variant.when.keys() & CONTEXTS]
        for context in [{}, *contexts]:
            for uncached in (1_000, 197_000, 197_001, 900_000):
                moment = NOW - timedelta(hours=chosen.choice([chosen.randrange(1000), chosen.randrange(20_000)]))
                usage = genai_prices.Usage(
                    input_tokens=uncached + 3000,
                    cache_read_tokens=2000,
                    cache_write_tokens=1000,
                    cache_write_1h_tokens=400,
                    output_tokens=700,
                    output_reasoning_tokens=200,
                    web_searches=3,
                    storage_searches=2,
                )
                expected = model.calc_price(usage, provider, genai_request_timestamp=moment, price_context=context)
                tier = context.get("service_tier") or context.get("processing")
                setting = (provider.id, model.id, context.get("speed"), tier)
                found = book.tier(setting, int(moment.timestamp() * 1e6), uncached + 3000)
                cost = found.cost(uncached, 2000, 1000, 400, 500, 200, 3, 2)
                assert cost == pytest.approx(float(expected.total_price)), setting
                compared += bool(context)
    assert compared > 100


@pytest.mark.parametrize(
    ("setting", "same_as"),
    [
        (
            ("anthropic", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
            ("aws", "anthropic.claude-sonnet-4-5-20250929-v1:0"),
        ),
        (("anthropic", "claude-sonnet-4-5@20250929"), ("google", "claude-sonnet-4-5")),
        (("a-gateway", "anthropic/claude-sonnet-4.5"), ("anthropic", "claude-sonnet-4-5")),
        (("zai-coding-plan", "glm-5.2"), ("zai", "glm-5.2")),
        (("openai", "gpt-5.4-fast"), ("openai", "gpt-5.4", None, "priority")),
        (("anthropic", "claude-opus-4-8-fast"), ("anthropic", "claude-opus-4-8", "fast")),
    ],
)
def test_a_model_is_found_under_the_names_that_agents_give_it(setting, same_as):
    cost, source = cost_of(*same_as)
    assert cost_of(*setting) == (cost.expected, source) and cost.expected > 0


@pytest.mark.parametrize(
    ("provider", "model", "free"),
    [
        ("opencode", "kimi-k2.5-free", True),
        ("kilo", "x-ai/grok-4:free", True),
        ("ollama", "deepseek-r1", True),
        ("LMStudio", "gpt-5.4", True),
        ("anthropic", "deepseek-r1:8b", True),
        (None, "ollama_chat/deepseek-r1", True),
        ("ollama", "deepseek-r1:671b-cloud", False),
        ("ollama-cloud", "deepseek-r1:671b", False),
    ],
)
def test_free_and_local_models_cost_nothing(provider, model, free):
    assert (cost_of(provider, model) == (0, None)) == free


def test_overrides_state_tiers_and_variants(tmp_path):
    (tmp_path / "prices.toml").write_text("""
        [mine]
        input = 1
        output = 10
        request = 0.5
        above.200000 = { input = 2 }
        variants.fast = { output = 30, above.200000 = { input = 4 } }

        ["claude-opus-4-8".above.200000]
        input = 10
    """)
    book = current_book(PriceBook(), tmp_path)
    for speed, uncached, cost in [
        (None, 200_000, 0.8),
        (None, 300_000, 1.2),
        ("fast", 200_000, 1.0),
        ("fast", 300_000, 2.0),
    ]:
        assert cost_of(None, "mine", speed, uncached=uncached, book=book) == (cost, "override")
    assert cost_of(None, "claude-opus-4-8", book=book) == (0.75, "list")
    assert cost_of(None, "claude-opus-4-8", uncached=300_000, book=book) == (3.25, "override")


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
        ('["mine-*"]\ninput = 1\noutput = 2\nabove.999999.input = 2', 6.0),
        ("", None),
    ]:
        (store / "prices.toml").write_text(prices)
        assert agentlake.sync(store=store).changed
        assert column(store, COSTS) == [cost]
    assert not agentlake.sync(store=store).changed
    assert manifest_of(store).table("core", "messages") == messages


@pytest.mark.parametrize(
    ("prices", "cause"),
    [
        ("[m", "line|end of document"),
        ("[m]\ninput = 1", "output"),
        ("[m]\ninput = 1\noutput = -1", ">= 0"),
        ("[m.above.big]\ninput = 1", "int"),
        ("[m.variants.fast]\nimput = 1", "imput"),
    ],
)
def test_bad_overrides_are_named(store, projects, prices, cause):
    write_claude(projects, "s", [claude_assistant("a", "x")])
    store.mkdir()
    (store / "prices.toml").write_text(prices)
    with pytest.raises(agentlake.Error, match=f"prices.toml: .*({cause})"):
        agentlake.sync(projects, store)
