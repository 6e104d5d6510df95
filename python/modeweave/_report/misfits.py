"""The sections that set a model beside its data."""

from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._common.arguments import as_dtype, resources
from .._tensors.labels import mode_names
from .._tensors.tensor import Tensor, as_sparse, engine_data
from . import charts
from .axes import Axis, is_left_whole
from .numbers import rounded
from .page import panel, paragraph, section, side_by_side

# A CPModel or a TuckerModel. Their modules import this one.
Model: TypeAlias = Any
STRANGE_CELLS = 10
MOST_SAMPLES, NAMED_SAMPLES = 300, 8


def core_consistency(model: Model, x: Tensor, threads: int | None) -> list[str]:
    """A fact, unless it would take too long or mean nothing."""
    if model.loss != "gaussian" or len(x.shape) < 3 or x.shape != model.shape:
        return []
    tensor = as_sparse(x, model.missing, threads)._tensor
    found = model._engine_model().core_consistency(tensor, resources(threads, "cpu"))
    return [f"core consistency {rounded(found) if found >= 0 else 'below 0'}"] * (
        not np.isnan(found)
    )


def strangest_cells(model: Model, x: Tensor, threads: int | None) -> str:
    on = resources(threads, "cpu")
    cells = model._engine_model(x).strangest(engine_data(x), STRANGE_CELLS, on)
    labelling, order = x._labelling or model._labelling, len(x.shape)
    names = mode_names(labelling, order)
    coords = np.array([cell[0] for cell in cells], np.int64).reshape(-1, order)
    values = None if model._counts_rows else np.array([cell[1] for cell in cells], float)
    reasons = model._scorer.score(np.where(coords < model.shape, coords, _core.UNSEEN), values, on)[
        2
    ]
    labels = [
        Axis(names[m], labelling and labelling.modes[m], model.factors[m]).texts(coords[:, m])
        for m in range(order)
    ]
    rows = [
        [*texts, names[reason], observed, rounded(expected), f"{surprise:.1f}"]
        for (_, observed, expected, surprise), reason, *texts in zip(
            cells, reasons, *labels, strict=True
        )
    ]
    header = [*names, "Most at odds", "Observed", "Expected", "Surprise"]
    return section(
        "Strangest cells", charts.table(header, rows, order + 1), "in standard deviations"
    )


def _samples_panel(model: Model, axis: Axis, mode: int, x: Tensor, threads: int | None) -> str:
    leverages = _core.leverages(as_dtype(axis.factor, np.float64))
    errors = model.slice_errors(x, mode, threads=threads)[: len(leverages)]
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


def odd_samples(model: Model, axes: list[Axis], x: Tensor, threads: int | None) -> str:
    """Samples lie along the modes that are not curves, or else along the first."""
    fitted = [
        m for m, axis in enumerate(axes) if len(axis.factor) > 2 and not is_left_whole(axis.factor)
    ]
    modes = [mode for mode in fitted if not axes[mode].is_curve] or fitted[:1]
    panels = side_by_side(_samples_panel(model, axes[mode], mode, x, threads) for mode in modes)
    hint = "A point high up is fitted badly. One far to the right pulls the model towards itself."
    return (
        section("Odd samples", panels + paragraph(hint), "residual (up) against leverage (across)")
        if modes
        else ""
    )
