"""Learns what a new or changed file is, and whose session it holds, from its first records."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from agentlake_engine.limits import Limits
from agentlake_engine.store.manifest import Notice
from agentlake_ingest.discover.walk import companions_stamp
from agentlake_ingest.formats import FILE_FORMATS
from agentlake_ingest.formats.records import Session
from agentlake_ingest.mirror import is_database
from agentlake_ingest.pipeline.feeds import cause_of


@dataclass
class Probe:
    database: bool = False
    format: str = ""
    companions: str = ""
    #: For a format with one session to a file, if the file has one. Otherwise ``notices`` says what it has instead.
    session_id: str | None = None
    notices: list[Notice] = field(default_factory=list)
    failure: str | None = None


def probe_files(paths: list[bytes], limits: Limits) -> list[Probe]:
    probes = []
    for path in paths:
        try:
            probes.append(_probe(Path(os.fsdecode(path)), limits))
        except Exception as error:
            probes.append(Probe(failure=cause_of(error)))
    return probes


def _probe(path: Path, limits: Limits) -> Probe:
    if is_database(path):
        return Probe(database=True)
    found = next((each for each in FILE_FORMATS if each.recognises(path)), None)
    if found is None:
        path.open("rb").close()  # An unreadable file is a failure, and not of an unknown kind.
        return Probe()
    probe = Probe(format=found.name, companions=companions_stamp(found.companions(path)))
    for event in () if found.many_sessions else found.read(path, limits):
        if isinstance(event, Session):
            probe.session_id, probe.notices = event.id, []
            break
        if isinstance(event, Notice):
            probe.notices.append(event)
    return probe
