"""Where the tubes of an array to be recovered run, and under which transform."""

from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.card_arrays import library_of
from ._operands import Options, Tensor


def _given_axes(axis: Any, order: int) -> list[int]:
    """For order 4, one axis is joined by the last of the others."""
    listed = list(axis) if isinstance(axis, tuple | list) and order == 4 else [axis]
    axes = {arguments.integer("axis", each, -order, order - 1) % order for each in listed}
    if order == 4 and len(listed) == 1:
        axes.add(2 if 3 in axes else 3)
    if len(axes) != order - 2:
        raise ValueError(f"axis is {axis!r}, but must be one axis or two different ones")
    return sorted(axes)


class Tubes:
    """Rearranges an array of order 3 or 4 as one of order 3 with its tubes last, and back."""

    def __init__(self, a: Tensor, options: Options, may_choose: bool) -> None:
        self._library = library_of(a)
        a = arguments.with_mask(a) if self._library is np else a
        if a.ndim not in (3, 4):
            raise ValueError(
                f"the array must have 3 dimensions, or 4, but has shape {tuple(a.shape)}"
            )
        axis: Any = options.get("axis", -1)
        transform = options.get("transform", "fft")
        self.transform = transform if isinstance(transform, str) else "matrix"
        self.expected_rmse: float | None = None
        finds_axis = may_choose and isinstance(axis, str) and axis == "auto"
        self.axes = [] if finds_axis else _given_axes(axis, a.ndim)
        if finds_axis or (may_choose and self.transform in ("auto", "learnt")):
            transform = self._choose(a, options)
        self.options: Options = {**options, "axis": 2, "transform": transform}
        self._places = tuple(range(2, a.ndim))
        a = self._library.moveaxis(a, tuple(self.axes), self._places)
        self._shape = tuple(a.shape)
        self.channels = a.shape[3] if a.ndim == 4 else 1
        self.array = a.reshape(*a.shape[:2], a.shape[2] * self.channels)

    def _choose(self, a: Tensor, options: Options) -> Any:
        if self._library is not np or a.dtype.kind not in "biuf" or self.transform == "matrix":
            raise ValueError("'auto' and 'learnt' take a real NumPy array, and a named transform")
        is_free = self.transform == "auto"
        self.axes, basis, matrix, rmse = _core.choose_tubes(
            arguments.as_dtype(a, np.float64, contiguous=True).reshape(-1),
            arguments.dimensions(a.shape),
            self.axes,
            None if is_free else arguments.choice("transform", self.transform, _core.TubeBasis),
            arguments.resources(options.get("threads"), options.get("device") or "cpu"),
        )
        self.transform, self.expected_rmse = basis.name, None if np.isnan(rmse) else rmse
        return matrix if basis.name == "learnt" else basis.name

    @property
    def order(self) -> list[int]:
        """The caller's axis at each place."""
        return [*(axis for axis in range(len(self._shape)) if axis not in self.axes), *self.axes]

    def restored(self, part: Tensor) -> Tensor:
        return self._library.moveaxis(part.reshape(self._shape), self._places, tuple(self.axes))
