"""What the models of every family share."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array, PathLike
from .._common.frames import as_pandas, is_frame
from .._common.notes import notify
from .._common.paths import replacing
from .._report import listing, misfits, model_page, page, sample_charts
from .._report.axes import Axis, axes_of, is_left_whole
from .._report.colours import colouring_of
from .._report.methods import methods_text
from .._tensors.labels import (
    Labelling,
    Mode,
    encode,
    labels_of,
    meaning_of,
    mode_names,
    mode_place,
    repeats_in,
)
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import DenseTensor, SparseTensor, Tensor, as_sparse
from .preparation import Preparation

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT_VERSION = 4
NOTEBOOK_COMPONENTS = 6
Colors: TypeAlias = Mapping[Any, Any] | None


class Validation(NamedTuple):
    """Root mean squares on the same held-out cells or, for Huber's loss, mean absolute errors."""

    error: float
    """The fit's, before it took in those cells too."""
    baseline: float
    """That of the other cells' mean."""


class FactorModel:
    """A family's model is a dataclass of these fields and its own. CONTRIBUTING.md has one."""

    _family: ClassVar[str]  # As it is written in a sentence.
    factors: list[Array]
    history: list[float]
    stop_reason: str
    missing: str
    nonnegative: bool
    _labelling: Labelling | None
    _warnings: tuple[str, ...]
    _settings: str  # As JSON.
    _validation: tuple[float, ...]
    _preparation: Preparation | None = None

    @property
    def fit(self) -> float:
        """1 - |X - M| / |X|, in the Frobenius norm."""
        return self.history[-1] if self.history else math.nan

    @property
    def iterations(self) -> int:
        """How many times each mode was updated."""
        return len(self.history)

    @property
    def settings(self) -> dict[str, Any]:
        """What the fit used: its options, "method", "starts" and "moves", and all that it learnt.

        It is empty for a model that was imported, or saved before version 0.2.
        """
        return dict(json.loads(self._settings))

    @property
    def validation(self) -> Validation | None:
        """With unknown cells, the `error` on held-out ones, and the mean's `baseline`."""
        return Validation(*self._validation) if self._validation else None

    @property
    def explained_variance(self) -> float:
        """The fraction of the known cells' sum of squares that the model accounts for."""
        return 1 - (1 - self.fit) ** 2

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the tensor."""
        return tuple(len(factor) for factor in self.factors)

    @property
    def labels(self) -> list[Array] | None:
        """The tensor's labels: `labels[mode][i]` names row i of `factors[mode]`."""
        return labels_of(self._labelling)

    def predict(
        self,
        coords: "ArrayLike | pd.DataFrame",
        *,
        unseen: str = "nan",
        threads: int | None = None,
        device: str = "cpu",
    ) -> Array:
        """The model's value at each row of `coords`: indices, or a data frame of labels.

        A row with a label that the model has never met gets NaN, with a warning. With
        unseen="average", it gets the value for an average label, or for an average bin of time.
        """
        resources = arguments.resources(threads, device)
        if unseen not in ("nan", "average"):
            raise ValueError(f"unseen is {unseen!r}, but must be 'nan' or 'average'")
        if self._labelling is not None and is_frame(coords):
            from .._tables.locating import located_frame

            found = located_frame(self._labelling, as_pandas(coords), False)
            expected = self._expected_at(found.coords, resources, unseen)
            if lacking := int(np.isnan(expected).sum()):
                notify(
                    f"{lacking:,} rows have a label that the model has not seen, so they get NaN; "
                    "unseen='average' gives an estimate"
                )
            return expected
        for mode in self._labelling.modes if self._labelling else ():
            if mode.labels.dtype.kind in "iu" and not mode.has_labels(np.arange(len(mode.labels))):
                notify(
                    f"the coordinates are taken as positions, though the labels of {mode.name!r} "
                    "are whole numbers too; to go by labels, give a data frame"
                )
                break
        cells = arguments.coordinates(as_pandas(coords), len(self.factors))
        return self._in_own_units(cells, self._values_at(cells, resources))

    def save(self, path: PathLike) -> None:
        """Writes an .npz file, labels included, that `load` reads. It holds no pickle."""
        arrays: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "kind": self._family.lower(),
            "order": len(self.factors),
            **{f"factor_{mode}": factor for mode, factor in enumerate(self.factors)},
            "history": self.history,
            "stop_reason": self.stop_reason,
            "labels": np.frombuffer(encode(self._labelling).encode(), np.uint8),
            "nonnegative": self.nonnegative,
            "missing": self.missing,
            "warnings": np.array(self._warnings, str),
            "settings": self._settings,
            "validation": np.array(self._validation, float),
        }
        arrays |= self._preparation.stored_arrays() if self._preparation else {}
        with replacing(Path(path)) as file:
            np.savez(file, **arrays | self._stored_arrays())

    def to_dense(self, *, threads: int | None = None) -> Array:
        """The model's value at every cell, as one array."""
        cells = self._all_values(arguments.resources(threads, "cpu")).reshape(self.shape)
        return self._preparation.restored(cells) if self._preparation else cells

    def to_xarray(self, *, threads: int | None = None) -> Any:
        """`to_dense()` as an xarray.DataArray, with the modes' names and labels."""
        import xarray

        names = mode_names(self._labelling, len(self.factors))
        coords = xarray.Coordinates()
        for index, dim in zip(self._indexes() if self._labelling else [], names, strict=False):
            is_stacked = index.nlevels > 1
            own = (
                xarray.Coordinates.from_pandas_multiindex(index, dim)
                if is_stacked
                else {dim: index}
            )
            coords = coords.assign(own)
        name = self._labelling and self._labelling.value_column
        cells = FactorModel.to_dense(self, threads=threads)
        return xarray.DataArray(cells, coords, names, name)

    @property
    def methods(self) -> str:
        """A paragraph for a paper, on how it was fitted."""
        names = mode_names(self._labelling, len(self.factors))
        return methods_text(
            self._description()[0], self.shape, names, self.settings, self._results()
        )

    def plot(self, components: Iterable[int] | None = None, *, color: Colors = None) -> "Figure":
        """A matplotlib Figure with a row for each component and a column for each mode.

        Ordered modes are curves. Others show a dot for each sample, or else their largest labels
        as bars. By default it draws the first 12 components.

        color: for some modes, a group or a number for each label, as in {"infant": series}. A
            series goes by its index, if the mode has labels.
        """
        from .._report.figure import figure_of

        return figure_of(self._coloured(self._fitted_axes(), color), components)

    def plot_scores(
        self, mode: int | str, components: Iterable[int] = (0, 1), *, color: Any = None
    ) -> "Figure":
        """One component's scores against another's, with a dot for each of the mode's labels."""
        from .._report.figure import scores_figure

        colours = color if color is None or isinstance(color, Mapping) else {mode: color}
        return scores_figure(self._coloured(self._axes(), colours)[self._place(mode)], components)

    def report(
        self,
        path: PathLike,
        x: TensorLike | None = None,
        *,
        color: Colors = None,
        threads: int | None = None,
    ) -> None:
        """Writes one self-contained HTML page. Given the data, it shows what the model misses.

        `color` is as in `plot`.
        """
        axes, facts, checks = (
            self._coloured(self._axes(), color),
            self._facts(),
            [self._progress_section()],
        )
        if x is not None:
            data = self._data(x, threads)
            facts += [f"{data.nnz:,} stored cells"] if isinstance(data, SparseTensor) else []
            found, sections = self._checks(data, threads)
            facts, checks = facts + found, checks + sections
        components = self._sections(axes, max(factor.shape[1] for factor in self.factors))
        checked = f'<div class="summary">{"".join(checks[:2])}</div>{"".join(checks[2:])}'
        methods = page.section("Methods", page.paragraph(self.methods)) if self.settings else ""
        sections = [
            page.warnings_section(self._warnings),
            *components,
            sample_charts.scores(axes),
            checked,
            methods,
        ]
        page.write_page(Path(path), page.TIMES.join(a.name for a in axes), facts, sections)

    def _repr_html_(self) -> str:
        axes, most = self._axes(), NOTEBOOK_COMPONENTS
        sections = [page.warnings_section(self._warnings), *self._sections(axes, most)]
        if max(factor.shape[1] for factor in self.factors) > most:
            rest = f"These are the first {most} components. report() writes them all."
            sections.append(page.paragraph(rest))
        return page.fragment(page.TIMES.join(a.name for a in axes), self._facts(), sections)

    def _coloured(self, axes: list[Axis], color: Colors) -> list[Axis]:
        if not isinstance(color, Mapping | None):
            raise ValueError("color must be a dict, such as {'sample': series}")
        names = mode_names(self._labelling, len(self.factors))
        for key, given in (color or {}).items():
            place = self._place(key)
            axis = next(
                (a for a in axes if a.name == names[place]), axes[min(place, len(axes) - 1)]
            )
            axis.colouring = colouring_of(
                given, self._labelling and self._labelling.modes[place], self.shape[place]
            )
        return axes

    def _results(self) -> list[str]:
        """Sentences for `methods`."""
        if not self.history:
            return []
        ending = model_page.ENDINGS.get(self.stop_reason, "ended")
        known = " known cells'" if self.missing == "unknown" else ""
        found = [f"After {self.iterations} iterations, the fit {ending}"]
        found += [f"It explains {self.explained_variance:.1%} of the{known} sum of squares"]
        return found + [
            f"Its {fact.replace('error', 'error is').replace('rank ', 'rank is ')}"
            for fact in self._held_out_facts()
        ]

    def to_frames(self, weights: bool | int | str = False) -> "list[pd.DataFrame]":
        """Each factor as a data frame, with the labels as its index and one column a component.

        weights: True adds a last frame of the components' weights. A mode has its frame multiplied
            by them instead, as scores usually are.
        """
        import pandas as pd

        frames = [
            pd.DataFrame(factor, index, copy=True).rename_axis(columns="component")
            for factor, index in zip(self.factors, self._indexes(), strict=True)
        ]
        if weights is False:
            return frames
        if (own := getattr(self, "weights", None)) is None:
            raise ValueError(f"a {self._family} model has no weights")
        if weights is True:
            return [*frames, pd.DataFrame({"weight": own}, frames[0].columns)]
        frames[self._place(weights)] *= own
        return frames

    def to_csv(self, directory: PathLike) -> None:
        """Writes mode1.csv, mode2.csv, ... and weights.csv or core.csv, making the folder."""
        from .._tables.export import export_tables

        export_tables(self._tables(), Path(directory))

    def _tables(self) -> "dict[str, pd.DataFrame]":
        tables = {
            f"mode{number}": frame.rename(columns=lambda r: f"component {r + 1}").reset_index(
                allow_duplicates=True
            )
            for number, frame in enumerate(self.to_frames(), 1)
        }
        return tables | self._own_tables(list(tables))

    def _axes(self) -> list[Axis]:
        axes = axes_of(self._labelling, self.factors)
        for axis in axes:
            axis.has_samples = self.missing == "unknown" or meaning_of(self._labelling) is None
        for mode, rows in self.settings.get("empty", {}).items() if self.history else ():
            axes[int(mode)].empty_rows = rows
        return axes

    def _odd_samples(self, x: Tensor, errors: Callable[..., Array], threads: int | None) -> str:
        """A sample with few known cells has few errors to add up, so it goes by their mean."""
        cells: Any = [1] * len(x.shape)
        if self.missing == "unknown":
            cells = _core.marginals(as_sparse(x, "unknown", threads)._tensor, _core.Missing.unknown)
        return misfits.odd_samples(
            self._axes(), lambda m: errors(x, m, threads=threads) / np.sqrt(np.maximum(cells[m], 1))
        )

    def _facts(self) -> list[str]:
        fit = f"fit {self.fit:.4f}" + " on the known cells" * (self.missing == "unknown")
        shape = page.TIMES.join(f"{size:,}" for size in self.shape)
        known = [fit] * (not math.isnan(self.fit))
        return [*self._description(), shape, *known, *self._held_out_facts()]

    def _held_out_facts(self) -> list[str]:
        text = "held-out error {:.4g}, against the mean's {:.4g}"
        return [text.format(*self._validation)] if self._validation else []

    def _indexes(self) -> "list[pd.Index]":
        from .._tensors.coordinates import index_of

        names = mode_names(None, len(self.factors))
        numbered = map(Mode, names, map(np.arange, self.shape))
        return list(map(index_of, self._labelling.modes if self._labelling else numbered))

    # A family must write the next three methods, and may write those after them.

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        raise NotImplementedError

    def _stored_arrays(self) -> dict[str, Any]:
        """Those beside the factors, and the other fields above."""
        raise NotImplementedError

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        """The fields that `_stored_arrays` saved, once they are checked."""
        raise NotImplementedError

    @classmethod
    def _stored_factor(cls, stored: Mapping[str, Array], name: str) -> Array:
        return arguments.real_array("a factor", stored[name], ndim=2)

    def _all_values(self, resources: _core.Resources) -> Array:
        return self._values_at(np.argwhere(np.ones(self.shape, bool)), resources)

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        return {}

    def _description(self) -> list[str]:
        return [self._family]

    def _history_name(self) -> str:
        return "Fit"

    def _progress_section(self) -> str:
        return model_page.convergence(self.history, self._history_name(), self.stop_reason)

    def _fitted_axes(self) -> list[Axis]:
        return [axis for axis in self._axes() if not is_left_whole(axis.factor)]

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        """Those of a page that show the first components."""
        return model_page.by_mode(axes, most)

    def _checks(self, x: Tensor, threads: int | None) -> tuple[list[str], list[str]]:
        """The facts and the sections of a page that set the model beside its data."""
        return [], []

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        """For its command: a title, facts for --json, and lines of text."""
        return self._family, {}, listing.by_mode(self._axes())

    @property
    def _fades_bins(self) -> bool:
        """Whether `forget` has shrunk the rows of earlier times."""
        return False

    @cached_property
    def _averages(self) -> list[Array]:
        """For a mode of times, the weights of its rows that give an average bin. Otherwise none."""
        modes = self._labelling.modes if self._labelling else ()
        if not any(mode.has_time_bins for mode in modes):
            return []
        from .._tables.calendars import average_bin

        kind = "mean" if self.missing == "unknown" else repeats_in(self._labelling, self.missing)
        return [
            average_bin(mode, kind, self._fades_bins) if mode.has_time_bins else np.empty(0)
            for mode in modes
        ]

    def _knows(self, coords: Array) -> Array:
        """For each index, whether it is of a label that the model has seen, or a watched time."""
        known: Array = (coords >= 0) & (coords < self.shape)
        for place, weights in enumerate(self._averages):
            if not weights.all():
                known[:, place] &= weights.take(coords[:, place], mode="clip") > 0
        return known

    def _expected_at(self, coords: Array, resources: _core.Resources, unseen: str = "nan") -> Array:
        if unseen == "average":
            factors = [
                np.vstack([f, w @ f if len(w) else f.mean(axis=0)], dtype=f.dtype)
                for f, w in zip_longest(self.factors, self._averages, fillvalue=np.empty(0))
            ]
            longer: FactorModel = replace(self, factors=factors)  # type: ignore[type-var]
            cells = np.where(self._knows(coords), coords, self.shape)
            return self._in_own_units(cells, longer._values_at(cells, resources))
        seen = ((coords >= 0) & (coords < self.shape)).all(axis=1)
        expected = np.full(len(coords), np.nan, self.factors[0].dtype)
        expected[seen] = self._values_at(coords[seen], resources)
        return self._in_own_units(coords, expected)

    def _in_own_units(self, cells: Array, values: Array) -> Array:
        return self._preparation.restored_at(cells, values) if self._preparation else values

    def _prepared(self, given: TensorLike, threads: int | None) -> Tensor:
        """The data as the factors model it."""
        x = self._data(given, threads)
        return self._preparation.prepared(x, self.missing) if self._preparation else x

    def _refuse_if_prepared(self, doing: str) -> None:
        if self._preparation:
            raise ValueError(f"a model that was centred or scaled cannot {doing}")

    def _place(self, mode: int | str) -> int:
        return mode_place(self._labelling, len(self.factors), mode)

    def _data(self, given: TensorLike, threads: int | None) -> Tensor:
        """An array whose modes have the model's names gets them in the model's order."""
        x = opened(given, self.missing, threads)
        if self._labelling is None or x._labelling is None:
            return x
        ours, theirs = (mode_names(each._labelling, 0) for each in (self, x))
        if not isinstance(x, DenseTensor) or sorted(ours) != sorted(theirs):
            return x
        axes = [theirs.index(name) for name in ours]
        modes = tuple(x._labelling.modes[axis] for axis in axes)
        return DenseTensor(x.cells.transpose(axes), replace(x._labelling, modes=modes))

    def _is_extended_by(self, x: Tensor, free_mode: int | None = None) -> bool:
        """Whether x has the model's labels and then more. Refuses labels in any other order."""
        order = len(x.shape)
        if order != len(self.factors):
            raise ValueError(f"the tensor has {order} modes, but the model has {len(self.factors)}")
        if self._labelling is None or x._labelling is None:
            return False
        for place, (mode, own) in enumerate(
            zip(self._labelling.modes, x._labelling.modes, strict=True)
        ):
            if place != free_mode and not mode.has_labels(own.labels[: len(mode.labels)]):
                remedy = (
                    "select the model's labels, in its order"
                    if isinstance(x, DenseTensor)
                    else "make it with from_frame(df, like=model)"
                )
                raise ValueError(
                    f"the tensor has other labels for {mode.name!r} than the model; {remedy}"
                )
        return x.shape != self.shape
