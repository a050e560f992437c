"""The functions that change a store. Each loads the ingest code only when it is called."""

import os
import threading
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from agentlake.config import StorePath, local_store, normalized
from agentlake_engine.errors import UsageError
from agentlake_ingest.progress import Progress, silent

if TYPE_CHECKING:
    from agentlake_ingest.discover.scan import Options
    from agentlake_ingest.publish.publish import PublishReport
    from agentlake_ingest.report import SyncReport
    from agentlake_ingest.upkeep.forget import ForgetReport, RemoveReport
    from agentlake_ingest.upkeep.verify import VerifyReport

SourcePath = str | os.PathLike[str]
Sources = SourcePath | Iterable[SourcePath]
#: ``table`` or ``table.column``, with ``*`` wildcards. None leaves a source's remembered choice as it is.
Patterns = str | Iterable[str] | None
#: As the one `index` pattern, leaves the choice of indexed columns to the length of their text again.
AUTOMATIC = "auto"
GRACE_SECONDS = 3600


def sync(
    sources: Sources = (),
    store: StorePath = None,
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    index: Patterns = None,
    secrets: Patterns = None,
    extract: Patterns = None,
    user: str | None = None,
    machine: str | None = None,
    keep_removed: bool = False,
    drop_kept: str | Iterable[str] = (),
    progress: Progress = silent,
) -> "SyncReport":
    """Snapshots each ``PATH`` or ``NAME=PATH`` and remembers it.

    With no sources: the remembered ones, or on first use the agents' default locations. The patterns choose the tables
    and columns of databases, and ``user`` and ``machine`` label the sources. ``keep_removed`` keeps the messages that
    were taken from the middle of a transcript, and ``drop_kept`` names sessions, or ``all``, that lose what their
    transcripts no longer have. ``extract`` names JSON paths to keep as columns, each as ``TABLE.COLUMN$.path``.

    If a source fails, the others are synced all the same, and then a ``SourceError`` is
    raised whose ``report`` says what was done.
    """
    from agentlake_ingest.report import SyncError
    from agentlake_ingest.sync import sync_store

    choices = _choices(include=include, exclude=exclude, index=index, secrets=secrets)
    options = _options(
        sources, drop_kept, extract, choices=choices, user=user, machine=machine, keep_removed=keep_removed
    )
    report = sync_store(local_store(store), options, progress)
    if report.failed:
        raise SyncError(report)
    return report


def watch(
    sources: Sources = (),
    store: StorePath = None,
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    index: Patterns = None,
    secrets: Patterns = None,
    extract: Patterns = None,
    user: str | None = None,
    machine: str | None = None,
    keep_removed: bool = False,
    drop_kept: str | Iterable[str] = (),
    progress: Progress = silent,
    stop: threading.Event | None = None,
) -> "Iterator[SyncReport]":
    """Syncs, and again after each change, for as long as it is iterated and ``stop`` is not set.

    Yields the first report and then each that has news. A source that fails is in ``failed``, and is tried again.
    """
    from agentlake_ingest.watch import watch_store

    choices = _choices(include=include, exclude=exclude, index=index, secrets=secrets)
    options = _options(
        sources, drop_kept, extract, choices=choices, user=user, machine=machine, keep_removed=keep_removed
    )
    return watch_store(local_store(store), options, progress, stop or threading.Event())


def verify(store: StorePath = None, *, repair: bool = False, progress: Progress = silent) -> "VerifyReport":
    """Checks every file against the manifest. Damage is in the report, whose ``ok`` is then false."""
    from agentlake_ingest.upkeep.verify import repair_store, verify_store

    return (repair_store if repair else verify_store)(local_store(store), progress)


def forget(session_id: str, store: StorePath = None, *, progress: Progress = silent) -> "ForgetReport":
    """Erases a session and its subagents from every file of the store. Later syncs leave them out."""
    from agentlake_ingest.upkeep.forget import forget_session

    return forget_session(local_store(store), session_id, progress)


def remove(source: SourcePath, store: StorePath = None, *, progress: Progress = silent) -> "RemoveReport":
    """Takes a source, given by its name or path, out of the store, with the sessions that no other source holds."""
    from agentlake_ingest.upkeep.forget import remove_source

    return remove_source(local_store(store), os.fspath(source), progress)


def publish(
    url: SourcePath,
    store: StorePath = None,
    *,
    grace: float = GRACE_SECONDS,
    force: bool = False,
    progress: Progress = silent,
) -> "PublishReport":
    """Copies the current snapshot to a folder or to ``s3://BUCKET/PREFIX``.

    A snapshot that it replaces stays readable for ``grace`` seconds. Without ``force``, it replaces only an older
    snapshot of the same store.
    """
    from agentlake_ingest.publish.publish import publish_store

    if not (location := os.fspath(url)):
        raise UsageError("the place to publish to is empty", hint="Name a folder, or s3://BUCKET/PREFIX.")
    return publish_store(local_store(store), normalized(location), grace, force=force, progress=progress)


def _options(sources: Sources, drop_kept: str | Iterable[str], extract: Patterns, **rest: Any) -> "Options":
    from agentlake_engine.schema.extracts import split_path
    from agentlake_ingest.discover.naming import parse_request
    from agentlake_ingest.discover.scan import Options

    requests = [parse_request(each) for each in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    rest["extracts"] = _choices(extract=extract).get("extract")
    for path in rest["extracts"] or ():
        split_path(path)
    return Options(requests, drop_kept=[drop_kept] if isinstance(drop_kept, str) else list(drop_kept), **rest)


def _choices(**given: Patterns) -> dict[str, tuple[str, ...] | None]:
    choices: dict[str, tuple[str, ...] | None] = {
        field: tuple(filter(None, [patterns] if isinstance(patterns, str) else patterns))
        for field, patterns in given.items()
        if patterns is not None
    }
    if choices.get("index") == (AUTOMATIC,):
        choices["index"] = None
    return choices
