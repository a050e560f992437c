"""Estimates what a model response cost, from genai-prices' offline data and the user's own prices.

That library takes a second to load and too long per row, so each model's rates are looked up once, and are kept in
the ledger until the library or the user's file changes.
"""

import tomllib
from datetime import UTC, datetime, time
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from agentlake_engine.errors import UsageError
from agentlake_engine.store.folder import PRICES

if TYPE_CHECKING:
    from genai_prices.types import ConditionalPrice, ModelPrice

DAY = 86_400_000_000
_LIBRARY_KEYS = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")

Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Rates(msgspec.Struct, forbid_unknown_fields=True):
    """US dollars per million tokens. A missing cache rate is the next more general one."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_hour: Dollars | None = None

    def cost(self, uncached: int, read: int, written: int, written_for_an_hour: int, output: int) -> float:
        write_rate = self.input if self.cache_write is None else self.cache_write
        hour = min(written, written_for_an_hour)
        return (
            uncached * self.input
            + read * (self.input if self.cache_read is None else self.cache_read)
            + (written - hour) * write_rate
            + hour * (write_rate if self.cache_write_hour is None else self.cache_write_hour)
            + output * self.output
        ) / 1e6


class Period(msgspec.Struct):
    """Rates that hold from some time on, or in a daily window. Times are microseconds."""

    #: Highest first: the prompt size above which the rates apply to the whole response.
    tiers: list[tuple[int, Rates]]
    since: int | None = None
    window: tuple[int, int] | None = None

    def holds(self, timestamp: int) -> bool:
        if self.window:
            start, end = self.window
            return (timestamp - start) % DAY < (end - start) % DAY
        return self.since is None or timestamp >= self.since


class PriceBook(msgspec.Struct):
    library: str = ""
    overrides: dict[str, Rates] = {}
    #: By provider and model. An unknown model has no period.
    tariffs: dict[tuple[str | None, str], list[Period]] = {}

    def rates(self, provider: str | None, model: str, timestamp: int, prompt_tokens: int) -> Rates | None:
        if (provider, model) not in self.tariffs:
            self.tariffs[provider, model] = self._overridden(model) or _look_up(provider, model)
        if not (periods := self.tariffs[provider, model]):
            return None
        period = next((period for period in reversed(periods) if period.holds(timestamp)), periods[0])
        return next((rates for above, rates in period.tiers if prompt_tokens > above), period.tiers[-1][1])

    def source(self, model: str) -> str:
        return "override" if self._overridden(model) else "list"

    def _overridden(self, model: str) -> list[Period]:
        patterns = (pattern for pattern in self.overrides if fnmatchcase(model.lower(), pattern.lower()))
        chosen = model if model in self.overrides else next(patterns, None)
        return [] if chosen is None else [Period([(0, self.overrides[chosen])])]


def current_book(known: PriceBook, store_root: Path) -> PriceBook:
    """``known`` itself while its prices hold, or else an empty book."""
    spec = find_spec("genai_prices")
    assert spec and spec.origin
    # The data file's size stands for the release, whose metadata is slow to find.
    library = str(Path(spec.origin).with_name("data.py").stat().st_size)
    overrides = read_overrides(store_root)
    same = known.library == library and list(known.overrides.items()) == list(overrides.items())
    return known if same else PriceBook(library, overrides)


def read_overrides(store_root: Path) -> dict[str, Rates]:
    path = store_root / PRICES
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), dict[str, Rates])
    except FileNotFoundError:
        return {}
    except (ValueError, OSError) as error:
        raise UsageError(
            f"cannot use the prices in {path}: {error}",
            hint='Each model is a table such as ["gpt-5.1"], with input and output in dollars per million tokens.',
        ) from error


def _look_up(provider: str | None, model: str) -> list[Period]:
    from genai_prices.data_snapshot import get_snapshot
    from genai_prices.types import ConditionalPrice

    # A gateway is often unknown to the library, while the model behind it is not.
    for provider_id, name in ((provider, model), (None, model), (None, model.rpartition("/")[2])):
        try:
            prices = get_snapshot().find_provider_model(name, None, provider_id, None)[1].prices
        except LookupError:
            continue
        return [_period(each) for each in (prices if isinstance(prices, list) else [ConditionalPrice(prices=prices)])]
    return []


def _period(conditional: "ConditionalPrice") -> Period:
    from genai_prices.types import StartDateConstraint

    constraint, period = conditional.constraint, Period(_tiers(conditional.prices))
    if isinstance(constraint, StartDateConstraint):
        period.since = _microseconds(datetime.combine(constraint.start_date, time()))
    elif constraint:
        start, end = (datetime.combine(datetime(2000, 1, 1), at) for at in (constraint.start_time, constraint.end_time))
        period.window = _microseconds(start), _microseconds(end)
    return period


def _microseconds(moment: datetime) -> int:
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * 1_000_000


def _tiers(price: "ModelPrice") -> list[tuple[int, Rates]]:
    from genai_prices.types import TieredPrices

    prices = [getattr(price, key) for key in _LIBRARY_KEYS]
    starts = {tier.start for each in prices if isinstance(each, TieredPrices) for tier in each.tiers}

    def above(start: int) -> Rates:
        flat = [
            next((tier.price for tier in reversed(each.tiers) if tier.start <= start), each.base)
            if isinstance(each, TieredPrices)
            else each
            for each in prices
        ]
        uncached, output, *cache = (None if each is None else float(each) for each in flat)
        return Rates(uncached or 0.0, output or 0.0, *cache)

    return [(start, above(start)) for start in sorted({0, *starts}, reverse=True)]
