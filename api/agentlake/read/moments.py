"""Reads the times that users give to ``--since`` and ``--until``."""

import re
from datetime import UTC, date, datetime, timedelta

from agentlake_engine.errors import UsageError

Moment = str | date | datetime

_AGO = re.compile(r"([0-9]+) ?([hdw])")
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def parse_moment(moment: Moment, *, end: bool = False) -> datetime:
    """An ISO date or time, in UTC unless it says otherwise, or a span back from now such as ``7d``.

    With ``end`` it is a bound to stay below, so a date alone takes in that whole day.
    """
    text = (moment if isinstance(moment, str) else moment.isoformat()).strip()
    try:
        if ago := _AGO.fullmatch(text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        parsed = datetime.fromisoformat(text)
        if end and len(text) <= len("YYYY-MM-DD"):
            parsed += timedelta(days=1)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a time", hint="Write 2026-06-01, 2026-06-01T14:30+02:00, or a span such as 12h, 7d or 4w."
        ) from None
