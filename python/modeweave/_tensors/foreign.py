"""Other libraries' tensors as ours. None of those libraries is imported."""

from typing import Any

import numpy as np

from .._common.card_arrays import library_of, plain
from .._common.frames import as_pandas, is_frame
from .card_tensor import CardTensor
from .labels import Dialect, Labelling
from .tensor import DenseTensor, SparseTensor, Tensor, dense_cells, with_labelling


def from_coo(coo: Any) -> SparseTensor:
    """From SciPy's or pydata's coordinate format."""
    columns = coo.coords if hasattr(coo, "coords") else (coo.row, coo.col)
    return SparseTensor(np.column_stack(list(columns)), coo.data, coo.shape)


def from_sptensor(other: Any) -> SparseTensor:
    coords = np.reshape(other.subs, (-1, len(other.shape)))
    return SparseTensor(coords, np.ravel(other.vals), other.shape)


def check_fill_value(fill: Any, missing: str) -> None:
    if fill != 0 and not (np.isnan(fill) and missing == "unknown"):
        raise ValueError(
            f"the sparse array's fill_value is {fill}, but must be 0, or NaN with missing='unknown'"
        )


def _from_xarray(other: Any, missing: str, any_array: bool) -> Tensor:
    from .coordinates import mode_of

    modes = tuple(mode_of(str(dim), other.get_index(dim)) for dim in other.dims)
    labelling = Labelling(modes, "value" if other.name is None else str(other.name))
    return with_labelling(from_foreign(other.data, missing, any_array), labelling)


def _from_wide_frame(frame: Any, missing: str) -> Tensor:
    """One that only numbers its rows and columns has no labels to keep."""
    from .coordinates import mode_of

    x = DenseTensor(dense_cells(frame, missing))
    if all(a.name is None and a.tolist() == list(range(len(a))) for a in frame.axes):
        return x
    names = [str(a.name or usual) for a, usual in zip(frame.axes, ("row", "column"), strict=True)]
    modes = tuple(map(mode_of, names, frame.axes))
    return with_labelling(x, Labelling(modes, "value", Dialect(wide=names[1])))


def are_ragged(other: object) -> bool:
    """Whether it lists matrices that make no array, as some are sparse or their rows differ."""
    listed = other if isinstance(other, list | tuple) else []
    shapes = {getattr(part, "shape", ()) for part in listed}
    is_sparse = any(hasattr(part, "tocsr") for part in listed)
    return {len(shape) for shape in shapes} == {2} and (len(shapes) > 1 or is_sparse)


def from_foreign(other: Any, missing: str, any_array: bool = False) -> Tensor:
    """Whatever is not known to be sparse or labelled is taken as an array."""

    def has(*names: str) -> bool:
        return all(hasattr(other, name) for name in names)

    if library_of(other) is not np:
        other = CardTensor(other)
    if isinstance(other, DenseTensor) and other.is_complex and not any_array:
        raise ValueError("x must hold real numbers, not complex ones")
    if isinstance(other, SparseTensor | DenseTensor):
        return other
    if are_ragged(other):
        raise ValueError(
            "these matrices are sparse or differ in shape, so they make no array; "
            "for slices that share only their columns, use parafac2"
        )
    if is_frame(other):
        return _from_wide_frame(as_pandas(other), missing)
    if has("dims", "coords") and not has("data_vars"):
        return _from_xarray(other, missing, any_array)
    if has("fill_value", "asformat"):
        check_fill_value(other.fill_value, missing)
        return from_coo(other.asformat("coo"))
    if has("tocoo"):
        return from_coo(other.tocoo())
    if has("subs", "vals"):
        return from_sptensor(other)
    is_pyttb = has("ttv", "full")
    return DenseTensor(
        dense_cells(other.full().data if is_pyttb else plain(other), missing, any_array)
    )
