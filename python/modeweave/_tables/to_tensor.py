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
from .columns import is_among, select_column
from .known_labels import KnownLabels
from .label_axis import LabelAxis
from .meanings import Reading
from .number_bins import NumberAxis, NumberBins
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


Axis = LabelAxis | CycleAxis | SpanAxis | NumberAxis


def _axis(bins: Bins | NumberBins | None, known: Mode | None, is_joined: bool) -> Axis:
    if bins is None:
        return LabelAxis(is_joined)
    if isinstance(bins, NumberBins):
        return NumberAxis(bins, known)
    if bins.name is None:
        return _InstantAxis(bins)
    return SpanAxis(bins, known) if bins.step else CycleAxis(bins)


def _finished(axis: Axis, known: Mode | None, reading: Reading) -> tuple[int, Array, Mode]:
    """The first code, each code's index, and the mode, which has any known labels first."""
    if not isinstance(axis, LabelAxis):
        first_code, indices, mode = axis.finish()
    elif known is None:
        return axis.finish(reading)
    else:
        mode = axis.as_written()
        first_code, indices = 0, np.arange(len(mode.labels))
    if known is None:
        return first_code, indices, mode
    places, longer = KnownLabels(known, reading).extended(mode.labels, sort=True)
    longer = replace(longer, calendar=mode.calendar, exposure=None)
    return first_code, places.take(indices, mode="clip"), longer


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
        rows = parsed.rows.frame.index.to_numpy()[parsed.filled[-1]]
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
    axes: list[Any] = [
        _axis(bins, request.known_mode(place), not is_among(name, list(first.frame.columns)))
        for place, (name, bins) in enumerate(zip(parser.names, parser.bins, strict=True))
    ]
    cells, rows, kept, summed, files = _Cells(len(axes), options), 0, 0, 0, set()
    for parsed in parser.parse(chain([first], batches)):
        origin, filled = parsed.rows.origin, parsed.filled[0]
        rows, kept = rows + len(filled), kept + int(filled.sum())
        summed += int(parsed.filled[-1].sum())
        files.add(origin.file)
        if filled.any():
            with origin.naming():
                codes = [a.codes(keys, origin) for a, keys in zip(axes, parsed.keys, strict=True)]
                if request.keeps_labels:
                    codes = [column[parsed.filled[-1][filled]] for column in codes]
                if len(codes[0]):
                    cells.add(codes, parsed)

    whole = first.origin if len(files) == 1 else Origin(f"{len(files):,} files")
    if summed == 0:
        cause = "every row has an empty key or value" if rows else "the table is empty"
        raise ValueError(whole.say(cause))
    if kept < rows:
        counted = f"{rows - kept:,} of {rows:,} {'cells' if first.origin.dialect.wide else 'rows'}"
        notify(whole.say(f"left out {counted}, which have an empty key or value"))
    numberings, modes = [], []
    for place, axis in enumerate(axes):
        first_code, indices, mode = _finished(axis, request.known_mode(place), parser.reading)
        note_look_alikes(mode, whole)
        numberings.append((first_code, indices))
        modes.append(replace(mode, time_format=parser.time_format(place) or mode.time_format))
    tensor = cells.to_tensor(numberings, [len(mode.labels) for mode in modes])

    value = None if request.value is None else str(select_column(first.frame, request.value).name)
    dialect = first.origin.dialect if first.origin.file or not request.like else request.saved
    marks = [parser.reading.decimal, *(a.decimal for a in axes if isinstance(a, LabelAxis))]
    dialect = replace(dialect, decimal=next(filter(None, marks), None))
    labelling = Labelling(tuple(modes), value, dialect)
    labelling = replace(labelling, row_means=cells.row_means(tensor, numberings, summed))
    return SparseTensor._wrap(tensor, labelling), rows - kept
