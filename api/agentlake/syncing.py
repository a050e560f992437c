"""The functions that change a store. Each loads the ingest code only when it is called."""

import os
import re
import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from agentlake.config import StorePath, local_store, normalized
from agentlake_engine.errors import UsageError
from agentlake_engine.settings import user_path
from agentlake_ingest.progress import Progress, silent

if TYPE_CHECKING:
    from agentlake_ingest.discover.scan import Options
    from agentlake_ingest.publish.publish import PublishReport
    from agentlake_ingest.report import SyncReport
    from agentlake_ingest.upkeep.forget import ForgetReport, RemoveReport
    from agentlake_ingest.upkeep.restore import RestoreReport
    from agentlake_ingest.upkeep.verify import VerifyReport

SourcePath = str | os.PathLike[str]
Sources = SourcePath | Iterable[SourcePath]
#: ``table`` or ``table.column``, with ``*`` wildcards. None leaves a source's remembered choice as it is.
Patterns = str | Iterable[str] | None
#: As the one `index` pattern, leaves the choice of indexed columns to the length of their text again.
AUTOMATIC = "auto"
GRACE_SECONDS = 3600
_EPOCH = datetime.fromtimestamp(0, UTC)


def sync(
    sources: Sources = (),
    store: StorePath = None,
    *,
    discover: bool = False,
    include: Patterns = None,
    exclude: Patterns = None,
    index: Patterns = None,
    secrets: Patterns = None,
    extract: Patterns = None,
    user: str | None = None,
    machine: str | None = None,
    keep_removed: bool = False,
    drop_kept: str | Iterable[str] = (),
    exclude_project: Patterns = None,
    embed: bool | SourcePath | None = None,
    redact: bool = False,
    progress: Progress = silent,
) -> "SyncReport":
    """Snapshots each ``PATH`` or ``NAME=PATH`` and remembers it.

    With no sources: the remembered ones, or on first use the agents' default locations. ``discover`` adds the agents of
    this machine that the store lacks. The patterns choose the tables and columns of databases, and ``user`` and
    ``machine`` label the sources. ``keep_removed`` keeps the messages that
    were taken from the middle of a transcript, and ``drop_kept`` names sessions, or ``all``, that lose what their
    transcripts no longer have. ``exclude_project`` replaces the patterns of the projects that the store leaves out.
    ``extract`` names JSON paths to keep as columns, each as ``TABLE.COLUMN$.path``. ``embed`` is remembered: True or
    a model's name or folder has conversations embedded for search by meaning, and False deletes their vectors.
    ``redact`` replaces the secrets in all that the store holds, and stays on for later syncs.

    If a source fails, the others are synced all the same, and then a ``SourceError`` is
    raised whose ``report`` says what was done.
    """
    from agentlake_ingest.embed.choice import embedded
    from agentlake_ingest.report import SyncError
    from agentlake_ingest.sync import sync_store

    choices = _choices(include=include, exclude=exclude, index=index, secrets=secrets)
    options = _options(
        sources,
        drop_kept,
        extract,
        discover=discover,
        choices=choices,
        user=user,
        machine=machine,
        keep_removed=keep_removed,
        exclude_project=_projects(exclude_project),
        redact=redact,
    )
    choice, target = _model(embed), local_store(store)
    report = embedded(target, sync_store(target, options, progress), choice, progress)
    if report.failed:
        raise SyncError(report)
    return report


def watch(
    sources: Sources = (),
    store: StorePath = None,
    *,
    discover: bool = False,
    include: Patterns = None,
    exclude: Patterns = None,
    index: Patterns = None,
    secrets: Patterns = None,
    extract: Patterns = None,
    user: str | None = None,
    machine: str | None = None,
    keep_removed: bool = False,
    drop_kept: str | Iterable[str] = (),
    exclude_project: Patterns = None,
    embed: bool | SourcePath | None = None,
    redact: bool = False,
    progress: Progress = silent,
    stop: threading.Event | None = None,
) -> "Iterator[SyncReport]":
    """Syncs, and again after each change, for as long as it is iterated and ``stop`` is not set.

    Yields the first report and then each that has news. A source that fails is in ``failed``, and is tried again.
    """
    from agentlake_ingest.watch import watch_store

    choices = _choices(include=include, exclude=exclude, index=index, secrets=secrets)
    options = _options(
        sources,
        drop_kept,
        extract,
        discover=discover,
        choices=choices,
        user=user,
        machine=machine,
        keep_removed=keep_removed,
        exclude_project=_projects(exclude_project),
        redact=redact,
    )
    return watch_store(local_store(store), options, progress, stop or threading.Event(), _model(embed))


def verify(store: StorePath = None, *, repair: bool = False, progress: Progress = silent) -> "VerifyReport":
    """Checks every file against the manifest. Damage is in the report, whose ``ok`` is then false."""
    from agentlake_ingest.upkeep.verify import repair_store, verify_store

    return (repair_store if repair else verify_store)(local_store(store), progress)


def forget(
    session_id: str | None = None,
    store: StorePath = None,
    *,
    user: str | None = None,
    project: str | None = None,
    before: str | date | None = None,
    dry_run: bool = False,
    lift: bool = False,
    progress: Progress = silent,
) -> "ForgetReport":
    """Erases sessions and their subagents from every file of the store, without asking. Later syncs leave them out.

    In place of one session, it takes all that are of that ``user``, have ``project`` in their path, and had ended
    ``before`` that time, also those that turn up later. ``lift`` ends such a rule, and ``dry_run`` changes nothing.
    """
    from agentlake.read.filters import parse_moment, valid_text
    from agentlake_ingest.commit.erasures import Rule
    from agentlake_ingest.upkeep.forget import ForgetReport, forget_sessions, lift_rule

    if any(text is not None and not valid_text(text).strip() for text in (user, project)):
        raise UsageError("the user or project to forget is empty")
    moment = None if before is None else (parse_moment(before) - _EPOCH) // timedelta(microseconds=1)
    rule = Rule(user=user, project=project, before=moment)
    if (session_id is None) == (rule == Rule()):
        raise UsageError("name either a session, or any of a user, a project and a time")
    if not lift:
        which = rule if session_id is None else session_id
        return forget_sessions(local_store(store), which, dry_run=dry_run, progress=progress)
    if session_id is not None or dry_run:
        raise UsageError("only a rule can be lifted, and not as a dry run", hint="A forgotten session stays forgotten.")
    lift_rule(local_store(store), rule, progress)
    return ForgetReport((), (), 0)


def remove(source: SourcePath, store: StorePath = None, *, progress: Progress = silent) -> "RemoveReport":
    """Takes a source, given by its name or path, out of the store, with the sessions that no other source holds."""
    from agentlake_ingest.upkeep.forget import remove_source

    return remove_source(local_store(store), os.fspath(source), progress)


def publish(
    url: SourcePath,
    store: StorePath = None,
    *,
    layout: str = "store",
    grace: float = GRACE_SECONDS,
    force: bool = False,
    group: bool = False,
    progress: Progress = silent,
) -> "PublishReport":
    """Copies the current snapshot to a folder or to ``s3://BUCKET/PREFIX``, as a ``store`` or as plain ``tables``.

    A snapshot that it replaces stays readable for ``grace`` seconds. Without ``force``, it replaces only an older
    snapshot of the same store, and does not look for damage. With ``group``, a folder's group may read the copy.
    """
    from agentlake_ingest.publish.layouts import publish_store

    return publish_store(local_store(store), _place(url), layout, grace, force=force, group=group, progress=progress)


def restore(
    url: SourcePath, store: StorePath = None, *, repair: bool = False, progress: Progress = silent
) -> "RestoreReport":
    """Makes a working store from a published copy. A damaged copy is refused, unless it is to be repaired."""
    from agentlake_ingest.upkeep.restore import restore_store

    return restore_store(local_store(store), _place(url), repair=repair, progress=progress)


def _place(url: SourcePath) -> str:
    if not (location := os.fspath(url)):
        raise UsageError("the place of the copy is empty", hint="Name a folder, or s3://BUCKET/PREFIX.")
    return normalized(location)


def _model(embed: bool | SourcePath | None) -> bool | str | None:
    if embed is None or isinstance(embed, bool):
        return embed
    from agentlake.read.filters import valid_text

    if not embed:
        raise UsageError("the model's name is empty", hint="Name a model on Hugging Face, or a folder.")
    return valid_text(embed if isinstance(embed, str) else str(user_path(embed).absolute()))


def _projects(given: Patterns) -> list[str] | None:
    if given is None:
        return None
    from agentlake.read.filters import valid_text

    patterns = filter(str.strip, [given] if isinstance(given, str) else given)
    relative = re.compile(r"(~|\.\.?)($|[/\\])").match
    return [valid_text(os.path.abspath(user_path(each)) if relative(each) else each) for each in patterns]  # noqa: PTH100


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
