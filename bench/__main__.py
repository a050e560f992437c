"""Measures agentlake against its peers. Each run adds to results.json in the work folder, and judges the goals."""

import argparse
import os
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from bench.chart import chart
from bench.corpus.describe import describe
from bench.measure import Repeats
from bench.parts import GROWTH_PARTS, PARTS
from bench.peers import PEERS
from bench.queries import QUERIES, Query
from bench.report import scorecard, table, with_figures
from bench.results import OURS, Recorder, load_results
from bench.run import Run
from bench.workspace import GB, Workspace, isolate, remove, size_in_bytes

_GROWTH_PEERS = (OURS, "duckdb", "ripgrep")
_GROWTH_GOALS = ("rare word", "rare substring")
_CLEANED = ("stores", "peers", "all")
_DOCS = Path(__file__).parents[1] / "docs"
_PAGE, _CHART = _DOCS / "reference" / "performance.md", _DOCS / "images" / "performance.svg"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    work = os.environ.get("AGENTLAKE_BENCH_WORK") or Path(tempfile.gettempdir(), "agentlake-bench")
    add("--work", type=Path, default=work, metavar="FOLDER", help="kept between runs (or AGENTLAKE_BENCH_WORK)")
    add("--size", default="1GB", help="of the transcripts, such as 50MB (default: 1GB)")
    add("--only", nargs="+", choices=PARTS, metavar="PART", help=", ".join(PARTS))
    add("--queries", nargs="+", metavar="PATTERN", help="names or categories, with * wildcards")
    add("--peers", nargs="+", choices=PEERS, metavar="PEER", help=", ".join(PEERS))
    add("--sources", type=Path, metavar="FOLDER", help="real transcripts, to take the store's size from")
    add("--runs", type=int, default=7, help="the most that a median is taken from (default: 7)")
    add("--budget", type=float, default=10, metavar="SECONDS", help="no repeat starts after this (default: 10)")
    add("--cap", type=float, default=60, metavar="SECONDS", help="a query is stopped at this (default: 60)")
    add("--resume", action="store_true", help="pass over the parts and queries that the last run finished")
    add("--growth", action="store_true", help="only what the conditions on growth need (always so above 2GB)")
    add("--large", default="10GB", metavar="SIZE", help="the size that the report judges growth at (default: 10GB)")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--report", action="store_true", help="measure nothing, and write the figures for --size into the manual")
    instead("--describe", nargs="+", type=Path, metavar="FOLDER", help="print how varied any transcripts are")
    instead("--clean", choices=_CLEANED, help="remove this from the folder of --size; the results stay")
    return parser


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    workspace = Workspace(args.work.resolve(), args.size)
    try:
        growth = size_in_bytes(args.size) > 2 * GB or args.growth
        queries = _chosen_queries(args.queries or ["*"], growth=growth)
        if args.describe:
            print(_descriptions(args.describe))
            return 0
    except ValueError as error:
        parser.error(str(error))
    if args.clean:
        remove(workspace.path() if args.clean == "all" else workspace.path(args.clean))
        return 0
    isolate(workspace.root / "home")
    recorder = Recorder(workspace.root / "results.json", args.size)
    if not args.report:
        peers = [name for name in PEERS if name in (args.peers or (_GROWTH_PEERS if growth else PEERS))]
        sources = args.sources and args.sources.resolve()
        run = Run(workspace, recorder, queries, peers, Repeats(args.runs, args.budget), args.cap, growth, sources)
        parts = args.only or (["queries"] if args.queries else GROWTH_PARTS if growth else PARTS)
        if not args.resume:
            recorder.start_over()
        for part in recorder.unfinished(filter(parts.__contains__, PARTS)):
            recorder.part, started = part, time.perf_counter()
            PARTS[part](run)
            print(f"{part} took {time.perf_counter() - started:.0f} s", file=sys.stderr, flush=True)
    results = load_results(workspace.root / "results.json")
    if not growth:
        print(f"\n{scorecard(results, args.size, args.large)}")
    if args.report:
        _PAGE.write_text(with_figures(_PAGE.read_text(), results, args.size, args.large))
        _CHART.write_text(chart(results.sizes.get(args.size, {}), args.size))
        print(f"\nThe figures are now in {_PAGE}.")
    for failure in recorder.failures:
        print(f"FAILED: {failure}", file=sys.stderr)
    return 1 if recorder.failures else 0


def _chosen_queries(patterns: list[str], *, growth: bool) -> list[Query]:
    queries = [query for query in QUERIES if not growth or query.goal in _GROWTH_GOALS]
    matches = {
        pattern: [query for query in queries if fnmatch(query.name, pattern) or fnmatch(query.category, pattern)]
        for pattern in patterns
    }
    if unknown := [pattern for pattern, found in matches.items() if not found]:
        raise ValueError(f"no query matches {', '.join(unknown)}: there are {', '.join(each.name for each in queries)}")
    return [query for query in queries if any(query in found for found in matches.values())]


def _descriptions(folders: list[Path]) -> str:
    described = [describe(folder) for folder in folders]
    shared = [measure for measure in described[0] if all(measure in each for each in described)]
    rows = [[measure, *(f"{each[measure]:,.2f}".removesuffix(".00") for each in described)] for measure in shared]
    return table(["", *(folder.name for folder in folders)], rows)


if __name__ == "__main__":
    sys.exit(main())
