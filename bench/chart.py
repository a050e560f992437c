"""One dot for each query and peer, on a logarithmic axis of time."""

import math
from html import escape

from bench.goals import value
from bench.peers import RIVALS
from bench.queries import QUERIES
from bench.results import OURS, Figures

_COLOURS = dict(zip((OURS, *RIVALS), ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#777777"), strict=True))
_LEFT, _PLOT, _RIGHT, _TOP, _ROW = 210, 520, 30, 56, 16
#: Powers of ten, in seconds.
_AXIS = {-4: "0.1 ms", -3: "1 ms", -2: "10 ms", -1: "100 ms", 0: "1 s", 1: "10 s", 2: "100 s"}


def chart(figures: Figures, size: str) -> str:
    names = [query.name for query in QUERIES if query.name in figures]
    width, bottom = _LEFT + _PLOT + _RIGHT, _TOP + _ROW * len(names)
    shapes = [
        f'<rect width="{width}" height="{bottom + 24}" fill="white"/>',
        _text(8, 18, f"Median time of each query at {size}. Further left is faster.", "start"),
    ]
    for place, who in enumerate(_COLOURS):
        x = _LEFT + place * _PLOT / len(_COLOURS)
        shapes += [_dot(x, 35, who), _text(x + 9, 39, who, "start")]
    for power, label in _AXIS.items():
        x = _x(10.0**power)
        shapes += [f'<path d="M{x:.0f} {_TOP - 8}V{bottom}" stroke="#ccc"/>', _text(x, bottom + 14, label, "middle")]
    for row, name in enumerate(names):
        y = _TOP + row * _ROW
        shapes += [f'<path d="M{_LEFT} {y}h{_PLOT}" stroke="#eee"/>', _text(_LEFT - 10, y + 4, name, "end")]
        shapes += [_dot(_x(seconds), y, who) for who in reversed(_COLOURS) if (seconds := value(figures, name, who))]
    frame = f'viewBox="0 0 {width} {bottom + 24}" width="{width}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])


def _x(seconds: float) -> float:
    place = (math.log10(seconds) - min(_AXIS)) / (max(_AXIS) - min(_AXIS))
    return _LEFT + _PLOT * min(1, max(0, place))


def _dot(x: float, y: float, who: str) -> str:
    """agentlake's is a square, which tells it apart without colour."""
    if who == OURS:
        return f'<rect x="{x - 4.5:.1f}" y="{y - 4.5}" width="9" height="9" fill="{_COLOURS[who]}"/>'
    return f'<circle cx="{x:.1f}" cy="{y}" r="3.5" fill="{_COLOURS[who]}"/>'


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
