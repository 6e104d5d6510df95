"""Turns callers' arrays into what the engine takes, and its results into arrays of their kind."""

import math
import sys
from collections.abc import Hashable, Sequence
from functools import cache
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array

# A NumPy array, or a CuPy or PyTorch one on the GPU.
Tensor: TypeAlias = Any

DLPACK_CUDA = 2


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


def library_of(a: Tensor) -> Any:
    """The module that makes arrays like this one."""
    if isinstance(a, np.ndarray):
        return np
    if hasattr(a, "is_cuda"):  # PyTorch, whose DLPack methods take as long as a small product.
        return sys.modules["torch"] if a.is_cuda else np
    if not hasattr(a, "__dlpack_device__") or a.__dlpack_device__()[0] != DLPACK_CUDA:
        return np
    cupy = sys.modules.get("cupy")
    return cupy if cupy and isinstance(a, cupy.ndarray) else a.__array_namespace__()


def _checked(a: Tensor, library: Any) -> Tensor:
    if hasattr(a, "is_cuda") and (a.requires_grad or a.is_conj() or a.is_neg()):
        a = a.detach().resolve_conj().resolve_neg()  # DLPack has none of these.
    if library is np and type(a) is not np.ndarray:
        if np.ma.is_masked(a):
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
    names = [str(getattr(dtype, "name", dtype)).rpartition(".")[2] for dtype in dtypes]
    single = all(name in ("float32", "complex64") for name in names)
    if any(name.startswith("complex") for name in names):
        return "complex64" if single else "complex128"
    return "float32" if single else "float64"


def _settings(options: Options, device: str) -> _core.TubalSettings:
    return _core.TubalSettings(
        engine_transform(options.get("transform", "fft")),
        arguments.resources(options.get("threads"), options.get("device") or device),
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
        self.settings = _settings(options, "cpu" if libraries.count(np) == len(arrays) else "cuda")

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
        return library.utils.dlpack.to_dlpack(a) if library.__name__ == "torch" else a

    def result(self, tensor: Tensor) -> Tensor:
        return as_result(tensor, self.library, self.axis)


def as_result(tensor: Tensor, library: Any, axis: int) -> Tensor:
    if library is not np:
        tensor = library.from_dlpack(tensor.__dlpack__() if library.__name__ == "torch" else tensor)
    return tensor if axis == 2 else library.moveaxis(tensor, 2, axis)
