"""The sections that set a model beside its data."""

from collections.abc import Callable

import numpy as np

from .. import _core
from .._common.arguments import Array, as_dtype
from . import charts
from .axes import Axis, is_left_whole
from .numbers import rounded
from .page import panel, paragraph, section, side_by_side

STRANGE_CELLS = 10
MOST_SAMPLES, NAMED_SAMPLES = 300, 8


def strangest_cells(axes: list[Axis], coords: Array, figures: Array, reasons: Array) -> str:
    """The figures of a cell are its value, the expected one, and its surprise."""
    labels = [axis.texts(indices) for axis, indices in zip(axes, coords.T, strict=True)]
    rows = [
        [*texts, axes[reason].name, observed, rounded(expected), f"{surprise:.1f}"]
        for (observed, expected, surprise), reason, *texts in zip(
            figures.tolist(), reasons, *labels, strict=True
        )
    ]
    header = [*(axis.name for axis in axes), "Most at odds", "Observed", "Expected", "Surprise"]
    table = charts.table(header, rows, len(axes) + 1)
    return section("Strangest cells", table, "in standard deviations")


def _samples_panel(axis: Axis, errors: Array) -> str:
    leverages = _core.leverages(*[as_dtype(axis.factor, np.float64)] * 2)
    errors = errors[: len(leverages)]
    standing = np.maximum(leverages / (leverages.max() or 1), errors / (errors.max() or 1))
    rows = np.argsort(-standing, kind="stable")
    if len(rows) > MOST_SAMPLES:  # The others only need to show where the crowd is.
        half = MOST_SAMPLES // 2
        rows = np.append(rows[:half], rows[half :: len(rows) // half])
    title = f"Residual against leverage, for {axis.name}"
    return panel(
        axis.name,
        charts.scatter(leverages[rows], errors[rows], axis.texts(rows), NAMED_SAMPLES, title),
    )


def odd_samples(axes: list[Axis], errors_along: Callable[[int], Array]) -> str:
    """Samples lie along the modes that are not curves, or else along the first."""
    fitted = [
        m for m, axis in enumerate(axes) if len(axis.factor) > 2 and not is_left_whole(axis.factor)
    ]
    modes = [mode for mode in fitted if not axes[mode].is_curve] or fitted[:1]
    panels = side_by_side(_samples_panel(axes[mode], errors_along(mode)) for mode in modes)
    hint = "A point high up is fitted badly. One far to the right pulls the model towards itself."
    return (
        section("Odd samples", panels + paragraph(hint), "residual (up) against leverage (across)")
        if modes
        else ""
    )
