"""A .mat file's variables, and what its structs and cell arrays hold, by MATLAB's own names."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from .foreign import from_coo
from .tensor import SparseTensor
from .variables import Unreadable

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# These describe the data, and are never the data.
REMARKS = ("char", "string", "datetime", "duration", "categorical", "function_handle")


def _object(kind: str) -> Unreadable | None:
    return None if kind in REMARKS else Unreadable(f"a MATLAB {kind}")


def _numbers(cells: Any) -> Any:
    return cells["real"] + 1j * cells["imag"] if cells.dtype.names else cells


def _sparse_from_hdf5(group: Any) -> Any:
    starts = group["jc"][()].ravel().astype(np.int64)
    shape = int(np.ravel(group.attrs["MATLAB_sparse"])[0]), len(starts) - 1
    if "data" not in group:
        return scipy.sparse.csc_array(shape)
    rows = group["ir"][()].ravel().astype(np.int64)
    matrix = scipy.sparse.csc_array((_numbers(group["data"][()]).ravel(), rows, starts), shape)
    matrix.check_format()
    return matrix


def _from_hdf5(stored: Any) -> Any:
    """A struct becomes a dict, and a cell array a list."""
    kind = np.asarray(stored.attrs.get("MATLAB_class", ""), str).item()
    if "MATLAB_sparse" in stored.attrs:
        return _sparse_from_hdf5(stored)
    if kind in REMARKS or stored.attrs.get("MATLAB_empty"):
        return None
    if hasattr(stored, "keys"):
        return {name: _from_hdf5(x) for name, x in stored.items()}
    if "MATLAB_object_decode" in stored.attrs:
        return _object(kind)
    if stored.dtype == object:
        return [_from_hdf5(stored.file[place]) for place in stored[()].ravel()]
    return _numbers(np.asarray(stored[()]).T)  # MATLAB's first axis is its fastest.


def _from_version_5(stored: Any) -> Any:
    if isinstance(stored, scipy.io.matlab.MatlabFunction):
        return None
    if isinstance(stored, scipy.io.matlab.MatlabOpaque):
        # The class's name is the last text, whichever fields this SciPy gives it.
        texts = [field for field in stored.flat[0].tolist() if isinstance(field, bytes | str)]
        return _object(np.asarray(texts[-1], str).item())
    if not isinstance(stored, np.ndarray) or not stored.dtype.hasobject:
        return stored
    if names := stored.dtype.names:
        structs = [{n: _from_version_5(x[n]) for n in names} for x in stored.ravel("F")]
        return structs[0] if len(structs) == 1 else tuple(structs)
    return [_from_version_5(x) for x in stored.ravel("F")]


def _toolbox_tensor(fields: dict[str, Any]) -> Any:
    """Tensor Toolbox's tensor as an array, or its sptensor. None for any other struct."""
    sizes = np.ravel(fields["size"]) if isinstance(fields.get("size"), np.ndarray) else None
    if sizes is None or sizes.dtype.kind not in "iuf":
        return None
    shape = [int(size) for size in sizes]
    if {"subs", "vals"} <= set(fields):
        coords = np.reshape(fields["subs"], (-1, len(shape))).astype(np.int64) - 1
        return SparseTensor(coords, np.ravel(fields["vals"]), shape)
    is_dense = isinstance(data := fields.get("data"), np.ndarray) and data.size == math.prod(shape)
    return np.reshape(fields["data"], shape, order="F") if is_dense else None


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and (tensor := _toolbox_tensor(value)) is not None:
        yield name, tensor
    elif isinstance(value, dict):
        for field, inner in value.items():
            yield from _leaves(f"{name}.{field}", inner)
    elif isinstance(value, list | tuple):
        brackets = "{{{}}}" if isinstance(value, list) else "({})"
        for number, inner in enumerate(value, 1):
            yield from _leaves(name + brackets.format(number), inner)
    elif scipy.sparse.issparse(value) and value.dtype.kind == "c":
        yield name, Unreadable("a complex sparse matrix")
    elif value is not None and 0 not in getattr(value, "shape", ()):
        yield name, from_coo(value.tocoo()) if scipy.sparse.issparse(value) else value


def matlab_variables(path: Path) -> dict[str, Any]:
    with path.open("rb") as raw:
        is_hdf5 = HDF5_SIGNATURE in raw.read(1024)  # As in version 7.3, after MATLAB's own header.
    if is_hdf5:
        import h5py

        with h5py.File(path) as file:
            top = {name: _from_hdf5(x) for name, x in file.items() if not name.startswith("#")}
    else:
        stored = scipy.io.loadmat(path, appendmat=False)
        top = {name: _from_version_5(x) for name, x in stored.items() if not name.startswith("__")}
    return dict(leaf for name, value in top.items() for leaf in _leaves(name, value))
