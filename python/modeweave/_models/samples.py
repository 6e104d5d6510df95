"""A mode of samples beside its data: each one's diagnostics, its images, and its colour."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common.arguments import Array
from .._common.frames import is_frame
from .._common.paths import naming
from .._report import sample_charts
from .._report.axes import Axis
from .._tensors.labels import Mode
from .._tensors.opening import TensorLike
from .._tensors.tensor import DenseTensor, SparseTensor, Tensor, as_dense
from .aligning import aligned, without_empty_labels
from .factor_model import FactorModel

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MOST_IMAGED_CELLS = 2e7


class SampleModel(FactorModel):
    """A model that can be set beside its samples one by one."""

    def diagnostics(
        self, x: TensorLike, mode: int | str, *, threads: int | None = None
    ) -> "pd.DataFrame":
        """For each of x's labels in that mode: its known `cells`, their `rmse`, and its `leverage`.

        New samples are projected first. If the data was scaled, so are the errors.
        """
        import pandas as pd

        from .._tensors.coordinates import index_of

        data, rows, errors, cells = self._by_sample(x, place := self._place(mode), threads)
        own = (
            data._labelling.modes[place]
            if data._labelling
            else Mode(f"mode {place}", np.arange(len(rows)))
        )
        leverages = _core.leverages(self.factors[place].astype(float), rows.astype(float))
        rmse = errors / np.sqrt(np.where(cells > 0, cells, np.nan))
        return pd.DataFrame(
            {"cells": cells.astype(np.int64), "rmse": rmse, "leverage": leverages}, index_of(own)
        )

    def plot_sample(self, x: TensorLike, mode: int | str, label: Any) -> "Figure":
        """One slice of a three-way array: as it was measured, as modelled, and the residual."""
        from .._report.figure import sample_figure
        from .._tables.known_labels import KnownLabels

        if len(self.shape) != 3:
            raise ValueError("images need a model of three modes")
        self._of_cells()
        data = as_dense(_samples(self, x, place := self._place(mode), None), self.missing)
        own = (
            data._labelling.modes[place]
            if data._labelling
            else Mode("sample", np.arange(data.shape[place]))
        )
        if (
            index := KnownLabels(own).places(
                np.array([label], object if isinstance(label, str) else None)
            )[0]
        ) < 0:
            raise ValueError(f"x has no {own.name} {label!r}")
        row = _rows_and_errors(self, data, place, None)[0][index]
        return sample_figure(f"{own.name} {label}", *_images(self, data, place, index, row))

    def _of_cells(self) -> Any:
        """The CP or Tucker model that gives its values and errors."""
        return self

    def _by_sample(
        self, given: Any, place: int, threads: int | None
    ) -> tuple[Any, Array, Array, Array]:
        """The data, and its samples' rows, errors and known cells."""
        x = _samples(self, given, place, threads)
        return x, *_rows_and_errors(self, x, place, threads), _known_cells(x, place, self.missing)


def _known_cells(x: Tensor, place: int, missing: str) -> Array:
    if isinstance(x, DenseTensor):
        return np.array(
            np.moveaxis(~np.isnan(x.cells), place, 0).reshape(x.shape[place], -1).sum(axis=1)
        )
    if missing == "unknown":
        return np.array(_core.marginals(x._tensor, _core.Missing.unknown)[place])
    return np.full(x.shape[place], np.prod(np.delete(x.shape, place), dtype=float))


def _samples(model: FactorModel, given: Any, place: int, threads: int | None) -> Tensor:
    """With the model's labels in the other modes."""
    if is_frame(given) and len(model.shape) > 2:
        from .._tables.from_frame import from_frame

        given = from_frame(given, like=model, threads=threads)
    x = without_empty_labels(model._data(given, threads), place)
    modes = dict(enumerate(model._labelling.modes)) if model._labelling else {}
    with naming("x"):
        return aligned(
            x, {m: mode for m, mode in modes.items() if m != place and len(x.shape) == len(modes)}
        )


def _known_places(model: FactorModel, x: Any, place: int) -> Array:
    """Each of x's labels in the model, or -1."""
    if x._labelling and model._labelling:
        from .._tables.known_labels import KnownLabels

        return KnownLabels(model._labelling.modes[place]).places(x._labelling.modes[place].labels)
    return (
        np.arange(x.shape[place])
        if x.shape[place] == model.shape[place]
        else np.full(x.shape[place], -1)
    )


def _with_rows(model: Any, x: Tensor, place: int, rows: Array) -> Any:
    """A model of just x's samples, which takes any NaN in them for a gap."""
    factors = [rows if m == place else factor for m, factor in enumerate(model.factors)]
    has_gaps = isinstance(x, DenseTensor) and np.isnan(x.cells).any()
    own = replace(
        model, factors=factors, _labelling=None, missing="unknown" if has_gaps else model.missing
    )
    return (
        replace(own, _constraints=(), _scales=(), _marginals=()) if hasattr(own, "_scales") else own
    )


def _rows_and_errors(model: Any, x: Tensor, place: int, threads: int | None) -> tuple[Array, Array]:
    """The samples are the model's own if its rows for them fit about as well as any could."""

    def errors_with(rows: Array) -> Array:
        errors: Array = _with_rows(model._of_cells(), x, place, rows).slice_errors(
            x, place, threads=threads
        )
        return errors

    places = _known_places(model, x, place)
    rows, is_known = model.factors[place][places], places >= 0
    if not hasattr(model, "project"):
        if not is_known.all():
            raise ValueError(f"a {model._family} model cannot project new samples")
        return rows, errors_with(rows)
    projected = model.project(x, place, threads=threads)
    rows, least = np.where(is_known[:, None], rows, projected), errors_with(projected)
    errors, size = errors_with(rows), np.linalg.norm(errors_with(0 * rows))
    is_own = np.linalg.norm(errors[is_known]) <= 1.1 * np.linalg.norm(least[is_known]) + 1e-3 * size
    return (rows, errors) if is_own else (projected, least)


def _images(
    model: Any, x: DenseTensor, place: int, index: int, row: Array
) -> tuple[list[Axis], Array, Array]:
    axes = [axis for m, axis in enumerate(model._axes()) if m != place]
    one = replace(_with_rows(cp := model._of_cells(), x, place, row[None]), _preparation=None)
    modelled = one.to_dense().take(0, place)
    if cp._preparation:
        cells = np.insert(
            np.argwhere(np.ones(modelled.shape, bool)),
            place,
            _known_places(model, x, place)[index],
            1,
        )
        modelled = cp._preparation.restored_at(cells, modelled.ravel()).reshape(modelled.shape)
    return axes, x.cells.take(index, place).astype(float), modelled


def worst_sample(model: Any, x: Tensor, threads: int | None) -> str:
    """A section of a report, for an array of three modes."""
    if (
        isinstance(x, SparseTensor)
        or x.shape != model.shape
        or len(x.shape) != 3
        or x.cells.size > MOST_IMAGED_CELLS
    ):
        return ""
    axes = model._axes()
    place = next((m for m, axis in enumerate(axes) if not axis.is_curve), 0)
    cells = _known_cells(x, place, model.missing)
    index = int(np.argmax(model.slice_errors(x, place, threads=threads) / np.sqrt(cells.clip(1))))
    name = f"{axes[place].name} {axes[place].texts(np.array([index]))[0]}"
    return sample_charts.images(name, *_images(model, x, place, index, model.factors[place][index]))
