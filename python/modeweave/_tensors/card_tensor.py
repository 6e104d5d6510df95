"""A dense array that is on a GPU."""

from functools import cached_property
from typing import Any

import numpy as np

from .._common import arguments, card_arrays
from .._common.arguments import Array
from .tensor import DenseTensor


class CardTensor(DenseTensor):
    """Least-squares CP and Tucker read it where it lies. All other work gets a copy on the host."""

    def __init__(self, array: Any) -> None:
        self._array = card_arrays.plain(array)

    @cached_property
    def cells(self) -> Array:
        return np.asarray(card_arrays.on_host(self._array))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._array.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(
            np.float32 if card_arrays.dtype_name(self._array.dtype) == "float32" else float
        )

    @property
    def is_complex(self) -> bool:
        return card_arrays.dtype_name(self._array.dtype).startswith("complex")

    def device_for(self, named: str) -> str:
        return card_arrays.device_of(self._array) if named in ("cpu", "cuda") else named

    def engine_cells(self, precision: np.dtype[Any]) -> Any:
        """It is copied only if it has another type, or is not contiguous."""
        arguments.dimensions(self.shape)
        library = card_arrays.library_of(self._array)
        typed = library.asarray(self._array, dtype=getattr(library, precision.name))
        return card_arrays.exported(card_arrays.packed(typed, library), library)
