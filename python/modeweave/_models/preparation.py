"""The centring and scaling that a model remembers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._tensors.labels import for_model, mode_place
from .._tensors.tensor import DenseTensor, Tensor, as_dense


def float_cells(x: DenseTensor) -> Array:
    arguments.dimensions(x.shape)
    return arguments.as_dtype(arguments.real_array("x", x.cells), np.float64, contiguous=True)


@dataclass(frozen=True, eq=False)
class Preparation:
    shape: tuple[int, ...]
    center: int | None
    offsets: Array
    scale: int | None
    scales: Array

    def __getstate__(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if name != "_engine"}

    @cached_property
    def _engine(self) -> _core.Preparation:
        return _core.Preparation(self.shape, self.center, self.offsets, self.scale, self.scales)

    def prepared(self, x: Tensor, missing: str) -> DenseTensor:
        dense = as_dense(x, missing)
        cells = self._engine.prepared(float_cells(dense)).reshape(x.shape)
        return DenseTensor(cells.astype(x.dtype, copy=False), for_model(x._labelling))

    def restored(self, cells: Array) -> Array:
        """Of a whole array."""
        found = self._engine.restored(float_cells(DenseTensor(cells)))
        return found.reshape(cells.shape).astype(cells.dtype, copy=False)

    def levels_at(self, cells: Array) -> Array:
        """Each cell's offset and scale, as two rows."""
        return self._engine.levels_at(arguments.as_dtype(cells, np.int64))

    def restored_at(self, cells: Array, values: Array) -> Array:
        offsets, scales = self.levels_at(cells)
        return np.array(offsets + scales * values, values.dtype)

    def stored_arrays(self) -> dict[str, Any]:
        modes = [-1 if mode is None else mode for mode in (self.center, self.scale)]
        return {"prepared_modes": modes, "offsets": self.offsets, "slice_scales": self.scales}


def stored_preparation(stored: Mapping[str, Array], shape: tuple[int, ...]) -> Preparation:
    center, scale = (None if mode < 0 else int(mode) for mode in stored["prepared_modes"])
    offsets, scales = (
        arguments.real_array(n, stored[n], 1).astype(float) for n in ("offsets", "slice_scales")
    )
    if not (np.isfinite([offsets.sum(), scales.sum()]).all() and (scales > 0).all()):
        raise ValueError("its offsets or scales are impossible")
    found = Preparation(shape, center, offsets, scale, scales)
    found.levels_at(np.empty((0, len(shape)), np.int64))
    return found


def prepare(
    x: Tensor, center: object, scale: object, missing: str, loss: str = "gaussian"
) -> tuple[Tensor, Preparation | None]:
    if center is None and scale is None:
        return x, None
    if loss not in ("gaussian", "huber") or hasattr(x, "comm"):
        raise ValueError("center and scale are for the Gaussian loss and Huber's, in one process")
    across, within = (
        None if key is None else mode_place(x._labelling, len(x.shape), key)
        for key in (center, scale)
    )
    dense = as_dense(x, missing)
    offsets, scales = _core.offsets_and_scales(float_cells(dense), across, within)
    found = Preparation(x.shape, across, offsets, within, scales)
    return found.prepared(dense, missing), found


def settings_of(preparation: Preparation | None) -> dict[str, Any]:
    return {"center": preparation.center, "scale": preparation.scale} if preparation else {}
