from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.card_arrays import library_of
from .._common.notes import FitWarning, notify
from .._common.progress import Report, reporting
from ._operands import Operands, Options, Tensor, check_keywords, working_dtype
from ._tubes import Tubes

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ConvergenceWarning(RuntimeWarning):
    """The iterations ran out before the residual reached `tol`."""


@dataclass(frozen=True)
class RecoveryInfo:
    """How completion or robust PCA ended. Its fields can also be read as `info["rank"]`.

    `residual` is the larger of the constraint's violation and the last step, relative to the
    low-rank part. `rank` is that part's tubal rank.
    """

    converged: bool
    iterations: int
    residual: float
    rank: int
    axis: int | tuple[int, int] = 2
    """Where the tubes ran."""
    transform: str = "fft"
    """One of "fft", "dct", "learnt" or "matrix"."""
    expected_rmse: float | None = None
    """If "auto" compared several choices, the winner's error on the hidden cells."""
    sparsity: float | None = None
    """The weight that robust PCA used."""

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def _recover(
    title: str,
    a: Tensor,
    sparsity: float | str | None,
    max_iters: int,
    tol: float | None,
    progress: bool | Report,
    options: Options,
) -> tuple[list[Tensor], RecoveryInfo]:
    check_keywords(options)
    max_iters, tol = (
        arguments.integer("max_iters", max_iters, 1),
        arguments.optional_number("tol", tol),
    )
    adapts = isinstance(sparsity, str) and sparsity == "auto"
    sparsity = None if adapts else arguments.optional_number("sparsity", sparsity)
    if library_of(a) is np and isinstance(a := arguments.with_mask(a), np.ma.MaskedArray):
        a = np.ma.filled(a.astype(working_dtype(a.dtype)), np.nan)
    completes = title == "Completion"
    tubes = Tubes(a, options, may_choose=completes)
    operands = Operands([tubes.array], tubes.options)
    with reporting(progress, max_iters, title, "residual {:.1e}") as report:
        low_rank, sparse, converged, iterations, residual, rank, weight, empty = _core.t_recover(
            operands.arrays[0],
            completes,
            max_iters,
            tol,
            sparsity,
            adapts,
            tubes.channels,
            report,
            operands.settings,
        )
    axis = tubes.axes[0] if len(tubes.axes) == 1 else (tubes.axes[0], tubes.axes[1])
    chosen = (axis, tubes.transform, tubes.expected_rmse, None if completes else weight)
    info = RecoveryInfo(converged, iterations, residual, rank, *chosen)
    for along, slices in zip(tubes.order, empty, strict=False):
        if slices:
            notify(
                f"{len(slices)} slice(s) along axis {along} have no known cell, "
                f"first index {slices[0]}, so they are filled from other slices",
                FitWarning,
            )
    if not info.converged:
        message = (
            f"{title} did not converge in {info.iterations} iterations: "
            f"the residual is {info.residual:.1e}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return [
        tubes.restored(operands.result(part)) for part in (low_rank, sparse) if part is not None
    ], info


def complete(
    a: Tensor,
    *,
    max_iters: int = 500,
    tol: float | None = None,
    return_info: bool = False,
    progress: bool | Report = True,
    **options: Unpack[Options],
) -> Any:
    """Fills the cells that are NaN or masked, so as to minimise the nuclear norm.

    Returns the filled array, and a RecoveryInfo if `return_info`. It stops at a residual of `tol`
    (by default 1e-7, or 1e-6 in single precision), and warns if `max_iters` comes first.
    `progress` draws a bar if stderr is a terminal, or is a function to call with each iteration's
    number and residual. The transform must have M^H M = l I.

    `axis="auto"` and `transform="auto"` are chosen by hiding some known cells, and
    `transform="learnt"` is learnt from the data. The tubes of an array of order 4 run along two
    axes: a pair, or `axis` and the last of the others.

    >>> a = np.ones((9, 9, 4))
    >>> a[0, 0, 0] = np.nan
    >>> float(complete(a)[0, 0, 0].round(4))
    1.0
    """
    (filled,), info = _recover("Completion", a, None, max_iters, tol, progress, options)
    return (filled, info) if return_info else filled


def robust_pca(
    a: Tensor,
    *,
    sparsity: float | str | None = "auto",
    max_iters: int = 500,
    tol: float | None = None,
    return_info: bool = False,
    progress: bool | Report = True,
    **options: Unpack[Options],
) -> tuple[Any, ...]:
    """Splits an array into a part of low tubal rank and a sparse part, and returns both.

    `sparsity` weighs the sparse part's 1-norm against the other's nuclear norm. None gives the
    textbook's 1 / sqrt(max(n1, n2) l), for a transform with M^H M = l I. "auto" lowers that as far
    as the outliers clump, as in video. NaN or a mask marks a gap, where the low-rank part is filled
    in and the sparse part is zero. The rest is as in `complete`.

    >>> a = np.ones((20, 20, 4))
    >>> a[0, 0, 0] = 6
    >>> low_rank, sparse = robust_pca(a)
    >>> float(sparse[0, 0, 0].round(3))
    5.0
    """
    parts, info = _recover("Robust PCA", a, sparsity, max_iters, tol, progress, options)
    return (*parts, info) if return_info else tuple(parts)
