"""What a sync tells its caller."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from agentlake_engine.errors import SourceError
from agentlake_engine.store.manifest import Source

#: How the notices of an unknown type of record, and of a file that was not read, begin.
UNKNOWN_TYPE, NOT_READ = "unknown type of record: ", "not read: "


class Gaps(NamedTuple):
    """What totals of tokens and cost leave out, or know only roughly: some responses, and then some sessions."""

    unpriced: int = 0
    lower_bound: int = 0
    totals: int = 0
    not_recorded: int = 0

    def sentences(self) -> tuple[str, ...]:
        wordings = (
            "the cost leaves out {} response{} with no known price; `agentlake report health` names the models",
            "the tokens and cost of {} session{} are a lower bound, because only some usage was recorded",
            "only totals were recorded for {} session{}, so their times and long-context prices are not exact",
            "the tokens and cost leave out {} session{} for which no usage was recorded",
        )
        return tuple(each.format(f"{n:,}", "s" * (n > 1)) for each, n in zip(wordings, self, strict=True) if n)


@dataclass(frozen=True)
class AbsentAgent:
    """History that is on this machine and not among a store's sources."""

    #: The name of its format, and what people call the agent.
    name: str
    title: str
    path: str


def advice_on(agents: Iterable[AbsentAgent]) -> str:
    titles = ", ".join(dict.fromkeys(agent.title for agent in agents))
    return f"On this machine but not in the store: {titles}. `agentlake sync --discover` adds what is missing."


@dataclass(frozen=True)
class SyncReport:
    #: The id of the current snapshot. None if the store still has none.
    snapshot: str | None
    #: Whether this sync made it.
    changed: bool
    #: How many sessions came, changed or went.
    sessions_changed: int
    #: The sources that were looked at, with what was skipped, replaced and withheld in each, and any ``error``.
    sources: tuple[Source, ...]
    #: The rows of each table that a query can name.
    rows: dict[str, int]
    #: The size of the snapshot's files.
    bytes: int
    seconds: float
    #: What the sync found wrong with the store and put right, or why a watcher could not sync.
    warnings: tuple[str, ...] = ()
    #: What every sync of the store leaves out: the patterns of projects, and the rules of `forget` as its options.
    excluded_projects: tuple[str, ...] = ()
    forget_rules: tuple[str, ...] = ()
    #: With `--embed`: the texts that this sync has embedded, and the messages and titles that still have to be.
    embedded: int = 0
    unembedded: int = 0
    #: Whether the store has placeholders in place of secrets.
    redacted: bool = False
    #: What ``discover`` would add. A watcher looks only at its first sync.
    absent_agents: tuple[AbsentAgent, ...] = ()

    @property
    def failed(self) -> tuple[Source, ...]:
        return tuple(source for source in self.sources if source.error)


class SyncError(SourceError):
    """Some sources could not be read. The others have been synced, as ``report`` says."""

    def __init__(self, report: SyncReport) -> None:
        hint = "Fix the path or the file and sync again. `agentlake remove NAME` takes a source out of the store."
        remembered = any(source.synced_at for source in report.failed)
        super().__init__(
            "\n".join(f"{source.name}: {source.error}" for source in report.failed),
            hint if remembered else "A source is a SQLite file, a transcript, or a folder above transcripts.",
        )
        self.report = report
        self.args = (report,)
