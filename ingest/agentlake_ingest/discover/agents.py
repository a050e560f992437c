"""Finds the agents that have history on this machine, in their default locations, and that a store does not read."""

import os
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from agentlake_engine.errors import SourceError
from agentlake_engine.limits import Limits
from agentlake_engine.store.objects import is_remote
from agentlake_ingest.formats.protocol import Format
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.report import AbsentAgent

#: Every sync looks, so it gives up on a folder after this many files that are no transcript.
MAX_PROBED = 200


def unread_locations(sources: Iterable[str]) -> list[tuple[Format, Path]]:
    """The default locations that exist, and that neither one of those paths nor another location takes in."""
    found: dict[Path, tuple[Format, Path]] = {}
    for each in installed_formats().values():
        for path in filter(os.path.exists, each.default_locations()):
            found.setdefault(path.resolve(), (each, path))
    taken = {Path(os.path.realpath(path)) for path in sources if not is_remote(path)}
    return [each for real, each in found.items() if real not in taken and not (taken | found.keys()) & {*real.parents}]


def absent_agents(sources: Iterable[str]) -> tuple[AbsentAgent, ...]:
    locations = unread_locations(sources)
    return tuple(AbsentAgent(own.name, own.title or own.name, str(path)) for own, path in locations if _is_used(path))


def _is_used(location: Path) -> bool:
    """Whether a sync would find a transcript there. An agent that is merely installed is not worth a word."""
    # `status` seldom gets here, and is spared loading these.
    from agentlake_ingest.discover.probe import probe_files
    from agentlake_ingest.discover.walk import walk

    files = (path for path, found in walk(os.fsencode(location)) if not isinstance(found, OSError))
    for path in islice(files if location.is_dir() else [os.fsencode(location)], MAX_PROBED):
        [probe] = probe_files([path], Limits(), b"")
        if probe.format or probe.joined or (probe.database and _holds_sessions(Path(os.fsdecode(path)))):
            return True
    return False


def _holds_sessions(database: Path) -> bool:
    from agentlake_ingest.discover.reading import open_database, recognise

    try:
        with open_database(database, Limits()) as opened:
            return recognise(opened, "database") is not None
    except SourceError:
        return False
