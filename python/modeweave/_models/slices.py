"""Whatever a caller gives as PARAFAC2's slices."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import is_frame
from .._common.paths import naming
from .._tensors.labels import Labelling, Mode, for_model
from .._tensors.opening import opened
from .._tensors.tensor import DenseTensor, SparseTensor, Tensor, as_readings
from .aligning import absent_cells, aligned, without_empty_labels

NO_STARTS, NO_COLUMNS = np.empty(0, np.int64), np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Slices:
    parts: list[_core.Slice]
    rows: list[Array]
    """Each part's rows, as indices of the second mode."""
    shape: tuple[int, ...]
    _labelling: Labelling | None
    missing: str
    """Whether there are gaps, by the word that a model has for that."""
    all_rows: list[Array] | None = None
    """If they came as a list, the same with the rows that had no known cell."""


def _dense_part(cells: Array) -> tuple[_core.Slice, Array, bool]:
    """The slice, its rows that have a known cell, and whether those have gaps."""
    rows, has_gaps = np.arange(len(cells)), bool(np.isnan(cells.sum()))
    if has_gaps and len(known := np.flatnonzero(~np.isnan(cells).all(axis=1))):
        rows, cells = known, cells[known]
        has_gaps = bool(np.isnan(cells).any())
    values = arguments.as_dtype(cells, np.float64, contiguous=True).reshape(-1)
    return _core.Slice(len(cells), cells.shape[1], values, NO_STARTS, NO_COLUMNS), rows, has_gaps


def _sparse_part(
    values: Array, starts: Array, columns: Array, width: int
) -> tuple[_core.Slice, Array, bool]:
    arguments.integer("the number of columns", width, 1, 2**31 - 1)
    pairs = (
        (arguments.real_array("a slice", values), np.float64),
        (starts, np.int64),
        (columns, np.int32),
    )
    arrays = [arguments.as_dtype(array, dtype, contiguous=True) for array, dtype in pairs]
    rows = np.arange(len(starts) - 1)
    return _core.Slice(len(rows), width, *arrays), rows, bool(np.isnan(arrays[0].sum()))


def _in_order(x: SparseTensor) -> tuple[Array, Array]:
    return SparseTensor(*x.to_coo(), x.shape, traversal="lexicographic").to_coo()


def _of_three_modes(x: Tensor, missing: str | None) -> Slices:
    if isinstance(x, DenseTensor):
        parts, rows, gaps = map(list, zip(*map(_dense_part, x.cells), strict=True))
        return Slices(parts, rows, x.shape, x._labelling, "unknown" if any(gaps) else "zero")
    (coords, values), width = _in_order(x), x.shape[2]
    is_first = np.asarray(np.diff(coords[:, :2], axis=0, prepend=-1).any(axis=1))
    if missing is None:
        is_full = 2 * len(values) > int(is_first.sum()) * width
        missing = absent_cells(x) if is_full else "zero"
    if missing == "unknown":
        _core.require_memory(24.0 * int(is_first.sum()) * width, "these slices, with their gaps")
        coords, values = _in_order(as_readings(x, None))
    parts, rows, gaps = [], [], []
    ends = np.searchsorted(coords[:, 0], np.arange(x.shape[0] + 1))
    for own in map(slice, ends[:-1], ends[1:]):
        starts, columns = np.flatnonzero(is_first[own]), coords[own, 2]
        if missing == "unknown":
            cells = np.full((len(starts), width), np.nan)
            cells[np.cumsum(is_first[own]) - 1, columns] = values[own]
            part, _, has_gaps = _dense_part(cells)
        else:
            part, _, has_gaps = _sparse_part(
                values[own], np.append(starts, len(columns)), columns, width
            )
        parts.append(part)
        rows.append(coords[own, 1][starts])
        gaps.append(has_gaps)
    return Slices(parts, rows, x.shape, x._labelling, "unknown" if any(gaps) else "zero")


def _matrix(given: Any, threads: int | None) -> Any:
    """SciPy's stays as it is, so that it is not copied."""
    x = given if hasattr(given, "tocsr") else opened(given, "unknown", threads)
    if len(x.shape) != 2:
        raise ValueError(f"it must be a matrix, but has shape {x.shape}")
    return x


def _part_of(x: Any) -> tuple[_core.Slice, Array, bool]:
    if isinstance(x, DenseTensor):
        return _dense_part(x.cells)
    if isinstance(x, SparseTensor):
        coords, values = _in_order(x)
        starts = np.searchsorted(coords[:, 0], np.arange(x.shape[0] + 1))
        return _sparse_part(values, starts, coords[:, 1], x.shape[1])
    if not (rows := x.tocsr()).has_canonical_format:
        (rows := rows.copy()).sum_duplicates()
    return _sparse_part(rows.data, rows.indptr, rows.indices, x.shape[1])


def _row_mode(matrices: list[Any]) -> tuple[Mode, list[Array]]:
    """Their labels together, if each has distinct ones of one kind, or else their positions."""
    modes = [x._labelling.modes[0] for x in matrices if getattr(x, "_labelling", None)]
    are_distinct = all(len(set(mode.labels.tolist())) == len(mode.labels) for mode in modes)
    kinds = {mode.labels.dtype.kind.replace("i", "f") for mode in modes}
    if len(modes) == len(matrices) and are_distinct and len(kinds) == 1:
        labels, places = np.unique(np.concatenate([m.labels for m in modes]), return_inverse=True)
        ends = np.cumsum([len(mode.labels) for mode in modes])
        return Mode(modes[0].column, labels, timezone=modes[0].timezone), np.split(
            places, ends[:-1]
        )
    rows = [np.arange(x.shape[0]) for x in matrices]
    return Mode("row", max(rows, key=len)), rows


def _of_list(
    given: Sequence[Any], names: list[Any] | None, columns: Mode | None, threads: int | None
) -> Slices:
    if not given:
        raise ValueError("there are no slices")
    matrices, owner = [], "slice 0" if columns is None else "the model"
    for number, own in enumerate(given):
        with naming(f"slice {names[number] if names else number}"):
            x = _matrix(own, threads)
            if labelling := getattr(x, "_labelling", None):
                columns = columns or labelling.modes[1]
                x = aligned(x, {1: columns}, owner)
        matrices.append(x)
    parts, known, gaps = map(list, zip(*map(_part_of, matrices), strict=True))
    (mode, rows), width, labelling = _row_mode(matrices), matrices[0].shape[1], None
    if columns is not None and len(columns.labels) != width:
        columns = None
    if names or columns:
        import pandas as pd

        from .._tensors.coordinates import mode_of

        first = mode_of("slice", pd.Index(names or range(len(given))))
        labelling = Labelling((first, mode, columns or Mode("column", np.arange(width))), "value")
    kept = [own[chosen] for own, chosen in zip(rows, known, strict=True)]
    shape = (len(parts), len(mode.labels), width)
    return Slices(parts, kept, shape, labelling, "unknown" if any(gaps) else "zero", rows)


def as_slices(
    given: Any, missing: str | None, threads: int | None, like: Labelling | None = None
) -> Slices:
    """With the columns of `like`, if both have labels."""
    if missing is not None:
        arguments.choice("missing", missing, _core.Missing)
    columns = like.modes[2] if like else None
    if isinstance(given, Slices):
        return given
    if isinstance(given, Mapping):
        return _of_list(list(given.values()), list(given), columns, threads)
    if isinstance(given, list | tuple):
        are_files = all(isinstance(own, str | os.PathLike) for own in given)
        names = [Path(own).stem for own in given] if are_files else []
        return _of_list(given, names if len(set(names)) == len(given) else None, columns, threads)
    if is_frame(given):
        if like is None:
            raise ValueError(
                "for a long table, give from_frame(df, modes=[slice, row, column], value=...)"
            )
        from .._tables.from_frame import from_frame

        names = [mode.name for mode in like.modes]
        given = from_frame(given, names, like.value_column)
    x = opened(given, "zero" if isinstance(given, SparseTensor) else "unknown", threads)
    if len(x.shape) != 3:
        raise ValueError(f"PARAFAC2 needs slices, rows and columns, but x has shape {x.shape}")
    if x._labelling is not None and columns is not None:
        x = aligned(without_empty_labels(x, 0), {2: columns})
    slices = _of_three_modes(x, missing)
    return replace(slices, _labelling=for_model(slices._labelling))
