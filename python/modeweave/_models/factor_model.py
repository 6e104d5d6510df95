"""What CP and Tucker models share."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array, PathLike
from .._common.frames import as_pandas, is_frame
from .._common.paths import replacing
from .._tensors.labels import Labelling, Mode, encode, labels_of, mode_names, mode_place
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import DenseTensor, Tensor

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

FORMAT_VERSION = 3


class FactorModel:
    factors: list[Array]
    history: list[float]
    stop_reason: str
    missing: str
    nonnegative: bool
    _labelling: Labelling | None
    _warnings: tuple[str, ...]

    @property
    def fit(self) -> float:
        """1 - |X - M| / |X|, in the Frobenius norm."""
        return self.history[-1] if self.history else math.nan

    @property
    def iterations(self) -> int:
        """How many times each mode was updated."""
        return len(self.history)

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
        threads: int | None = None,
        device: str = "cpu",
    ) -> Array:
        """The model's value at each row of `coords`: indices, or a data frame of labels.

        A row with a label that the model has never met gets NaN.
        """
        resources = arguments.resources(threads, device)
        if self._labelling is not None and is_frame(coords):
            from .._tables.locating import located_frame

            found = located_frame(self._labelling, as_pandas(coords), False)
            return self._expected_at(found.coords, resources)
        return self._values_at(
            arguments.coordinates(as_pandas(coords), len(self.factors)), resources
        )

    def save(self, path: PathLike) -> None:
        """Writes an .npz file, labels included, that `load` reads. It holds no pickle."""
        arrays: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "order": len(self.factors),
            **{f"factor_{mode}": factor for mode, factor in enumerate(self.factors)},
            "history": self.history,
            "stop_reason": self.stop_reason,
            "labels": np.frombuffer(encode(self._labelling).encode(), np.uint8),
            "nonnegative": self.nonnegative,
            "missing": self.missing,
            "warnings": np.array(self._warnings, str),
        }
        with replacing(Path(path)) as file:
            np.savez(file, **arrays, **self._stored_arrays())

    def to_dense(self, *, threads: int | None = None) -> Array:
        """The model's value at every cell, as one array."""
        return self._all_values(arguments.resources(threads, "cpu")).reshape(self.shape)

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
        return xarray.DataArray(self.to_dense(threads=threads), coords, names, name)

    def plot(self, components: Iterable[int] | None = None) -> "Figure":
        """A matplotlib Figure with a row for each component and a column for each mode.

        Ordered modes are curves, and others are bars. By default it draws the first 12 components.
        """
        from .._report.figure import figure_of

        return figure_of(self, components)

    def report(
        self, path: PathLike, x: TensorLike | None = None, *, threads: int | None = None
    ) -> None:
        """Writes one self-contained HTML page. Given the data, it shows what the model misses."""
        from .._report.model_page import write_report

        write_report(self, None if x is None else self._data(x, threads), threads, Path(path))

    def to_frames(self) -> "list[pd.DataFrame]":
        """Each factor as a data frame, with the labels as its index and one column a component."""
        import pandas as pd

        return [
            pd.DataFrame(factor, index, copy=True).rename_axis(columns="component")
            for factor, index in zip(self.factors, self._indexes(), strict=True)
        ]

    def to_csv(self, directory: PathLike) -> None:
        """Writes mode1.csv, mode2.csv, ... and weights.csv or core.csv, making the folder."""
        from .._tables.export import export_tables

        tables = {
            f"mode{number}": frame.rename(columns=lambda r: f"component {r + 1}").reset_index(
                allow_duplicates=True
            )
            for number, frame in enumerate(self.to_frames(), 1)
        }
        export_tables(tables | self._centre_table(list(tables)), Path(directory))

    def _repr_html_(self) -> str:
        from .._report.model_page import notebook_view

        return notebook_view(self)

    def _indexes(self) -> "list[pd.Index]":
        from .._tensors.coordinates import index_of

        names = mode_names(None, len(self.factors))
        numbered = map(Mode, names, map(np.arange, self.shape))
        return list(map(index_of, self._labelling.modes if self._labelling else numbered))

    def _all_values(self, resources: _core.Resources) -> Array:
        raise NotImplementedError

    def _stored_arrays(self) -> dict[str, Any]:
        raise NotImplementedError

    def _centre_table(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        raise NotImplementedError

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        raise NotImplementedError

    def _expected_at(self, coords: Array, resources: _core.Resources) -> Array:
        """NaN outside the model."""
        seen = ((coords >= 0) & (coords < self.shape)).all(axis=1)
        expected = np.full(len(coords), np.nan, self.factors[0].dtype)
        expected[seen] = self._values_at(coords[seen], resources)
        return expected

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
