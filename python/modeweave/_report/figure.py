"""A model as a matplotlib figure."""

from collections.abc import Iterable

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .._common import arguments
from .._common.notes import inert, shortened
from .axes import Axis

DEFAULT_COMPONENTS = 12


def _plain(text: str) -> str:
    """Dollar signs would begin a formula."""
    return shortened(inert(text), 24).replace("$", r"\$")


def _draw(on: Axes, axis: Axis, column: int) -> None:
    colour = f"C{column % 10}"
    if not axis.is_curve:
        bars = axis.bars(column)
        on.barh(range(len(bars)), [loading for _, loading in bars], color=colour)
        on.set_yticks(range(len(bars)), [_plain(label) for label, _ in bars])
        on.invert_yaxis()
        return
    if axis.overlays:
        positions, curves = axis.overlaid(column)
        for values in curves.T:
            on.plot(positions[~np.isnan(values)], values[~np.isnan(values)], linewidth=1)
    else:
        positions, rows = axis.curve()
        on.plot(positions, rows[:, column], color=colour)
    if axis.mode.bins or axis.mode.labels.dtype.kind in "mM":
        on.set_xticks(*zip(*axis.ticks(), strict=True))


def figure_of(axes: list[Axis], components: Iterable[int] | None) -> Figure:
    rank = max(axis.factor.shape[1] for axis in axes)
    listed = range(min(rank, DEFAULT_COMPONENTS)) if components is None else components
    columns = [
        arguments.integer("a component", r, 0, rank - 1)
        for r in arguments.items("components", listed)
    ]
    size = (3.4 * len(axes), 0.5 + 1.5 * len(columns))
    figure, grid = pyplot.subplots(
        len(columns), len(axes), squeeze=False, figsize=size, layout="constrained"
    )
    for row, column in zip(grid, columns, strict=True):
        row[0].set_ylabel(f"Component {column + 1}")
        for on, axis in zip(row, axes, strict=True):
            on.spines[["top", "right"]].set_visible(False)
            _draw(on, axis, column) if column < axis.factor.shape[1] else on.set_axis_off()
    for on, axis in zip(grid[0], axes, strict=True):
        on.set_title(_plain(axis.name))
    return figure
