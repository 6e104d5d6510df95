import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas, is_pandas
from .._common.notes import FitWarning, notify
from .._common.progress import Report, reporting
from .._tensors.foreign import from_foreign
from .._tensors.labels import mode_names, mode_place
from .._tensors.tensor import DenseTensor, dense_cells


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
    rmse_interval: tuple[float, float] = (np.nan, np.nan)
    """Where the true RMSE probably lies, from how much the hidden gaps differ."""


def fill(
    a: Any,
    *,
    keep_gaps: int | str | None = None,
    seed: int = 0,
    return_info: bool = False,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> Any:
    """Fills the NaN or masked cells of an array with 2 to 4 dimensions.

    An xarray.DataArray or a data frame of numbers comes back as one, with its labels. A Polars or
    Arrow table comes back as a pandas data frame.
    `fill` hides some known cells in the pattern of the gaps, tries several methods on those, and
    blends the ones that help. Known cells come back unchanged. `return_info` adds a FillInfo.

    keep_gaps: an axis, such as "time". Cells that are never known along it, as on land, stay NaN.

    >>> a = np.outer(np.arange(1.0, 9), np.arange(1.0, 7))
    >>> a[2, 3] = np.nan
    >>> float(fill(a)[2, 3].round(1))
    12.0
    """
    a = as_pandas(a)
    is_xarray = hasattr(a, "dims") and hasattr(a, "coords")
    labelling = from_foreign(a, "unknown")._labelling if is_xarray or is_pandas(a) else None
    filled: Any
    x = DenseTensor(dense_cells(a, "unknown"), labelling)
    filled, info = fill_cells(x, keep_gaps, seed, progress, threads, device)
    if is_xarray:
        filled = a.copy(data=filled)
    elif is_pandas(a):
        filled = type(a)(filled, index=a.index, columns=a.columns)
    return (filled, info) if return_info else filled


def fill_cells(
    x: DenseTensor,
    keep_gaps: int | str | None,
    seed: int,
    progress: bool | Report,
    threads: int | None,
    device: str,
) -> tuple[Array, FillInfo]:
    order, resources = len(x.shape), arguments.resources(threads, device)
    # NetCDF often has an axis for a single depth or level, which need not count.
    axes = [axis for axis, size in enumerate(x.shape) if size != 1 or order <= 4]
    names = mode_names(x._labelling, order) if x._labelling else [f"axis {n}" for n in range(order)]

    def named(text: str) -> str:
        return re.sub(r"along axis (\d)", lambda axis: f"along {names[axes[int(axis[1])]]}", text)

    kept = None if keep_gaps is None else mode_place(x._labelling, order, keep_gaps)
    if kept is not None and x.shape[kept] == 1:
        raise ValueError(f"{names[kept]} has one label, so every gap would be kept")
    cells = arguments.as_dtype(x.cells, np.float64, contiguous=True).reshape(-1)
    shape = arguments.dimensions([x.shape[axis] for axis in axes])
    positions = [x._labelling.modes[axis].positions() for axis in axes] if x._labelling else []
    options: tuple[int, int | None, list[Any]] = (
        arguments.integer("seed", seed, 0, 2**64 - 1),
        None if kept is None else axes.index(kept),
        [[] if own is None else own.tolist() for own in positions],
    )
    with reporting(progress, 4 * len(shape) + 6, "Methods", "least RMSE {:.4g}") as report:
        cells, expected_rmse, methods, warnings, interval = _core.fill(
            cells, shape, *options, report, resources
        )
    for warning in warnings:
        notify(named(warning), FitWarning)
    filled = arguments.as_dtype(cells.reshape(x.shape), x.dtype)
    weights = {named(name): weight for name, _, weight in methods if weight}
    errors = {named(name): error for name, error, _ in methods}
    words = " + ".join(f"{weight:.0%} {name}" for name, weight in weights.items())
    return filled, FillInfo(words or "none", expected_rmse, weights, errors, interval)
