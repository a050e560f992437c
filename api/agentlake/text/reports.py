"""Lays out a report so that it reads well and fits its terminal."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pytz

from agentlake.read.sessions import ELLIPSIS
from agentlake.terminal import one_line
from agentlake.text.tables import GAP, numeric_positions, render_table, summary_of, width_of, wrapped

if TYPE_CHECKING:
    from agentlake_engine.run.result import Result

#: A column of text is squeezed to the first before a minor column is left out, and to the second before any other.
_LEGIBLE, _NARROWEST = 36, 20
#: These stay that narrow until all the other text is whole.
_IDS = ("session_id", "example_session", "message_id", "example_message", "root_session_id")
#: Values of these differ at their end, so they lose their middle.
_TOLD_BY_END = (*_IDS, "project", "subject", "source_agent", "repo")


def render_report(result: "Result", limit: int, *, width: int, minor: Sequence[str] = (), zone: str = "UTC") -> str:
    """What does not fit is left out by name: first the ``minor`` columns, and then those on the right."""
    page = result.head(limit)
    names, numbers = list(page.columns), numeric_positions(page.types)
    cells = {name: [_readable(name, row[n], zone) for row in page.rows] for n, name in enumerate(names)}
    widest = {name: max(map(width_of, column), default=0) for name, column in cells.items()}
    texts = [name for name, kind in zip(names, page.types, strict=True) if kind == "VARCHAR"]
    headers = {name: [name] for name in names}

    prose = max((widest[name] for name in texts if name not in _IDS), default=0)

    def widths(cap: int) -> list[int]:
        rooms = {name: max(cap - prose, min(cap, _NARROWEST)) if name in _IDS else cap for name in texts}
        return [max(min(widest[name], rooms.get(name, width)), *map(len, headers[name])) for name in headers]

    def fits(cap: int) -> bool:
        return sum(widths(cap)) + len(GAP) * (len(headers) - 1) <= width

    if not fits(prose + width):
        headers = {name: _folded(name) if len(name) > widest[name] else [name] for name in names}
    legible = max(min(prose, _LEGIBLE), _NARROWEST)
    for name in dict.fromkeys([*minor, *reversed(names)]):
        if not fits(legible if name in minor else _NARROWEST) and name in headers and len(headers) > 1:
            del headers[name]
    cap = next((cap for cap in range(prose + width, 1, -1) if fits(cap)), 1)
    columns = [
        [_cut(name, cell, room) for cell in cells[name]] for name, room in zip(headers, widths(cap), strict=True)
    ]
    right = [position for position, name in enumerate(headers) if names.index(name) in numbers]
    summary = summary_of(page)
    if left_out := [name for name in names if name not in headers]:
        summary = f"{summary.rstrip('.')}. No room for {', '.join(left_out)}: --format csv has every column."
    table = render_table(list(headers.values()), list(zip(*columns, strict=True)), right)
    return f"{table}\n{wrapped(f'({summary})', width)}"


def _readable(name: str, value: Any, zone: str) -> str:
    if value is None:
        return "-"
    if name.endswith("_usd"):
        return "<$0.01" if 0 < value < 0.005 else f"{'-' * (value < 0)}${abs(value):,.2f}"
    if isinstance(value, datetime):
        return f"{value.astimezone(pytz.timezone(zone)) if value.tzinfo else value:%Y-%m-%d %H:%M}"
    if name.endswith("_ms"):
        return _duration(int(value))
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return one_line(" ".join(str(value).split()))


def _duration(millis: int) -> str:
    minutes, seconds = divmod(round(millis / 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60:,}h {minutes % 60:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{millis / 1000:.1f}s"


def _folded(name: str) -> list[str]:
    first, underscore, last = name.rpartition("_")
    return [first + underscore, last] if first else [name]


def _cut(name: str, text: str, room: int) -> str:
    if width_of(text) <= room:
        return text
    end = _within(text[::-1], room // 2 - 1)[::-1] if name in _TOLD_BY_END else ""
    return _within(text, room - 1 - width_of(end)) + ELLIPSIS + end


def _within(text: str, room: int) -> str:
    text = text[: max(room, 0)]
    while text and width_of(text) > room:
        text = text[:-1]
    return text
