"""The figures as the manual's tables, and the goals as a scorecard, both in Markdown."""

import re
from collections.abc import Iterable, Sequence
from statistics import median

from bench.goals import goals, growth_goals, mean_speedup, speedup
from bench.parts import PARTS
from bench.peers import PEERS, RIVALS
from bench.queries import QUERIES
from bench.results import OURS, Figures, Results

_VERDICTS = {True: "met", False: "**missed**", None: ""}
_KINDS = {
    "aggregate": "Aggregates and JSON paths",
    "lookup": "One session, or one page of rows",
    "tokens": "A word in an aggregate",
    "ranked": "The best ten by BM25",
    "rare substring": "A rare substring",
}
#: Figures that stand in the row of the work that they belong to, by the ends of their subjects.
_ASPECTS = {"": "{}", ": CPU": "{} of CPU", ": memory": "{} of memory", ": size": "{} on disk"}
_BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def scorecard(results: Results, size: str, large_size: str) -> str:
    """Growth is judged from ``size`` to ``large_size``."""
    figures, large = results.sizes.get(size, {}), results.sizes.get(large_size, {})
    judged = [*goals(figures), *(growth_goals(figures, large, size, large_size) if large else ())]
    rows = [(goal.work, goal.against, goal.goal, goal.measured, _VERDICTS[goal.met]) for goal in judged]
    return "\n".join([table(("Work", "Against", "Goal", "Measured", ""), rows), "", *_notes(figures)]).rstrip()


def with_figures(page: str, results: Results, size: str, large_size: str) -> str:
    """Fills each block from ``<!-- figures: NAME -->`` to ``<!-- end -->``."""
    figures, large = results.sizes.get(size, {}), results.sizes.get(large_size, {})
    load = median([figure.load for taken in figures.values() for figure in taken.values()] or [0])
    blocks = {
        "machine": f"The corpus has {size} of transcripts. The machine has {results.machine}."
        f" Its median load average during the run, the benchmark's own included, was {load:.1f}.",
        "summary": _summary(figures),
        "queries": _queries(figures),
        "other": _other(figures),
        "growth": f"At {large_size}:\n\n{_queries(large)}\n\n{_other(large)}" if large else "",
    }
    return _BLOCK.sub(lambda found: found[1] + (blocks[found[2]] and f"\n{blocks[found[2]]}\n\n") + found[3], page)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _times(ratio: float | None) -> str:
    """A loss is bold."""
    if ratio is None:
        return ""
    return f"{ratio:.1f}x" if ratio >= 1 else f"**{ratio:.2f}x**" if ratio >= 0.01 else "**under 0.01x**"


def _summary(figures: Figures) -> str:
    rows = [[work, *(_times(mean_speedup(figures, kind, peer)[0]) for peer in RIVALS)] for kind, work in _KINDS.items()]
    return table(["Queries", *RIVALS], rows)


def _queries(figures: Figures) -> str:
    names = [query.name for query in QUERIES if query.name in figures]
    columns = [who for who in PEERS if any(who in figures[name] for name in names)]
    rows = [
        [name, *(str(figures[name].get(who, "")) for who in columns), _times(speedup(figures, name))] for name in names
    ]
    return table(["Query", *columns, "Fastest peer ÷ agentlake"], rows)


def _other(figures: Figures) -> str:
    def cell(subject: str, who: str) -> str:
        found = ((form, figures.get(subject + end, {}).get(who)) for end, form in _ASPECTS.items())
        return ", ".join(form.format(figure) for form, figure in found if figure)

    rows = []
    for part in (part for part in PARTS if part != "queries"):
        for subject, taken in figures.items():
            ours = taken.get(OURS)
            if ours and ours.part == part and not ours.detail and not subject.endswith(tuple(filter(None, _ASPECTS))):
                others = dict.fromkeys(who for end in _ASPECTS for who in figures.get(subject + end, ()) if who != OURS)
                against = "; ".join(f"{who}: {cell(subject, who)}" for who in others)
                rows.append([subject[0].upper() + subject[1:], cell(subject, OURS), against])
    return table(["Work", OURS, "For comparison"], rows)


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
