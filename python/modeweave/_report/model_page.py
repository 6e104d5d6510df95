"""What a model's page says."""

from pathlib import Path

import numpy as np

from .._tensors.labels import mode_names
from .._tensors.tensor import SparseTensor, Tensor
from . import charts, misfits
from .axes import Axis, axes_of, is_left_whole
from .misfits import Model
from .numbers import rounded, share_text
from .page import (
    TIMES,
    fragment,
    panel,
    paragraph,
    section,
    side_by_side,
    warnings_section,
    write_page,
)

NOTEBOOK_COMPONENTS = 6
CORE_CELLS = 10
ENDINGS = {
    "converged": "converged",
    "max_iters": "reached the limit",
    "validation": "stopped when the held-out error no longer fell",
}


def _is_cp(model: Model) -> bool:
    return hasattr(model, "weights")


def _title(model: Model) -> str:
    return TIMES.join(mode_names(model._labelling, len(model.factors)))


def _facts(model: Model) -> list[str]:
    kind, names = (
        "Non-negative" * model.nonnegative,
        mode_names(model._labelling, len(model.factors)),
    )
    if _is_cp(model):
        kind = f"{kind if model.loss == 'gaussian' else model.loss.title()} CP of rank {model.rank}"
        limits = [f"{names[mode]}: {', '.join(own)}" for mode, own in model.constraints.items()]
    else:
        kind, limits = f"{kind} Tucker of ranks {TIMES.join(map(str, model.ranks))}", []
    fit = f"fit {model.fit:.4f}" + " on the known cells" * (model.missing == "unknown")
    shape = TIMES.join(f"{size:,}" for size in model.shape)
    return [kind.strip(), *limits, shape, *[fit] * (not np.isnan(model.fit))]


def _column_panel(axis: Axis, column: int, title: str) -> str:
    if not axis.is_curve:
        return panel(title, charts.bars(axis.bars(column)))
    positions, rows = axis.curve()
    chart = charts.lines(positions, rows[:, [column]], axis.ticks(), title)
    return panel(title, chart, f"peak at {peak}" if (peak := axis.peak(column)) else "")


def _profiles(model: Model, axes: list[Axis]) -> str:
    """All components on one chart, as spectra are compared."""
    curves = [axis for axis in axes if axis.is_curve]
    if not curves or not 1 < model.rank <= charts.COLOURS:
        return ""
    panels = (
        panel(a.name, charts.lines(*a.curve(), a.ticks(), f"All components along {a.name}"))
        for a in curves
    )
    legend = charts.legend([f"Component {number + 1}" for number in range(model.rank)])
    return section("Profiles", side_by_side(panels) + legend)


def _cp_components(model: Model, axes: list[Axis], most: int) -> list[str]:
    sizes = [f"weight {rounded(weight)}" for weight in model.weights.tolist()]
    if model.loss == "poisson" and model.missing == "zero":
        sizes = [f"{events:,.0f} events" for events in model._scorer.component_sums()]
    return [
        section(
            f"Component {column + 1}",
            side_by_side(_column_panel(axis, column, axis.name) for axis in axes),
            f"share {share_text(share)}, {sizes[column]}",
        )
        for column, share in enumerate(model._engine_model().shares()[:most])
    ]


def _tucker_components(model: Model, axes: list[Axis], most: int) -> list[str]:
    squares = np.square(model.core / (np.abs(model.core).max() or 1), dtype=float)
    shares, sections = squares / (squares.sum() or 1), []
    for mode, axis in enumerate(axes):
        if not is_left_whole(axis.factor):
            own = np.moveaxis(shares, mode, 0).reshape(model.ranks[mode], -1).sum(axis=1)[:most]
            panels = (
                _column_panel(axis, r, f"Component {r + 1} (share {share_text(s)})")
                for r, s in enumerate(own)
            )
            sections.append(section(axis.name, side_by_side(panels)))
    cells = np.unravel_index(
        np.argsort(-shares, axis=None, kind="stable")[:CORE_CELLS], model.ranks
    )
    places = [
        axis.texts(own) if is_left_whole(axis.factor) else [str(r + 1) for r in own]
        for axis, own in zip(axes, cells, strict=True)
    ]
    rows = list(
        zip(*places, model.core[cells].tolist(), map(share_text, shares[cells]), strict=True)
    )
    listing = charts.table([*(axis.name for axis in axes), "Value", "Share"], rows, len(axes))
    return [*sections, section("Core", listing, "the components that interact most")]


def _components(model: Model, axes: list[Axis], most: int) -> list[str]:
    if _is_cp(model):
        return [_profiles(model, axes), *_cp_components(model, axes, most)]
    return _tucker_components(model, axes, most)


def _convergence(model: Model) -> str:
    if not model.history:
        return ""
    figure = "Fit" if getattr(model, "log_likelihood", None) is None else "Log-likelihood"
    chart = charts.line_by_count(np.arange(model.iterations) + 1, np.array(model.history), figure)
    outcome = ENDINGS.get(model.stop_reason, model.stop_reason)
    ending = f"After {model.iterations} iterations, it {outcome}."
    return section("Convergence", panel(f"{figure} by iteration", chart) + paragraph(ending))


def write_report(model: Model, x: Tensor | None, threads: int | None, path: Path) -> None:
    axes, facts, checks = axes_of(model), _facts(model), [_convergence(model)]
    if x is not None:
        facts += [f"{x.nnz:,} stored cells"] if isinstance(x, SparseTensor) else []
        if _is_cp(model):
            checks.append(misfits.strangest_cells(model, x, threads))
            facts += misfits.core_consistency(model, x, threads)
        checks.append(misfits.odd_samples(model, axes, x, threads))
    components = _components(model, axes, max(factor.shape[1] for factor in model.factors))
    checked = f'<div class="summary">{"".join(checks[:2])}</div>{"".join(checks[2:])}'
    write_page(
        path, _title(model), facts, [warnings_section(model._warnings), *components, checked]
    )


def notebook_view(model: Model) -> str:
    sections = _components(model, axes_of(model), NOTEBOOK_COMPONENTS)
    if max(factor.shape[1] for factor in model.factors) > NOTEBOOK_COMPONENTS:
        sections.append(
            paragraph(
                f"These are the first {NOTEBOOK_COMPONENTS} components. report() writes them all."
            )
        )
    return fragment(_title(model), _facts(model), [warnings_section(model._warnings), *sections])
