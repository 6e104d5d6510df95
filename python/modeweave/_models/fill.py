import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.notes import FitWarning, notify
from .._common.progress import Report, reporting
from .._tensors.tensor import dense_cells


@dataclass(frozen=True)
class FillInfo:
    """What `fill` did."""

    method: str
    """The blend, in words."""
    expected_rmse: float
    """The blend's error on the known cells that were hidden from it."""
    weights: dict[str, float]
    """Each method's share of the blend."""
    errors: dict[str, float]
    """The RMSE of every method that was tried, on the same cells."""


def fill(
    a: Any,
    *,
    seed: int = 0,
    return_info: bool = False,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> Any:
    """Fills the NaN or masked cells of an array with 2 to 4 dimensions.

    An xarray.DataArray or a data frame of numbers comes back as one, with its labels.
    `fill` hides some known cells in the pattern of the gaps, tries several methods on those, and
    blends the ones that help. Known cells come back unchanged. `return_info` adds a FillInfo.

    >>> a = np.outer(np.arange(1.0, 9), np.arange(1.0, 7))
    >>> a[2, 3] = np.nan
    >>> float(fill(a)[2, 3].round(1))
    12.0
    """
    is_xarray = hasattr(a, "dims") and hasattr(a, "coords")
    filled: Any
    filled, info = fill_cells(a, a.dims if is_xarray else (), seed, progress, threads, device)
    if is_xarray:
        filled = a.copy(data=filled)
    elif arguments.is_frame(a):
        filled = type(a)(filled, index=a.index, columns=a.columns)
    return (filled, info) if return_info else filled


def fill_cells(
    a: Any,
    axis_names: Sequence[object],
    seed: int,
    progress: bool | Report,
    threads: int | None,
    device: str,
) -> tuple[Array, FillInfo]:
    def named(text: str) -> str:
        if not axis_names:
            return text
        return re.sub(r"along axis (\d)", lambda axis: f"along {axis_names[int(axis[1])]}", text)

    dense, resources = dense_cells(a, "unknown"), arguments.resources(threads, device)
    cells = arguments.as_dtype(dense, np.float64, contiguous=True).reshape(-1)
    shape, seed = arguments.dimensions(dense.shape), arguments.integer("seed", seed, 0, 2**64 - 1)
    with reporting(progress, 4 * len(shape) + 6, "Methods", "least RMSE {:.4g}") as report:
        cells, expected_rmse, methods, doubts = _core.fill(cells, shape, seed, report, resources)
    for doubt in doubts:
        notify(named(doubt), FitWarning)
    filled = arguments.as_dtype(cells.reshape(shape), arguments.precision(dense.dtype))
    weights = {named(name): weight for name, _, weight in methods if weight}
    errors = {named(name): error for name, error, _ in methods}
    words = " + ".join(f"{weight:.0%} {name}" for name, weight in weights.items())
    return filled, FillInfo(words or "none", expected_rmse, weights, errors)
