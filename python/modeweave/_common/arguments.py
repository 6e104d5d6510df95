"""Turns callers' arguments into what the engine takes. Bad ones raise ValueError."""

import os
import re
from collections.abc import Iterable
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .. import _core

Array: TypeAlias = NDArray[Any]
PathLike: TypeAlias = str | os.PathLike[str]
Choice = TypeVar("Choice", bound=Enum)

MAX_DIMENSION = 2**32 - 1
MAX_RANK = 4096
NUMBERED_CARD = re.compile("cuda:([0-9]{1,4})")


def integer(name: str, value: object, low: int = 0, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be an integer, not {value!r}")
    number = int(value)
    if not low <= number <= high:
        bound = f"at least {low}" if number < low else f"at most {high}"
        raise ValueError(f"{name} is {number}, but must be {bound}")
    return number


def number(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise ValueError(f"{name} must be a number, not {value!r}")
    return float(value)


def optional_number(name: str, value: object) -> float | None:
    return None if value is None else number(name, value)


def items(name: str, values: object) -> list[Any]:
    if not isinstance(values, Iterable) or isinstance(values, str):
        raise ValueError(f"{name} must be a sequence, not {values!r}")
    return list(values)


def dimensions(shape: object) -> list[int]:
    return [integer("a dimension", size, 1, MAX_DIMENSION) for size in items("shape", shape)]


def modes(name: str, listed: object) -> list[int]:
    if listed is None:
        return []
    return [integer(f"a mode in {name}", mode) for mode in items(name, listed)]


def choice(name: str, value: object, choices: type[Choice]) -> Choice:
    if not isinstance(value, str) or value not in choices.__members__:
        raise ValueError(f"{name} is {value!r}, but must be one of {list(choices.__members__)}")
    return choices[value]


def thread_count(threads: int | None) -> int:
    return 0 if threads is None else integer("threads", threads, 1, 1024)


def resources(threads: int | None, device: str) -> _core.Resources:
    if isinstance(device, str) and (named := NUMBERED_CARD.fullmatch(device)):
        return _core.Resources(thread_count(threads), _core.Device["cuda"], int(named[1]))
    return _core.Resources(thread_count(threads), choice("device", device, _core.Device), None)


def build_options(
    duplicates: str, traversal: str, mode_order: Iterable[int] | None, threads: int | None
) -> _core.BuildOptions:
    return _core.BuildOptions(
        choice("duplicates", duplicates, _core.Duplicates),
        choice("traversal", traversal, _core.Traversal),
        modes("mode_order", mode_order),
        thread_count(threads),
    )


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and not np.isscalar(value[0])


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return _is_nested(value) and any(map(_holds_arrays, value))
    return hasattr(value, "__array__")


def with_mask(value: Any) -> Array:
    """As an array. np.asarray would lose the masks of a list's arrays, or of a NetCDF variable."""
    if not (_is_nested(value) and _holds_arrays(value)):
        array: Array = np.asanyarray(value)
        return array
    parts = [with_mask(part) for part in value]
    array = np.ma.stack(parts) if any(map(np.ma.is_masked, parts)) else np.asarray(parts)
    return array


def real_array(name: str, value: ArrayLike, ndim: int | None = None) -> Array:
    if np.ma.is_masked(array := with_mask(value)):
        raise ValueError(f"{name} has masked cells; fill them first")
    array = np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), but has shape {array.shape}")
    return array


def precision(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """float32 if all are, and otherwise float64."""
    return np.dtype(np.float32 if all(d.type is np.float32 for d in dtypes) else np.float64)


def as_dtype(array: Array, dtype: DTypeLike, contiguous: bool = False) -> Array:
    """The array itself if the engine can read it in place."""
    with np.errstate(over="ignore"):  # The engine refuses the infinities that this leaves.
        return np.require(array, dtype, ["A", "C"] if contiguous else ["A"])


def coordinates(coords: ArrayLike, order: int | None) -> Array:
    """int32 or int64, with one row a cell. `order` gives an empty list its width."""
    array = real_array("coords", coords)
    if array.shape == (0,) and order is not None:
        array = array.reshape(0, order)
    if array.ndim != 2:
        raise ValueError(f"coords must have shape (nnz, order), but has shape {array.shape}")
    if np.can_cast(array.dtype, np.int64):
        return as_dtype(array, np.int32 if np.can_cast(array.dtype, np.int32) else np.int64)
    with np.errstate(invalid="ignore"):
        whole = array.astype(np.int64)
    inexact = np.argwhere(whole != array)
    if len(inexact):
        entry, mode = inexact[0]
        raise ValueError(
            f"entry {entry}: index {array[entry, mode]} of mode {mode} "
            f"is not a whole number below {MAX_DIMENSION}"
        )
    return whole
