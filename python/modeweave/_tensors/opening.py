"""Whatever a caller gives as x."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common.arguments import Array, PathLike
from .._common.paths import naming
from . import array_files, netcdf
from .files import read
from .foreign import from_foreign
from .images import IMAGES, read_image
from .tensor import DenseTensor, SparseTensor, Tensor, as_readings
from .toolbox_text import read_dense_text, toolbox_kind

TensorLike: TypeAlias = SparseTensor | DenseTensor | ArrayLike | PathLike
ARRAY_EXTENSIONS = array_files.EXTENSIONS + netcdf.EXTENSIONS + IMAGES


def is_array_file(path: Path) -> bool:
    return path.suffix.lower() in ARRAY_EXTENSIONS or toolbox_kind(path) is not None


def _contents(path: Path, variable: str | None, ndims: Sequence[int], missing: str) -> Any:
    if toolbox_kind(path):
        return read_dense_text(path)
    if path.suffix.lower() in IMAGES:
        return read_image(path)
    if path.suffix.lower() in netcdf.EXTENSIONS:
        return netcdf.read_variable(path, variable, ndims).array
    return array_files.read_variable(path, variable, ndims, missing)


def read_array_file(
    path: Path, variable: str | None, missing: str, any_array: bool = False
) -> Tensor:
    x = _contents(path, variable, range(2, 33 if any_array else 9), missing)
    with naming(path):
        return from_foreign(x, missing, any_array)


def read_array(path: Path, variable: str | None, ndims: Sequence[int]) -> Array:
    if isinstance(x := _contents(path, variable, ndims, "zero"), SparseTensor):
        raise ValueError(f"{path}: it holds a sparse array, but a dense one is needed")
    return np.asarray(x)


def opened(x: TensorLike, missing: str, threads: int | None, any_array: bool = False) -> Tensor:
    """If absent cells are unknown, the others are readings, so repeats of them are averaged.

    With `any_array`, a dense one may be complex, or have more than eight modes.
    """
    if not isinstance(x, str | os.PathLike):
        found = from_foreign(x, missing, any_array)
    elif is_array_file(Path(x)):
        found = read_array_file(Path(x), None, missing, any_array)
    else:
        found = read(x, threads=threads)
    if missing == "unknown" and isinstance(found, SparseTensor):
        return as_readings(found, threads)
    return found
