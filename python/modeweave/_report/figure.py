"""A model as a matplotlib figure."""

from collections.abc import Iterable

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._common import arguments
from .._common.arguments import Array
from .._common.notes import inert, shortened
from .axes import Axis
from .colours import PALETTE
from .sample_charts import image_parts

DEFAULT_COMPONENTS = 12


def _plain(text: str, most: int = 24) -> str:
    """Dollar signs would begin a formula."""
    return shortened(inert(text), most).replace("$", r"\$")


def _draw_dots(on: Axes, axis: Axis, column: int) -> None:
    (rows, across, colours), own = axis.dots(), axis.colouring
    if axis.band:
        on.vlines(
            across, *(end[rows, column] for end in axis.band), color=PALETTE[-1], linewidth=0.8
        )
    on.scatter(
        across,
        axis.factor[rows, column],
        14 if len(rows) < 150 else 6,
        colours,
        alpha=0.8,
        linewidths=0,
    )
    for group, median in axis.medians(column):
        on.hlines(median, group - 0.42, group + 0.42, color="black")
    if own and own.groups:
        room = 40 // len(own.groups)
        on.set_xticks(range(len(own.groups)), [_plain(name, room) for name in own.groups])
    elif own:
        on.set_xlabel(_plain(own.title))


def _draw_bars(on: Axes, axis: Axis, column: int, colour: str) -> None:
    rows = axis.bar_rows(column)
    on.barh(range(len(rows)), axis.factor[rows, column], color=colour)
    if axis.band:
        on.hlines(range(len(rows)), *(end[rows, column] for end in axis.band), color="black")
    on.set_yticks(range(len(rows)), [_plain(label) for label in axis.texts(rows)])
    on.invert_yaxis()


def _draw(on: Axes, axis: Axis, column: int) -> None:
    colour = PALETTE[column % len(PALETTE)]
    if axis.shows_dots:
        return _draw_dots(on, axis, column)
    if not axis.is_curve:
        return _draw_bars(on, axis, column, colour)
    if axis.overlays:
        positions, curves = axis.overlaid(column)
        on.set_prop_cycle(color=PALETTE)
        for values in curves.T:
            on.plot(positions[~np.isnan(values)], values[~np.isnan(values)], linewidth=1)
    else:
        positions, rows = axis.curve()
        on.plot(positions, rows[:, column], color=colour)
    if axis.band:
        lower, upper = (end[axis.order(), column] for end in axis.band)
        on.fill_between(positions, lower, upper, color=colour, alpha=0.3, linewidth=0)
    if axis.mode.bins or axis.mode.labels.dtype.kind in "mM":
        on.set_xticks(*zip(*axis.ticks(), strict=True))


def _columns(components: Iterable[int], rank: int) -> list[int]:
    return [
        arguments.integer("a component", r, 0, rank - 1)
        for r in arguments.items("components", components)
    ]


def scores_figure(axis: Axis, components: Iterable[int]) -> Figure:
    if len(columns := _columns(components, axis.factor.shape[1])) != 2:
        raise ValueError("components must be a pair, such as (0, 1)")
    figure, on = pyplot.subplots(figsize=(5.4, 4), layout="constrained")
    rows, _, colours = axis.dots()
    xs, ys = axis.factor[rows][:, columns].T
    on.scatter(xs, ys, s=16, c=colours, alpha=0.8, linewidths=0)
    on.set(
        xlabel=f"Component {columns[0] + 1}",
        ylabel=f"Component {columns[1] + 1}",
        title=_plain(axis.name),
    )
    if own := axis.colouring:
        keys = [Line2D([], [], marker="o", linestyle="", color=colour) for _, colour in own.key()]
        figure.legend(
            keys,
            [_plain(n) for n, _ in own.key()],
            title=_plain(own.title),
            loc="outside right upper",
        )
    return figure


def sample_figure(name: str, axes: list[Axis], measured: Array, modelled: Array) -> Figure:
    figure, row = pyplot.subplots(1, 3, figsize=(11, 3.2), sharey=True, layout="constrained")
    across, up = (a.curve()[0] if a.is_curve else np.arange(len(a.factor)) for a in axes)
    for on, (title, cells, scale) in zip(row, image_parts(axes, measured, modelled), strict=True):
        figure.colorbar(on.pcolormesh(across, up, cells.T, shading="nearest", **scale))
        on.set(title=title, xlabel=_plain(axes[0].name))
    row[0].set_ylabel(_plain(axes[1].name))
    figure.suptitle(_plain(name, 60))
    return figure


def figure_of(axes: list[Axis], components: Iterable[int] | None) -> Figure:
    rank = max(axis.factor.shape[1] for axis in axes)
    listed = range(min(rank, DEFAULT_COMPONENTS)) if components is None else components
    columns = _columns(listed, rank)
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
