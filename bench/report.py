"""The figures and the goals, as Markdown."""

from collections.abc import Iterable, Sequence

from bench.goals import goals, growth_goals, speedup
from bench.parts.sync import SOURCE
from bench.peers import PEERS
from bench.queries import QUERIES
from bench.results import Figures, Results

_VERDICTS = {True: "met", False: "**missed**", None: ""}


def markdown(results: Results, size: str, large_size: str) -> str:
    """Growth is judged from ``size`` to ``large_size``."""
    figures, large = results.sizes.get(size, {}), results.sizes.get(large_size, {})
    judged = [*goals(figures), *(growth_goals(figures, large, size, large_size) if large else ())]
    rows = [(goal.work, goal.against, goal.goal, goal.measured, _VERDICTS[goal.met]) for goal in judged]
    sections = [f"## Goals at {size}", results.machine, table(("Work", "Against", "Goal", "Measured", ""), rows)]
    for name, taken in ((size, figures), (large_size, large)):
        if queries := [query.name for query in QUERIES if query.name in taken]:
            sections += [f"## Queries at {name}", _figures(taken, queries, with_speedup=True)]
        if others := sorted(taken.keys() - set(queries)):
            sections += [f"## Other figures at {name}", _figures(taken, others)]
        if notes := _notes(taken):
            sections.append("\n".join(notes))
    return "\n\n".join(sections) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _figures(figures: Figures, subjects: Sequence[str], *, with_speedup: bool = False) -> str:
    columns = [who for who in (*PEERS, SOURCE) if any(who in figures[subject] for subject in subjects)]
    rows = [[subject, *(str(figures[subject].get(who, "")) for who in columns)] for subject in subjects]
    if with_speedup:
        columns.append("fastest peer ÷ agentlake")
        for row in rows:
            times = speedup(figures, row[0])
            row.append("" if times is None else f"{times:.1f}x" if times >= 1 else f"**{times:.2f}x**")
    return table(["", *columns], rows)


def _notes(figures: Figures) -> list[str]:
    notes = [
        f"- {who} is absent: {figure.note}"
        if figure.state == "absent"
        else f"- {who} failed at {subject}: {' '.join(figure.note.split())}"
        for subject, taken in figures.items()
        for who, figure in taken.items()
        if figure.state in ("absent", "failed")
    ]
    return list(dict.fromkeys(notes))
