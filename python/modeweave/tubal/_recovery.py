from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.progress import Report, reporting
from ._operands import Operands, Options, Tensor, working_dtype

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

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


def _recover(
    title: str,
    a: Tensor,
    sparsity: float | None,
    max_iters: int,
    tol: float | None,
    progress: bool | Report,
    options: Options,
) -> tuple[list[Tensor], RecoveryInfo]:
    operands = Operands([a], options)
    max_iters = arguments.integer("max_iters", max_iters, 1)
    with reporting(progress, max_iters, title, "residual {:.1e}") as report:
        low_rank, sparse, converged, iterations, residual, rank = _core.t_recover(
            operands.arrays[0],
            title == "Completion",
            max_iters,
            arguments.optional_number("tol", tol),
            arguments.optional_number("sparsity", sparsity),
            report,
            operands.settings,
        )
    info = RecoveryInfo(converged, iterations, residual, rank)
    if not info.converged:
        message = (
            f"{title} did not converge in {info.iterations} iterations: "
            f"the residual is {info.residual:.1e}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return [operands.result(part) for part in (low_rank, sparse) if part is not None], info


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

    >>> a = np.ones((9, 9, 4))
    >>> a[0, 0, 0] = np.nan
    >>> float(complete(a)[0, 0, 0].round(4))
    1.0
    """
    if isinstance(a, np.ma.MaskedArray):
        a = np.ma.filled(a.astype(working_dtype(a.dtype)), np.nan)
    (filled,), info = _recover("Completion", a, None, max_iters, tol, progress, options)
    return (filled, info) if return_info else filled


def robust_pca(
    a: Tensor,
    *,
    sparsity: float | None = None,
    max_iters: int = 500,
    tol: float | None = None,
    return_info: bool = False,
    progress: bool | Report = True,
    **options: Unpack[Options],
) -> tuple[Any, ...]:
    """Splits an array into a part of low tubal rank and a sparse part, and returns both.

    `sparsity` weighs the sparse part's 1-norm against the other's nuclear norm. The default is
    1 / sqrt(max(n1, n2) l), for a transform with M^H M = l I. The rest is as in `complete`.

    >>> a = np.ones((20, 20, 4))
    >>> a[0, 0, 0] = 6
    >>> low_rank, sparse = robust_pca(a)
    >>> float(sparse[0, 0, 0].round(3))
    5.0
    """
    parts, info = _recover("Robust PCA", a, sparsity, max_iters, tol, progress, options)
    return (*parts, info) if return_info else tuple(parts)
