"""Says in a source's manifest entry what the ledger knows of it."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from msgspec.structs import replace

from agentlake_engine.store.manifest import Notice, Source
from agentlake_ingest.commit.ledger import Holdings, path_key
from agentlake_ingest.report import NOT_READ, UNKNOWN_TYPE

#: Every query reads the manifest, so it cannot list each bad line of a large history.
MAX_NOTICES = 200
#: Files that were not read are listed besides. Past this many, they are counted by their reasons.
MAX_UNREAD = 500


def summarise(source: Source, holdings: Holdings) -> Source:
    """The notices about its tables come first, then those about its files."""
    kinds = {origin.format for origin in holdings.origins.values()} | {copy.format for copy in holdings.kept.values()}
    if source.schema:
        kinds.add("sqlite")
    kinds |= {origin.table for origin in holdings.origins.values()}
    notices = _capped(
        source.path, [*holdings.table_notices, *_absent_machines(source, holdings), *_file_notices(holdings)]
    )
    databases = {path_key(path) for path, origin in holdings.origins.items() if origin.database}
    pages = {path: files for path, files in source.pages.items() if path in databases}
    return replace(source, kinds=tuple(sorted(kinds - {""})), notices=tuple(notices), pages=pages)


def _capped(place: str, notices: list[Notice]) -> Iterator[Notice]:
    room, rest = {UNKNOWN_TYPE: len(notices), NOT_READ: MAX_UNREAD, "": MAX_NOTICES}, Counter[str]()
    for notice in notices:
        kind = next(filter(notice.message.startswith, room))
        room[kind] -= 1
        if room[kind] >= 0:
            yield notice
        else:
            # A reason may name its file.
            why = notice.message.replace(notice.place, "a file") if kind else "more was skipped or replaced"
            rest[why] += notice.count
    yield from (Notice(place=place, message=why, count=count) for why, count in rest.items())


def _absent_machines(source: Source, holdings: Holdings) -> Iterator[Notice]:
    if kept := [copy.relay for copy in holdings.kept.values() if copy.relay]:
        live = [copy.relay for origin in holdings.origins.values() for copy in origin.copies.values() if copy.relay]
        for machine in sorted({each.machine or "" for each in kept} - {each.machine or "" for each in live}):
            message = f"no store here has the machine {machine} any more; its history stays"
            yield Notice(place=source.path, message=message)


def _file_notices(holdings: Holdings) -> Iterator[Notice]:
    counts = Counter[tuple[str, int | None, str]]()
    for path, origin in holdings.origins.items():
        # The sessions of a database repeat a few notices thousands of times.
        repeated = Counter(chain(origin.notices, *(copy.notices for copy in origin.copies.values())))
        for notice, times in repeated.items():
            counts[notice.place or path_key(path), notice.line, notice.message] += notice.count * times
    for place, line, message in sorted(counts, key=lambda key: (key[0], key[1] or 0, key[2])):
        yield Notice(place=place, line=line, message=message, count=counts[place, line, message])
