"""Each row's surprise, as a data frame."""

import numpy as np
import pandas as pd

from .. import _core
from .._common.notes import notify
from .._tables.known_labels import KnownLabels
from .._tables.locating import Located, located_cells
from .._tables.rows import RowError, entries_as_rows
from .._tensors.labels import mode_names
from .._tensors.tensor import DenseTensor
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
        self._resources = resources
        self._names = pd.array(mode_names(labelling, len(model.shape)), str)
        modes = labelling.modes if labelling else ()
        self._dated = [
            p for p, m in enumerate(modes) if m.labels.dtype.kind == "M" or m.has_time_bins
        ]
        self._knows = model._knows
        self._are_events = model._counts_rows
        are_hidden = labelling and (labelling.meaning is None or labelling.meaning.hides_rows)
        self._means = labelling.row_means if labelling and are_rows and are_hidden else None
        self._scorer = model._row_scorer if self._means else model._scorer
        self._preparation = None if self._means else model._preparation
        if model._preparation and are_rows and labelling and labelling.value_column is None:
            raise ValueError(
                "a centred or scaled model scores cells, so give from_frame(df, like=model)"
            )
        self._later_rows, self._later_modes = 0, set[int]()

    def __call__(self, found: Located) -> pd.DataFrame:
        inside = self._knows(found.coords)
        cells = np.where(inside, found.coords, _core.UNSEEN).astype(np.int64, copy=False)
        for place in self._dated:
            cells[~inside[:, place], place] = _core.AVERAGE
            self._later_modes |= set() if inside[:, place].all() else {place}
        self._later_rows += int((cells == _core.AVERAGE).any(axis=1).sum())
        observed = (
            None if self._are_events or found.observed is None else found.observed.astype(float)
        )
        if self._preparation and observed is not None:
            offsets, scales = self._preparation.levels_at(cells)
            observed = (observed - offsets) / scales
        numbers = found.rows.frame.index
        with (
            found.rows.origin.naming(),
            entries_as_rows(lambda entry, cause: RowError(numbers[entry], cause)),
        ):
            surprise, expected, reason = self._scorer.score(cells, observed, self._resources)
        if self._preparation:
            expected = self._preparation.restored_at(cells, expected)
        if self._are_events and found.observed is not None:
            surprise[~(found.observed > 0)] = 0  # Such a cell has no event.
        unseen = (cells == _core.UNSEEN).any(axis=1)
        columns = {"surprise": surprise, "unseen": unseen, "expected": expected}
        return pd.DataFrame(columns | {"reason": self._names.take(reason)}, copy=False)

    def conclude(self) -> None:
        if self._later_rows:
            notify(
                f"{self._later_rows:,} rows have a time outside the model's "
                f"{self._names[min(self._later_modes)]} bins, so they are scored as in an average "
                "one; cyclic bins, such as time:hour, carry over to later days"
            )
        if self._means:
            notify(
                f"the model's cells are sums of rows, so each row is compared with the mean of its "
                f"{self._names[self._means.mode]}; "
                "to model single rows, fit with duplicates='mean' and missing='unknown'"
            )
