"""Times the benchmark's queries on a store in S3 against the same store on disk, and counts what they fetch.

Without --url it starts SeaweedFS on loopback, which has next to no latency: the requests and bytes carry over to a
real network, and the cold times do not.
"""

import argparse
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import agentlake
from agentlake_engine.settings import CACHE_DIR
from bench.measure import BenchError, Repeats, seconds_of
from bench.parts.queries import difference
from bench.peers.base import Rows
from bench.peers.ours import Agentlake, fresh
from bench.queries import QUERIES, Query
from bench.report import table
from tests.support.seaweed import running_s3, transfers

_HEADER = ("Query", "Local, first", "Local, warm", "S3, cold", "S3, cached", "S3, warm", "Cold requests", "Cold MB")


def answer(lake: agentlake.Lake, query: Query) -> Rows:
    dialect = Agentlake.dialect(query)
    rows = lake.sql(fresh(getattr(query, dialect)), dialect=dialect).fetchall()
    return sorted(rows, key=repr) if query.ranked else rows


def _open_and_answer(store: str, query: Query) -> Rows:
    with agentlake.open(store) as lake:
        return answer(lake, query)


def _measure(query: Query, store: str, url: str, cache: Path, repeats: Repeats) -> list[str]:
    def cold() -> float:
        shutil.rmtree(cache, ignore_errors=True)
        return seconds_of(lambda: _open_and_answer(url, query))

    def first(location: str) -> float:
        return repeats.seconds(lambda: _open_and_answer(location, query))

    def warm(location: str) -> float:
        with agentlake.open(location) as lake:
            answer(lake, query)
            return repeats.seconds(lambda: answer(lake, query))

    shutil.rmtree(cache, ignore_errors=True)
    with transfers() as sizes:
        rows = _open_and_answer(url, query)
    if problem := difference(rows, _open_and_answer(store, query)):
        raise BenchError(f"{query.name} from S3: {problem}")
    times = (first(store), warm(store), repeats.take(cold), first(url), warm(url))
    return [query.name, *(f"{each * 1000:,.0f} ms" for each in times), f"{len(sizes):,}", f"{sum(sizes) / 1e6:,.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", help="a store of the benchmark's corpus")
    parser.add_argument("--url", help="an s3:// prefix to publish it to, with your own AWS settings")
    parser.add_argument("--query", action="append", metavar="NAME", help="default: all that the store can answer")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agentlake-bench-")))
        os.environ[CACHE_DIR.key] = str(cache := scratch / "cache")
        if not (url := args.url):
            s3 = stack.enter_context(running_s3(scratch))
            os.environ.update(s3.environment)
            url = f"s3://{s3.bucket}/bench"
        seconds = seconds_of(lambda: agentlake.publish(url, args.store))
        with agentlake.open(args.store) as lake:
            filled = {each.qualified_name for each in lake.manifest.tables if each.rows}
            size = sum(file.bytes for file in lake.manifest.files())
        print(f"Published {size / 1e6:,.0f} MB in {seconds:.1f} s.\n", flush=True)
        asked = [q for q in QUERIES if filled.issuperset(q.tables) and q.name in (args.query or [q.name])]
        print(table(_HEADER, [_measure(query, args.store, url, cache, Repeats(args.runs, 20)) for query in asked]))


if __name__ == "__main__":
    main()
