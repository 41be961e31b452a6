"""Showing how far long work has come, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from bridge.core.progress import Progress

SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def showing_progress(title: str) -> Iterator[Progress]:
    """A bar on a terminal. Elsewhere a line now and then, so that short work prints none."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _in_lines(console, title)
        return
    columns = (*rich.progress.Progress.get_default_columns(), rich.progress.MofNCompleteColumn())
    with rich.progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _in_lines(console: Console, title: str) -> Progress:
    shown_at = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal shown_at
        if time.monotonic() >= shown_at + SECONDS_BETWEEN_LINES:
            shown_at = time.monotonic()
            console.print(f"{title}: {done:,} of {total:,}")

    return show
