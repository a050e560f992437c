"""Scans the sources of one sync, and decides which of them the store remembers."""

import getpass
import os
import platform
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from agentlake_engine.errors import SourceError, UsageError
from agentlake_engine.store.manifest import Source
from agentlake_ingest.commit.draft import now
from agentlake_ingest.commit.ledger import Holdings, valid_text
from agentlake_ingest.discover.changes import Changes
from agentlake_ingest.discover.naming import Request, default_name, default_requests, resolve
from agentlake_ingest.discover.origins import SourceScan
from agentlake_ingest.discover.summary import summarise

_READING_LIMITS = ("max_line_bytes", "max_json_depth", "max_archive_bytes")


@dataclass(frozen=True)
class Options:
    """What one sync is asked to do."""

    #: With none: the remembered sources, or the default locations if there are none.
    requests: Sequence[Request] = ()
    #: Adds the default locations that no source takes in.
    discover: bool = False
    #: New values for some fields of a ``Selection``.
    choices: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    #: New labels for the sources of this sync.
    user: str | None = None
    machine: str | None = None
    #: Keeps the messages that were taken from the middle of a transcript.
    keep_removed: bool = False
    #: The sessions, or ``all``, that lose the messages which their transcripts no longer have.
    drop_kept: Collection[str] = ()
    #: New JSON paths to keep in sidecars. None leaves the remembered ones.
    extracts: tuple[str, ...] | None = None
    #: The projects to leave out from now on. None leaves the store's as they are.
    exclude_project: Sequence[str] | None = None
    #: Turns redaction on, for good.
    redact: bool = False
    #: A watcher's later syncs add no source but ``requests``. Of the remembered ones they take those with a name or
    #: path in ``following``, or all if that is None.
    watching: bool = False
    following: Collection[str] | None = None

    def __post_init__(self) -> None:
        for label in (self.user, self.machine):
            if label is not None and not (label.strip() and label.isprintable()):
                raise UsageError(f"{label!r} cannot be the name of a user or a machine", hint="Give printable text.")


def scan_sources(changes: Changes, options: Options) -> list[Source]:
    draft, following = changes.draft, options.following
    _notice_new_limits(changes)
    requests, first_use = options.requests, not options.requests and not draft.sources
    scanned = [each for source in resolve(draft, requests) for each in _scan_any(changes, source, options)]
    if options.watching:
        remembered = (each for each in list(draft.sources.values()) if all(each.name != new.name for new in scanned))
        wanted = (each for each in remembered if following is None or each.name in following or each.path in following)
        return scanned + [scan_source(changes, source) for source in wanted]
    if not requests:
        scanned = [each for source in list(draft.sources.values()) for each in _scan_any(changes, source, options)]
    if options.discover or first_use:
        found = resolve(draft, default_requests([*draft.sources.values(), *scanned]))
        changes.discovered = {source.name for source in found}
        scanned += [each for source in found for each in _scan_any(changes, source, options)]
    if not scanned:
        raise SourceError(
            "found no history of any agent in the default locations",
            hint="Name a folder or a database: `agentlake sync PATH`.",
        )
    if options.choices and not any(_has_tables(changes, source) or source.error for source in scanned):
        raise UsageError("none of these sources has tables to choose from", hint="Name a database or a data file.")
    return scanned


def _has_tables(changes: Changes, source: Source) -> bool:
    return bool(source.schema or source.withheld or changes.draft.source_tables(source.name))


def labelled(source: Source, user: str | None = None, machine: str | None = None) -> Source:
    """A label that was never given is the login name, or the host's."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        user = user or source.user or valid_text(getpass.getuser())
    return replace(source, user=user, machine=machine or source.machine or valid_text(platform.node()))


def _scan_any(changes: Changes, source: Source, options: Options) -> list[Source]:
    draft, holdings = changes.draft, changes.holdings(source.name)
    source = labelled(source, options.user, options.machine)
    if known := draft.sources.get(source.name):
        # Its kept history takes the labels even if it cannot be read now.
        draft.sources[source.name] = replace(known, user=source.user, machine=source.machine)
    if Path(source.path).is_file():
        source = replace(source, selection=replace(source.selection, **options.choices))
    scanned = scan_source(changes, source)
    if source.name in draft.sources:
        return [scanned]
    del draft.ledger.sources[source.name]
    if scanned.error:
        return [scanned]
    if source.name in changes.discovered:
        # An agent that is installed and has no history yet.
        return []
    databases = [os.fsdecode(path) for path, origin in holdings.origins.items() if origin.database]
    databases = [path for path in databases if Path(path).is_file()]
    if not databases or source.path in databases:
        return [replace(source, error=_why_nothing(source, holdings))]
    # A folder with databases and no transcripts stands for those databases.
    named = source.name != default_name(Path(source.path)) and len(databases) == 1
    inner = resolve(draft, [Request(path, source.name if named else None) for path in databases])
    return [each for database in inner for each in _scan_any(changes, database, options)]


def scan_source(changes: Changes, source: Source) -> Source:
    """A remembered source that fails keeps its data. A new one is remembered only if it gives something."""
    draft, recorded = changes.draft, changes.recorded
    known, holdings = draft.sources.get(source.name), changes.holdings(source.name)
    try:
        scanned = replace(SourceScan(changes, source).run(), error=None)
    except SourceError as error:
        cause = valid_text(f"{error.message}. {error.hint}" if error.hint else error.message)
        if known and known.path == source.path:
            draft.sources[source.name] = replace(known, error=cause)
        return replace(source, error=cause)
    if changes.recorded != recorded:
        scanned = replace(scanned, synced_at=now())
    fruitful = any(origin.format or origin.table for origin in holdings.origins.values())
    if known or fruitful or draft.source_tables(source.name):
        draft.sources[source.name] = scanned
    return scanned


def _why_nothing(source: Source, holdings: Holdings) -> str:
    what = "tables" if any(origin.database for origin in holdings.origins.values()) else "transcripts"
    notices = summarise(source, holdings).notices
    detail = f" ({notices[0].place}: {notices[0].message})" if notices else ""
    return f"{source.path} holds no {what}{detail}"


def _notice_new_limits(changes: Changes) -> None:
    """What was skipped under other limits may load under these."""
    ledger = changes.draft.ledger
    limits = " ".join(str(getattr(changes.limits, name)) for name in _READING_LIMITS)
    if ledger.limits != limits:
        ledger.limits = limits
        for holdings, path, origin in ledger.origins():
            if origin.table or origin.notices or any(copy.notices for copy in origin.copies.values()):
                holdings.read_again(path, origin.copies)
