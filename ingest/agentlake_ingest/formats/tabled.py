"""What the formats share whose database has a table ``sessions`` and a table ``messages``."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from typing import ClassVar

from agentlake_engine.store.manifest import Notice
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.records import Event, Json
from agentlake_ingest.formats.sqlite_rows import Locator, SessionTable, cell_json, fingerprints_of
from agentlake_ingest.formats.values import in_one_line


class TabledFormat(Format):
    """Only those two tables and ``usage_table`` are opened."""

    reads = "database"
    edited_by = "agent"
    usage_table: ClassVar[str]

    def tables(self, source: Input) -> tuple[SessionTable, SessionTable, SessionTable]:
        others = (SessionTable(source, name, "session_id") for name in ("messages", self.usage_table))
        return SessionTable(source, "sessions", "id"), next(others), next(others)

    def sessions(self, source: Input) -> dict[str, str]:
        return fingerprints_of(self.tables(source))

    def consumed_tables(self, source: Input) -> Collection[str]:
        return ()

    def read(self, source: Input, wanted: Collection[str] | None) -> Iterator[Event]:
        tables = self.tables(source)
        found = [table.locate(wanted or ()) for table in tables]
        for key in sorted(found[0]):
            notices: list[Notice] = []
            headers, messages, usage = (
                _rows(source, table, [locator for _, locator in each[key]], notices)
                for table, each in zip(tables, found, strict=True)
            )
            if key and (header := next(headers, None)):
                # Agents open a session before anything is said, and leave many so.
                if found[1][key] or found[2][key] or any(header.get(name) for name in header if "_tokens" in name):
                    yield from self.session_events(source, key, header, messages, list(usage))
            else:
                lost = sum(len(each[key]) for each in found)
                notices.append(Notice(place="messages", message=f"skipped: there is no session {key!r}", count=lost))
            yield from notices

    @abstractmethod
    def session_events(
        self, source: Input, key: str, header: Json, messages: Iterator[Json], usage: list[Json]
    ) -> Iterator[Event]:
        """A session and its records, from its rows in the three tables, in the order in which they were inserted."""


def _rows(source: Input, table: SessionTable, locators: list[Locator], notices: list[Notice]) -> Iterator[Json]:
    """Without their NULLs. A row is bound by the limit on a line."""
    for locator in locators:
        row = {name: cell_json(value) for name, value in table.row(locator).items() if value is not None}
        if sum(len(value) for value in row.values() if type(value) is str) <= source.limits.max_line_bytes:
            yield row
        else:
            why = in_one_line(source.limits.exceeded("max_line_bytes", "its length"))
            notices.append(Notice(place=table.name, message=f"skipped in the row {row.get('id')!r}: {why}"))
