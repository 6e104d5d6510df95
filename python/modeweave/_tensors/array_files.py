"""Arrays in .npy, .npz and MATLAB's .mat files."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.paths import decoding, naming, replacing
from .foreign import from_coo, from_foreign
from .tensor import SparseTensor, Tensor

EXTENSIONS = (".npy", ".npz", ".mat")
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
TOOLBOX_FIELDS = ("data", "size", "subs", "vals")
MAT_BYTES = 2**31  # The most that MATLAB reads from one variable of a version 5 file.


def array_format(path: Path) -> str:
    if path.suffix.lower() not in EXTENSIONS:
        raise ValueError(f"{path}: an array file's name ends in {', '.join(EXTENSIONS)}")
    return path.suffix.lower()


def _from_hdf5(stored: Any) -> Any:
    if hasattr(stored, "keys"):
        return {name: _from_hdf5(x) for name, x in stored.items() if name in TOOLBOX_FIELDS}
    cells: Array = stored[()].T  # MATLAB's first axis is its fastest.
    return cells["real"] + 1j * cells["imag"] if cells.dtype.names else cells


def _unwrapped(stored: Any) -> Any:
    """Tensor Toolbox's tensor as an array, and its sptensor or a sparse matrix as a tensor."""
    if hasattr(stored, "tocoo"):
        return from_coo(stored.tocoo())
    if isinstance(stored, np.ndarray) and stored.dtype.names and stored.size == 1:
        stored = {name: stored.flat[0][name] for name in stored.dtype.names}
    if not isinstance(stored, dict) or "size" not in stored:
        return stored
    shape = [int(size) for size in np.ravel(stored["size"])]
    if "subs" in stored:
        coords = np.reshape(stored["subs"], (-1, len(shape))).astype(np.int64) - 1
        return SparseTensor(coords, np.ravel(stored["vals"]), shape)
    return np.reshape(stored["data"], shape, order="F") if "data" in stored else stored


def _numpy_variables(path: Path) -> Mapping[str, Any]:
    # Mapping checks a header's shape against the file's size before anything is allocated.
    stored = np.load(path, mmap_mode="r")
    if isinstance(stored, np.ndarray):
        return {"": stored}
    with stored:
        # SciPy and pydata save a sparse array as its parts.
        if {"coords", "shape", "data"} <= set(stored):
            return {"": from_coo(SimpleNamespace(**stored))}
        if {"format", "shape", "data"} <= set(stored):
            import scipy.sparse

            return {"": from_coo(scipy.sparse.load_npz(path).tocoo())}
        return dict(stored)


def _matlab_variables(path: Path) -> Mapping[str, Any]:
    import scipy.io

    with path.open("rb") as raw:
        is_hdf5 = HDF5_SIGNATURE in raw.read(1024)  # As in version 7.3, after MATLAB's own header.
    if not is_hdf5:
        return {name: _unwrapped(x) for name, x in scipy.io.loadmat(path, appendmat=False).items()}
    import h5py

    with h5py.File(path) as file:
        return {name: _unwrapped(_from_hdf5(x)) for name, x in file.items()}


def _chosen(path: Path, variable: str | None, ndims: Sequence[int]) -> Array | SparseTensor:
    """The named variable, or else the file's only array of numbers with such dimensions."""
    kind = array_format(path)
    path.open("rb").close()  # So that a missing file is reported as one.
    with naming(path):
        with decoding(f"a {kind} file of numbers"):
            found = (_matlab_variables if kind == ".mat" else _numpy_variables)(path)
        arrays = {
            name: x
            for name, x in found.items()
            if isinstance(x, np.ndarray | SparseTensor) and x.dtype.kind in "biufc"
        }
        listing = (
            ", ".join(f"{name} {x.shape}".strip() for name, x in arrays.items()) or "no numbers"
        )
        if variable is not None and "" not in arrays:
            if variable not in arrays:
                raise ValueError(f"there is no array {variable!r}; it holds {listing}")
            arrays = {variable: arrays[variable]}
        fitting = [x for x in arrays.values() if len(x.shape) in ndims]
        # MATLAB saves a number or a list as a matrix, and a matrix beside a tensor describes it.
        fitting = [x for x in fitting if min(x.shape) > 1 or len(x.shape) > 2] or fitting
        fitting = [x for x in fitting if len(x.shape) > 2] or fitting
        if not fitting:
            needed = (
                " or ".join(map(str, ndims)) if len(ndims) < 4 else f"{ndims[0]} to {ndims[-1]}"
            )
            raise ValueError(f"an array of {needed} dimensions is needed, but it holds {listing}")
        if len(fitting) > 1:
            raise ValueError(f"it holds {listing}; name the one to use")
        return fitting[0]


def read_variable(path: Path, variable: str | None, missing: str) -> Tensor:
    x = _chosen(path, variable, range(2, 9))
    with naming(path):
        return from_foreign(x, missing)


def read_array(path: Path, variable: str | None, ndims: tuple[int, ...] = (3,)) -> Array:
    if isinstance(x := _chosen(path, variable, ndims), SparseTensor):
        raise ValueError(f"{path}: it holds a sparse array, but a dense one is needed")
    return x


def check_fits(path: Path, nbytes: int) -> None:
    if array_format(path) == ".mat" and nbytes >= MAT_BYTES:
        raise ValueError(f"{path}: a .mat file holds under 2 GiB an array; use .npy or .npz")


def write_arrays(path: Path, arrays: dict[str, Array]) -> None:
    """A .npy file gets only the first."""
    with replacing(path) as file:
        if array_format(path) == ".npy":
            # Given a real file, NumPy cannot write to a pipe, and loses the cause of a failure.
            np.save(SimpleNamespace(write=file.write), next(iter(arrays.values())))
        elif array_format(path) == ".npz":
            np.savez(file, **arrays)  # type: ignore[arg-type]
        else:
            import scipy.io

            scipy.io.savemat(packed := io.BytesIO(), arrays)  # It seeks, which a pipe cannot.
            file.write(packed.getbuffer())
