"""Writes a report's statement for the keys, filters and order that were asked for."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property

from agentlake.read import Reader
from agentlake.read.filters import PERIOD, Filters, chosen, conditions, constant, parse_moment
from agentlake.read.reports.catalog import PERIODS, REPORTS, TOTAL, column_of
from agentlake.read.reports.clocks import local_time
from agentlake.read.reports.templates import fill
from agentlake_engine.errors import UsageError
from agentlake_engine.sql.text import identifier

Group = Mapping[str, str | None]

#: The columns that every table of facts has in ``SELECT *``, or that a report's own SQL lists.
_ALWAYS_THERE = (
    *(*PERIODS, "project", "agent", "session"),
    *("tool", "error", "finding", "source", "file", "kind", "secret", "place"),
)
#: The rows that lack one of these are no group of their own.
_OF_SOME_ROWS = ("file", "commit", "kind")
#: More than any period before the one that a moment is in can reach back.
_TWO_PERIODS = {"day": timedelta(days=3), "week": timedelta(days=15), "month": timedelta(days=63)}
_EARLIEST = datetime.min.replace(tzinfo=UTC)


class Question:
    def __init__(
        self,
        lake: Reader,
        name: str,
        by: str | Sequence[str] | None,
        group: Group,
        zone: str,
        filters: Filters,
        timeout: float | None = None,
    ) -> None:
        if not (report := REPORTS.get(name)):
            raise UsageError(f"there is no report {name!r}", hint=f"Name one of {', '.join(REPORTS)}.")
        if by is not None:
            by = [key.strip() for keys in ([by] if isinstance(by, str) else by) for key in keys.split(",")]
        if by and not report.grouped:
            raise UsageError(f"the {name} report is a list, and has no groups")
        by = report.default if by is None else by
        self.is_grouped = bool(by) or not report.listed
        self.keys = list(dict.fromkeys(key for key in by or ["session"] * self.is_grouped if key != TOTAL))
        #: Whether a filter by model chooses its rows, or else their sessions.
        self.has_model = name == "cost"
        by_session = () if self.has_model or "session" not in report.dimensions else ("model",)
        named = dict.fromkeys(
            [*self.keys, *group, *(key for key in chosen(filters) if key not in (*PERIOD, *by_session))]
        )
        for key in named:
            if key not in report.dimensions:
                raise UsageError(f"the {name} report has no {key!r}", hint=f"It has {', '.join(report.dimensions)}.")
        #: Only what is needed is named, since a store that an earlier release wrote has none of these.
        self.columns = [column_of(key) for key in named if key not in _ALWAYS_THERE]
        self.lake, self.report, self.group, self.zone, self.filters = lake, report, group, zone, filters
        self.timeout = timeout

    @cached_property
    def relations(self) -> str:
        relations = self.report.relations(self.lake, self.columns)
        if search := self.report.search:
            relations += f",\n{search(self.lake, self.columns, conditions(self.filters, zone=self.zone), self.timeout)}"
        return relations

    @property
    def has_other_facts(self) -> bool:
        """Whether it has rows that need not belong to a session."""
        return self.report.facts in ("spend", "changes", "findings")

    def statement(self, sort: str | None, *, everything: bool, compared: bool = True) -> str:
        chosen_file = self.report.grouped if self.is_grouped else self.report.listed
        assert chosen_file
        file, order = chosen_file
        same_calls = ", ".join(column_of(key) for key in self.keys if key != "error")
        comment, _, query = fill(
            file,
            keys=self._listed(self.keys),
            key_names=" ".join(f"{column_of(key)}," for key in self.keys),
            same_calls=same_calls and f"PARTITION BY {same_calls}",
            conditions=self.conditions(),
            shown="true" if everything else "NOT is_stub",
        ).partition("\n")
        sql = f"{comment}\nWITH {self.relations}{(compared and self._compared(query)) or f'{chr(10)}{query}'}"
        orders = [self._sorted(sql, sort)] if sort else []
        orders += [*(f"{key} DESC" for key in self.keys if key in PERIODS), order]
        return f"{sql}\nORDER BY {', '.join([*orders, *(column_of(key) for key in self.keys if key not in PERIODS)])}"

    def conditions(self, period: Filters | None = None) -> str:
        """``period`` takes the place of the one that was asked for."""
        narrowed = [
            f"{self._value(key)} {'IS NULL' if value is None else f'= {constant(value)}'}"
            for key, value in self.group.items()
            if period is None or key not in PERIODS
        ]
        narrowed += [f"{column_of(key)} IS NOT NULL" for key in self.keys if key in _OF_SOME_ROWS]
        filtered = conditions(self.filters | (period or {}), zone=self.zone, has_model=self.has_model)
        return "\n    AND ".join([*filtered, *narrowed]) or "true"

    def _value(self, key: str) -> str:
        if key not in PERIODS:
            return column_of(key)
        moment = local_time(self.zone)
        return f"{moment}::DATE" if key == "day" else f"date_trunc('{key}', {moment})::DATE"

    def _listed(self, keys: Sequence[str]) -> str:
        return " ".join(f"{self._value(key)} AS {key}," if key in PERIODS else f"{column_of(key)}," for key in keys)

    def _compared(self, query: str) -> str | None:
        """Beside each group, the same in the day, week or month before, or else in as long a time before ``since``."""
        unit = next((key for key in PERIODS if key in self.keys), None)
        since, until = self.filters.get("since"), self.filters.get("until")
        start = parse_moment(since, zone=self.zone) if since else None
        keys = [key for key in self.keys if key not in PERIODS]
        matches = [f"totals.{each} IS NOT DISTINCT FROM earlier.{each}" for each in map(column_of, keys)]
        period: Filters
        if not (self.is_grouped and self.report.measure):
            return None
        if unit:
            period = {"since": start and _before(start, _TWO_PERIODS[unit])}
            keys.append(unit)
            matches.append(f"totals.{unit} = earlier.{unit} + INTERVAL 1 {unit}")
        elif start and self.group.keys().isdisjoint(PERIODS):
            length = (parse_moment(until, end=True, zone=self.zone) if until else datetime.now(UTC)) - start
            period = {"since": _before(start, timedelta(seconds=max(round(length.total_seconds()), 0))), "until": start}
        else:
            return None
        column, measure = self.report.measure
        return fill(
            "compared",
            totals=query,
            keys=self._listed(keys),
            column=column,
            measure=measure,
            facts=self.report.facts,
            conditions=self.conditions(period),
            matches=" AND ".join(matches) or "true",
        )

    def _sorted(self, sql: str, sort: str) -> str:
        """A column may be named by a key, or without its unit: ``cost`` is ``cost_usd``."""
        wanted, _, direction = sort.strip().lower().replace(" ", ":").partition(":")
        wanted, direction = wanted.removeprefix("-"), "desc" if wanted.startswith("-") else direction
        result = self.lake.sql(sql)
        kinds = dict(zip(result.columns, result.types, strict=True))
        names = (wanted, column_of(wanted), f"{wanted}_usd", f"{wanted}_ms", f"total_{wanted}", f"tool_{wanted}")
        if (name := next(filter(kinds.__contains__, names), None)) is None or direction not in ("", "asc", "desc"):
            raise UsageError(
                f"the report cannot be sorted by {sort!r}",
                hint=f"Name one of {', '.join(kinds)}, and add :asc or :desc to choose the direction.",
            )
        return f"{identifier(name)} {direction.upper() or ('ASC' if kinds[name] == 'VARCHAR' else 'DESC')} NULLS LAST"


def _before(moment: datetime, length: timedelta) -> datetime:
    return moment - min(length, moment - _EARLIEST)
