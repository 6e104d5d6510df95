"""Gathers a table's rows by cell, and records what the cells then mean."""

from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from .._common.arguments import Array, build_options, precision
from .._tensors.labels import RowMeans
from .._tensors.meaning import Hourly, Meaning
from .parsing import Parsed
from .request import Request
from .rows import Origin, entries_as_rows

MOST_MODES = 8
Numberings = list[tuple[int, Array]]


class Cells:
    """Sums or averages rows by cell. If a repeated cell is an error, it keeps each row instead."""

    def __init__(
        self, order: int, options: _core.BuildOptions, request: Request, hour_mode: int | None
    ) -> None:
        self._options = options
        is_summed = options.duplicates.name == "sum"
        self._kind = (
            "count"
            if request.value is None
            else "mean"
            if options.duplicates.name == "mean"
            else "sum"
        )
        self._sums = _core.CellSums(order, options.duplicates.name == "mean")
        self._kept: list[tuple[list[Array], Array, Array, Origin]] = []
        self._dtypes: set[np.dtype[Any]] = set()
        self._rows_of_labels = [_core.CellSums(1, False) for _ in range(order)]
        self._squares = 0.0
        may_be_readings = is_summed and self._kind == "sum" and not request.asks_for_sums
        self._rows = _core.CellSums(order, False) if may_be_readings else None
        self._hour_mode = hour_mode if is_summed else None
        needs_copy = is_summed and hour_mode is None and order < MOST_MODES
        self._hourly = _core.CellSums(order + 1, False) if needs_copy else None
        self._hours = pd.Index(np.empty(0, np.int64))

    def add(self, codes: list[Array], hours: Array | None, parsed: Parsed) -> None:
        codes, values = [column.astype(np.int32, copy=False) for column in codes], parsed.values
        self._dtypes.add(np.dtype(float) if values is None else values.dtype)
        if self._options.duplicates.name == "error":
            rows = parsed.rows.frame.index.to_numpy()[parsed.filled[-1]]
            values = np.ones(len(rows)) if values is None else values
            return self._kept.append((codes, values, rows, parsed.rows.origin))
        values = None if values is None else values.astype(float, copy=False)
        self._sums.add(codes, values)
        if self._kind == "sum" and values is not None:
            with np.errstate(over="ignore"):
                self._squares += float(np.square(values).sum())
            for counter, column in zip(self._rows_of_labels, codes, strict=True):
                counter.add([column], None)
        if self._rows is not None:
            self._rows.add(codes, None)
        return self._add_by_hour(codes, hours, values)

    def _add_by_hour(self, codes: list[Array], hours: Array | None, values: Array | None) -> None:
        """Only counts are watched, though a column may hold them."""
        if self._hourly is None and self._hour_mode is None:
            return
        if hours is None or not (values is None or (values == np.abs(np.rint(values))).all()):
            self._hourly = self._hour_mode = None
        if self._hourly is None or hours is None:
            return
        places, distinct = pd.factorize(hours)
        self._hours = self._hours.union(pd.Index(distinct), sort=False)
        known = self._hours.get_indexer(pd.Index(distinct)).astype(np.int32)
        self._hourly.add([*codes, known[places]], values)

    def row_means(self, tensor: _core.Tensor, numberings: Numberings) -> RowMeans | None:
        if not 0 < self._squares < np.inf:
            return None
        options, by_mode = build_options("sum", "auto", None, 1), []
        for mode, sums in enumerate(_core.marginals(tensor, _core.Missing.zero)):
            counted = self._rows_of_labels[mode].to_tensor(
                [numberings[mode]], [len(sums)], False, options
            )
            (rows,) = _core.marginals(counted, _core.Missing.zero)
            found = _core.row_means(sums, rows, self._squares)
            by_mode.append(RowMeans(mode, np.array(found.means), found.deviation, rows))
        return RowMeans.best_of(by_mode)

    def meaning(self, tensor: _core.Tensor, numberings: Numberings, rows: int) -> Meaning:
        shape, by_cell, hourly = list(tensor.shape), None, None
        if self._rows is not None and rows > tensor.nnz:
            by_cell = self._rows.to_tensor(numberings, shape, False, self._options)
        if self._hourly is not None:
            hours, places = np.unique(self._hours, return_inverse=True)
            # By hour first, as a watch reads them.
            options = build_options(
                "sum",
                "lexicographic",
                [len(shape), *range(len(shape))],
                self._options.threads or None,
            )
            events = self._hourly.to_tensor(
                [*numberings, (0, places)], [*shape, len(hours)], False, options
            )
            hourly = Hourly(events, hours)
        is_asked = self._rows is None
        return Meaning(self._kind, rows, tensor.nnz, by_cell, hourly, is_asked, self._hour_mode)

    def to_tensor(self, numberings: Numberings, shape: list[int]) -> _core.Tensor:
        if not self._kept:
            is_float32 = precision(*self._dtypes) == np.float32
            return self._sums.to_tensor(numberings, shape, is_float32, self._options)
        codes, values, rows, origins = zip(*self._kept, strict=True)
        coords = [
            indices[np.concatenate(parts) - first]
            for parts, (first, indices) in zip(zip(*codes, strict=True), numberings, strict=True)
        ]

        def at_its_row(entry: int, cause: str) -> ValueError:
            batch = np.searchsorted(np.cumsum([len(part) for part in rows]), entry, "right")
            return ValueError(origins[batch].say(cause, np.concatenate(rows)[entry]))

        with entries_as_rows(at_its_row):
            return _core.build(np.array(coords).T, np.concatenate(values), shape, self._options)
