"""PARAFAC2, for slices that share their columns but not their rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.notes import FitWarning, notify
from .._common.progress import Report, reporting
from .._report import listing, misfits, model_page
from .._report.axes import Axis
from .._report.numbers import rounded
from .._tensors.labels import mode_place
from .arrays import checked_parts, stored_array, weights_table
from .constraints import ModeList
from .cp_parts import CPParts
from .families import FamilyModel, family
from .fit_options import fit_settings, with_settings
from .samples import SampleModel
from .slices import Slices, as_slices

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Parafac2Model(FamilyModel, SampleModel):
    """Slice k is `profiles[k] * (weights * factors[0][k]) @ factors[2].T`.

    `factors` has the slices' scores, their mean profiles, and the columns' loadings.
    """

    _family = "PARAFAC2"
    weights: Array
    """Largest first."""
    profiles: list[Array]
    """For each slice, a unit column for each component, over its rows that have a known cell."""
    rows: list[Array]
    """For each slice, those rows, as indices of the second mode."""
    _all_rows: list[Array] | None = None

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    def to_dense(self, *, threads: int | None = None) -> Any:
        """A list of matrices if the slices came as one, and otherwise an array.

        A row in which a slice had no known cell is NaN.
        """
        if self._all_rows is None:
            return super().to_dense(threads=threads)
        on = arguments.resources(threads, "cpu")
        return [self._slice_values(k, rows, on) for k, rows in enumerate(self._all_rows)]

    def for_slices(self, slices: Any, *, threads: int | None = None) -> "Parafac2Model":
        """A model of new slices, with this one's weights, loadings and cross products."""
        data, bounds = self._data(slices, threads), self.settings.get("bounds", [False] * 3)
        fields = self._engine.project(data.parts, bounds, arguments.resources(threads, "cpu"))
        for warning in fields["_warnings"]:
            notify(warning, FitWarning)
        fields["_settings"] = self._settings
        return replace(self, **_placed(fields, data))

    def project(self, slices: Any, mode: int | str = 0, *, threads: int | None = None) -> Array:
        """The scores of new slices, on the scale of `factors[0]`."""
        self._check_is_of_slices(mode)
        return self.for_slices(slices, threads=threads).factors[0]

    def slice_errors(
        self, slices: Any, mode: int | str = 0, *, threads: int | None = None
    ) -> Array:
        """|X - M| within each of the slices that it was fitted to, over their known cells."""
        self._check_is_of_slices(mode)
        return self._engine.slice_errors(self._data(slices, threads).parts)

    def core_consistency(self, slices: Any, *, threads: int | None = None) -> float:
        """Near 100 unless there are too many components."""
        return self._engine.core_consistency(self._data(slices, threads).parts)

    def to_tensorly(self) -> Any:
        """As a TensorLy Parafac2Tensor."""
        from tensorly import parafac2_tensor, tensor

        *projections, common = map(tensor, self._engine.projections())
        factors = [tensor(self.factors[0]), common, tensor(self.factors[2])]
        return parafac2_tensor.Parafac2Tensor((tensor(self.weights), factors, projections))

    def _of_cells(self) -> Any:
        raise ValueError("a PARAFAC2 model has no images; its `to_dense` gives each slice")

    def _by_sample(
        self, given: Any, place: int, threads: int | None
    ) -> tuple[Any, Array, Array, Array]:
        self._check_is_of_slices(place)
        model = self.for_slices(data := self._data(given, threads), threads=threads)
        cells = np.array([part.known_cells() for part in data.parts])
        return data, model.factors[0], model.slice_errors(data), cells

    def _check_is_of_slices(self, mode: int | str) -> None:
        if self._place(mode) != 0:
            raise ValueError("PARAFAC2 does this only for its first mode, the slices")

    @cached_property
    def _engine(self) -> _core.Parafac2:
        return _core.Parafac2(self.weights, self.factors[0], self.profiles, self.factors[2])

    def _data(self, given: Any, threads: int | None) -> Any:
        return as_slices(given, self.settings.get("missing"), threads, self._labelling)

    def _slice_values(self, k: int, rows: Array, resources: _core.Resources) -> Array:
        factors, weights = [self.profiles[k], self.factors[2]], self.weights * self.factors[0][k]
        known = _core.to_dense(weights, factors, _core.Loss.gaussian, resources)
        if len(rows) == len(self.rows[k]) and np.array_equal(rows, self.rows[k]):
            return known.reshape(len(rows), -1)
        cells = np.full((self.shape[1], self.shape[2]), np.nan)
        cells[self.rows[k]] = known.reshape(-1, self.shape[2])
        return np.array(cells[rows])

    def _all_values(self, resources: _core.Resources) -> Array:
        _core.require_memory(16.0 * np.prod(self.shape, dtype=float), "the dense array")
        every = np.arange(self.shape[1])
        return np.stack([self._slice_values(k, every, resources) for k in range(self.shape[0])])

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        if cells.shape[1] != 3 or ((cells < 0) | (cells >= self.shape)).any():
            raise ValueError(f"each row of coords must be a cell of the shape {self.shape}")
        keys = np.concatenate([k * self.shape[1] + own for k, own in enumerate(self.rows)])
        wanted, order = cells[:, 0].astype(np.int64) * self.shape[1] + cells[:, 1], np.argsort(keys)
        places = order.take(np.searchsorted(keys, wanted, sorter=order), mode="clip")
        factors = [self.factors[0], np.vstack(self.profiles), self.factors[2]]
        stacked = np.column_stack([cells[:, 0], places, cells[:, 2]])
        values = _core.predict(self.weights, factors, _core.Loss.gaussian, stacked, resources)
        return np.where(keys[places] == wanted, values, np.nan)

    def _expected_at(self, coords: Array, resources: _core.Resources, unseen: str = "nan") -> Array:
        values = super()._expected_at(coords, resources)
        if unseen == "average":
            mean = CPParts(self.weights, self.factors, [], "", self._labelling)
            values[np.isnan(values)] = mean._expected_at(
                coords[np.isnan(values)], resources, unseen
            )
        return values

    def _stored_arrays(self) -> dict[str, Any]:
        lists = {"rows": self.rows, "all_rows": self._all_rows or []}
        arrays = {name: np.concatenate([np.empty(0, int), *own]) for name, own in lists.items()}
        arrays |= {f"{name}_counts": np.array([*map(len, own)], int) for name, own in lists.items()}
        return arrays | {"weights": self.weights, "profiles": np.vstack(self.profiles)}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        weights, factors = checked_parts(stored["weights"].astype(float), factors, "weights")

        def by_slice(name: str) -> list[Array]:
            counts = stored_array(stored, f"{name}_counts", -1, kind=int)
            rows = stored_array(stored, name, counts.sum(), kind=int)
            is_inside = len(factors) == 3 and ((rows >= 0) & (rows < len(factors[1]))).all()
            if (
                not is_inside
                or len(counts) not in (len(factors[0]), 0 if name != "rows" else -1)
                or (counts < 1).any()
            ):
                raise ValueError("its slices' rows are impossible")
            return np.split(rows, np.cumsum(counts))[:-1]

        rows = by_slice("rows")
        ends = np.cumsum([len(own) for own in rows])
        profiles = np.split(stored_array(stored, "profiles", ends[-1], len(weights)), ends[:-1])
        own = {"weights": weights, "factors": factors, "profiles": profiles, "rows": rows}
        return own | {"_all_rows": by_slice("all_rows") or None}

    def _axes(self) -> list[Axis]:
        axes = super()._axes()
        if self._labelling is None:
            for axis, name in zip(axes, ("slice", "row", "column"), strict=True):
                axis.name = name
        scaled = (own * scores for own, scores in zip(self.profiles, self.factors[0], strict=True))
        axes[1].overlays = list(zip(self.rows, scaled, strict=True))
        return axes

    def _fitted_axes(self) -> list[Axis]:
        return self._axes()

    def _description(self) -> list[str]:
        return [f"{'Non-negative ' * self.nonnegative}PARAFAC2 of rank {self.rank}"]

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        return model_page.by_component(
            axes, [f"weight {rounded(w)}" for w in self.weights.tolist()[:most]]
        )

    def _checks(self, x: Any, threads: int | None) -> tuple[list[str], list[str]]:
        found, errors = self.core_consistency(x), self.slice_errors(x)
        facts = [f"core consistency {rounded(found) if found >= 0 else 'below 0'}"]
        return facts, [misfits.odd_samples(self._axes()[:1], lambda _: errors)]

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        components, lines = listing.by_component(self._axes(), self.weights.tolist())
        return f"Rank {self.rank}", {"rank": self.rank, "components": components}, lines

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        import pandas as pd

        names, (slices, rows, _) = [f"component {r + 1}" for r in range(self.rank)], self._indexes()
        counts = [len(own) for own in self.rows]
        index = pd.MultiIndex.from_arrays([slices.repeat(counts), rows[np.concatenate(self.rows)]])
        profiles = pd.DataFrame(np.vstack(self.profiles), index, names)
        return {
            "weights": weights_table(self.weights),
            "profiles": profiles.reset_index(allow_duplicates=True),
        }


def _placed(fields: dict[str, Any], data: Slices) -> dict[str, Any]:
    """The engine's fields as the model's."""
    own, rows = dict(fields), np.concatenate(data.rows)
    means = np.zeros((data.shape[1], len(own["weights"])))
    np.add.at(means, rows, np.vstack(own["profiles"]))
    means /= np.bincount(rows, minlength=len(means)).clip(1)[:, None]
    own["factors"] = [own.pop("scores"), means, own.pop("loadings")]
    placing = {"rows": data.rows, "_all_rows": data.all_rows, "_labelling": data._labelling}
    return own | placing | {"missing": data.missing}


def from_parafac2_tensor(other: Any) -> Parafac2Model:
    weights, (scores, common, loadings), projections = other
    parts = [scores, loadings, *(np.asarray(own) @ np.asarray(common) for own in projections)]
    scores, loadings, *profiles = (
        arguments.real_array("a factor", p, 2).astype(float) for p in parts
    )
    sizes = np.ones(scores.shape[1]) if weights is None else np.array(weights, float)
    fields = _core.Parafac2(sizes, scores, profiles, loadings).in_standard_form()
    rows = [np.arange(len(own)) for own in profiles]
    data = Slices([], rows, (len(rows), max(map(len, rows)), len(loadings)), None, "zero", rows)
    return Parafac2Model(**_placed(fields, data), history=[], stop_reason="imported")


def bounds_of(nonnegative: ModeList, data: Slices) -> list[bool]:
    if isinstance(nonnegative, bool | np.bool_):
        return [bool(nonnegative)] * 3
    listed = (
        nonnegative
        if isinstance(nonnegative, Iterable) and not isinstance(nonnegative, str)
        else [nonnegative]
    )
    places = {mode_place(data._labelling, 3, mode) for mode in listed}
    return [place in places for place in range(3)]


@family(Parafac2Model)
def parafac2(
    slices: Any,
    rank: int,
    *,
    nonnegative: ModeList = False,
    missing: str | None = None,
    starts: int | None = None,
    seed: int = 0,
    max_iters: int = 2000,
    tol: float = 1e-6,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> Parafac2Model:
    """Fits PARAFAC2. It is CP, but each slice's profiles may shift, and have their own length.

    slices: a list or dict of matrices that share their columns: arrays, data frames, SciPy's sparse
        ones, or files. Or a tensor of slices, rows and columns, as `from_frame` makes of a long
        table. NaN marks a gap, and sparse slices stay sparse.
    nonnegative: True for all three modes, or a list of modes.
    missing: what a table's absent cells are. By default they are "unknown" if it has values in
        most cells of its rows, and otherwise "zero".
    starts: each runs to its end, and the best is kept. By default, up to 10 race.

    The rest is as in `cp`.

    >>> peaks = [np.outer(np.hanning(rows), [1, 2, 3]) for rows in (5, 8)]
    >>> round(parafac2(peaks, 1).fit, 4)
    1.0
    """
    resources, rank = arguments.resources(threads, device), arguments.integer("rank", rank, 1)
    data = as_slices(slices, missing, threads)
    bounds = bounds_of(nonnegative, data)
    with reporting(progress, max_iters, "PARAFAC2", "fit {:.6f}") as report:
        settings = fit_settings(seed, max_iters, tol, starts, report)
        fields = _core.parafac2(data.parts, rank, bounds, settings, resources)
    fields = with_settings(
        fields, rank=rank, bounds=bounds, missing=missing, seed=seed, max_iters=max_iters, tol=tol
    )
    return Parafac2Model(**_placed(fields, data), nonnegative=all(bounds))
