"""A progress bar on standard error, shown only on a terminal and only for work that takes long."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PATIENCE = 1.0  # seconds


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with the fraction that is done."""
    started = time.monotonic()
    bar = None

    def show(fraction: float) -> None:
        nonlocal bar
        if time.monotonic() - started < _PATIENCE or not sys.stderr.isatty():
            return
        if bar is None:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(escape(label), total=1)
            bar.start()
        bar.update(bar.task_ids[0], completed=fraction)

    try:
        yield show
    finally:
        if bar is not None:
            bar.stop()
