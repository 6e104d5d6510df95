"""Each row's surprise, or each cell's in each window, as a data frame."""

import numpy as np
import pandas as pd

from .. import _core
from .._common.notes import notify
from .._tables.known_labels import KnownLabels
from .._tables.locating import Located, located_cells
from .._tables.rows import RowError, entries_as_rows
from .._tables.windows import Windows
from .._tensors.labels import mode_names
from .._tensors.tensor import DenseTensor, SparseTensor
from .cp_parts import CPParts
from .factor_model import FactorModel


def located_array(x: DenseTensor, model: FactorModel, file: str | None = None) -> Located:
    """Every cell, with the last mode fastest. If both have labels, those place it."""
    coords = np.indices(x.shape).reshape(len(x.shape), -1)
    if x._labelling and model._labelling and len(x.shape) == len(model.shape):
        for place, (known, own) in enumerate(
            zip(model._labelling.modes, x._labelling.modes, strict=True)
        ):
            if known.name != own.name:
                raise ValueError(
                    f"the array has the mode {own.name!r} where the model has {known.name!r}"
                )
            if not known.has_labels(own.labels):
                coords[place] = KnownLabels(known).places(own.labels)[coords[place]]
    elif x.shape != model.shape:
        raise ValueError(f"the array has shape {x.shape}, but the model has {model.shape}")
    if model.missing != "unknown" and np.isnan(x.cells).any():
        raise ValueError(
            "the array holds NaN, which marks a missing cell only with missing='unknown'"
        )
    return located_cells(coords.T, x.cells.ravel().astype(x.dtype, copy=False), file)


def label_index(x: DenseTensor) -> pd.MultiIndex | None:
    if x._labelling is None:
        return None
    labels = [mode.labels for mode in x._labelling.modes]
    return pd.MultiIndex.from_product(labels, names=mode_names(x._labelling, 0))


class Scoring:
    """Scores batches of a table's rows, or of a tensor's cells. `conclude` gives its notes."""

    def __init__(self, model: CPParts, resources: _core.Resources, are_rows: bool) -> None:
        labelling = model._labelling
        self._resources, self._shape = resources, model.shape
        self._names = pd.array(mode_names(labelling, len(model.shape)), str)
        modes = labelling.modes if labelling else ()
        self._dated = [place for place, mode in enumerate(modes) if mode.labels.dtype.kind == "M"]
        self._are_events = model._counts_rows
        self._means = labelling.row_means if labelling and are_rows else None
        self._scorer = model._row_scorer if self._means else model._scorer
        self._later_rows = 0

    def __call__(self, found: Located) -> pd.DataFrame:
        inside = (found.coords >= 0) & (found.coords < self._shape)
        cells = np.where(inside, found.coords, _core.UNSEEN).astype(np.int64, copy=False)
        for place in self._dated:
            cells[~inside[:, place], place] = _core.AVERAGE
        self._later_rows += int((cells == _core.AVERAGE).any(axis=1).sum())
        observed = (
            None if self._are_events or found.observed is None else found.observed.astype(float)
        )
        numbers = found.rows.frame.index
        with (
            found.rows.origin.naming(),
            entries_as_rows(lambda entry, cause: RowError(numbers[entry], cause)),
        ):
            surprise, expected, reason = self._scorer.score(cells, observed, self._resources)
        if self._are_events and found.observed is not None:
            surprise[~(found.observed > 0)] = 0  # Such a cell has no event.
        unseen = (cells == _core.UNSEEN).any(axis=1)
        columns = {"surprise": surprise, "unseen": unseen, "expected": expected}
        return pd.DataFrame(columns | {"reason": self._names.take(reason)}, copy=False)

    def conclude(self) -> None:
        if self._later_rows:
            notify(
                f"{self._later_rows:,} rows have a time outside the model's "
                f"{self._names[self._dated[0]]} bins, so they are scored on the other modes; "
                "cyclic bins, such as time:hour, carry over to later days"
            )
        if self._means:
            notify(
                f"the model's cells are sums of rows, so each row is compared with the mean of its "
                f"{self._names[self._means.mode]}; "
                "to model single rows, fit with duplicates='mean' and missing='unknown'"
            )


def windows_for(model: CPParts, size: object) -> Windows:
    if model._labelling is None:
        raise ValueError("a window needs a model that was fitted to a table")
    if model.missing != "zero" or not (model._counts_rows or model.loss == "poisson"):
        raise ValueError(
            "a window compares counts, so it needs a model that counted rows or "
            "has loss='poisson', with missing='zero'"
        )
    return Windows(model._labelling, size)


def burst_scores(
    model: CPParts, windows: Windows, x: SparseTensor, resources: _core.Resources
) -> pd.DataFrame:
    """x is from the windows' request, so its last mode is theirs."""
    assert x._labelling is not None
    coords, counts = x.to_coo()
    order = np.lexsort(np.roll(coords, 1, axis=1).T[::-1])
    coords, counts, modes = coords[order], counts[order].astype(float), x._labelling.modes
    cells = np.full((len(coords), len(model.shape)), _core.EVERY)
    for own, place in enumerate(windows.others):
        cells[:, place] = np.where(
            coords[:, own] < model.shape[place], coords[:, own], _core.UNSEEN
        )
    used, numbers = np.unique(coords[:, -1], return_inverse=True)
    starts = modes[-1].labels[used]
    timing = (
        windows.clocks,
        windows.exposures,
        windows.ticks(starts),
        windows.ticks_each,
        windows.seconds,
    )
    surprise, expected, _ = model._scorer.bursts(cells, numbers, counts, *timing, resources)
    if len(cells) < _core.LEAST_COUNTS_FOR_OVERDISPERSION:
        notify(
            f"{len(cells)} cells are too few to show how much counts vary, "
            "so they are taken to be Poisson"
        )
    results = {
        "window": windows.shown(starts)[numbers],
        "observed": counts,
        "expected": expected,
        "surprise": surprise,
    }
    labels = {
        f"input {mode.name}" if mode.name in results else mode.name: mode.labels[indices]
        for mode, indices in zip(modes[:-1], coords.T, strict=False)
    }
    return pd.DataFrame(labels | results)
