"""Finds a model in genai-prices' offline data, and has that library work out what each unit of usage costs."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

DAY = 86_400_000_000
#: Each unit, as the library's counts: its input includes the cache, and its output the reasoning.
_UNITS = {
    "input": ("input_tokens",),
    "cache_read": ("input_tokens", "cache_read_tokens"),
    "cache_write": ("input_tokens", "cache_write_tokens"),
    "cache_write_hour": ("input_tokens", "cache_write_tokens", "cache_write_1h_tokens"),
    "output": ("output_tokens",),
    "reasoning": ("output_tokens", "output_reasoning_tokens"),
    "web_search": ("web_searches",),
    "file_search": ("storage_searches",),
}
#: These are priced one by one, and tokens by the million.
_FEES = ("web_search", "file_search", "request")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_LOCAL_SERVER = re.compile(
    r"(?:ollama(?!.*cloud)|lm[-_ ]?studio|llama[-_.]?(?:cpp|file|swap|server)|mlx|vllm|local|(?:oss|jan)$)"
)
#: Ollama's way to name a model, as in ``qwen3:30b-a3b``.
_TAGGED = re.compile(r".*:(?:latest$|\d+(?:[.x]\d+)?b\b)")
_FREE = re.compile(r"[-:/]free$")
_CLOUD_IDS = (("aws", re.compile(r"arn:aws|(?:[a-z-]+\.){1,2}[a-z]")), ("google", re.compile(r"claude-.*@")))

#: US dollars, by unit.
Prices = dict[str, float]
#: The prices for a prompt of more than so many tokens, from 0 upwards.
Tiers = list[tuple[int, Prices]]


class Listing(msgspec.Struct):
    """Times are microseconds, in UTC."""

    #: The dates, and the times of each day, at which the prices change. Both begin with 0.
    dates: list[int]
    hours: list[int]
    #: By date, and then by time of day.
    tiers: list[list[Tiers]]


def is_local(provider: str, model: str) -> bool:
    """Whether it ran on the user's own machine. Ollama also relays to its paid models, whose names say so."""
    if model.endswith("cloud"):
        return False
    servers = (provider, model.partition("/")[0] if "/" in model else "")
    return any(map(_LOCAL_SERVER.match, servers)) or (bool(_TAGGED.match(model)) and "cloud" not in provider)


def is_free(model: str) -> bool:
    """The list may take such a model for the paid one whose name it has."""
    return bool(_FREE.search(model))


def look_up(provider: str, model: str, speed: str | None, service_tier: str | None) -> Listing | None:
    found = _find(provider, model)
    if model.endswith("-fast") and not (found and "fast" in found[1].id):
        # opencode offers a model's fast mode as a model of its own.
        found, speed, service_tier = _find(provider, model.removesuffix("-fast")), "fast", "fast"
    if found is None:
        return None
    context = {"speed": speed, "service_tier": service_tier, "processing": service_tier}
    return _listing(*found, {name: value for name, value in context.items() if value})


def _find(provider: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    for provider_id, name in _candidates(provider, model):
        try:
            return get_snapshot().find_provider_model(name, None, provider_id or None, None)
        except LookupError:
            continue
    return None


def _candidates(provider: str, model: str) -> Iterator[tuple[str, str]]:
    """A gateway is often unknown to the library, while the model behind it is not."""
    yield from ((cloud, model) for cloud, form in _CLOUD_IDS if form.match(model))
    yield provider, model
    # As in "togetherai", "fireworks-ai" and "zai-coding-plan".
    yield provider.partition("-")[0], model
    yield provider.removesuffix("ai"), model
    yield "", model
    maker, _, rest = model.partition("/")
    yield maker, rest
    yield "", model.rpartition("/")[2]


def _listing(provider: "Provider", model: "ModelInfo", context: dict[str, str]) -> Listing:
    from genai_prices.types import StartDateConstraint, Usage

    dates, hours = {0}, {0}
    variants = [each for each in model.price_variants or () if each.when.items() <= context.items()]
    for each in (*(model.prices if isinstance(model.prices, list) else ()), *variants):
        if isinstance(each.constraint, StartDateConstraint):
            dates.add(_microseconds(each.constraint.start_date, time()))
        elif each.constraint:
            edges = (each.constraint.start_time, each.constraint.end_time)
            hours.update(_microseconds(date(2000, 1, 1), edge) % DAY for edge in edges)
    price_at = partial(model.calc_price, Usage(), provider, price_context=context)

    def tiers_at(moment: int) -> Tiers:
        return _tiers(price_at(genai_request_timestamp=_EPOCH + timedelta(microseconds=moment)).model_price)

    return Listing(
        sorted(dates), sorted(hours), [[tiers_at(day + at) for at in sorted(hours)] for day in sorted(dates)]
    )


def _microseconds(day: date, at: time) -> int:
    return int(datetime.combine(day, at, at.tzinfo or UTC).timestamp()) * 1_000_000


def _tiers(price: "ModelPrice") -> Tiers:
    from genai_prices.types import TieredPrices

    starts = {tier.start for each in vars(price).values() if isinstance(each, TieredPrices) for tier in each.tiers}
    return [(start, _prices(price, start + 1)) for start in sorted({0, *starts})]


def _prices(price: "ModelPrice", prompt: int) -> Prices:
    """Within a tier the library's sum is linear, so a unit's price is what one more of it adds."""
    from genai_prices.types import Usage

    def cost(*more: str) -> Decimal:
        counts = {name: int(name in more) for names in _UNITS.values() for name in names}
        counts["input_tokens"] += prompt
        return price.calc_price(Usage(**counts))["total_price"]

    base = cost()
    added = {unit: cost(*names) - base for unit, names in _UNITS.items()}
    added["request"] = base - added["input"] * prompt
    return {unit: float(value if unit in _FEES else value * 1_000_000) for unit, value in added.items()}
