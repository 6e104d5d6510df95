"""Each row's surprise, as a data frame."""

import numpy as np
import pandas as pd

from .. import _core
from .._common.arguments import Array
from .._tables.locating import Located, located_cells
from .._tables.rows import RowError, entries_as_rows


def located_array(dense: Array, shape: tuple[int, ...], missing: str) -> Located:
    """Every cell, with the last mode fastest."""
    if dense.shape != shape:
        raise ValueError(f"the array has shape {dense.shape}, but the model has {shape}")
    if missing != "unknown" and np.isnan(dense).any():
        raise ValueError(
            "the array holds NaN, which marks a missing cell only with missing='unknown'"
        )
    return located_cells(np.indices(shape).reshape(len(shape), -1).T, dense.ravel())


def scores_of(model: _core.Model, found: Located, expected: Array) -> pd.DataFrame:
    """A row whose observed value is NaN is no surprise."""
    observed, unseen, numbers = found.observed, np.isnan(expected), found.rows.frame.index
    judged = np.flatnonzero(np.ones(len(expected)) if observed is None else ~np.isnan(observed))
    surprise = np.zeros(len(expected))
    with (
        found.rows.origin.naming(),
        entries_as_rows(lambda entry, cause: RowError(numbers[judged[entry]], cause)),
    ):
        surprise[judged] = model.surprise(
            np.where(unseen, 0, expected)[judged].astype(np.float64),
            None if observed is None else observed[judged].astype(np.float64),
        )
    return pd.DataFrame({"surprise": surprise, "unseen": unseen})
