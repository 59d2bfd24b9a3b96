"""Progress on stderr."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str, total: int | None, shown: bool | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances the bar. By default it shows only on a terminal or in a notebook."""
    if not (shown if shown is not None else sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda count: None
        return
    from rich import progress
    from rich.console import Console

    count = "{task.completed:,.0f}" + ("" if total is None else "/{task.total:,.0f}")
    columns = (label, progress.BarColumn(), count, progress.TimeElapsedColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=total is None) as bar:
        task = bar.add_task(label, total=total)
        yield lambda count: bar.advance(task, count)
