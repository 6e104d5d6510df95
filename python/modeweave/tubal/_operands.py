"""Turns callers' arrays into what the engine takes, and its results into arrays of their kind."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from .. import _arguments as arguments
from .. import _core
from .._arguments import Array

# A NumPy array, or a CuPy or PyTorch one on the GPU.
Tensor: TypeAlias = Any

DLPACK_CUDA = 2
_NATIVE = {np.dtype(name): name for name in ("float32", "float64", "complex64", "complex128")}


class Options(TypedDict, total=False):
    transform: str | ArrayLike
    axis: int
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


def _library(a: Tensor) -> Any:
    """The module that makes arrays like this one."""
    if isinstance(a, np.ndarray) or not hasattr(a, "__dlpack_device__"):
        return np
    if a.__dlpack_device__()[0] != DLPACK_CUDA:
        return np
    if hasattr(a, "__array_namespace__"):
        return a.__array_namespace__()
    return sys.modules[type(a).__module__.partition(".")[0]]


def _checked(a: Tensor, library: Any) -> Tensor:
    if hasattr(a, "resolve_conj"):  # PyTorch exports neither gradients nor lazy conjugates.
        a = a.detach().resolve_conj().resolve_neg()
    if library is np:
        if np.ma.is_masked(a):
            raise ValueError("the array has masked cells; only complete() takes those")
        a = np.asarray(a)
        if a.dtype.kind not in "biufc":
            raise ValueError(f"the array must hold numbers, not {a.dtype}")
    if a.ndim != 3:
        raise ValueError(f"the array must have 3 dimensions, but has shape {tuple(a.shape)}")
    return a


def dtype_name(dtype: object) -> str:
    if isinstance(dtype, np.dtype):
        return _NATIVE.get(dtype) or dtype.name
    return str(dtype).rpartition(".")[2]


def working_dtype(names: Sequence[str]) -> str:
    """Single precision if all are, and complex if any is."""
    single = all(name in ("float32", "complex64") for name in names)
    if any(name.startswith("complex") for name in names):
        return "complex64" if single else "complex128"
    return "float32" if single else "float64"


class Operands:
    """A call's arrays, in one dtype and with their tubes last, and the way back for its results."""

    def __init__(self, arrays: Sequence[Tensor], options: Options) -> None:
        check_keywords(options)
        self.axis = tube_axis(options)
        libraries = [_library(a) for a in arrays]
        self.library = libraries[0]
        arrays = [_checked(a, library) for a, library in zip(arrays, libraries, strict=True)]
        self.dtype = working_dtype([dtype_name(a.dtype) for a in arrays])
        self.arrays = [self._convert(*pair) for pair in zip(arrays, libraries, strict=True)]
        device = options.get("device")
        if device is None:
            device = "cpu" if all(library is np for library in libraries) else "cuda"
        self.settings = _core.TubalSettings(
            engine_transform(options.get("transform", "fft")),
            arguments.resources(options.get("threads"), device),
            arguments.choice("scheme", options.get("scheme", "auto"), _core.Scheme),
        )

    def _convert(self, a: Tensor, library: Any) -> Tensor:
        if library is np:
            a = arguments.as_dtype(a, self.dtype)
            if any(stride % a.itemsize for stride in a.strides):  # A complex field of a record.
                a = a.copy()
        elif dtype_name(a.dtype) != self.dtype:
            a = library.asarray(a, dtype=getattr(library, self.dtype))
        return a if self.axis == 2 else library.moveaxis(a, self.axis, 2)

    def result(self, tensor: Tensor) -> Tensor:
        return as_result(tensor, self.library, self.axis)


def as_result(tensor: Tensor, library: Any, axis: int) -> Tensor:
    if library is not np:
        tensor = library.from_dlpack(tensor)
    return tensor if axis == 2 else library.moveaxis(tensor, 2, axis)
