from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._common.arguments import resources
from .._common.paths import replacing
from .._tensors.labels import mode_names
from .._tensors.tensor import SparseTensor
from . import charts
from .components import WEEKDAYS, label_texts, top_labels

# A CPModel. Its module imports this one.
Model: TypeAlias = Any
# Coordinates, the observed and the expected value, and the surprise.
Cells: TypeAlias = list[tuple[list[int], float, float, float]]

TOP_LABELS = 6
STRANGE_CELLS = 10
ENDINGS = {
    "converged": "converged",
    "max_iters": "reached the limit",
    "validation": "stopped when the held-out error no longer fell",
}


def _panels(model: Model, mode: int, name: str) -> list[str]:
    """One a component: a line for a mode of times, and otherwise its top labels."""
    column = model._labelling.modes[mode] if model._labelling else None
    tops = top_labels(model.factors, model.labels, mode, TOP_LABELS)
    if column is None or (column.bins is None and column.labels.dtype.kind != "M"):
        return [f"<div><h3>{escape(name)}</h3>{charts.bars(top)}</div>" for top in tops]
    order = np.argsort(column.labels)
    texts = label_texts(model.labels, mode, order[[0, -1]])
    panels = []
    for loadings, top in zip(model.factors[mode][order].T, tops, strict=True):
        first, last, peak = *texts, top[0]["label"]
        if column.bins == "weekday":
            first, last, peak = (WEEKDAYS[int(day)] for day in (first, last, peak))
        heading = f"<h3>{escape(name)} <small>peak at {escape(peak)}</small></h3>"
        panels.append(f"<div>{heading}{charts.line(loadings, first, last, name)}</div>")
    return panels


def _convergence(model: Model) -> str:
    if not model.history:
        return ""
    figure = "Fit" if model.log_likelihood is None else "Log-likelihood"
    chart = charts.line(np.array(model.history), "1", str(model.iterations), figure, False)
    ending = ENDINGS.get(model.stop_reason, model.stop_reason)
    return (
        f"<section><h2>Convergence</h2><h3>{figure} by iteration</h3>{chart}"
        f"<p>After {model.iterations} iterations, it {escape(ending)}.</p></section>"
    )


def _strangest(model: Model, x: SparseTensor | None, cells: Cells, names: list[str]) -> str:
    labels = model.labels if x is None or x.labels is None else x.labels
    places = np.array([cell[0] for cell in cells], np.int64).reshape(-1, len(names))
    places[places >= model.shape] = _core.UNSEEN
    values = None if model._counts_rows else np.array([cell[1] for cell in cells], float)
    reasons = model._scorer.score(places, values, resources(1, "cpu"))[2]
    rows = [
        [
            *(label_texts(labels, m, np.array([index]))[0] for m, index in enumerate(coords)),
            names[reason],
            *(f"{observed:.6g}", f"{expected:.3g}", f"{surprise:.1f}"),
        ]
        for (coords, observed, expected, surprise), reason in zip(cells, reasons, strict=True)
    ]
    listing = charts.table(
        [*names, "Most at odds", "Observed", "Expected", "Surprise"], rows, len(names) + 1
    )
    heading = "Strangest cells <small>in standard deviations</small>"
    return f"<section><h2>{heading}</h2>{listing}</section>"


def _sizes(model: Model) -> list[str]:
    if model.log_likelihood is None:
        return [f"weight {weight:,.6g}" for weight in model.weights]
    return [f"{events:,.0f} events" for events in model._scorer.component_sums()]


def write_report(model: Model, x: SparseTensor | None, cells: Cells | None, path: Path) -> None:
    names = mode_names(model._labelling, len(model.factors))
    title = escape(" \N{MULTIPLICATION SIGN} ".join(names))
    kind = "Non-negative" * model.nonnegative if model.loss == "gaussian" else model.loss.title()
    facts = [
        f"{kind} CP of rank {model.rank}".strip(),
        " \N{MULTIPLICATION SIGN} ".join(f"{size:,}" for size in model.shape),
        *([f"{x.nnz:,} stored cells"] if x is not None else []),
        f"fit {model.fit:.4f}" + " on the stored cells" * (model.missing == "unknown"),
    ]
    strangest = "" if cells is None else _strangest(model, x, cells, names)
    by_mode = [_panels(model, mode, name) for mode, name in enumerate(names)]
    components = [
        f"<section><h2>Component {number} <small>{size}</small></h2>"
        f'<div class="modes">{"".join(panels)}</div></section>'
        for number, (size, *panels) in enumerate(zip(_sizes(model), *by_mode, strict=True), 1)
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
