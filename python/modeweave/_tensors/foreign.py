"""Other libraries' tensors as ours. None of those libraries is imported."""

from typing import Any

import numpy as np

from .._common.arguments import Array
from .labels import Labelling, Mode
from .tensor import DenseTensor, SparseTensor, Tensor, dense_cells, with_labelling


def from_coo(coo: Any) -> SparseTensor:
    """From SciPy's or pydata's coordinate format."""
    columns = coo.coords if hasattr(coo, "coords") else (coo.row, coo.col)
    return SparseTensor(np.column_stack(list(columns)), coo.data, coo.shape)


def from_sptensor(other: Any) -> SparseTensor:
    coords = np.reshape(other.subs, (-1, len(other.shape)))
    return SparseTensor(coords, np.ravel(other.vals), other.shape)


def _from_pydata(other: Any, missing: str) -> SparseTensor:
    fill = other.fill_value
    if fill != 0 and not (np.isnan(fill) and missing == "unknown"):
        raise ValueError(
            f"the sparse array's fill_value is {fill}, but must be 0, or NaN with missing='unknown'"
        )
    return from_coo(other.asformat("coo"))


def _storable(labels: Array) -> Array:
    """Numbers and times stay as they are, and all else becomes text."""
    if labels.dtype.kind in "biufmM":
        return labels.copy()
    texts = labels.astype(str) if labels.dtype.kind == "S" else labels
    return np.array([str(label) for label in texts], object)


def _from_xarray(other: Any, missing: str) -> Tensor:
    modes = tuple(Mode(str(dim), _storable(other[dim].values)) for dim in other.dims)
    labelling = Labelling(modes, "value" if other.name is None else str(other.name))
    return with_labelling(from_foreign(other.data, missing), labelling)


def from_foreign(other: Any, missing: str) -> Tensor:
    """Whatever is not known to be sparse or labelled is taken as an array."""

    def has(*names: str) -> bool:
        return all(hasattr(other, name) for name in names)

    if isinstance(other, SparseTensor | DenseTensor):
        return other
    if has("dims", "coords") and not has("data_vars"):
        return _from_xarray(other, missing)
    if has("fill_value", "asformat"):
        return _from_pydata(other, missing)
    if has("tocoo"):
        return from_coo(other.tocoo())
    if has("subs", "vals"):
        return from_sptensor(other)
    is_pyttb = has("ttv", "full")
    return DenseTensor(dense_cells(other.full().data if is_pyttb else other, missing))
