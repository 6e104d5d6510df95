from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array, PathLike
from .._common.progress import Report, reporting
from .._tensors import shards
from .._tensors.card_tensor import CardTensor
from .._tensors.labels import counts_rows, for_model, listed_places, mode_names
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import DenseTensor, SparseTensor, Tensor, as_dense
from . import complex_models
from .aligning import aligned
from .constraints import ByMode, Constraints, ModeList
from .cp_model import CPModel
from .families import family
from .fit_options import (
    fit_options,
    is_likelihood,
    keeps_zeros,
    open_input,
    recorded,
    refuse_options,
    set_checkpoint,
    set_constraints,
    set_goal,
    set_search,
    working_precision,
)
from .preparation import float_cells, prepare, settings_of
from .starts import cp_start
from .watches import past_of


def _marginals(x: object, loss: str, missing: str) -> tuple[Array, ...]:
    """Kept only where scores or updates need what the factors do not say."""
    if not isinstance(x, SparseTensor):
        return ()
    if missing != "unknown" and (is_likelihood(loss) or not counts_rows(x._labelling)):
        return ()
    own = _core.marginals(x._tensor, _core.Missing[missing])
    return tuple(map(x.comm.allreduce, own) if isinstance(x, shards.Shard) else own)


def _with_empty_labels(fields: dict[str, Any], x: Tensor, names: ByMode) -> dict[str, Any]:
    """An array's slices with no known cell get average rows, unless their neighbours give them."""
    if not isinstance(x, DenseTensor) or "shares" not in fields["_settings"]:
        return fields
    gaps, modes = np.isnan(x.cells), mode_names(x._labelling, len(x.shape))
    for mode, name in enumerate(modes):
        empty = np.flatnonzero(gaps.all(tuple(np.delete(range(len(modes)), mode)))).tolist()
        if empty and not (names and {"smooth", "cyclic"} & set(names[mode])):
            fields["_settings"][f"empty/{mode}"] = empty
            fields["_warnings"] += (
                f"{len(empty)} slice(s) along {name} have no known cell, first index {empty[0]}, "
                "so their loadings are only the others' average",
            )
    return fields


def _weighted(x: Tensor, weights: Any, missing: str) -> tuple[Tensor, Array | None, str]:
    """A weight of 0 makes a gap, and equal weights are then none at all."""
    if isinstance(x, shards.Shard):
        raise ValueError("a fit with weights runs in one process")
    names = mode_names(x._labelling, len(x.shape))
    if hasattr(weights, "dims") and set(map(str, weights.dims)) <= set(names):
        own = {str(dim): dim for dim in weights.dims}
        weights = weights.expand_dims([n for n in names if n not in own]).transpose(
            *(own.get(n, n) for n in names)
        )
        modes = x._labelling.modes if x._labelling else ()
        weights = as_dense(
            aligned(
                opened(weights, "zero", None),
                {m: mode for m, mode in enumerate(modes) if mode.name in own},
                "x",
            ),
            missing,
        ).cells
    given, cells = arguments.real_array("weights", weights), as_dense(x, missing).cells
    if given.ndim > cells.ndim or any(
        a not in (1, b) for a, b in zip(given.shape[::-1], x.shape[::-1], strict=False)
    ):
        raise ValueError(f"weights has shape {given.shape}, but x has {x.shape}")
    whole = np.ascontiguousarray(np.broadcast_to(given, x.shape), float)
    if (whole == 0).any():
        cells, missing = np.where(whole == 0, np.nan, cells), "unknown"
    used = whole[~np.isnan(cells)]
    is_even = used.size == 0 or 0 < used.min() == used.max() < np.inf
    return DenseTensor(cells, for_model(x._labelling)), None if is_even else whole, missing


def _fit(
    x: Tensor,
    precision: np.dtype[Any],
    *rest: Any,
) -> dict[str, Any]:
    if isinstance(x, shards.Shard):
        run = _core.cp_of_shard_float32 if precision == np.float32 else _core.cp_of_shard_float64
        result, x.sent = run(x.comm, x._tensor, *rest)
        return dict(result)
    if isinstance(x, SparseTensor):
        return (_core.cp_float32 if precision == np.float32 else _core.cp_float64)(x._tensor, *rest)
    cells = arguments.as_dtype(x.cells, precision, contiguous=True).reshape(-1)
    return _core.cp_dense(cells, arguments.dimensions(x.shape), *rest)


@family(CPModel)
def cp(
    x: TensorLike,
    rank: int,
    *,
    loss: str = "gaussian",
    nonnegative: ModeList = False,
    constraints: Constraints | None = None,
    smoothness: float | None = None,
    missing: str = "zero",
    center: int | str | None = None,
    scale: int | str | None = None,
    weights: Any = None,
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
    goal: str | None = None,
    mode_order: Iterable[int | str] | None = None,
    dtype: DTypeLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
) -> CPModel:
    """Fits a CP model to a sparse tensor, a dense array or a file that holds one.

    x may also be an xarray.DataArray, whose dims and coords become modes and labels, a SciPy or
    pydata sparse array, or a pyttb tensor. Wherever a mode is asked for, its name works too.
    A complex array gives a `ComplexCPModel`, by plain least squares.

    loss: "gaussian" for least squares, "poisson" for counts, "bernoulli" for zeros and ones,
        "gamma" for positive values whose noise grows with them, or "huber" for data with outliers.
    nonnegative: True for all modes, or a list of modes.
    constraints: for each mode, one name or a list, such as {"time": "smooth"}. They are
        "nonnegative", "unimodal", "simplex" (each column sums to 1), "smooth", "cyclic" (smooth,
        and wrapping round), "l1" (sparse, by the penalty `l1`, or else by the noise) and
        "orthogonal".
    smoothness: the penalty on squared second differences. By default each column picks its own.
    missing: "zero" if cells that are not stored are zeros. "unknown" fits only the stored cells,
        or those that are not NaN, and holds out the fraction `validation` to check itself.
    center, scale: a mode to centre across, and one whose slices are then each scaled to a root mean
        square of 1. The factors and the fit are of that data, but `predict`, `project`, `score` and
        `to_dense` work in x's own units. A sparse x becomes dense.
    weights: of each cell's loss, such as 1 over its variance, in an array that broadcasts to x's
        shape. A weight of 0 makes a gap.
    goal: with missing="unknown", "components" converges on all the known cells, and is the default
        for an array or a mostly known tensor. "prediction" stops when the held-out cells say so,
        and lets the noise vary with the labels.
    init: "random", "svd", a list of factors, or a model: ours, TensorLy's or pyttb's. Ours may
        have fewer labels. The modes in `frozen` keep their factors.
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
        file that they read in shards, the same tensor or array on each, or each one's own nonzeros.

    On the CPU, the same seed and thread count give the same bits. It warns of components
    that died or that cancel, and of running out of iterations.

    >>> weights, factors = cp(np.ones((2, 2, 4)), rank=1)
    >>> weights.round(6)
    array([4.])
    """
    given, likelihood = dict(locals()), is_likelihood(loss)
    data, threads = open_input(x, checkpoint, comm, threads, missing, keeps_zeros(loss))
    if isinstance(data, DenseTensor) and data.is_complex:
        refuse_options("complex CP", cp, given, complex_models.OPTIONS)
        return cast(CPModel, complex_models.complex_cp(data, rank, given))
    with shards.failing_as_one(comm):
        precision = working_precision(dtype, data.dtype)
        if weights is not None:
            data, weights, missing = _weighted(data, weights, missing)
        data, preparation = prepare(data, center, scale, missing, loss)
        on_card = (
            data
            if isinstance(data, CardTensor) and (loss, missing) == ("gaussian", "zero")
            else None
        )
        device = on_card.device_for(device) if on_card else device
        resources = arguments.resources(threads, device)
        rank = arguments.integer("rank", rank, 1)
        options = fit_options(seed, max_iters, tol, loss, missing, reg, l1, huber_delta)
        names = set_constraints(options, data, nonnegative, constraints, smoothness)
        set_search(options, data, init, starts, validation, mode_order)
        set_goal(options, data, goal)
        options.frozen = listed_places(data._labelling, len(data.shape), "frozen", frozen)
        set_checkpoint(options, checkpoint, resume)
        start = cp_start(init, data, options.frozen)
    status = "log-likelihood {:.8g}" if likelihood else "fit {:.6f}"
    with reporting(progress, max_iters, "CP", status, comm) as report:
        call = rank, _core.CpSettings(options, start, report), resources
        if on_card:
            fields = _core.cp_on_card(on_card.engine_cells(precision), data.shape, *call)
        elif weights is None:
            fields = _fit(data, precision, *call)
        else:
            fields = _core.weighted_cp(float_cells(as_dense(data, missing)), weights, *call)
    kind: dict[str, Any] = {"loss": loss, "missing": missing}
    kind |= {"nonnegative": options.nonnegative or likelihood}
    kind |= {"reg": options.reg, "l1": float(l1), "smoothness": options.smoothness}
    own = {"rank": rank, "constraints": {m: own for m, own in enumerate(names) if own}}
    own |= {"huber_delta": fields["huber_delta"], "frozen": options.frozen}
    own |= settings_of(preparation) | ({} if weights is None else {"weighted": True})
    model = CPModel(
        **recorded(_with_empty_labels(fields, data, names), options, precision, device, kind | own),
        **kind,
        _labelling=for_model(data._labelling),
        _constraints=names,
        _preparation=preparation,
        _marginals=_marginals(data, loss, missing),
    )
    return replace(model, _past=past_of(data)) if model._has_rates else model
