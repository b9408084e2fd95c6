"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

_LINE_EVERY_S = 10


@contextmanager
def shown() -> Iterator[Callable[[str, float], None]]:
    """Yields a function that takes what is running and the share of it that is done."""
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, refresh_per_second=2) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda doing, share: bar.update(task, description=doing, completed=share)


class _Lines:
    def __init__(self) -> None:
        self._last_s = monotonic()

    def __call__(self, doing: str, share: float) -> None:
        if monotonic() - self._last_s > _LINE_EVERY_S:
            self._last_s = monotonic()
            print(f"{doing}: {share:.0%}", file=sys.stderr, flush=True)
