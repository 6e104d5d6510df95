"""The sections of a model's page. Each family picks its own."""

from collections.abc import Sequence

import numpy as np

from .._common.arguments import Array
from . import charts, sample_charts
from .axes import Axis, is_left_whole
from .numbers import share_text
from .page import panel, paragraph, section, side_by_side

CORE_CELLS = 10
ENDINGS = {
    "converged": "converged",
    "max_iters": "reached the limit",
    "validation": "stopped when the held-out error no longer fell",
}


def _column_panel(axis: Axis, column: int, title: str) -> str:
    if axis.colouring:
        return panel(title, sample_charts.every_sample(axis, column, title))
    if not axis.is_curve:
        dots = sample_charts.every_sample(axis, column, title) if axis.shows_dots else ""
        return panel(title, dots + charts.bars(axis.bars(column)))
    positions, rows = axis.curve()
    if axis.overlays:
        chart = charts.lines(*axis.overlaid(column), axis.ticks(), title, breaks=False)
    else:
        chart = charts.lines(positions, rows[:, [column]], axis.ticks(), title)
    return panel(title, chart, f"peak at {peak}" if (peak := axis.peak(column)) else "")


def profiles(axes: list[Axis]) -> str:
    """All components on one chart, as spectra are compared."""
    curves, rank = [axis for axis in axes if axis.is_curve], axes[0].factor.shape[1]
    if not curves or not 1 < rank <= charts.COLOURS:
        return ""
    panels = (
        panel(a.name, charts.lines(*a.curve(), a.ticks(), f"All components along {a.name}"))
        for a in curves
    )
    legend = charts.legend([f"Component {number + 1}" for number in range(rank)])
    return section("Profiles", side_by_side(panels) + legend)


def across_modes(title: str, axes: list[Axis], column: int, aside: str) -> str:
    return section(title, side_by_side(_column_panel(a, column, a.name) for a in axes), aside)


def by_component(axes: list[Axis], captions: Sequence[str]) -> list[str]:
    return [across_modes(f"Component {r + 1}", axes, r, own) for r, own in enumerate(captions)]


def by_mode(axes: list[Axis], most: int, shares: Sequence[Array] = ()) -> list[str]:
    def title(mode: int, r: int) -> str:
        return f"Component {r + 1}" + (f" (share {share_text(shares[mode][r])})" if shares else "")

    return [
        section(
            axis.name,
            side_by_side(
                _column_panel(axis, r, title(mode, r)) for r in range(axis.factor.shape[1])[:most]
            ),
        )
        for mode, axis in enumerate(axes)
        if not is_left_whole(axis.factor)
    ]


def with_core(axes: list[Axis], core: Array, most: int) -> list[str]:
    squares = np.square(core / (np.abs(core).max() or 1), dtype=float)
    shares = squares / (squares.sum() or 1)
    own = [np.moveaxis(shares, m, 0).reshape(r, -1).sum(axis=1) for m, r in enumerate(core.shape)]
    cells = np.unravel_index(np.argsort(-shares, axis=None, kind="stable")[:CORE_CELLS], core.shape)
    places = [
        axis.texts(rows) if is_left_whole(axis.factor) else [str(r + 1) for r in rows]
        for axis, rows in zip(axes, cells, strict=True)
    ]
    rows = list(zip(*places, core[cells].tolist(), map(share_text, shares[cells]), strict=True))
    listing = charts.table([*(axis.name for axis in axes), "Value", "Share"], rows, len(axes))
    return [
        *by_mode(axes, most, own),
        section("Core", listing, "the components that interact most"),
    ]


def convergence(history: list[float], name: str, stop_reason: str) -> str:
    if not history:
        return ""
    chart = charts.line_by_count(np.arange(len(history)) + 1, np.array(history), name)
    ending = f"After {len(history)} iterations, it {ENDINGS.get(stop_reason, stop_reason)}."
    return section("Convergence", panel(f"{name} by iteration", chart) + paragraph(ending))
