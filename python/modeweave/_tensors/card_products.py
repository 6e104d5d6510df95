"""The products for operands that are on a GPU. Their dense results stay there."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._common import arguments, card_arrays
from .tensor import SparseTensor


@dataclass
class CardFibers:
    """As the engine's own fibers, but of CuPy's or PyTorch's arrays."""

    shape: list[int]
    mode: int
    coords: Any
    values: Any

    def to_dense(self) -> Any:
        library = (
            sys.modules["torch"]
            if hasattr(self.values, "is_cuda")
            else card_arrays.library_of(self.values)
        )
        dense = library.broadcast_to(self.values[:0].sum(), self.shape) * 1
        library.moveaxis(dense, self.mode, -1)[tuple(self.coords.T)] = self.values
        return dense


class CardOperands:
    """One call's arrays, all of one library and precision. None stands for one that is not read."""

    def __init__(
        self, x: SparseTensor, given: Sequence[Any], ndim: int, threads: int | None, device: str
    ) -> None:
        first = card_arrays.first_on_card(given)
        self._library = library = card_arrays.library_of(first)
        named = card_arrays.device_of(first) if device in ("cpu", "cuda") else device
        self._tensor, self._resources = x._tensor, arguments.resources(threads, named)
        arrays = [card_arrays.plain(a) for a in given if a is not None]
        if any(card_arrays.library_of(a) is not library for a in arrays):
            raise ValueError("if one array is on a GPU, all must be, and of the same library")
        names = {card_arrays.dtype_name(a.dtype) for a in [x, *arrays]}
        if any(name.startswith("complex") for name in names) or any(a.ndim != ndim for a in arrays):
            raise ValueError(f"each array must hold real numbers, and have {ndim} dimension(s)")
        dtype = library.float32 if names == {"float32"} else library.float64
        arrays = [a if a.dtype == dtype else library.asarray(a, dtype=dtype) for a in arrays]
        self._arrays = [card_arrays.packed(a, library) for a in arrays] if ndim == 1 else arrays

    def _exported(self, arrays: Sequence[Any]) -> list[Any]:
        return [card_arrays.exported(a, self._library) for a in arrays]

    def ttv(self, modes: list[int]) -> Any:
        if len(modes) == len(self._tensor.shape) == len(self._arrays):
            raise ValueError("with vectors on a GPU, one mode at least must be left")
        return _core.ttv_on_card(self._tensor, self._exported(self._arrays), modes, self._resources)

    def ttm(self, mode: int) -> CardFibers:
        (matrix,) = self._exported(self._arrays)
        parts = _core.ttm_on_card(self._tensor, matrix, mode, self._resources)
        shape = list(self._tensor.shape)
        shape[mode] = len(self._arrays[0])
        return CardFibers(shape, mode, *(card_arrays.imported(a, self._library) for a in parts))

    def mttkrp(self, mode: int) -> Any:
        factors = self._exported([*self._arrays[:mode], self._arrays[0], *self._arrays[mode:]])
        result = _core.mttkrp_on_card(self._tensor, factors, mode, self._resources)
        return card_arrays.imported(result, self._library)
