"""Charts of every sample, and of one sample's cells, as HTML."""

import base64
import io
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.notes import shortened
from .axes import Axis
from .charts import WIDTH, Frame, dot
from .numbers import rounded, ticks_with_texts
from .page import escape, panel, paragraph, section, side_by_side

MOST_PIXELS = 400


def _padded(values: Array) -> Array:
    margin = 0.04 * np.ptp(values)
    return np.array([values.min() - margin, values.max() + margin])


def _legend(axis: Axis) -> str:
    if axis.colouring is None:
        return ""
    keys = (
        f'<span><i class="key" style="color:{c}"></i>{escape(shortened(n))}</span>'
        for n, c in axis.colouring.key()
    )
    return f'<p class="legend">{escape(shortened(axis.colouring.title))} {" ".join(keys)}</p>'


def _dots(axis: Axis, frame: Frame, xs: Array, ys: Array) -> list[str]:
    rows, _, colours = axis.dots()
    radius = 2.6 if len(rows) < 150 else 1.7
    marks = zip(frame.x(xs), frame.y(ys), axis.texts(rows), colours, strict=True)
    return [dot(x, y, name, radius, colour) for x, y, name, colour in marks]


def every_sample(axis: Axis, column: int, title: str) -> str:
    """In their order, by their groups with each one's median, or against their numbers."""
    (rows, across, _), own = axis.dots(), axis.colouring
    values, ticks = axis.factor[rows, column], ticks_with_texts(across.min(), across.max(), 5, "")
    if own and own.groups:
        room = max(int(WIDTH / 8 / len(own.groups)), 4)
        ticks = [(float(n), shortened(name, room)) for n, name in enumerate(own.groups)]
    frame = Frame(
        _padded(np.append(across, [t for t, _ in ticks])), _padded(values), ticks, 140, False
    )
    marks = _dots(axis, frame, across, values)
    for group, median in axis.medians(column):
        (left, right), y = frame.x(group + np.array([-0.42, 0.42])), frame.y(np.array(median))
        marks.append(f'<polyline class="median" points="{left:.1f},{y:.1f} {right:.1f},{y:.1f}"/>')
    return frame.svg(title, marks) + _legend(axis)


def scores(axes: list[Axis]) -> str:
    panels = []
    for axis in (own for own in axes if own.shows_dots and own.factor.shape[1] > 1):
        xs, ys = axis.factor[axis.dots()[0], :2].T
        frame = Frame(_padded(xs), _padded(ys), ticks_with_texts(xs.min(), xs.max(), 5), 240, False)
        chart = frame.svg(f"Scores of {axis.name}", _dots(axis, frame, xs, ys))
        panels.append(panel(axis.name, chart + _legend(axis)))
    return (
        section("Scores", side_by_side(panels), "component 2 (up) against 1 (across)")
        if panels
        else ""
    )


def image_parts(
    axes: list[Axis], measured: Array, modelled: Array
) -> list[tuple[str, Array, dict[str, Any]]]:
    """Each image's title, its cells with ordered modes in their order, and its scale of colours."""
    order = np.ix_(*(axis.order() for axis in axes))
    known = measured[~np.isnan(measured)] if not np.isnan(measured).all() else modelled
    most = float(np.nan_to_num(np.abs(measured - modelled)).max()) or 1
    plain: dict[str, Any] = {
        "cmap": "viridis",
        "vmin": float(known.min()),
        "vmax": float(known.max()),
    }
    return [
        ("Measured", measured[order], plain),
        ("Modelled", modelled[order], plain),
        ("Residual", (measured - modelled)[order], {"cmap": "RdBu_r", "vmin": -most, "vmax": most}),
    ]


def images(name: str, axes: list[Axis], measured: Array, modelled: Array) -> str:
    from matplotlib.image import imsave

    panels = []
    for title, cells, scale in image_parts(axes, measured, modelled):
        few = cells[tuple(slice(None, None, size // MOST_PIXELS + 1) for size in cells.shape)]
        imsave(
            file := io.BytesIO(),
            few.T,
            origin="lower",
            format="png",
            **scale,
        )
        encoded = base64.b64encode(file.getvalue()).decode()
        picture = f'<img alt="{title}" src="data:image/png;base64,{encoded}">'
        panels.append(
            panel(
                title,
                picture,
                f"{rounded(float(scale['vmin']))} to {rounded(float(scale['vmax']))}",
            )
        )
    ends = [" to ".join(axis.texts(axis.order()[[0, -1]])) for axis in axes]
    hint = f"Across is {axes[0].name}, {ends[0]}. Up is {axes[1].name}, {ends[1]}. A gap is blank."
    return section(
        "The worst-fitted sample", side_by_side(panels) + paragraph(hint), shortened(name)
    )
