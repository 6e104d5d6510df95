"""Arrays in .npy, .npz and MATLAB's .mat files."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.paths import decoding, naming, replacing
from .foreign import check_fill_value, from_coo
from .tensor import SparseTensor
from .variables import chosen_name

EXTENSIONS = (".npy", ".npz", ".mat")
MAT_BYTES = 2**31  # The most that MATLAB reads from one variable of a version 5 file.


def array_format(path: Path) -> str:
    if path.suffix.lower() not in EXTENSIONS:
        raise ValueError(f"{path}: an array file's name ends in {', '.join(EXTENSIONS)}")
    return path.suffix.lower()


def _compressed_coords(parts: Mapping[str, Array]) -> list[Array]:
    """pydata's GCXS is a CSR matrix, whose rows run over some of the modes."""
    shape, rows = parts["shape"].tolist(), parts["compressed_axes"].tolist()
    axes = rows + [axis for axis in range(len(shape)) if axis not in rows]
    sizes = [shape[axis] for axis in axes]
    counts: Array = np.diff(parts["indptr"].astype(np.int64))
    if len(counts) != math.prod(sizes[: len(rows)]) or counts.sum() != len(parts["indices"]):
        raise ValueError("its rows do not match its shape")
    coords = np.unravel_index(np.repeat(np.arange(len(counts)), counts), sizes[: len(rows)])
    coords += np.unravel_index(parts["indices"], sizes[len(rows) :])
    return [coords[place] for place in np.argsort(axes)]


def _numpy_variables(path: Path, missing: str) -> Mapping[str, Any]:
    with decoding(f"a {array_format(path)} file of numbers"):
        # Mapping checks a header's shape against the file's size before anything is allocated.
        stored = np.load(path, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return {"": stored}
        with stored:
            parts = dict(stored)
        # SciPy and pydata save a sparse array as its parts.
        if {"compressed_axes", "shape", "data"} <= set(parts):
            parts["coords"] = _compressed_coords(parts)
        if {"format", "shape", "data"} <= set(parts) and "coords" not in parts:
            import scipy.sparse

            return {"": from_coo(scipy.sparse.load_npz(path).tocoo())}
    if not {"coords", "shape", "data"} <= set(parts):
        return parts
    check_fill_value(parts.get("fill_value", 0), missing)
    return {"": from_coo(SimpleNamespace(**parts))}


def read_variable(
    path: Path, variable: str | None, ndims: Sequence[int], missing: str = "zero"
) -> Array | SparseTensor:
    kind = array_format(path)
    path.open("rb").close()  # So that a missing file is reported as one.
    with naming(path):
        if kind == ".mat":
            from .matlab import matlab_variables

            with decoding("a .mat file of numbers"):
                found: Mapping[str, Any] = matlab_variables(path)
        else:
            found = _numpy_variables(path, missing)
        chosen: Array | SparseTensor = found[chosen_name(found, variable, ndims)]
    return chosen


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
