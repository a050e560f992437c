"""The ratios that agentlake sets out to reach, worked out from the figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from bench.parts.changes import APPENDED, ROW_CHANGES, SHORT, TINY, WATCHED_DATABASE, WATCHED_TRANSCRIPTS
from bench.parts.exports import EXPORTS
from bench.parts.latency import COLD, HTTP, PYTHON
from bench.parts.meaning import CHUNKS, NEAREST
from bench.parts.sync import FIRST, ONE_MESSAGE, REAL, REDACTED, SOURCE, SWARM, UNCHANGED
from bench.peers import PEERS, RIVALS
from bench.queries import QUERIES
from bench.results import OURS, Figures
from bench.workspace import GB

#: A query that is this close to its target has met it, whatever the ratio.
_CLOSE_SECONDS = 0.010
_MEMORY_GIB = 1.5
#: For a first sync of 547 MB of agent-swarm's database.
_SWARM_CPU_SECONDS, _SWARM_BYTES = 57.5, 547e6


@dataclass(frozen=True)
class Goal:
    work: str
    against: str
    goal: str
    measured: str = "not measured"
    met: bool | None = None


def value(figures: Figures, subject: str, who: str) -> float | None:
    """A peer's capped time counts, as the least that it would take. agentlake's does not."""
    figure = figures.get(subject, {}).get(who)
    return None if figure is None or (who == OURS and figure.state == "capped") else figure.value


def fastest_peer(figures: Figures, subject: str, peers: Sequence[str] = RIVALS) -> tuple[float, str] | None:
    return min(((seconds, who) for who in peers if (seconds := value(figures, subject, who))), default=None)


def speedup(figures: Figures, subject: str, peers: Sequence[str] = RIVALS) -> float | None:
    ours, best = value(figures, subject, OURS), fastest_peer(figures, subject, peers)
    return best[0] / ours if ours and best else None


def goals(figures: Figures) -> Iterator[Goal]:
    for peer, least in (("sqlite", 20), ("lance", 6), ("duckdb", 4)):
        yield _mean_speedup(figures, "Aggregations and JSON", "aggregate", peer, least)
    yield _each("Any aggregate", "its fastest peer", figures, _named("aggregate"), RIVALS, 0.9)
    yield _each("Any lookup", "Lance and plain DuckDB", figures, _named("lookup"), ("lance", "duckdb"), 1)
    yield _mean_speedup(figures, "`contains_tokens` in an aggregate", "tokens", "lance", 20)
    for name in _named("ranked"):
        yield _faster(f"`{name}`", "lance", speedup(figures, name, ["lance"]), 0.5)
    yield from _substrings(figures, "", 10)
    nearest = NEAREST.format(CHUNKS)
    yield _at_most(nearest.capitalize(), "", _ratio(value(figures, nearest, OURS), 0.001), 100, "{:.0f} ms")
    yield from _sync_goals(figures)
    for subject in EXPORTS:
        yield _at_most(subject.capitalize(), "DuckDB's bare COPY", _against(figures, subject, "duckdb"), 1.25)
    for subject, most_ms in ((PYTHON, 1), (HTTP, 3)):
        ours, bare = value(figures, subject, OURS), value(figures, subject, "duckdb")
        added_ms = (ours - bare) * 1000 if ours and bare else None
        yield _at_most(f"A {subject}, repeated", "bare DuckDB", added_ms, most_ms, "{:.1f} ms more")
    yield _at_most("Small query by command line, cold", "`import duckdb`", _against(figures, COLD, "duckdb"), 2.5)


def _sync_goals(figures: Figures) -> Iterator[Goal]:
    size = value(figures, f"{FIRST}: size", SOURCE) or 0
    yield _faster("First sync", "agentsview", speedup(figures, FIRST), 3.8 if size >= GB else 1.5)
    yield _at_most(
        "Peak memory of a first sync", "", _ratio(value(figures, f"{FIRST}: memory", OURS), GB), 1, "{:.2f} GB"
    )
    cpu = _ratio(value(figures, f"{REDACTED}: CPU", OURS), value(figures, f"{FIRST}: CPU", OURS))
    yield _at_most("CPU of a first sync with `--redact`", "our first sync", cpu, 1.25)
    share = _ratio(value(figures, f"{SWARM}: size", SOURCE), _SWARM_BYTES)
    seconds = _ratio(value(figures, f"{SWARM}: CPU", OURS), share)
    yield _at_most("First sync of agent-swarm, for each 547 MB", "", seconds, _SWARM_CPU_SECONDS, "{:.1f} s of CPU")
    for subject, most in ((UNCHANGED, 0.02), (ONE_MESSAGE, 0.05)):
        share = _ratio(value(figures, subject, OURS), value(figures, FIRST, OURS))
        yield _at_most(subject.capitalize(), "our first sync", share, most, "{:.1%}")
    for subject in ROW_CHANGES:
        yield _at_most(subject.capitalize(), TINY, _against(figures, subject, TINY), 1.4)
    yield _at_most(APPENDED.capitalize(), SHORT, _against(figures, APPENDED, SHORT), 1.2)
    for subject in (WATCHED_DATABASE, WATCHED_TRANSCRIPTS):
        yield _at_most(subject.capitalize(), "one core", value(figures, subject, OURS), 0.1, "{:.1%}")
    yield _at_most("Store size", "real transcripts", _against(figures, f"{REAL}: size", SOURCE), 0.6, "{:.0%}")


def growth_goals(base: Figures, large: Figures, base_size: str, large_size: str) -> Iterator[Goal]:
    where = f" at {large_size}"
    yield from _substrings(large, where, 50)
    yield _at_most(f"First sync{where}", base_size, _ratio(value(large, FIRST, OURS), value(base, FIRST, OURS)), 12)
    for subject in (FIRST, *(export for export in EXPORTS if export in large)):
        gib = _ratio(value(large, f"{subject}: memory", OURS), 2**30)
        yield _at_most(f"Peak memory of {subject}{where}", "all processes", gib, _MEMORY_GIB, "{:.2f} GiB")
    for name in _named("rare word") + _named("rare substring"):
        before, after = value(base, name, OURS), value(large, name, OURS)
        row = (f"`{name}`{where}", base_size, "at most 2x, or 10 ms more")
        if before and after:
            met = after <= max(2 * before, before + _CLOSE_SECONDS)
            yield Goal(*row, f"{after / before:.2f}x, {(after - before) * 1000:+.1f} ms", met)
        else:
            yield Goal(*row)


def _named(goal: str) -> list[str]:
    return [query.name for query in QUERIES if query.goal == goal]


def _ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top and bottom else None


def _against(figures: Figures, subject: str, who: str) -> float | None:
    return _ratio(value(figures, subject, OURS), value(figures, subject, who))


def _faster(work: str, against: str, times: float | None, least: float) -> Goal:
    row = (work, against, f"{least}x as fast")
    return Goal(*row) if times is None else Goal(*row, f"{times:.2f}x as fast", times >= least)


def _at_most(work: str, against: str, measured: float | None, most: float, form: str = "{:.2f}x") -> Goal:
    row = (work, against, f"at most {form.format(most)}")
    return Goal(*row) if measured is None else Goal(*row, form.format(measured), measured <= most)


def mean_speedup(figures: Figures, goal: str, peer: str) -> tuple[float | None, int]:
    """With the number of queries. There is no mean until every one that the peer answers has both figures."""
    names = [query.name for query in QUERIES if query.goal == goal and PEERS[peer].answers(query)]
    ratios = [ratio for name in names if (ratio := speedup(figures, name, [peer]))]
    return geometric_mean(ratios) if names and len(ratios) == len(names) else None, len(names)


def _mean_speedup(figures: Figures, work: str, goal: str, peer: str, least: float) -> Goal:
    mean, count = mean_speedup(figures, goal, peer)
    return _faster(f"{work}, geometric mean of {count}", peer, mean, least)


def _substrings(figures: Figures, where: str, least: float) -> Iterator[Goal]:
    for name in _named("rare substring"):
        yield _faster(f"`{name}`{where}", "ripgrep", speedup(figures, name, ["ripgrep"]), least)


def _each(work: str, against: str, figures: Figures, names: list[str], peers: Sequence[str], least: float) -> Goal:
    ratios = {name: ratio for name in names if (ratio := speedup(figures, name, peers))}
    losses = [f"`{name}` {ratio:.2f}x" for name, ratio in ratios.items() if ratio < least]
    unmeasured = len(names) - len(ratios)
    notes = [
        f"{len(ratios) - len(losses)} of {len(names)} reach it",
        *[f"{unmeasured} not measured"] * bool(unmeasured),
    ]
    met = False if losses else None if unmeasured else True
    return Goal(work, against, f"{least}x as fast", "; ".join([*notes, *losses]), met)
