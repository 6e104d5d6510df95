"""The labels of one mode that a model expects most of, given labels of others."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.notes import notify
from .._tables.columns import find_column, has_column, key_column, source_columns
from .._tables.known_labels import KnownLabels
from .._tables.locating import located_frame
from .._tensors.labels import CYCLES, Labelling, mode_names, mode_places
from .._tensors.tensor import as_sparse
from .cp_parts import CPParts


def _indices(model: CPParts, place: int, key: Hashable, column: pd.Series) -> Array:
    """-1 for a label that the model has never met."""
    if model._labelling is None:
        indices = arguments.coordinates(pd.to_numeric(column).to_numpy()[:, None], 1)[:, 0]
        return np.where((indices >= 0) & (indices < model.shape[place]), indices, -1)
    mode = model._labelling.modes[place]
    if mode.bins in CYCLES and (str(key).lower() == mode.name.lower() or column.dtype.kind in "iu"):
        return KnownLabels(mode).locate(column)
    dialect = replace(model._labelling.dialect, wide=None, file_mode=None)
    alone = Labelling((mode,), None, dialect)
    return located_frame(alone, column.to_frame(mode.column), False).coords[:, 0]


def _located(
    model: CPParts, frame: pd.DataFrame, is_strict: bool
) -> dict[int, tuple[Hashable, Array]]:
    """For each mode that a column names, that column's name and each row's index."""
    found: dict[int, tuple[Hashable, Array]] = {}
    for number, key in enumerate(frame.columns):
        places = mode_places(model._labelling, len(model.shape), key, is_strict)
        found |= {p: (key, _indices(model, p, key, frame.iloc[:, number])) for p in places}
    for place, mode in enumerate(model._labelling.modes if model._labelling else ()):
        if place not in found and has_column(mode.column, list(frame.columns)):
            found[place] = (
                mode.column,
                _indices(model, place, mode.column, key_column(frame, mode.column)),
            )
    return found


def _excluded_cells(
    model: CPParts, exclude: Any, target: int, given: list[int], threads: int | None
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
    x = as_sparse(model._data(exclude, threads), model.missing, threads)
    if len(x.shape) != order:
        raise ValueError(f"exclude has {len(x.shape)} modes, but the model has {order}")
    cells = x.to_coo()[0]
    modes = model._labelling.modes if model._labelling else ()
    for place, (labels, mode) in enumerate(zip(x.labels or [], modes, strict=False)):
        if labels is not mode.labels:
            cells[:, place] = KnownLabels(mode).places(labels)[cells[:, place]]
    return given, np.where(cells < model.shape, cells, -1)


def top_frame(
    model: CPParts, place: int, given: object, k: int, exclude: object, threads: int | None
) -> pd.DataFrame:
    names, is_one = (
        mode_names(model._labelling, len(model.shape)),
        not isinstance(given, pd.DataFrame),
    )
    if isinstance(given, pd.DataFrame):
        frame = given
    elif isinstance(given, Mapping | None):
        frame = pd.DataFrame({key: [label] for key, label in (given or {}).items()}, index=[0])
    else:
        raise ValueError(f"given must be a dict or a data frame, not {type(given).__name__}")
    found = _located(model, frame, is_one)
    if found.pop(place, None) is not None and is_one:
        raise ValueError(f"{names[place]!r} is the mode to rank, so it cannot be given too")
    if not found and not is_one:
        raise ValueError(
            f"given has no column for another of the modes, which are {', '.join(names)}"
        )
    rest = _core.EVERY if model.missing == "zero" else _core.AVERAGE
    queries = np.full((len(frame), len(names)), rest)
    for other, (key, indices) in found.items():
        queries[:, other] = np.where(indices < 0, _core.AVERAGE, indices)
        if unseen := int((indices < 0).sum()):
            if is_one:
                raise ValueError(
                    f"the model has no {names[other]} {frame[key].tolist()[0]!r}; "
                    "with_rows or update adds labels"
                )
            notify(
                f"{unseen:,} queries have a {names[other]} that the model has not seen, "
                "so they get an average one's answers"
            )
    matched, excluded = _excluded_cells(model, exclude, place, list(found), threads)
    indices, expected = model._scorer.top(
        place, queries, k, matched, excluded, arguments.resources(threads, "cpu")
    )
    rows, ranks = np.nonzero(indices >= 0)
    best = indices[rows, ranks]
    results = {names[place]: best if model.labels is None else model.labels[place][best]}
    answers = pd.concat(
        [pd.DataFrame(results), pd.Series(expected[rows, ranks], name="expected")], axis=1
    )
    if is_one:
        return answers
    names_asked = [
        part for key, _ in found.values() for part in source_columns(key, list(frame.columns))
    ]
    asked = frame.iloc[
        :, list(dict.fromkeys(find_column(n, list(frame.columns)) for n in names_asked))
    ]
    return pd.concat([asked.iloc[rows].reset_index(drop=True), answers], axis=1)
