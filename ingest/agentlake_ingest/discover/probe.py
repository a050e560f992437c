"""Learns what a new or changed file is, and whose session it holds, from its first records."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.discover.containers import is_archive, is_joined
from agentlake_ingest.discover.walk import companions_stamp, formats_for, why_unread
from agentlake_ingest.formats.feeds import cause_of
from agentlake_ingest.formats.inputs import Input
from agentlake_ingest.formats.protocol import not_read
from agentlake_ingest.formats.records import Session
from agentlake_ingest.formats.registry import installed_formats
from agentlake_ingest.mirror import is_database


@dataclass
class Probe:
    database: bool = False
    archive: bool = False
    joined: bool = False
    format: str = ""
    companions: str = ""
    #: For a format with one session to a file, if the file has one. Otherwise ``notices`` says what it has instead.
    session_id: str | None = None
    notices: list[Notice] = field(default_factory=list)
    failure: str | None = None


def probe_files(paths: list[bytes], limits: Limits, named: bytes) -> list[Probe]:
    """A file that the user has ``named`` may be of any format, whatever it is called."""
    probes = []
    for path in paths:
        try:
            probes.append(_probe(Input(Path(os.fsdecode(path)), limits), any_format=path == named))
        except Exception as error:
            probes.append(Probe(failure=cause_of(error)))
    return probes


def _probe(file: Input, *, any_format: bool) -> Probe:
    if not any_format and (why := why_unread(file.path)) is not None:
        return Probe(notices=[not_read(why)] if why else [])
    if is_database(file.path):
        return Probe(database=True)
    if is_archive(file):
        return Probe(archive=True)
    asked = ([] if any_format else formats_for(file.path)) or installed_formats().values()
    found = next((each for each in asked if each.reads == "file" and each.recognises(file)), None)
    if found is None:
        return Probe()
    probe = Probe(format=found.name, companions=companions_stamp(found.companions(file.path)))
    for event in () if found.many_sessions else found.read(file, None):
        if isinstance(event, Session):
            probe.session_id, probe.notices = event.id, []
            break
        if isinstance(event, Notice):
            probe.notices.append(event)
    return Probe(joined=True) if probe.session_id and is_joined(file, found, probe.session_id) else probe
