"""New data, put in the order of labels that are known already."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._common.arguments import Array
from .._tensors.labels import Mode, counts_rows
from .._tensors.tensor import DenseTensor, SparseTensor, Tensor


def absent_cells(x: Tensor) -> str:
    """A table of readings lacks what was not measured. Any other sparse tensor lacks its zeros."""
    is_sparse = isinstance(x, SparseTensor)
    return (
        "zero" if is_sparse and (x._labelling is None or counts_rows(x._labelling)) else "unknown"
    )


def moved(x: Tensor, place: int, places: Array, mode: Mode) -> Tensor:
    """Index i of that mode becomes places[i] of the new one. Those below zero go."""
    labelling = x._labelling and replace(
        x._labelling, modes=(*x._labelling.modes[:place], mode, *x._labelling.modes[place + 1 :])
    )
    shape = (*x.shape[:place], len(mode.labels), *x.shape[place + 1 :])
    if isinstance(x, DenseTensor):
        cells, kept = np.full(shape, np.nan, x.dtype), places >= 0
        np.moveaxis(cells, place, 0)[places[kept]] = np.moveaxis(x.cells, place, 0)[kept]
        return DenseTensor(cells, labelling)
    coords, values = x.to_coo()
    coords[:, place] = places[coords[:, place]]
    kept = coords[:, place] >= 0
    return SparseTensor._wrap(SparseTensor(coords[kept], values[kept], shape)._tensor, labelling)


def aligned(x: Tensor, modes: Mapping[int, Mode], owner: str = "the model") -> Tensor:
    """With those modes' labels, if it has any. Of an array, the ones that it lacks become gaps."""
    for place, mode in modes.items():
        if x._labelling is None or mode.has_labels(own := x._labelling.modes[place].labels):
            continue
        from .._tables.known_labels import KnownLabels

        places = KnownLabels(mode).places(own)
        if places.min() < 0:
            label = own[places < 0].tolist()[0]
            raise ValueError(f"it has the {mode.name} {label!r}, which {owner} lacks")
        if len(np.unique(places)) < len(places):
            raise ValueError(f"it has a label of {mode.name!r} twice")
        x = moved(x, place, places, mode)
    return x


def without_empty_labels(x: Tensor, place: int) -> Tensor:
    """A tensor that was made like a model has all the model's labels, even those with no cell."""
    if isinstance(x, DenseTensor) or x._labelling is None:
        return x
    used, mode = np.unique(x.to_coo()[0][:, place]), x._labelling.modes[place]
    if len(used) == len(mode.labels):
        return x
    places = np.full(len(mode.labels), -1)
    places[used] = np.arange(len(used))
    fewer = Mode(mode.column, mode.labels[used], mode.bins, mode.timezone)
    return moved(x, place, places, fewer)
