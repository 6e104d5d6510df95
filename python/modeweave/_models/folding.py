"""A CP model's rows for new labels, at a cost that follows their own cells."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._common.arguments import Array
from .._tensors.tensor import SparseTensor
from . import watches
from .cp_parts import CPParts
from .new_labels import new_cells

# What each constraint asks of a single row.
BOUNDS = {"nonnegative": "nonnegative", "simplex": "nonnegative", "l1": "l1"}
Model = TypeVar("Model", bound=CPParts)


def _with_the_rest(model: CPParts, place: int, touched: Array) -> Array:
    """Those rows of a factor, and a few that stand in for all the others, whose cells are zeros."""
    factor = model._factors_in_float64[place]
    rows = factor[touched]
    if model.missing == "unknown":
        return rows
    if model.loss == "poisson":
        return np.vstack([rows, (model._stand_in(place, _core.EVERY) - rows.sum(axis=0)).clip(0)])
    if ("gram", place) not in model._served:
        model._served["gram", place] = _core.gram(factor)
    return np.vstack([rows, _core.rest_of_gram(model._served["gram", place], rows)])


def _projected(
    model: CPParts, x: tuple[Array, Array], place: int, count: int, threads: int | None
) -> Array:
    cells, factors, scales = x[0].copy(), list(model._factors_in_float64), model._padded_scales()
    for mode in range(len(factors)):
        if (
            mode != place
            and len(cells)
            and (model.missing == "unknown" or model.loss in ("gaussian", "poisson"))
        ):
            touched, cells[:, mode] = np.unique(cells[:, mode], return_inverse=True)
            factors[mode] = _with_the_rest(model, mode, touched)
            scales[1 + mode : 2 + mode] = [own[touched] for own in scales[1 + mode : 2 + mode]]
    # The known labels' rows stay as they are, so the new ones cannot follow a curve through them.
    # The rows that stand in for others may be negative.
    is_squares = model.loss == "gaussian"
    bounds = [
        {BOUNDS[n] for n in own if n in BOUNDS} for own in model._constraints or [()] * len(factors)
    ]
    bounds = [own if mode == place else own & {"l1"} for mode, own in enumerate(bounds)]
    bounds[place] |= {"nonnegative"} if model.nonnegative and is_squares else set()
    small = replace(
        model,
        factors=factors,
        nonnegative=model.nonnegative and not is_squares,
        _labelling=None,
        _constraints=tuple(tuple(sorted(own)) for own in bounds) if any(bounds) else (),
        _scales=tuple(scales),
    )
    shape = [count if mode == place else len(factor) for mode, factor in enumerate(factors)]
    return small.project(SparseTensor(cells, x[1], shape, threads=threads), place, threads=threads)


def with_new_rows(model: Model, rows: Any, place: int, threads: int | None) -> Model:
    model._refuse_if_prepared("take new rows; use project")
    cells, values, count, labelling = new_cells(model, rows, place, threads)
    if not count:
        return model
    factors, marginals = list(model.factors), list(model._marginals)
    factors[place] = np.vstack(
        [factors[place], _projected(model, (cells, values), place, count, threads)]
    )
    if marginals:
        added = np.bincount(cells[:, place], None if model.missing == "unknown" else values, count)
        marginals[place] = np.append(marginals[place], added)
    past = model._past if isinstance(model._past, dict) else watches.stored_watches(model._watches)
    newer = replace(
        model, factors=factors, _labelling=labelling, _marginals=tuple(marginals), _past=past
    )
    newer._inherit(model, place)
    return newer
