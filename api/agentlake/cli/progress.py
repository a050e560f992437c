"""What the commands that change a store show while they work, and how they word their counts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from agentlake.terminal import one_line
from agentlake.text.tables import counted as counted
from agentlake_ingest.progress import Progress, silent


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar on a terminal's standard error, which leaves no trace. Elsewhere, nothing."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)

        def show(step: str, done: int, total: int | None) -> None:
            label = one_line(step if total or not done else f"{step} ({done:,} rows)")
            # `update` cannot take a total away, nor restart the clock of a task that has reached it.
            bar.tasks[0].total, bar.tasks[0].finished_time = total, None
            bar.update(task, description=label, completed=done)

        yield show


def warn(text: str) -> None:
    print(one_line(text), file=sys.stderr)


def warn_of_readers(held_snapshots: int) -> None:
    if held_snapshots:
        warn(
            "warning: a running reader still holds files from before this change."
            " The first sync after it lets go removes them."
        )
