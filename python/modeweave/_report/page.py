from html import escape
from importlib.resources import files
from pathlib import Path

import numpy as np

from .. import _core
from .._components import WEEKDAYS, label_texts, top_labels
from .._labels import mode_names
from .._model import CPModel
from .._paths import replacing
from .._tensor import SparseTensor
from . import charts

TOP_LABELS = 6
STRANGE_CELLS = 10
ENDINGS = {
    "converged": "converged",
    "max_iters": "reached the limit",
    "validation": "stopped when the held-out error no longer fell",
}


def _panels(model: CPModel, mode: int, name: str) -> list[str]:
    """One a component: a line for a mode of times, and otherwise its top labels."""
    column = model._labelling.modes[mode] if model._labelling else None
    tops = top_labels(model, mode, TOP_LABELS)
    if column is None or (column.bins is None and column.labels.dtype.kind != "M"):
        return [f"<div><h3>{escape(name)}</h3>{charts.bars(top)}</div>" for top in tops]
    order = np.argsort(column.labels)
    texts = label_texts(model, mode, order[[0, -1]])
    panels = []
    for loadings, top in zip(model.factors[mode][order].T, tops, strict=True):
        first, last, peak = *texts, top[0]["label"]
        if column.bins == "weekday":
            first, last, peak = (WEEKDAYS[int(day)] for day in (first, last, peak))
        heading = f"<h3>{escape(name)} <small>peak at {escape(peak)}</small></h3>"
        panels.append(f"<div>{heading}{charts.line(loadings, first, last, name)}</div>")
    return panels


def _convergence(model: CPModel) -> str:
    if not model.history:
        return ""
    figure = "Log-likelihood" if model.loss == "poisson" else "Fit"
    chart = charts.line(np.array(model.history), "1", str(model.iterations), figure, False)
    ending = ENDINGS.get(model.stop_reason, model.stop_reason)
    return (
        f"<section><h2>Convergence</h2><h3>{figure} by iteration</h3>{chart}"
        f"<p>After {model.iterations} iterations, it {escape(ending)}.</p></section>"
    )


def _strangest(model: CPModel, x: SparseTensor, names: list[str], on: _core.Resources) -> str:
    cells = model._engine_model(x).strangest(x._tensor, STRANGE_CELLS, on)
    labelled = model if x.labels is None else x
    rows = [
        [
            *(label_texts(labelled, m, np.array([index]))[0] for m, index in enumerate(coords)),
            *(f"{observed:.6g}", f"{expected:.3g}", f"{surprise:.1f}"),
        ]
        for coords, observed, expected, surprise in cells
    ]
    listing = charts.table([*names, "Observed", "Expected", "Surprise"], rows, len(names))
    heading = "Strangest cells <small>in standard deviations</small>"
    return f"<section><h2>{heading}</h2>{listing}</section>"


def write_report(model: CPModel, x: SparseTensor | None, path: Path, on: _core.Resources) -> None:
    names = mode_names(model._labelling, len(model.factors))
    title = escape(" \N{MULTIPLICATION SIGN} ".join(names))
    kind = "Poisson" if model.loss == "poisson" else "Non-negative" * model.nonnegative
    facts = [
        f"{kind} CP of rank {model.rank}".strip(),
        " \N{MULTIPLICATION SIGN} ".join(f"{size:,}" for size in model.shape),
        *([f"{x.nnz:,} stored cells"] if isinstance(x, SparseTensor) else []),
        f"fit {model.fit:.4f}" + " on the stored cells" * (model.missing == "unknown"),
    ]
    strangest = "" if x is None else _strangest(model, x, names, on)
    by_mode = [_panels(model, mode, name) for mode, name in enumerate(names)]
    components = [
        f"<section><h2>Component {number} <small>weight {weight:,.6g}</small></h2>"
        f'<div class="modes">{"".join(panels)}</div></section>'
        for number, (weight, *panels) in enumerate(zip(model.weights, *by_mode, strict=True), 1)
    ]
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>",
        f"<style>{files(__package__).joinpath('style.css').read_text('utf-8')}</style>",
        f"<h1>{title}</h1><p>{' &middot; '.join(facts)}</p>",
        f'<div class="summary">{_convergence(model)}{strangest}</div>',
        *components,
        "</html>\n",
    ]
    with replacing(path) as file:
        file.write("\n".join(page).encode(errors="backslashreplace"))
