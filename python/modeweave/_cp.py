import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arguments as arguments
from . import _core, _processes
from ._arguments import Array, PathLike
from ._files import read
from ._fit_options import fit_options
from ._labels import Labelling
from ._model import CPModel
from ._paths import is_same_file
from ._progress import Report, reporting
from ._tensor import SparseTensor, dense_cells


def _start(init: object, labelling: Labelling | None) -> list[Array]:
    """The starting factors, with any weights in the first, or none for a random start."""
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
        init = [init.factors[0] * init.weights.astype(np.float64), *init.factors[1:]]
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


def _fit(
    x: SparseTensor | Array,
    precision: np.dtype[Any],
    *rest: Any,
) -> "_core._Fit":
    if isinstance(x, _processes.Share):
        return x.fit(precision, *rest)
    if isinstance(x, SparseTensor):
        return (_core.cp_float32 if precision == np.float32 else _core.cp_float64)(x._tensor, *rest)
    cells = arguments.as_dtype(x, precision, contiguous=True).reshape(-1)
    return _core.cp_dense(cells, arguments.dimensions(x.shape), *rest)


def cp(
    x: SparseTensor | ArrayLike | PathLike,
    rank: int,
    *,
    loss: str = "gaussian",
    nonnegative: bool = False,
    missing: str = "zero",
    init: str | CPModel | Iterable[ArrayLike] = "random",
    seed: int = 0,
    max_iters: int = 100,
    tol: float = 1e-5,
    reg: float | None = None,
    l1: float = 0.0,
    frozen: Iterable[int] = (),
    validation: float = 0.1,
    mode_order: Iterable[int] | None = None,
    dtype: DTypeLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
) -> CPModel:
    """Fits a CP model to a sparse tensor, a dense array or a tensor file.

    loss: "gaussian" for least squares, or "poisson" for counts.
    missing: "zero" if cells that are not stored are zeros. "unknown" fits only the stored cells,
        or those that are not NaN, and holds out the share `validation` to learn when to stop.
    init: "random", a model or a list of factors. The modes in `frozen` keep theirs.
    tol: it stops once an iteration changes the fit by less. Zero runs all of `max_iters`.
    reg, l1: L2 and L1 penalties on the factors. With missing="unknown" and neither, one is learnt.
    mode_order: the order of updates; by default, the shortest mode first.
    dtype: overrides the precision of x.
    checkpoint: a file to save progress in. With `resume`, the fit continues from it if it exists.
    progress: draws a bar if stderr is a terminal, or is a function of the iteration and its fit.
    comm: an mpi4py communicator whose processes all make this call, and all get the model. x is a
        file that they read in shares, the same tensor on each, or each one's own nonzeros.

    On the CPU, the same seed and thread count give the same bits.

    >>> weights, factors = cp(np.ones((2, 2, 4)), rank=1)
    >>> weights.round(6)
    array([4.])
    """
    if isinstance(x, str | os.PathLike) and checkpoint and is_same_file(Path(x), Path(checkpoint)):
        raise ValueError(f"{checkpoint}: the checkpoint would overwrite the input")
    if comm is not None:
        threads = _processes.thread_share(comm, threads)
        x = _processes.as_share(comm, x, threads)
        progress = progress if callable(progress) or comm.rank == 0 else False
    elif isinstance(x, str | os.PathLike):
        x = read(x, threads=threads)
    with _processes.together(comm):
        labelling = x._labelling if isinstance(x, SparseTensor) else None
        data = x if isinstance(x, SparseTensor) else dense_cells(x, missing)
        precision = _working_precision(dtype, data.dtype)
        resources = arguments.resources(threads, device)
        rank = arguments.integer("rank", rank, 1)
        options = fit_options(seed, max_iters, tol, loss, nonnegative, missing, reg, l1)
        options.mode_order = arguments.modes("mode_order", mode_order)
        options.frozen = arguments.modes("frozen", frozen)
        options.validation = arguments.number("validation", validation)
        options.resume = bool(resume)
        if checkpoint is not None:
            options.checkpoint = Path(checkpoint)
        start = _start(init, labelling)
    status = "log-likelihood {:.8g}" if loss == "poisson" else "fit {:.6f}"
    with reporting(progress, max_iters, "CP", status) as report:
        settings = _core.CpSettings(options, start, report)
        weights, factors, history, ending, cycles, fit, noise = _fit(
            data, precision, rank, settings, resources
        )
    return CPModel(
        weights,
        factors,
        history,
        ending,
        labelling,
        cycles or None,
        loss=loss,
        nonnegative=options.nonnegative or loss == "poisson",
        missing=missing,
        _fit=fit,
        _noise=noise,
    )
