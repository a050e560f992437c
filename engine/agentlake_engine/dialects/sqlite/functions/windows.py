"""Window functions. Rows that tie in a window's order keep the order in which SQLite would meet them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from agentlake_engine.dialects.sqlite.context import Context
from agentlake_engine.dialects.sqlite.conversions import as_integer, as_real, holds
from agentlake_engine.dialects.sqlite.functions.aggregates import AGGREGATES
from agentlake_engine.dialects.sqlite.operators.comparisons import sort_key
from agentlake_engine.dialects.sqlite.rows import Key, order_by
from agentlake_engine.dialects.sqlite.syntax.tree import Call, Expression, Ordering, Window
from agentlake_engine.dialects.sqlite.values import INTEGER, NULL, NUMBERS, REAL, Value, all_classes, typed, widen
from agentlake_engine.errors import UnsupportedError

_RANKS = {"rank": INTEGER, "dense_rank": INTEGER, "percent_rank": REAL, "cume_dist": REAL}


def ordering_keys(order: Iterable[Ordering], context: Context) -> list[Key]:
    return [key for term in order for key in keys_of(context.value(term.operand), term)]


def keys_of(value: Value, term: Ordering) -> list[Key]:
    """None for a constant, which DuckDB would take for a column's position."""
    return [] if value.is_constant or not value.classes else [Key(sort_key(value), term.descending, term.nulls_first)]


def window_sorts(expressions: Iterable[Expression], context: Context) -> list[Window]:
    """The different ways in which their windows sort the rows."""
    calls = (inner for expression in expressions for inner in expression.walk() if isinstance(inner, Call))
    return list(dict.fromkeys(_sort(_complete(call.window, context.windows)) for call in calls if call.window))


def sort_for_windows(
    expressions: Iterable[Expression], context: Context, arrival: list[Key]
) -> tuple[dict[Window, list[Key]], list[Key]]:
    """The order in which rows reach each window, and leave the last. SQLite computes the windows last to first."""
    arrivals = {}
    for sort in reversed(window_sorts(expressions, context)):
        arrivals[sort] = arrival
        arrival = ordering_keys([*map(Ordering, sort.partition), *sort.order], context) + arrival
    return arrivals, arrival


@dataclass(frozen=True)
class _Frame:
    partition: str
    keys: list[Key]
    ties: list[Key]
    bounds: str
    condition: str

    def hold(self, sql: str) -> str:
        return sql

    def fold(self, function: str, *arguments: str, ordered: bool = False) -> str:
        return self._over_frame(function, arguments, self.keys + self.ties if ordered else [])

    def first_by(self, value: str, key: str, *, descending: bool) -> str:
        return self._over_frame("first", [value], [Key(key, descending, nulls_first=False), *self.keys, *self.ties])

    def over(self, *, break_ties: bool, bounds: str = "") -> str:
        return f"OVER ({self.partition}{order_by(self.keys + self.ties if break_ties else self.keys)} {bounds})"

    def _over_frame(self, function: str, arguments: Sequence[str], order: list[Key]) -> str:
        # A frame of rows is cut from one definite order. Other frames take all tied rows, or none.
        counts_rows = self.bounds.startswith("ROWS") and not self.bounds.endswith(("GROUP", "TIES"))
        inner = "" if counts_rows and order == self.keys + self.ties else order_by(order)
        window = self.over(break_ties=counts_rows, bounds=self.bounds)
        return f"({function}({', '.join(arguments)}{inner}){self.condition} {window})"


def translate_window(call: Call, window: Window, context: Context) -> Value:
    frame = _frame(call, _complete(window, context.windows), context)
    name, arguments = call.name, [context.value(argument) for argument in call.arguments]
    if name in AGGREGATES:
        return AGGREGATES[name](frame, *arguments)
    if name in _RANKS:
        return typed(_RANKS[name], f"({name}() {frame.over(break_ties=False)})")
    if name in ("row_number", "ntile"):
        return typed(INTEGER, f"({name}({', '.join(map(as_integer, arguments))}) {frame.over(break_ties=True)})")
    value, *rest = arguments
    if name not in ("lag", "lead"):
        return Value(frame.fold(name, value.sql, *map(as_integer, rest), ordered=True), value.classes)
    distance, default = as_integer(rest[0]) if rest else "1", rest[1] if len(rest) > 1 else NULL
    classes = all_classes([value, default])
    listed = f"{widen(value, classes)}, {distance}, {widen(default, classes)}"
    return Value(f"({name}({listed}) {frame.over(break_ties=True)})", classes)


def _frame(call: Call, window: Window, context: Context) -> _Frame:
    partition = ", ".join(key.sql for key in ordering_keys(map(Ordering, window.partition), context))
    keys = ordering_keys(window.order, context)
    words = [word if isinstance(word, str) else str(context.value(word).constant) for word in window.frame]
    if words[:1] == ["RANGE"] and not all(isinstance(word, str) for word in window.frame):
        keys = [_measured_key(window.order[0], context)]
    if words[:1] == ["GROUPS"] and not keys:
        keys = [Key("(0)::BIGINT")]
    return _Frame(
        f"PARTITION BY {partition}" if partition else "",
        keys,
        context.arrivals.get(_sort(window), []),
        " ".join(words),
        f" FILTER (WHERE {holds(context.value(call.filter))})" if call.filter else "",
    )


def _measured_key(term: Ordering, context: Context) -> Key:
    value = context.value(term.operand)
    if not value.classes <= NUMBERS:
        raise UnsupportedError(
            "a RANGE frame with an offset needs a number to order by",
            hint="Order by julianday(column) or unixepoch(column), or use ROWS.",
        )
    return Key(as_real(value), term.descending, term.nulls_first)


def _complete(window: Window, named: Mapping[str, Window]) -> Window:
    if window.base is None:
        return window
    base = _complete(named[window.base], named)
    return Window(None, base.partition, window.order or base.order, window.frame or base.frame)


def _sort(window: Window) -> Window:
    return replace(window, frame=())
