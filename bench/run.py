"""What one run was asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.measure import Repeats
from bench.peers import PEERS
from bench.queries import Query
from bench.results import Figure, Recorder
from bench.workspace import Workspace


@dataclass(frozen=True)
class Run:
    workspace: Workspace
    recorder: Recorder
    queries: Sequence[Query]
    peers: Sequence[str]
    repeats: Repeats
    cap_seconds: float
    #: Only what the conditions on growth need is measured.
    growth: bool
    #: Real transcripts, to take the store's size from.
    sources: Path | None

    def takes_part(self, name: str, subject: str) -> bool:
        """Whether the peer was chosen and can run. One that cannot is recorded as absent."""
        if name not in self.peers:
            return False
        if absence := PEERS[name].absence():
            self.recorder.add(subject, name, Figure(state="absent", note=absence))
        return not absence
