from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arguments as arguments
from . import _core
from ._arguments import Array
from ._labels import Labelling
from ._model import CPModel
from ._progress import Report, reporting
from ._tensor import SparseTensor


def _start(init: object, labelling: Labelling | None) -> list[Array]:
    """The starting factors, or none for a random start. ALS has no use for starting weights."""
    if isinstance(init, str):
        if init != "random":
            raise ValueError(
                f"init is {init!r}, but must be 'random', a model or a list of factors"
            )
        return []
    if isinstance(init, CPModel):
        if labelling and init.labels:
            for mode, labels in zip(labelling.modes, init.labels, strict=False):
                if not np.array_equal(mode.labels, labels):
                    raise ValueError(f"the model in init has other labels for {mode.name!r}")
        init = init.factors
    factors = arguments.items("init", init)
    if not factors:
        raise ValueError("init has no factors")
    return [
        arguments.as_dtype(
            arguments.real_array(f"factor {mode} of init", factor, ndim=2), np.float64
        )
        for mode, factor in enumerate(factors)
    ]


def _working_precision(dtype: DTypeLike | None, of_data: np.dtype[Any]) -> np.dtype[Any]:
    if dtype is None:
        return arguments.precision(of_data)
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise ValueError(f"dtype is {dtype!r}, but must be float32 or float64")
    return np.dtype(dtype)


def cp(
    x: SparseTensor | ArrayLike,
    rank: int,
    *,
    init: str | CPModel | Iterable[ArrayLike] = "random",
    seed: int = 0,
    max_iters: int = 100,
    tol: float = 1e-5,
    mode_order: Iterable[int] | None = None,
    dtype: DTypeLike | None = None,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> CPModel:
    """Fits a CP model to a sparse tensor or a dense array, by alternating least squares.

    Cells that are not stored count as zeros. `init` is "random", a model or a list of factors.
    It stops once an iteration changes the fit by less than `tol`, so tol=0 runs all of
    `max_iters`. `mode_order` is the order of updates: by default, the shortest mode first.
    `dtype` overrides the precision of x. `progress` draws a bar if stderr is a terminal, or is a
    function to call with each iteration's number and fit. On the CPU, the same seed and thread
    count give the same bits.

    >>> weights, factors = cp(np.ones((2, 2, 4)), rank=1)
    >>> weights.round(6)
    array([4.])
    """
    labelling = x._labelling if isinstance(x, SparseTensor) else None
    data = x if isinstance(x, SparseTensor) else arguments.real_array("x", x)
    precision = _working_precision(dtype, data.dtype)
    resources = arguments.resources(threads, device)
    max_iters = arguments.integer("max_iters", max_iters, 1)
    with reporting(progress, max_iters, "CP-ALS", "fit {:.6f}") as report:
        settings = _core.CpSettings(
            rank=arguments.integer("rank", rank, 1),
            init=_start(init, labelling),
            seed=arguments.integer("seed", seed, 0, 2**64 - 1),
            max_iters=max_iters,
            tol=arguments.number("tol", tol),
            mode_order=arguments.modes_in_order(mode_order),
            progress=report,
        )
        if isinstance(data, SparseTensor):
            fit_sparse = _core.cp_float32 if precision == np.float32 else _core.cp_float64
            result = fit_sparse(data._tensor, settings, resources)
        else:
            cells = arguments.as_dtype(data, precision, contiguous=True).reshape(-1)
            result = _core.cp_dense(cells, arguments.dimensions(data.shape), settings, resources)
    return CPModel(*result[:4], labelling, result[4] or None)
