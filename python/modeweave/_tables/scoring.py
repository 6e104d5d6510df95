"""A model's view of raw rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import Array
from .._factors import FactorModel
from .._model import CPModel
from .._tensor import SparseTensor
from .clocks import Times
from .keys import KnownLabels
from .parsing import RowParser
from .request import Request
from .rows import Origin, RowError, Rows, entries_as_rows, rows_of_frame


@dataclass(frozen=True)
class Located:
    rows: Rows
    coords: Array
    """Each row's indices, with -1 for a label that is empty or new."""
    observed: Array | None
    """NaN for a row with no value."""


def request_for(model: FactorModel, with_values: bool) -> Request:
    if model._labelling is None:
        raise ValueError("the model has no labels, since it was not fitted to a table")
    value = model._labelling.value_column if with_values else None
    return Request(value=value, like=model._labelling, all_columns=True)


def locate(batches: Iterator[Rows], request: Request) -> Iterator[Located]:
    first = next(batches)
    parser = RowParser(request, first, whole_rows=False)
    known = [KnownLabels(mode) for mode in request.like.modes] if request.like else []
    for parsed in parser.parse(chain([first], batches)):
        count, origin = len(parsed.rows.frame), parsed.rows.origin
        coords, observed = np.full((count, len(known)), -1, np.int64), None
        for place, (bins, keys) in enumerate(zip(parser.bins, parsed.keys, strict=True)):
            if (filled := parsed.filled[place]).any():
                with origin.naming():
                    labels = bins.labels(keys, origin) if bins and isinstance(keys, Times) else keys
                coords[filled, place] = known[place].locate(labels)  # type: ignore[arg-type]
        if parsed.values is not None:
            observed = np.full(count, np.nan)
            observed[parsed.filled[-1]] = parsed.values
        yield Located(parsed.rows, coords, observed)


def located_cells(model: FactorModel, x: SparseTensor, file: str | None = None) -> Located:
    """The stored cells of a tensor, as rows with no columns."""
    origin = Origin(file, "entry {}".format)
    with origin.naming():
        model._is_extended_by(x)
    coords, values = x.to_coo()
    return Located(Rows(pd.DataFrame(index=pd.RangeIndex(len(values))), origin), coords, values)


def expected_at(model: FactorModel, coords: Array, resources: _core.Resources) -> Array:
    """NaN outside the model."""
    seen = ((coords >= 0) & (coords < model.shape)).all(axis=1)
    expected = np.full(len(coords), np.nan, model.factors[0].dtype)
    expected[seen] = model._values_at(coords[seen], resources)
    return expected


def scores_at(model: CPModel, found: Located, resources: _core.Resources) -> pd.DataFrame:
    """A row whose observed value is NaN is no surprise."""
    expected, observed = expected_at(model, found.coords, resources), found.observed
    unseen, numbers = np.isnan(expected), found.rows.frame.index
    judged = np.flatnonzero(np.ones(len(expected)) if observed is None else ~np.isnan(observed))
    surprise = np.zeros(len(expected))
    with (
        found.rows.origin.naming(),
        entries_as_rows(lambda entry, cause: RowError(numbers[judged[entry]], cause)),
    ):
        surprise[judged] = model._engine_model().surprise(
            np.where(unseen, 0, expected)[judged].astype(np.float64),
            None if observed is None else observed[judged].astype(np.float64),
        )
    return pd.DataFrame({"surprise": surprise, "unseen": unseen})


def _located_frame(model: FactorModel, df: pd.DataFrame, with_values: bool) -> Located:
    (found,) = locate(iter([rows_of_frame(df)]), request_for(model, with_values))
    return found


def predict(model: FactorModel, df: pd.DataFrame, resources: _core.Resources) -> Array:
    return expected_at(model, _located_frame(model, df, False).coords, resources)


def score(model: CPModel, data: object, resources: _core.Resources) -> pd.DataFrame:
    if isinstance(data, SparseTensor):
        return scores_at(model, located_cells(model, data), resources)
    if not isinstance(data, pd.DataFrame):
        raise ValueError(f"df must be a DataFrame or a SparseTensor, not {type(data).__name__}")
    return scores_at(model, _located_frame(model, data, True), resources).set_axis(data.index)
