"""The labels of one mode that a model expects most of, given labels of others."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas
from .._common.notes import notify
from .._tables.columns import find_column, has_column, key_column, source_columns
from .._tables.known_labels import KnownLabels
from .._tables.locating import located_frame
from .._tensors.labels import CYCLES, Labelling, mode_names, mode_places
from .._tensors.tensor import SparseTensor, as_sparse
from .factor_model import FactorModel

FEW_ROWS = 1000
COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


def _plain_indices(model: FactorModel, place: int, keys: Array) -> Array | None:
    """None unless the keys are all known labels as they stand."""
    mode = model._labelling.modes[place] if model._labelling else None
    if (
        mode is None
        or mode.bins
        or keys.dtype.kind not in "iO"
        or keys.dtype.kind != mode.labels.dtype.kind
    ):
        return None
    indices = KnownLabels(mode).exactly(keys)
    return None if (indices < 0).any() else indices


def _indices(model: FactorModel, place: int, key: Hashable, column: pd.Series) -> Array:
    """-1 for a label that the model has never met."""
    if model._labelling is None:
        indices = arguments.coordinates(pd.to_numeric(column).to_numpy()[:, None], 1)[:, 0]
        return np.where((indices >= 0) & (indices < model.shape[place]), indices, -1)
    if (
        len(column) < FEW_ROWS
        and (plain := _plain_indices(model, place, column.to_numpy())) is not None
    ):
        return plain
    mode = model._labelling.modes[place]
    if mode.bins in CYCLES and (str(key).lower() == mode.name.lower() or column.dtype.kind in "iu"):
        return KnownLabels(mode).locate(column)
    dialect = replace(model._labelling.dialect, wide=None, file_mode=None)
    alone = Labelling((mode,), None, dialect)
    return located_frame(alone, column.to_frame(mode.column), False).coords[:, 0]


def _located(
    model: FactorModel, frame: pd.DataFrame, is_strict: bool
) -> dict[int, tuple[Hashable, Array]]:
    """For each mode that a column names, that column's name and each row's index."""
    found: dict[int, tuple[Hashable, Array]] = {}
    for key, column in frame.items():
        places = mode_places(model._labelling, len(model.shape), key, is_strict)
        found |= {p: (key, _indices(model, p, key, column)) for p in places}
    for place, mode in enumerate(model._labelling.modes if model._labelling else ()):
        if place not in found and has_column(mode.column, list(frame.columns)):
            found[place] = (
                mode.column,
                _indices(model, place, mode.column, key_column(frame, mode.column)),
            )
    return found


def _excluded_cells(
    model: FactorModel, exclude: Any, target: int, given: list[int], threads: int | None
) -> tuple[list[int], Array]:
    """The given modes that they must match a query in, and the cells."""
    order = len(model.shape)
    if exclude is None:
        return given, np.empty((0, order), np.int64)
    if isinstance(exclude, pd.DataFrame):
        found, cells = _located(model, exclude, False), np.zeros((len(exclude), order), np.int64)
        matched = [place for place in given if place in found] or given
        for place in (target, *matched):
            if place not in found:
                raise ValueError(
                    f"exclude has no column {mode_names(model._labelling, order)[place]!r}"
                )
            cells[:, place] = found[place][1]
        return matched, cells
    return given, cells_of(model, exclude, threads)


def cells_of(model: FactorModel, rows: Any, threads: int | None) -> Array:
    """A frame's or a tensor's, with -1 for a label that the model has never met."""
    order = len(model.shape)
    if isinstance(rows := as_pandas(rows), pd.DataFrame):
        found = _located(model, rows, False)
        if lacking := [place for place in range(order) if place not in found]:
            raise ValueError(
                f"there is no column {mode_names(model._labelling, order)[lacking[0]]!r}"
            )
        return np.column_stack([found[place][1] for place in range(order)]).astype(np.int64)
    x = as_sparse(model._data(rows, threads), model.missing, threads)
    if len(x.shape) != order:
        raise ValueError(f"the tensor has {len(x.shape)} modes, but the model has {order}")
    cells = x.to_coo()[0]
    modes = model._labelling.modes if model._labelling else ()
    for place, (labels, mode) in enumerate(zip(x.labels or [], modes, strict=False)):
        if labels is not mode.labels:
            cells[:, place] = KnownLabels(mode).places(labels)[cells[:, place]]
    return np.where(cells < model.shape, cells, -1)


def _buffers(column: pd.Series) -> list[Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [column.cat.categories, np.asarray(column.array.codes)]
    if isinstance(column.dtype, np.dtype):
        return [column.to_numpy()]
    cells = pa.array(column.array)
    return [b for chunk in getattr(cells, "chunks", [cells]) for b in chunk.buffers() if b]


def _identity(exclude: Any) -> tuple[object, object]:
    """What equals a later call's only if the cells are the same, and what must live on for that.

    Under pandas's copy-on-write, an edit to a frame that has a shallow copy moves its data.
    """
    if isinstance(exclude, SparseTensor):
        return id(exclude), exclude
    if not isinstance(exclude, pd.DataFrame) or len(exclude) < FEW_ROWS or not COPIES_ON_WRITE:
        return None, None
    parts = [part for _, column in exclude.items() for part in _buffers(column)]
    places = [
        own.__array_interface__ if isinstance(own, np.ndarray) else getattr(own, "address", id(own))
        for own in parts
    ]
    return (list(exclude.columns), len(exclude), places), (exclude.copy(deep=False), parts)


def exclusions(
    model: Any, exclude: Any, target: int, given: list[int], threads: int | None
) -> _core.Exclusions:
    (identity, kept), key = (
        _identity(exclude := as_pandas(exclude)),
        (f"exclude {target} {given}", -1),
    )
    if identity is not None and (known := model._served.get(key)) and known[0] == identity:
        index: _core.Exclusions = known[2]
        return index
    matched, cells = _excluded_cells(model, exclude, target, given, threads)
    index = _core.Exclusions(cells, target, matched)
    if identity is not None:
        model._served[key] = identity, kept, index
    return index


def _one_query(model: FactorModel, given: Mapping[Any, Any]) -> dict[int, tuple[Hashable, Array]]:
    """A data frame takes longer to make than the answer, so plain known labels do without."""
    found: dict[int, tuple[Hashable, Array]] = {}
    for key, label in given.items():
        place, *others = mode_places(model._labelling, len(model.shape), key, False) or [-1]
        labels = np.array([label], object if isinstance(label, str) else None)
        if others or place < 0 or (indices := _plain_indices(model, place, labels)) is None:
            return _located(model, pd.DataFrame({k: [own] for k, own in given.items()}), True)
        found[place] = key, indices
    return found


def top_frame(
    model: Any, place: int, given: object, k: int, exclude: object, threads: int | None
) -> pd.DataFrame:
    names = mode_names(model._labelling, len(model.shape))
    if isinstance(given, pd.DataFrame):
        found = _located(model, given, False)
        found.pop(place, None)
        if not found:
            raise ValueError(
                f"given has no column for another of the modes, which are {', '.join(names)}"
            )
    elif isinstance(given, Mapping | None):
        if place in (found := _one_query(model, given or {})):
            raise ValueError(f"{names[place]!r} is the mode to rank, so it cannot be given too")
    else:
        raise ValueError(f"given must be a dict or a data frame, not {type(given).__name__}")
    rest = _core.EVERY if model.missing == "zero" else _core.AVERAGE
    queries = np.full((len(given) if isinstance(given, pd.DataFrame) else 1, len(names)), rest)
    for other, (key, indices) in found.items():
        queries[:, other] = np.where(indices < 0, _core.AVERAGE, indices)
        if unseen := int((indices < 0).sum()):
            if isinstance(given, Mapping):
                raise ValueError(
                    f"the model has no {names[other]} {given.get(key)!r}; "
                    "with_rows or update adds labels"
                )
            notify(
                f"{unseen:,} queries have a {names[other]} that the model has not seen, "
                "so they get an average one's answers"
            )
    excluded = exclusions(model, exclude, place, sorted(found), threads)
    indices, expected = model._best(
        place, queries, k, excluded, arguments.resources(threads, "cpu")
    )
    rows, ranks = np.nonzero(indices >= 0)
    best = indices[rows, ranks]
    labels = model._labelling.modes[place].labels[best] if model._labelling else best
    answers = pd.DataFrame({0: labels, 1: expected[rows, ranks]}, copy=False)
    answers.columns = pd.Index([names[place], "expected"])
    if not isinstance(given, pd.DataFrame):
        return answers
    columns = list(given.columns)
    parts = [part for key, _ in found.values() for part in source_columns(key, columns)]
    asked = given.iloc[:, list(dict.fromkeys(find_column(part, columns) for part in parts))]
    return pd.concat([asked.iloc[rows].reset_index(drop=True), answers], axis=1)
