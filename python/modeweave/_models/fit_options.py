"""The options that the fitting functions share."""

import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._common import arguments
from .._common.arguments import PathLike
from .._common.notes import FitWarning, notify
from .._common.paths import is_same_file
from .._common.progress import Report
from .._tensors.labels import listed_places
from .._tensors.opening import TensorLike, opened
from .._tensors.shards import Shard, as_shard, thread_shard
from .._tensors.tensor import DenseTensor, Tensor
from .constraints import ByMode, by_mode, engine_constraints
from .families import settings_text


def open_input(
    x: TensorLike,
    checkpoint: PathLike | None,
    comm: Any,
    threads: int | None,
    missing: str = "zero",
    keep_zeros: bool = False,
) -> tuple[Tensor, int | None]:
    """The tensor or array, or this process's shard of it, and the threads to use."""
    if isinstance(x, str | os.PathLike) and checkpoint and is_same_file(Path(x), Path(checkpoint)):
        raise ValueError(f"{checkpoint}: the checkpoint would overwrite the input")
    if comm is None:
        return opened(x, missing, threads, any_array=True), threads
    threads = thread_shard(comm, threads)
    return as_shard(comm, x, threads, missing, keep_zeros), threads


def working_precision(dtype: DTypeLike | None, of_data: np.dtype[Any]) -> np.dtype[Any]:
    if dtype is None:
        return arguments.precision(of_data)
    if dtype not in ("float32", "float64", np.float32, np.float64, float):
        raise ValueError(f"dtype is {dtype!r}, but must be float32 or float64")
    return np.dtype(dtype)


def set_checkpoint(options: _core.CpOptions, checkpoint: PathLike | None, resume: bool) -> None:
    options.resume = bool(resume)
    if checkpoint is not None:
        options.checkpoint = Path(checkpoint)


def set_search(
    options: _core.CpOptions,
    x: Tensor,
    init: object,
    starts: int | None,
    validation: float,
    mode_order: Iterable[int | str] | None,
) -> None:
    """A start that is given, and not named, is left to the caller."""
    if isinstance(init, str) and init not in ("random", "svd"):
        raise ValueError(
            f"init is {init!r}, but must be 'random', 'svd', a model or a list of factors"
        )
    options.svd_start = isinstance(init, str) and init == "svd"
    options.starts = None if starts is None else arguments.integer("starts", starts, 1, 10_000)
    options.validation = arguments.number("validation", validation)
    options.mode_order = listed_places(x._labelling, len(x.shape), "mode_order", mode_order)


def set_goal(options: _core.CpOptions, x: Tensor, goal: str | None) -> None:
    """The engine gets an array as its known cells, so it could not tell."""
    if goal is not None or isinstance(x, DenseTensor) or (isinstance(x, Shard) and x.is_of_array):
        options.goal = arguments.choice("goal", "components" if goal is None else goal, _core.Goal)


def set_constraints(
    options: _core.CpOptions,
    x: Tensor,
    nonnegative: object,
    constraints: object,
    smoothness: object,
) -> ByMode:
    options.nonnegative, names = by_mode(nonnegative, constraints, x._labelling, len(x.shape))
    options.constraints, options.l1 = engine_constraints(names, x._labelling, x.shape, options.l1)
    options.smoothness = arguments.optional_number("smoothness", smoothness)
    return names


def is_likelihood(loss: object) -> bool:
    known = isinstance(loss, str) and _core.Loss.__members__.get(loss)
    return isinstance(known, _core.Loss) and _core.is_likelihood(known)


def keeps_zeros(loss: object) -> bool:
    """Whether an array's zeros are stored when it is shared out. These losses never visit them."""
    return loss not in ("poisson", "bernoulli")


def fit_options(
    seed: int,
    max_iters: int,
    tol: float,
    loss: str = "gaussian",
    missing: str = "zero",
    reg: float | None = None,
    l1: float = 0.0,
    huber_delta: float | None = None,
) -> _core.CpOptions:
    options = _core.CpOptions()
    options.seed = arguments.integer("seed", seed, 0, 2**64 - 1)
    options.max_iters = arguments.integer("max_iters", max_iters, 1)
    options.tol = arguments.number("tol", tol)
    options.loss = arguments.choice("loss", loss, _core.Loss)
    options.missing = arguments.choice("missing", missing, _core.Missing)
    options.reg = arguments.optional_number("reg", reg)
    options.l1 = arguments.number("l1", l1)
    options.huber_delta = arguments.optional_number("huber_delta", huber_delta)
    return options


def recorded(
    fields: dict[str, Any],
    options: _core.CpOptions,
    precision: np.dtype[Any],
    device: str,
    own: dict[str, Any],
) -> dict[str, Any]:
    """A model's fields from the engine, with all its settings. It gives the fit's warnings."""
    for warning in fields["_warnings"]:
        notify(warning, FitWarning)
    shared = {name: getattr(options, name) for name in ("seed", "max_iters", "tol", "validation")}
    shared |= {"dtype": precision.name, "device": device}
    return fields | {"_settings": settings_text(own | shared, fields["_settings"])}


def fit_settings(
    seed: int, max_iters: int, tol: float, starts: int | None, report: Report | None
) -> _core.FitSettings:
    return _core.FitSettings(
        arguments.integer("seed", seed, 0, 2**64 - 1),
        arguments.integer("max_iters", max_iters, 1),
        arguments.number("tol", tol),
        None if starts is None else arguments.integer("starts", starts, 1, 10_000),
        report,
    )


def with_settings(fields: dict[str, Any], **options: Any) -> dict[str, Any]:
    """As `recorded`, for a family that has only its own options."""
    for warning in fields["_warnings"]:
        notify(warning, FitWarning)
    plain = {
        name: own.item() if isinstance(own, np.generic) else own for name, own in options.items()
    }
    return fields | {"_settings": settings_text(plain, fields["_settings"])}


def refuse_options(kind: str, fit: Callable[..., Any], given: dict[str, Any], known: str) -> None:
    """Refuses any of the function's keywords that is not at its default, unless it is `known`."""
    for name, argument in inspect.signature(fit).parameters.items():
        value, usual = given[name], argument.default
        if argument.kind == argument.KEYWORD_ONLY and name not in known.split():
            is_empty = isinstance(value, list | dict) and not value
            if not (is_empty or value is usual or (np.isscalar(value) and value == usual)):
                raise ValueError(f"{kind} does not take the option {name}")
