"""New models that know more rows or more labels."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .. import _core
from .._common import arguments
from .._common.frames import is_frame
from .._tensors.labels import mode_names, require_labels
from .._tensors.tensor import DenseTensor, SparseTensor, as_sparse
from .cp_parts import CPParts

# What each constraint asks of a single row.
BOUNDS = {"nonnegative": "nonnegative", "simplex": "nonnegative", "l1": "l1"}
Model = TypeVar("Model", bound=CPParts)


def repeated_cells(model: CPParts) -> str:
    """What becomes of new rows that share a cell."""
    return "mean" if model.missing == "unknown" and not model._counts_rows else "sum"


def _relabelled(x: SparseTensor, model: CPParts, threads: int | None) -> SparseTensor:
    """With the model's labels first."""
    from .._tables.known_labels import KnownLabels

    assert x._labelling is not None and model._labelling is not None
    ours, theirs = (mode_names(each._labelling, 0) for each in (model, x))
    if ours != theirs:
        raise ValueError(f"the array has the modes {theirs}, but the model has {ours}")
    (coords, values), modes = x.to_coo(threads=threads), list(model._labelling.modes)
    for place, own in enumerate(x._labelling.modes):
        if not modes[place].has_labels(own.labels):
            places, modes[place] = KnownLabels(modes[place]).extended(own.labels)
            coords[:, place] = places[coords[:, place]]
    moved = SparseTensor(coords, values, [len(mode.labels) for mode in modes], threads=threads)
    return SparseTensor._wrap(moved._tensor, replace(model._labelling, modes=tuple(modes)))


def new_tensor(model: CPParts, rows: Any, threads: int | None) -> SparseTensor:
    if not is_frame(rows):
        x = model._data(rows, threads)
        tensor = as_sparse(x, model.missing, threads)
        is_by_label = isinstance(x, DenseTensor) and x._labelling and model._labelling
        return _relabelled(tensor, model, threads) if is_by_label else tensor
    from .._tables.from_frame import from_frame

    require_labels(model._labelling)
    return from_frame(rows, like=model, duplicates=repeated_cells(model), threads=threads)


def check_updatable(model: CPParts) -> None:
    if model.loss not in ("gaussian", "poisson"):
        raise ValueError(
            f"a model with the loss {model.loss!r} cannot be updated; "
            "only 'gaussian' and 'poisson' can"
        )
    if model.loss == "poisson" and model.missing == "unknown":
        raise ValueError("a Poisson model with missing='unknown' cannot be updated; fit it again")
    if model.missing == "unknown" and not model._marginals:
        raise ValueError(
            "this model does not know how many cells each label had, which an update needs; "
            "fit it again, from a table or a sparse tensor"
        )


def updated(model: Model, x: SparseTensor, forget: float, resources: _core.Resources) -> Model:
    model._is_extended_by(x)
    labelling = model._labelling
    if labelling is not None and x._labelling is not None:
        from .._tables.calendars import continued

        pairs = zip(labelling.modes, x._labelling.modes, strict=True)
        labelling = replace(
            labelling, modes=tuple(continued(old, new, forget) for old, new in pairs)
        )
    elif labelling is not None and x.shape != model.shape:
        raise ValueError(
            "the tensor has new indices but no labels for them; use from_frame(df, like=model)"
        )
    fit = model.fit if np.isfinite(model.fit) else 1.0
    result, marginals = _core.update(
        model._engine_model(), x._tensor, forget, fit, list(model._marginals), resources
    )
    dtype = model.weights.dtype
    return replace(
        model,
        weights=arguments.as_dtype(result["weights"], dtype),
        factors=[arguments.as_dtype(factor, dtype) for factor in result["factors"]],
        history=[],
        stop_reason="updated",
        cycles_per_nonzero=None,
        _labelling=labelling,
        _marginals=tuple(marginals),
        **{name: result[name] for name in ("_column_norms", "_fit", "_noise")},
    )


def with_new_rows(model: Model, x: SparseTensor, place: int, threads: int | None) -> Model:
    model._is_extended_by(x, None if x.labels is not None else place)
    known, labelling = model.shape[place], model._labelling
    if x.shape[place] <= known:
        return model
    factors, marginals = list(model.factors), list(model._marginals)
    # The known labels' rows stay as they are, so the new ones cannot follow a curve through them.
    bounds = tuple(
        tuple(sorted({BOUNDS[n] for n in own if n in BOUNDS})) for own in model._constraints
    )
    rows = replace(model, _constraints=bounds).project(x, place, threads=threads)
    factors[place] = np.vstack([factors[place], rows[known:]])
    if marginals:
        added = _core.marginals(x._tensor, _core.Missing[model.missing])[place][known:]
        marginals[place] = np.append(marginals[place], added)
    if labelling is not None:
        from .._tables.calendars import continued

        if x._labelling is None:
            raise ValueError("the tensor has no labels; make it with from_frame(df, like=model)")
        modes = list(labelling.modes)
        modes[place] = continued(modes[place], x._labelling.modes[place], 1)
        labelling = replace(labelling, modes=tuple(modes))
    return replace(model, factors=factors, _labelling=labelling, _marginals=tuple(marginals))
