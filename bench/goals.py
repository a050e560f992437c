"""The ratios that agentlake sets out to reach, worked out from the figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from bench.parts.exports import EXPORTS
from bench.parts.latency import COLD, HTTP, PYTHON
from bench.parts.sync import FIRST, ONE_MESSAGE, REAL, SOURCE, UNCHANGED
from bench.peers import PEERS, RIVALS
from bench.queries import QUERIES
from bench.results import OURS, Figures

#: A query that is this close to its target has met it, whatever the ratio.
_CLOSE_SECONDS = 0.010
_MEMORY_GIB = 1.5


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
    yield from _substrings(figures, "", 10)
    yield _faster("First sync", "agentsview", speedup(figures, FIRST), 1.5)
    for subject, most in ((UNCHANGED, 0.02), (ONE_MESSAGE, 0.05)):
        share = _ratio(value(figures, subject, OURS), value(figures, FIRST, OURS))
        yield _at_most(subject.capitalize(), "our first sync", share, most, "{:.1%}")
    for subject, source in ((REAL, "real transcripts"), (FIRST, "generated transcripts")):
        share = _against(figures, f"{subject}: size", SOURCE)
        yield _at_most("Store size, with indexes", source, share, 0.5, "{:.0%}")
    for subject in EXPORTS:
        yield _at_most(subject.capitalize(), "DuckDB's bare COPY", _against(figures, subject, "duckdb"), 1.25)
    for subject, most_ms in ((PYTHON, 1), (HTTP, 3)):
        ours, bare = value(figures, subject, OURS), value(figures, subject, "duckdb")
        added_ms = (ours - bare) * 1000 if ours and bare else None
        yield _at_most(f"A {subject}, repeated", "bare DuckDB", added_ms, most_ms, "{:.1f} ms more")
    yield _at_most("Small query by command line, cold", "`import duckdb`", _against(figures, COLD, "duckdb"), 2.5)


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


def _mean_speedup(figures: Figures, work: str, goal: str, peer: str, least: float) -> Goal:
    """There is no mean until every query that the peer answers has both figures."""
    names = [query.name for query in QUERIES if query.goal == goal and PEERS[peer].answers(query)]
    ratios = [ratio for name in names if (ratio := speedup(figures, name, [peer]))]
    mean = geometric_mean(ratios) if len(ratios) == len(names) else None
    return _faster(f"{work}, geometric mean of {len(names)}", peer, mean, least)


def _substrings(figures: Figures, where: str, least: float) -> Iterator[Goal]:
    for name in _named("rare substring"):
        best = fastest_peer(figures, name)
        against = f"the fastest scan ({best[1]})" if best else "the fastest scan"
        yield _faster(f"`{name}`{where}", against, speedup(figures, name), least)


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
