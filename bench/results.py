"""The figures of all runs so far. A run replaces those that it takes, and leaves the rest."""

import os
import platform
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from typing import Literal

import msgspec
import psutil

from agentlake import Error
from bench.measure import BenchError

Unit = Literal["seconds", "bytes", "cores", "rate"]
OURS = "agentlake"

_PACKAGES = {"agentlake", "agentsview", "duckdb", "pylance", "tantivy"}


class Figure(msgspec.Struct, omit_defaults=True):
    value: float | None = None
    unit: Unit = "seconds"
    #: With "capped", the value is the time at which the work was stopped.
    state: Literal["measured", "capped", "absent", "failed"] = "measured"
    note: str = ""
    #: One of many that another figure sums up, and so left out of the manual.
    detail: bool = False
    #: The part of the benchmark that took it.
    part: str = ""
    taken: str = ""
    #: The machine's load average, to tell a figure that was taken on a busy one.
    load: float = 0

    def __str__(self) -> str:
        if self.value is None:
            return self.state
        if self.unit == "bytes":
            return f"{self.value / 1e6:,.1f} MB"
        if self.unit == "rate":
            return f"{self.value:,.0f} a second"
        if self.unit == "cores":
            return f"{self.value:.1%} of a core"
        text = f"{self.value:,.2f} s" if abs(self.value) >= 1 else f"{self.value * 1000:.1f} ms"
        return f"over {text}" if self.state == "capped" else text


#: By what was measured, and then by who did it.
Figures = dict[str, dict[str, Figure]]


class Results(msgspec.Struct):
    machine: str = ""
    sizes: dict[str, Figures] = {}
    #: By size: the parts and queries that ``--resume`` passes over.
    finished: dict[str, list[str]] = {}


def load_results(path: Path) -> Results:
    return msgspec.json.decode(path.read_bytes(), type=Results) if path.exists() else Results()


class Recorder:
    """Prints each figure and saves it at once, so that an interrupted run loses nothing."""

    def __init__(self, path: Path, size: str) -> None:
        self._path, self._size, self._machine = path, size, _machine()
        self.failures: list[str] = []
        self.part = ""

    def add(self, subject: str, who: str, figure: Figure) -> None:
        figure.taken, figure.load = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), round(os.getloadavg()[0], 1)
        figure.part = self.part
        print(f"{subject:44} {who:17} {figure!s:>12}  {figure.note}".rstrip(), flush=True)
        if figure.state == "failed":
            self.failures.append(f"{subject}, {who}: {figure.note}")
        with self._results() as results:
            results.sizes.setdefault(self._size, {}).setdefault(subject, {})[who] = figure

    def start_over(self) -> None:
        with self._results() as results:
            results.finished[self._size] = []

    def unfinished(self, steps: Iterable[str]) -> Iterator[str]:
        """Those that have not run since :meth:`start_over`. One is finished when the loop goes on, unless it failed."""
        for step in steps:
            if step not in load_results(self._path).finished.get(self._size, ()):
                failures = len(self.failures)
                yield step
                with self._results() as results:
                    results.finished.setdefault(self._size, []).extend([step] * (failures == len(self.failures)))

    @contextmanager
    def _results(self) -> Iterator[Results]:
        results = load_results(self._path)
        results.machine = self._machine
        yield results
        unfinished = self._path.with_suffix(".unfinished")
        unfinished.write_bytes(msgspec.json.format(msgspec.json.encode(results)))
        unfinished.replace(self._path)

    @contextmanager
    def attempt(self, subject: str, who: str) -> Iterator[None]:
        """A failure takes the figure's place and fails the run, but the other measurements go on."""
        try:
            yield
        except (BenchError, Error) as error:
            self.add(subject, who, Figure(state="failed", note=str(error)))


def _machine() -> str:
    versions = sorted({f"{each.name} {each.version}" for each in distributions() if each.name in _PACKAGES})
    return (
        f"{psutil.cpu_count()} cores ({platform.machine()}), {psutil.virtual_memory().total / 2**30:.0f} GiB,"
        f" {platform.system()}; Python {platform.python_version()}, SQLite {sqlite3.sqlite_version},"
        f" {', '.join(versions)}"
    )
