"""Clocks and memory."""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

_POLL_SECONDS = 0.05
_POLLS_BETWEEN_LISTINGS = 5


class BenchError(Exception):
    """A measurement that cannot be trusted."""


@dataclass(frozen=True)
class Repeats:
    runs: int
    #: No further run starts once this much time is spent.
    budget_seconds: float

    def take(self, sample: Callable[[], float]) -> float:
        """The median of what ``sample`` returns."""
        deadline = time.perf_counter() + self.budget_seconds
        samples = [sample()]
        while len(samples) < self.runs and time.perf_counter() < deadline:
            samples.append(sample())
        return median(samples)

    def seconds(self, work: Callable[[], object]) -> float:
        return self.take(lambda: seconds_of(work))


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    #: The largest sum of resident memory over the process and all its descendants.
    peak_bytes: int
    output: str


def run_command(command: Sequence[str | Path], environment: Mapping[str, str] | None = None) -> Usage:
    peaks, done = [0], threading.Event()
    started, used = time.perf_counter(), sum(os.times()[2:4])
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        watcher = threading.Thread(target=_watch, args=(psutil.Process(child.pid), peaks, done), daemon=True)
        watcher.start()
        output, errors = child.communicate()
    seconds = time.perf_counter() - started
    done.set()
    watcher.join()
    if child.returncode:
        raise BenchError(f"{' '.join(map(str, command))} ended with {child.returncode}: {errors.strip()[-2000:]}")
    return Usage(seconds, sum(os.times()[2:4]) - used, max(peaks), output)


def _watch(parent: psutil.Process, peaks: list[int], done: threading.Event) -> None:
    family = [parent]
    while not done.wait(_POLL_SECONDS):
        # Listing descendants reads every process on the machine, which would slow what is measured.
        if len(peaks) % _POLLS_BETWEEN_LISTINGS == 0:
            with suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
        peaks.append(sum(map(_resident_bytes, family)))


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
