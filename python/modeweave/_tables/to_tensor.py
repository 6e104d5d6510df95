"""A table's rows as a labelled tensor."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from .._common.arguments import Array, build_options, precision
from .._common.notes import notify
from .._tensors.labels import Labelling, Mode, RowMeans
from .._tensors.tensor import SparseTensor
from .bins import Bins, CycleAxis, SpanAxis
from .columns import select_column
from .keys import KnownLabels, LabelAxis
from .oddities import note_look_alikes
from .parsing import Parsed, RowParser
from .request import Request
from .rows import Origin, Rows, entries_as_rows

# From this many rows in the average cell, a cell's sum says little of one row.
SUMMED_ROWS = 1.5


class _InstantAxis(LabelAxis):
    """For a known mode whose labels are times, without bins."""

    def __init__(self, bins: Bins) -> None:
        super().__init__()
        self._bins = bins

    def codes(self, column: Any, origin: Origin) -> Array:
        return super().codes(self._bins.labels(column, origin), origin)


def _axis(bins: Bins | None, known: Mode | None) -> LabelAxis | CycleAxis | SpanAxis:
    if bins is None:
        return LabelAxis()
    if bins.name is None:
        return _InstantAxis(bins)
    return SpanAxis(bins, known) if bins.step else CycleAxis(bins)


class _Cells:
    """Sums or averages rows by cell. If a repeated cell is an error, it keeps each row instead."""

    def __init__(self, order: int, options: _core.BuildOptions) -> None:
        self._options = options
        self._sums = _core.CellSums(order, options.duplicates.name == "mean")
        self._kept: list[tuple[list[Array], Array, Array, Origin]] = []
        self._dtypes: set[np.dtype[Any]] = set()
        self._rows_of_labels = [_core.CellSums(1, False) for _ in range(order)]
        self._squares = 0.0

    def add(self, codes: list[Array], parsed: Parsed) -> None:
        codes, values = [column.astype(np.int32, copy=False) for column in codes], parsed.values
        self._dtypes.add(np.dtype(float) if values is None else values.dtype)
        if self._options.duplicates.name == "sum" and values is not None:
            with np.errstate(over="ignore"):
                self._squares += float(np.square(values, dtype=float).sum())
            for counter, column in zip(self._rows_of_labels, codes, strict=True):
                counter.add([column], None)
        if self._options.duplicates.name != "error":
            return self._sums.add(
                codes, None if values is None else values.astype(float, copy=False)
            )
        rows = parsed.rows.frame.index.to_numpy()[parsed.filled[0]]
        values = np.ones(len(rows)) if values is None else values
        self._kept.append((codes, values, rows, parsed.rows.origin))

    def row_means(
        self, tensor: _core.Tensor, numberings: list[tuple[int, Array]], rows: int
    ) -> RowMeans | None:
        if not 0 < self._squares < np.inf or rows < SUMMED_ROWS * tensor.nnz:
            return None
        options, counts = build_options("sum", "auto", None, 1), []
        for counter, numbering, size in zip(
            self._rows_of_labels, numberings, tensor.shape, strict=True
        ):
            counts += _core.marginals(
                counter.to_tensor([numbering], [size], False, options), _core.Missing.zero
            )
        return RowMeans(*_core.row_means(tensor, counts, self._squares))

    def to_tensor(self, numberings: list[tuple[int, Array]], shape: list[int]) -> _core.Tensor:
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


def table_to_tensor(
    batches: Iterator[Rows], request: Request, options: _core.BuildOptions
) -> tuple[SparseTensor, int]:
    """The tensor, and how many rows were left out."""
    first = next(batches)
    parser = RowParser(request, first, whole_rows=True)
    axes: list[Any] = [_axis(bins, request.known_mode(m)) for m, bins in enumerate(parser.bins)]
    cells, rows, kept, files = _Cells(len(axes), options), 0, 0, set()
    for parsed in parser.parse(chain([first], batches)):
        origin, filled = parsed.rows.origin, parsed.filled[0]
        rows, kept = rows + len(filled), kept + int(filled.sum())
        files.add(origin.file)
        if filled.any():
            with origin.naming():
                codes = [a.codes(keys, origin) for a, keys in zip(axes, parsed.keys, strict=True)]
                cells.add(codes, parsed)

    whole = first.origin if len(files) == 1 else Origin(f"{len(files):,} files")
    if kept == 0:
        cause = "every row has an empty key or value" if rows else "the table is empty"
        raise ValueError(whole.say(cause))
    if kept < rows:
        left_out = f"left out {rows - kept:,} of {rows:,} rows, which have an empty key or value"
        notify(whole.say(left_out))
    numberings, modes = [], []
    for place, axis in enumerate(axes):
        first_code, indices, mode = axis.finish()
        if known := request.known_mode(place):
            places, longer = KnownLabels(known).extended(mode.labels)
            mode = replace(longer, calendar=mode.calendar, exposure=None)
            indices = places.take(indices, mode="clip")
        note_look_alikes(mode, whole)
        numberings.append((first_code, indices))
        modes.append(replace(mode, time_format=parser.time_format(place)))
    tensor = cells.to_tensor(numberings, [len(mode.labels) for mode in modes])

    value = None if request.value is None else str(select_column(first.frame, request.value).name)
    dialect = first.origin.dialect if first.origin.file else request.saved
    labelling = Labelling(tuple(modes), value, replace(dialect, decimal=parser.numbers.decimal))
    labelling = replace(labelling, row_means=cells.row_means(tensor, numberings, kept))
    return SparseTensor._wrap(tensor, labelling), rows - kept
