"""Estimates what a model response cost: by the user's own prices, by the list, or else as its agent recorded.

The list takes a second to load and too long per row, so each model's rates are looked up once, and are kept in the
ledger until the list or the user's file changes.
"""

import tomllib
from bisect import bisect_right
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from agentlake_engine.errors import UsageError
from agentlake_engine.store.folder import PRICES
from agentlake_ingest.derive.price_list import DAY, Listing, Prices, Tiers, is_free, is_local, look_up

if TYPE_CHECKING:
    import pyarrow as pa

#: Raise it when the same list gives other rates. The next sync then prices every response again.
RULES_VERSION = 2
_SETTING = ("provider", "model", "speed", "service_tier")
_COUNTS = (
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "hour_tokens", "output_tokens", "reasoning_tokens"),
    *("web_searches", "file_searches"),
)

Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
CostSource = Literal["list", "override", "recorded"]
#: The values of ``_SETTING``.
Setting = tuple[str | None, str, str | None, str | None]


class Rates(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """What ``prices.toml`` states, in US dollars: for a million tokens, and for one search or request."""

    input: Dollars | None = None
    output: Dollars | None = None
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_hour: Dollars | None = None
    reasoning: Dollars | None = None
    web_search: Dollars | None = None
    file_search: Dollars | None = None
    request: Dollars | None = None


class TieredRates(Rates):
    above: dict[Annotated[int, msgspec.Meta(gt=0, lt=1 << 48)], Rates] = {}

    def stated(self, start: int) -> Prices:
        """For a prompt of more than ``start`` tokens."""
        layers = [self, *(self.above[size] for size in sorted(self.above) if size <= start)]
        pairs = ((unit, getattr(layer, unit)) for layer in layers for unit in Rates.__struct_fields__)
        return {unit: price for unit, price in pairs if price is not None}


class Override(TieredRates):
    #: By speed or tier of service.
    variants: dict[str, TieredRates] = {}

    def __post_init__(self) -> None:
        if (self.input is None or self.output is None) and (self.stated(0) or not (self.above or self.variants)):
            raise ValueError("it needs both `input` and `output`, or else only `above` and `variants`")


class Tier(msgspec.Struct, array_like=True):
    start: int
    #: None where the agent's own figure, if it has one, is better than these rates.
    source: CostSource | None
    rates: Prices

    def cost(
        self, uncached: int, read: int, written: int, hour: int, output: int, thought: int, *searches: int
    ) -> float:
        rates, hour = self.rates, min(written, hour)
        sent = uncached * rates["input"] + read * rates["cache_read"]
        cached = (written - hour) * rates["cache_write"] + hour * rates["cache_write_hour"]
        fees = searches[0] * rates["web_search"] + searches[1] * rates["file_search"] + rates["request"]
        return (sent + cached + output * rates["output"] + thought * rates["reasoning"]) / 1e6 + fees


class Tariff(msgspec.Struct):
    """As a :class:`Listing`, with the user's prices laid over it."""

    dates: list[int]
    hours: list[int]
    tiers: list[list[list[Tier]]]


class PriceBook(msgspec.Struct):
    library: str = ""
    overrides: dict[str, Override] = {}
    tariffs: dict[Setting, Tariff] = {}

    def tier(self, setting: Setting, timestamp: int, prompt_tokens: int) -> Tier | None:
        if (tariff := self.tariffs.get(setting)) is None:
            tariff = self.tariffs[setting] = self._tariff(*setting)
        of_day = tariff.tiers[max(bisect_right(tariff.dates, timestamp) - 1, 0)]
        for tier in reversed(of_day[bisect_right(tariff.hours, timestamp % DAY) - 1]):
            if prompt_tokens > tier.start or not tier.start:
                return tier
        return None

    def priced(self, usage: "pa.RecordBatch") -> "pa.RecordBatch":
        """Settled claims, with ``cost_usd`` and ``cost_source``."""
        import pyarrow as pa

        settings = zip(*(usage[name].to_pylist() for name in _SETTING), strict=True)
        counts = zip(*(usage[name].fill_null(0).to_pylist() for name in _COUNTS), strict=True)
        others = (usage["timestamp"].cast(pa.int64()), usage["coverage"], usage["recorded_cost"])
        costs: list[float | None] = []
        sources: list[CostSource | None] = []
        for setting, spent, timestamp, coverage, recorded in zip(
            settings, counts, *(each.to_pylist() for each in others), strict=True
        ):
            prompt = 0 if coverage == "total" else sum(spent[:3])
            tier = self.tier(setting, timestamp, prompt) if setting[1] and any(spent) else None
            if tier and (tier.source or not recorded):
                costs.append(tier.cost(*spent))
                sources.append(tier.source or "list")
            else:
                # Agents record 0 where they have no price.
                costs.append(recorded or None)
                sources.append("recorded" if recorded else None)
        usage = usage.append_column("cost_usd", pa.array(costs, pa.float64()))
        return usage.append_column("cost_source", pa.array(sources, pa.string()))

    def _tariff(self, provider: str | None, model: str, speed: str | None, service_tier: str | None) -> Tariff:
        patterns = (pattern for pattern in self.overrides if fnmatchcase(model.lower(), pattern.lower()))
        own = self.overrides.get(model if model in self.overrides else next(patterns, ""))
        layers = [own, *(own.variants[name] for name in (speed, service_tier) if name in own.variants)] if own else []
        provider, model = (provider or "").lower(), model.lower()
        gratis = is_free(model) or is_local(provider, model)
        listing = None if gratis or (own and own.stated(0)) else look_up(provider, model, speed, service_tier)
        listing = listing or Listing([0], [0], [[[(0, {"input": 0, "output": 0} if gratis else {})]]])
        source: CostSource | None = None if gratis else "list"
        tiers = [[_overlaid(listed, source, layers) for listed in of_day] for of_day in listing.tiers]
        return Tariff(listing.dates, listing.hours, tiers)


def _overlaid(listed: Tiers, source: CostSource | None, layers: list[TieredRates]) -> list[Tier]:
    """A rate that is not stated is the next more general one."""
    tiers = []
    for start in sorted({*dict(listed), *(size for layer in layers for size in layer.above)}):
        base = next(prices for size, prices in reversed(listed) if size <= start)
        stated = {unit: price for layer in layers for unit, price in layer.stated(start).items()}
        if "output" in stated and base.get("reasoning") == base.get("output"):
            stated.setdefault("reasoning", stated["output"])
        if (rates := base | stated).keys() >= {"input", "output"}:
            written = rates.get("cache_write", rates["input"])
            general = {"cache_read": rates["input"], "cache_write": written, "cache_write_hour": written}
            rates = dict.fromkeys(Rates.__struct_fields__, 0.0) | general | rates
            tiers.append(Tier(start, "override" if stated else source, rates))
    return tiers


def current_book(known: PriceBook, store_root: Path) -> PriceBook:
    """``known`` itself while its prices hold, or else an empty book."""
    spec = find_spec("genai_prices")
    assert spec and spec.origin
    # The data file's size stands for the release, whose metadata is slow to find.
    library = f"{RULES_VERSION} {Path(spec.origin).with_name('data.py').stat().st_size}"
    overrides = read_overrides(store_root)
    same = known.library == library and list(known.overrides.items()) == list(overrides.items())
    return known if same else PriceBook(library, overrides)


def read_overrides(store_root: Path) -> dict[str, Override]:
    path = store_root / PRICES
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), dict[str, Override], str_keys=True)
    except FileNotFoundError:
        return {}
    except (ValueError, OSError) as error:
        raise UsageError(
            f"cannot use the prices in {path}: {error}",
            hint='Each model is a table such as ["gpt-5.1"], with input and output in dollars per million tokens.',
        ) from error
