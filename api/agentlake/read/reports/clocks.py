"""A row's local time, in SQL. DuckDB's ``timezone`` takes ten times as long as all the rest of a report.

So the offsets of the last few years are written out, and only other times go through that function.
"""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise

from agentlake.read.filters import constant

_YEARS = 3
_DAY_SECONDS = 86_400


def local_time(zone: str) -> str:
    """The column ``timestamp`` as a clock in the zone shows it."""
    return _shifted(0) if zone == "UTC" else _by_offsets(zone, datetime.now(UTC).year + 1)


@cache
def _by_offsets(zone: str, end_year: int) -> str:
    import pytz

    rules = pytz.timezone(zone)

    def offset(second: int) -> int:
        return int(datetime.fromtimestamp(second, rules).utcoffset().total_seconds())  # type: ignore[union-attr]

    def since(second: int) -> str:
        return f"\n    WHEN timestamp >= {constant(datetime.fromtimestamp(second, UTC))} THEN"

    start, end = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (end_year - _YEARS, end_year))
    changes = [
        day + bisect_left(range(day, following), True, key=lambda second: offset(second) == offset(following))
        for day, following in pairwise(range(start, end + 1, _DAY_SECONDS))
        if offset(day) != offset(following)
    ]
    by_rule = f"timezone({constant(zone)}, timestamp)"
    known = "".join(f"{since(second)} {_shifted(offset(second))}" for second in reversed([start, *changes]))
    return f"CASE{since(end)} {by_rule}{known}\n    ELSE {by_rule}\nEND"


def _shifted(seconds: int) -> str:
    return f"make_timestamp(epoch_us(timestamp){f' {seconds * 10**6:+}' * bool(seconds)})"
