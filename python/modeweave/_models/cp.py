from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array, PathLike
from .._common.notes import FitWarning, notify
from .._common.progress import Report, reporting
from .._tensors import shares
from .._tensors.files import TensorLike
from .._tensors.labels import Labelling, mode_place
from .._tensors.tensor import SparseTensor, dense_cells
from .cp_model import CPModel
from .fit_options import (
    fit_options,
    is_for_counts,
    open_input,
    set_checkpoint,
    set_search,
    working_precision,
)


def _matched_factors(
    model: CPModel, labelling: Labelling | None, shape: tuple[int, ...], frozen: list[int]
) -> list[Array]:
    """Each label gets its row in the model, or the mean row if the model lacks it."""
    factors = list(model.factors)
    for place, (factor, size) in enumerate(zip(model.factors, shape, strict=False)):
        rows = np.where(np.arange(size) < len(factor), np.arange(size), -1)
        if labelling and model._labelling:
            from .._tables.keys import KnownLabels

            known, mode = model._labelling.modes[place], labelling.modes[place]
            rows = KnownLabels(known).places(mode.labels)
            if known.bins != mode.bins or (rows.max() < 0 and mode.labels.dtype.kind != "M"):
                raise ValueError(f"the model in init has other labels for {mode.name!r}")
        elif size < len(factor):
            continue  # The engine says that the sizes differ.
        if place in frozen and rows.min() < 0:
            raise ValueError(
                f"the model in init has other labels for mode {place}, which is frozen"
            )
        if not np.array_equal(rows, np.arange(len(factor))):
            factors[place] = np.pad(factor, [(0, 1), (0, 0)], "mean")[rows]
    return factors


def _marginals(x: object, loss: str, missing: str) -> tuple[Array, ...]:
    """Kept only where scores or updates need what the factors do not say."""
    if not isinstance(x, SparseTensor):
        return ()
    counts_rows = x._labelling is not None and x._labelling.value_column is None
    if missing != "unknown" and (is_for_counts(loss) or not counts_rows):
        return ()
    own = _core.marginals(x._tensor, _core.Missing[missing])
    return tuple(map(x.comm.allreduce, own) if isinstance(x, shares.Share) else own)


def _start(
    init: object, labelling: Labelling | None, shape: tuple[int, ...], frozen: list[int]
) -> list[Array]:
    """The starting factors, with any weights in the first free one, or none if init is a name."""
    if isinstance(init, str):
        return []
    if isinstance(init, CPModel):
        weights, init = (
            init.weights.astype(np.float64),
            _matched_factors(init, labelling, shape, frozen),
        )
        free = next((mode for mode in range(len(init)) if mode not in frozen), 0)
        init[free] = init[free] * weights
    factors = arguments.items("init", init)
    if not factors:
        raise ValueError("init has no factors")
    return [
        arguments.as_dtype(
            arguments.real_array(f"factor {mode} of init", factor, ndim=2), np.float64
        )
        for mode, factor in enumerate(factors)
    ]


def _fit(
    x: SparseTensor | Array,
    precision: np.dtype[Any],
    *rest: Any,
) -> "_core._Fit":
    if isinstance(x, shares.Share):
        run = _core.cp_of_share_float32 if precision == np.float32 else _core.cp_of_share_float64
        result, x.sent = run(x.comm, x._tensor, *rest)
        return result
    if isinstance(x, SparseTensor):
        return (_core.cp_float32 if precision == np.float32 else _core.cp_float64)(x._tensor, *rest)
    cells = arguments.as_dtype(x, precision, contiguous=True).reshape(-1)
    return _core.cp_dense(cells, arguments.dimensions(x.shape), *rest)


def cp(
    x: TensorLike,
    rank: int,
    *,
    loss: str = "gaussian",
    nonnegative: bool = False,
    missing: str = "zero",
    init: str | CPModel | Iterable[ArrayLike] = "random",
    starts: int | None = None,
    seed: int = 0,
    max_iters: int = 100,
    tol: float = 1e-5,
    reg: float | None = None,
    l1: float = 0.0,
    huber_delta: float | None = None,
    frozen: Iterable[int | str] = (),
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

    loss: "gaussian" for least squares, "poisson" for counts, or "huber" for data with outliers.
    missing: "zero" if cells that are not stored are zeros. "unknown" fits only the stored cells,
        or those that are not NaN, and holds out the share `validation` to learn when to stop.
    init: "random", "svd", a model or a list of factors. A model may have fewer labels. The
        modes in `frozen` keep theirs.
    starts: how many to try; the best is kept. By default up to 8, if the problem is small.
    tol: it stops once iterations change the fit by less than tol * 4 * fit * (1 - fit). Zero runs
        all of `max_iters` by the textbook method, with one start and no extrapolation.
    reg, l1: L2 and L1 penalties on the factors. With missing="unknown" and neither, one is learnt.
    huber_delta: the error past which Huber's loss grows in a straight line; by default, 1.345
        deviations of the noise.
    mode_order: the order of updates; by default, the shortest mode first.
    dtype: overrides the precision of x.
    checkpoint: a file to save progress in. With `resume`, the fit continues from it if it exists.
    progress: draws a bar if stderr is a terminal, or is a function of the iteration and its fit.
    comm: an mpi4py communicator whose processes all make this call, and all get the model. x is a
        file that they read in shares, the same tensor or array on each, or each one's own nonzeros.

    On the CPU, the same seed and thread count give the same bits. It warns of components
    that died or that cancel, and of running out of iterations.

    >>> weights, factors = cp(np.ones((2, 2, 4)), rank=1)
    >>> weights.round(6)
    array([4.])
    """
    counts = is_for_counts(loss)
    x, threads = open_input(x, checkpoint, comm, threads, missing, keep_zeros=not counts)
    with shares.failing_as_one(comm):
        labelling = x._labelling if isinstance(x, SparseTensor) else None
        data = x if isinstance(x, SparseTensor) else dense_cells(x, missing)
        precision = working_precision(dtype, data.dtype)
        resources = arguments.resources(threads, device)
        rank = arguments.integer("rank", rank, 1)
        options = fit_options(
            seed, max_iters, tol, loss, nonnegative, missing, reg, l1, huber_delta
        )
        set_search(options, init, starts, validation, mode_order)
        places = [
            mode_place(labelling, len(data.shape), mode) if isinstance(mode, str) else mode
            for mode in arguments.items("frozen", () if frozen is None else frozen)
        ]
        options.frozen = arguments.modes("frozen", places)
        set_checkpoint(options, checkpoint, resume)
        start = _start(init, labelling, data.shape, options.frozen)
    status = "log-likelihood {:.8g}" if counts else "fit {:.6f}"
    with reporting(progress, max_iters, "CP", status, comm) as report:
        settings = _core.CpSettings(options, start, report)
        weights, factors, history, ending, cycles, fit, noise, width, norms, doubts = _fit(
            data, precision, rank, settings, resources
        )
    for doubt in doubts:
        notify(doubt, FitWarning)
    return CPModel(
        weights,
        factors,
        history,
        ending,
        labelling,
        cycles or None,
        loss=loss,
        nonnegative=options.nonnegative or counts,
        missing=missing,
        reg=options.reg,
        l1=options.l1,
        huber_delta=width,
        _column_norms=tuple(norms),
        _fit=fit,
        _noise=noise,
        _marginals=_marginals(data, loss, missing),
    )
