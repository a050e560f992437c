"""GROUP BY, as two layers: one computes what each row contributes, and the other aggregates it.

The clauses above them see plain columns. A column that is neither grouped nor aggregated takes its value from the
group's first row, or from the row where its min() or max() was found.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentlake_engine.dialects.sqlite.context import Context, Stage
from agentlake_engine.dialects.sqlite.conversions import holds
from agentlake_engine.dialects.sqlite.functions.aggregates import AGGREGATES
from agentlake_engine.dialects.sqlite.functions.defined import call_macro
from agentlake_engine.dialects.sqlite.functions.windows import ordering_keys
from agentlake_engine.dialects.sqlite.operators.comparisons import sort_key
from agentlake_engine.dialects.sqlite.rows import Key, Layer, order_by
from agentlake_engine.dialects.sqlite.syntax.tree import Call
from agentlake_engine.dialects.sqlite.values import INTEGER, Value, typed
from agentlake_engine.errors import UnsupportedError


class Grouping(Stage):
    def __init__(self, rows: Context, keys: Sequence[Value], arrival: list[Key], extreme: Call | None = None) -> None:
        super().__init__()
        self._rows = rows
        self._arrival = arrival
        self._extreme = extreme
        self._inputs, self._outputs = Layer(rows.statement.alias()), Layer(rows.statement.alias())
        self._row_keys = list(dict.fromkeys(map(sort_key, keys)))
        self._periods = {key.period.text: key.period for key in keys if key.period}
        held = (self._periods[key].start if key in self._periods else key for key in self._row_keys)
        self._group_by = [*map(self._inputs.add, held)]
        self._aggregates: dict[Call, Value] = {}

    def carry(self, sql: str) -> str:
        """As it is in the row that stands for each group."""
        if sql in self._row_keys and (period := self._periods.get(sql)):
            return self._outputs.add(f"strftime({self._inputs.add(period.start)}, {period.format})")
        return self._outputs.add(self._inputs.add(sql) if sql in self._row_keys else self._first(sql))

    def order(self, keys: Sequence[Key]) -> list[Key]:
        """Keys over rows as keys over groups, up to where they tell all groups apart."""
        remaining, carried = set(self._row_keys), []
        for key in keys:
            if not remaining:
                break
            remaining.discard(key.sql)
            carried.append(key._replace(sql=self.carry(key.sql)))
        return carried

    def over_group(self, function: str, sql: str) -> str:
        return self._outputs.add(f"{function}({self._inputs.add(sql)})")

    def aggregate(self, call: Call) -> Value:
        if call not in self._aggregates:
            self._aggregates[call] = self._translate(call)
        return self._aggregates[call]

    def body(self, rows: str) -> str:
        """To be written last, when the layers hold all that was asked of them."""
        group_by = f" GROUP BY {', '.join(self._group_by)}" if self._group_by else ""
        return self._outputs.select(self._inputs.select(rows) + group_by, otherwise="count(*)")

    def _translate(self, call: Call) -> Value:
        arguments = self._arguments(call)
        condition = holds(self._rows.value(call.filter)) if call.filter else ""
        group = _Group(self._inputs, self._outputs, ordering_keys(call.order, self._rows) + self._arrival, condition)
        if call.macro:
            held = [each if each.is_constant else each.at(group.hold(each.sql)) for each in arguments]
            return call_macro(call.name, held, self._rows, self._outputs.add)
        if call.distinct and call.name == "count":
            key = group.hold(arguments[0].sql)
            return typed(INTEGER, group.fold("count", f"DISTINCT {sort_key(arguments[0].at(key))}"))
        if call.distinct and call.name not in ("min", "max"):
            partition = ", ".join([*self._row_keys, *[condition] * bool(condition), sort_key(arguments[0])])
            first = f"row_number() OVER (PARTITION BY {partition}{order_by(self._arrival)}) = 1"
            group = replace(group, condition=f"{condition} AND {first}" if condition else first)
        return AGGREGATES[call.name](group, *arguments)

    def _arguments(self, call: Call) -> list[Value]:
        before = [len(level.used) for level in self._rows.levels()]
        arguments = [self._rows.value(argument) for argument in call.arguments]
        own, *outer = (len(level.used) > count for level, count in zip(self._rows.levels(), before, strict=True))
        if any(outer) and not own:
            raise UnsupportedError(
                f"{call.name}() in a subquery reads only the outer query's columns, and so aggregates that query",
                hint="Compute the aggregate in the outer query or in a CTE.",
            )
        return arguments

    def _first(self, sql: str) -> str:
        keys = self._arrival
        if self._extreme:
            found = sort_key(self._rows.value(self._extreme.arguments[0]))
            if self._extreme.filter:
                found = f"CASE WHEN {holds(self._rows.value(self._extreme.filter))} THEN {found} END"
            # While no value has been found, every row replaces the one before it.
            last = [key.reversed()._replace(sql=f"CASE WHEN {found} IS NULL THEN {key.sql} END") for key in keys]
            keys = [Key(found, self._extreme.name == "max", nulls_first=False), *last, *keys]
        held = [key._replace(sql=self._inputs.add(key.sql)) for key in keys]
        return f"first({self._inputs.add(sql)}{order_by(held)})"


@dataclass(frozen=True)
class _Group:
    """The rows that one aggregate call reads."""

    inputs: Layer
    outputs: Layer
    order: list[Key]
    condition: str

    def hold(self, sql: str) -> str:
        # A row that the filter leaves out must not raise an error.
        return self.inputs.add(f"CASE WHEN {self.condition} THEN {sql} END" if self.condition else sql)

    def fold(self, function: str, *arguments: str, ordered: bool = False) -> str:
        return self._call(function, arguments, self._held_order() if ordered else [])

    def first_by(self, value: str, key: str, *, descending: bool) -> str:
        return self._call("first", [value], [Key(key, descending, nulls_first=False), *self._held_order()])

    def _held_order(self) -> list[Key]:
        return [key._replace(sql=self.inputs.add(key.sql)) for key in self.order]

    def _call(self, function: str, arguments: Sequence[str], order: list[Key]) -> str:
        condition = f" FILTER (WHERE {self.inputs.add(self.condition)})" if self.condition else ""
        return self.outputs.add(f"{function}({', '.join(arguments)}{order_by(order)}){condition}")
