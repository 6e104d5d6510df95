"""New models that know more rows or more labels."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.notes import notify
from .._tensors.labels import (
    Labelling,
    Mode,
    RowMeans,
    meaning_of,
    repeats_in,
)
from .._tensors.tensor import SparseTensor
from . import watches
from .cp_parts import CPParts

# A bin that has faded further could not be scaled back.
LEAST_WEIGHT = 1e-3
Model = TypeVar("Model", bound=CPParts)


def check_updatable(model: CPParts) -> None:
    model._refuse_if_prepared("be updated; fit it again")
    if model.loss not in ("gaussian", "poisson"):
        raise ValueError(
            f"a model with the loss {model.loss!r} cannot be updated; "
            "only 'gaussian' and 'poisson' can"
        )
    if model.loss == "poisson" and model.missing == "unknown":
        raise ValueError("a Poisson model with missing='unknown' cannot be updated; fit it again")
    if model.loss == "poisson" and repeats_in(model._labelling, model.missing) == "mean":
        raise ValueError("a Poisson model of means cannot be updated; fit it again")
    if model.missing == "unknown" and not model._marginals:
        raise ValueError(
            "this model does not know how many cells each label had, which an update needs; "
            "fit it again, from a table or a sparse tensor"
        )


def _pooled_means(old: RowMeans | None, new: RowMeans | None, forget: float) -> RowMeans | None:
    if old is None or new is None:
        return old
    news, by_mode = {own.mode: own for own in (new, *new.others)}, []
    for past in (old, *old.others):
        if (now := news.get(past.mode)) is None or now.rows is None:
            return old
        # An older release kept no counts, so its means then weigh as much as the new rows do.
        rows = forget * (now.rows[: len(past.means)].clip(1) if past.rows is None else past.rows)
        earlier, later = (_core.RowMeans(own.means.tolist(), own.deviation) for own in (past, now))
        both = _core.pooled(earlier, rows, later, now.rows)
        rows = now.rows + np.pad(rows, (0, len(now.rows) - len(rows)))
        by_mode.append(RowMeans(past.mode, np.array(both.means), both.deviation, rows))
    return RowMeans.best_of(by_mode)


def _is_dated(mode: Mode) -> bool:
    return mode.has_time_bins and mode.labels.dtype.kind == "M"


def _continued(model: CPParts, x: SparseTensor, forget: float) -> Labelling | None:
    old, new = model._labelling, x._labelling
    if old is None or new is None:
        if old is not None and x.shape != model.shape:
            raise ValueError(
                "the tensor has new indices but no labels for them; use from_frame(df, like=model)"
            )
        return old
    from .._tables.calendars import continued

    modes = tuple(continued(a, b, forget) for a, b in zip(old.modes, new.modes, strict=True))
    meaning = old.meaning
    if meaning is not None:
        outside = int((x.to_coo()[0] >= model.shape).any(axis=1).sum())
        kept = meaning.cells * (forget if any(map(_is_dated, modes)) else 1)
        rows = forget * meaning.rows + (new.meaning.rows if new.meaning else x.nnz)
        meaning = replace(meaning, rows=rows, cells=max(kept + outside, x.nnz))
    elif old.value_column and model.missing == "zero" and new.meaning:
        notify(
            "this model does not record whether its cells are sums or means, so the new values are "
            "added to them; fit it again from its table"
        )
    means = _pooled_means(old.row_means, new.row_means, forget)
    return replace(old, modes=modes, row_means=means, meaning=meaning)


def _without_floods(
    model: CPParts, x: SparseTensor, forget: float
) -> tuple[SparseTensor, dict[str, Array]]:
    """The events by their weights, and the arrays of the watches that have seen them."""
    news = watches.past_of(x)
    if model._labelling is None or news is None or not model._has_rates:
        return x, watches.stored_watches(model._watches)
    if not model._watches:
        notify(
            "this model has no record of its labels' usual hours, so floods and scans will teach "
            "it; fit it again from its table"
        )
        return x, {}
    rater = watches.hourly_rater(model._scorer, model.shape, model._labelling)
    newer, coords, events, weights = watches.taught(model._watches, rater, news(), forget)
    weighted = x if weights.min() == 1 else SparseTensor(coords, events * weights, x.shape)
    return weighted, watches.stored_watches(newer)


def _towards_new_means(model: CPParts, x: SparseTensor, forget: float) -> SparseTensor:
    """What to add to the model's cells, so that each is the mean of its old and new rows."""
    old, new = (meaning_of(each._labelling) for each in (model, x))
    assert old is not None
    rows = new.rows / new.cells if new else 1
    coords, values = x.to_coo()
    is_old = model._knows(coords).all(axis=1)
    changes = values.astype(float)
    changes[is_old] -= model._values_at(coords[is_old], arguments.resources(None, "cpu"))
    changes[is_old] *= rows / (rows + forget * old.rows / old.cells)
    return SparseTensor(coords, changes, x.shape)


def _with_bins_scaled(model: Model, place: int, scales: Array, power: int) -> Model:
    """By the weights that `forget` has left them or, with a power of -1, back again."""
    factors = list(model.factors)
    factors[place] = factors[place] * scales[:, None] ** power
    sizes = np.linalg.norm(factors[place], axis=0) / np.linalg.norm(model.factors[place], axis=0)
    factors[place] = (factors[place] / sizes).astype(model.weights.dtype)
    order = np.argsort(-model.weights * sizes, kind="stable")
    return replace(
        model,
        weights=(model.weights * sizes).astype(model.weights.dtype)[order],
        factors=[np.ascontiguousarray(factor[:, order]) for factor in factors],
        _noise=model._noise * float(np.mean(scales**2)) ** (power / 2),
    )


def _taken_in(model: Model, x: SparseTensor, forget: float, resources: _core.Resources) -> Model:
    fit, dtype = model.fit if np.isfinite(model.fit) else 1.0, model.weights.dtype
    result, marginals = _core.update(
        model._engine_model(), x._tensor, forget, fit, list(model._marginals), resources
    )
    return replace(
        model,
        weights=arguments.as_dtype(result["weights"], dtype),
        factors=[arguments.as_dtype(factor, dtype) for factor in result["factors"]],
        history=[],
        stop_reason="updated",
        cycles_per_nonzero=None,
        _marginals=tuple(marginals),
        **{name: result[name] for name in ("_column_norms", "_fit", "_noise")},
    )


def updated(model: Model, x: SparseTensor, forget: float, resources: _core.Resources) -> Model:
    if not 0 < forget <= 1:
        raise ValueError(f"forget is {forget:g}, but must be above 0 and at most 1")
    model._is_extended_by(x)
    labelling = _continued(model, x, forget)
    weighted, past = _without_floods(model, x, forget)
    are_means = model.missing == "zero" and repeats_in(labelling, model.missing) == "mean"
    if are_means:
        weighted = _towards_new_means(model, x, forget)
    dated = [
        place for place, mode in enumerate(labelling.modes if labelling else ()) if _is_dated(mode)
    ]
    if model._fades_bins or model.missing == "unknown" or not dated:
        newer = _taken_in(model, weighted, 1.0 if are_means else forget, resources)
    else:
        # Earlier values weigh less in the fit, but stay in their own units.
        from .._tables.calendars import fading

        assert labelling is not None
        scales = fading(labelling.modes[place := dated[0]]).clip(LEAST_WEIGHT)
        scales[np.unique(x.to_coo()[0][:, place])] = 1
        faded = _with_bins_scaled(model, place, scales[: model.shape[place]], 1)
        newer = _with_bins_scaled(_taken_in(faded, weighted, 1.0, resources), place, scales, -1)
    return replace(newer, _labelling=labelling, _past=past)
