"""New rows in a model's numbering, with the labels that it has not met after its own."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.frames import is_frame
from .._tensors.labels import Labelling, mode_names, repeats_in, require_labels
from .._tensors.tensor import DenseTensor, SparseTensor, as_readings, as_sparse
from .factor_model import FactorModel


def _relabelled(x: SparseTensor, model: FactorModel, threads: int | None) -> SparseTensor:
    """With the model's labels first."""
    from .._tables.known_labels import KnownLabels

    assert x._labelling is not None and model._labelling is not None
    ours, theirs = (mode_names(each._labelling, 0) for each in (model, x))
    if ours != theirs:
        raise ValueError(f"the array has the modes {theirs}, but the model has {ours}")
    (coords, values), modes = x.to_coo(threads=threads), list(model._labelling.modes)
    for place, own in enumerate(x._labelling.modes):
        if not modes[place].has_labels(own.labels):
            places, modes[place] = KnownLabels(modes[place]).extended(own.labels)
            coords[:, place] = places[coords[:, place]]
    moved = SparseTensor(coords, values, [len(mode.labels) for mode in modes], threads=threads)
    return SparseTensor._wrap(moved._tensor, replace(model._labelling, modes=tuple(modes)))


def new_tensor(model: FactorModel, rows: Any, threads: int | None) -> SparseTensor:
    if not is_frame(rows):
        x = model._data(rows, threads)
        tensor = as_sparse(x, model.missing, threads)
        if repeats_in(model._labelling, model.missing) == "mean":
            tensor = as_readings(tensor, threads)
        is_by_label = isinstance(x, DenseTensor) and x._labelling and model._labelling
        return _relabelled(tensor, model, threads) if is_by_label else tensor
    from .._tables.from_frame import from_frame

    require_labels(model._labelling)
    return from_frame(
        rows, like=model, duplicates=repeats_in(model._labelling, model.missing), threads=threads
    )


def new_cells(
    model: FactorModel, rows: Any, place: int, threads: int | None
) -> tuple[Array, Array, int, Labelling | None]:
    """Their cells, numbered from 0 in that mode, their values, their count, and the new labelling.

    A cell with a new label in another mode is left out.
    """
    x = new_tensor(model, rows, threads)
    model._is_extended_by(x, None if x.labels is not None else place)
    (cells, values), labelling = x.to_coo(threads=threads), model._labelling
    cells[:, place] -= model.shape[place]
    kept = (cells[:, place] >= 0) & np.delete(cells < model.shape, place, axis=1).all(axis=1)
    if labelling is not None and x.shape[place] > model.shape[place]:
        from .._tables.calendars import continued

        if x._labelling is None:
            raise ValueError("the tensor has no labels; make it with from_frame(df, like=model)")
        modes = list(labelling.modes)
        modes[place] = continued(modes[place], x._labelling.modes[place], 1)
        labelling = replace(labelling, modes=tuple(modes))
    return cells[kept], values[kept], max(x.shape[place] - model.shape[place], 0), labelling
