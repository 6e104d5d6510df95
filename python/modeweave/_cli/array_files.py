"""Dense arrays in .npy, .npz and MATLAB's .mat files."""

import io
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.paths import decoding, naming, replacing

EXTENSIONS = (".npy", ".npz", ".mat")
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
MAT_BYTES = 2**31  # The most that MATLAB reads from one variable of a version 5 file.


def array_format(path: Path) -> str:
    if path.suffix.lower() not in EXTENSIONS:
        raise ValueError(f"{path}: an array file's name ends in {', '.join(EXTENSIONS)}")
    return path.suffix.lower()


def _from_hdf5(dataset: Any) -> Array:
    cells: Array = dataset[()].T  # MATLAB's first axis is its fastest.
    return cells["real"] + 1j * cells["imag"] if cells.dtype.names else cells


def _variables(path: Path) -> Mapping[str, Any]:
    if array_format(path) != ".mat":
        # Mapping checks a header's shape against the file's size before anything is allocated.
        stored = np.load(path, mmap_mode="r")
        return {"": stored} if isinstance(stored, np.ndarray) else dict(stored)
    import scipy.io

    with path.open("rb") as raw:
        is_hdf5 = HDF5_SIGNATURE in raw.read(1024)  # As in version 7.3, after MATLAB's own header.
    if not is_hdf5:
        return dict(scipy.io.loadmat(path, appendmat=False))
    import h5py

    with h5py.File(path) as file:
        return {name: _from_hdf5(x) for name, x in file.items() if isinstance(x, h5py.Dataset)}


def read_array(path: Path, variable: str | None, ndims: tuple[int, ...] = (3,)) -> Array:
    """The named variable, or else the file's only array of numbers with such dimensions."""
    kind = array_format(path)
    path.open("rb").close()  # So that a missing file is reported as one.
    with naming(path):
        with decoding(f"a {kind} file of numbers"):
            found = _variables(path)
        arrays = {
            name: x
            for name, x in found.items()
            if isinstance(x, np.ndarray) and x.dtype.kind in "biufc"
        }
        listing = (
            ", ".join(f"{name} {x.shape}".strip() for name, x in arrays.items()) or "no numbers"
        )
        if variable is not None and "" not in arrays:
            if variable not in arrays:
                raise ValueError(f"there is no array {variable!r}; it holds {listing}")
            arrays = {variable: arrays[variable]}
        fitting = [x for x in arrays.values() if x.ndim in ndims]
        # MATLAB saves a number or a list as a matrix.
        fitting = [x for x in fitting if x.ndim > 2 or min(x.shape) > 1] or fitting
        if not fitting:
            needed = " or ".join(map(str, ndims))
            raise ValueError(f"an array of {needed} dimensions is needed, but it holds {listing}")
        if len(fitting) > 1:
            raise ValueError(f"it holds {listing}; name the one to use")
        return fitting[0]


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
