"""A model's view of raw rows."""

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import Array
from .._factors import FactorModel
from .._model import CPModel
from .._tensor import SparseTensor
from .columns import entries_as_rows, naming_rows, rows_of, select_column
from .keys import indices_in, is_empty
from .numbers import has_no_value, to_values


def locate(model: FactorModel, df: pd.DataFrame) -> Array:
    """Each row's indices, with -1 for a label that is empty or new."""
    if model._labelling is None:
        raise ValueError("the model has no labels, since it was not fitted to a table")
    coords = np.full((len(df), len(model.factors)), -1, np.int64)
    for place, mode in enumerate(model._labelling.modes):
        column = select_column(df, mode.column)
        if (filled := ~is_empty(column)).any():
            coords[filled, place] = indices_in(mode, rows_of(column, filled))
    return coords


def expected_at(model: FactorModel, coords: Array, resources: _core.Resources) -> Array:
    """NaN outside the model."""
    seen = ((coords >= 0) & (coords < model.shape)).all(axis=1)
    expected = np.full(len(coords), np.nan, model.factors[0].dtype)
    expected[seen] = model._values_at(coords[seen], resources)
    return expected


def predict(model: FactorModel, df: pd.DataFrame, resources: _core.Resources) -> Array:
    with naming_rows(df):
        return expected_at(model, locate(model, df), resources)


def _scores(model: CPModel, expected: Array, observed: Array | None) -> pd.DataFrame:
    """A row whose observed value is NaN is no surprise."""
    unseen = np.isnan(expected)
    judged = np.flatnonzero(np.ones(len(expected)) if observed is None else ~np.isnan(observed))
    surprise = np.zeros(len(expected))
    with entries_as_rows(judged):
        surprise[judged] = model._engine_model().surprise(
            np.where(unseen, 0, expected)[judged].astype(np.float64),
            None if observed is None else observed[judged].astype(np.float64),
        )
    return pd.DataFrame({"surprise": surprise, "unseen": unseen})


def score_rows(
    model: CPModel, df: pd.DataFrame, resources: _core.Resources, point_by_default: bool = True
) -> pd.DataFrame:
    expected = expected_at(model, locate(model, df), resources)
    observed = None
    if model._labelling and (name := model._labelling.value_column) is not None:
        column, observed = select_column(df, name), np.full(len(df), np.nan)
        if (filled := ~has_no_value(column)).any():
            observed[filled] = to_values(rows_of(column, filled), point_by_default)
    return _scores(model, expected, observed).set_axis(df.index)


def score(model: CPModel, data: object, resources: _core.Resources) -> pd.DataFrame:
    if isinstance(data, SparseTensor):
        model._is_extended_by(data)
        coords, values = data.to_coo()
        return _scores(model, expected_at(model, coords, resources), values)
    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"df must be a DataFrame or a SparseTensor, not {type(data).__name__}")
    with naming_rows(data):
        return score_rows(model, data, resources)
