import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Report: TypeAlias = Callable[[int, float], object]


@contextmanager
def reporting(
    progress: bool | Report, max_iters: int, title: str, status: str, comm: Any = None
) -> Iterator[Report | None]:
    """The caller's own function, or one that draws a bar on the first process's terminal."""
    if callable(progress):
        yield progress
    elif (
        not progress
        or (comm is not None and comm.rank)
        or sys.stderr is None
        or not sys.stderr.isatty()
    ):
        yield None
    else:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = (title, BarColumn(), MofNCompleteColumn(), "{task.description}")
        console = Console(stderr=True)
        with Progress(*columns, TimeElapsedColumn(), console=console, transient=True) as bar:
            task = bar.add_task("", total=max_iters)
            yield lambda done, x: bar.update(task, completed=done, description=status.format(x))
