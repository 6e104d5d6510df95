"""Turns callers' arrays into what the engine takes, and its results into arrays of their kind."""

import math
from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.card_arrays import (
    device_of,
    dtype_name,
    exported,
    first_on_card,
    imported,
    library_of,
    plain,
)

# A NumPy array, or a CuPy or PyTorch one on the GPU.
Tensor: TypeAlias = Any


class Options(TypedDict, total=False):
    transform: str | ArrayLike
    axis: int | str | tuple[int, int]
    threads: int | None
    device: str | None
    scheme: str


def check_keywords(options: Options) -> None:
    for name in options:
        if name not in Options.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {name!r}")


def engine_transform(transform: object) -> _core.NamedTransform | Array:
    if isinstance(transform, str):
        return arguments.choice("transform", transform, _core.NamedTransform)
    matrix = np.asarray(transform)
    if matrix.dtype.kind not in "biufc" or matrix.ndim != 2:
        raise ValueError("transform must be 'fft', 'dct' or a square matrix of numbers")
    return arguments.as_dtype(matrix, np.complex128)


def tube_axis(options: Options) -> int:
    return arguments.integer("axis", options["axis"], -3, 2) % 3 if "axis" in options else 2


def _checked(a: Tensor, library: Any) -> Tensor:
    a = plain(a)
    if library is np and type(a) is not np.ndarray:
        if np.ma.is_masked(a := arguments.with_mask(a)):
            raise ValueError(
                "the array has masked cells; only complete() and robust_pca() take those"
            )
        a = np.asarray(a)
    if library is np and a.dtype.kind not in "biufc":
        raise ValueError(f"the array must hold numbers, not {a.dtype}")
    if a.ndim != 3:
        raise ValueError(f"the array must have 3 dimensions, but has shape {tuple(a.shape)}")
    return a


@cache
def working_dtype(*dtypes: Hashable) -> str:
    """For any library's dtypes: single precision if all are, and complex if any is."""
    names = list(map(dtype_name, dtypes))
    single = all(name in ("float32", "complex64") for name in names)
    if any(name.startswith("complex") for name in names):
        return "complex64" if single else "complex128"
    return "float32" if single else "float64"


def _settings(options: Options, device: str) -> _core.TubalSettings:
    return _core.TubalSettings(
        engine_transform(options.get("transform", "fft")),
        arguments.resources(options.get("threads"), device),
        arguments.choice("scheme", options.get("scheme", "auto"), _core.Scheme),
    )


class Operands:
    """A call's arrays, in one dtype and with their tubes last, and the way back for its results."""

    def __init__(self, arrays: Sequence[Tensor], options: Options) -> None:
        check_keywords(options)
        self.axis = tube_axis(options)
        libraries = list(map(library_of, arrays))
        self.library = libraries[0]
        arrays = list(map(_checked, arrays, libraries))
        self.dtype = working_dtype(*[a.dtype for a in arrays])
        self.arrays = list(map(self._convert, arrays, libraries))
        self.device, on_card = options.get("device") or "cpu", first_on_card(arrays)
        if on_card is not None and options.get("device") in (None, "cuda"):
            self.device = device_of(on_card)
        self.settings = _settings(options, self.device)

    def _convert(self, a: Tensor, library: Any) -> Tensor:
        dtype = getattr(library, self.dtype)
        if library is not np:
            a = a if a.dtype == dtype else library.asarray(a, dtype=dtype)
        # A complex field of a record may be aligned, and yet have strides of half a cell.
        elif a.dtype != dtype or not a.flags.aligned or math.gcd(*a.strides) % a.itemsize:
            with np.errstate(over="ignore"):  # The engine refuses the infinities that this leaves.
                a = a.astype(dtype)
        if self.axis != 2:
            a = library.moveaxis(a, self.axis, 2)
        return exported(a, library)

    def result(self, tensor: Tensor) -> Tensor:
        return as_result(tensor, self.library, self.axis)


def as_result(tensor: Tensor, library: Any, axis: int) -> Tensor:
    if library is not np:
        tensor = imported(tensor, library)
    return tensor if axis == 2 else library.moveaxis(tensor, 2, axis)
