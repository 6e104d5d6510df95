"""A table's rows as a labelled tensor."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from .. import _core
from .._common.arguments import Array
from .._common.notes import notify
from .._tensors.labels import Labelling, Mode
from .._tensors.tensor import SparseTensor
from .bins import Bins, CycleAxis, SpanAxis
from .cells import Cells
from .columns import is_among, select_column
from .known_labels import KnownLabels
from .label_axis import LabelAxis
from .meanings import Reading
from .number_bins import NumberAxis, NumberBins
from .oddities import note_look_alikes
from .parsing import RowParser
from .request import Request
from .rows import Origin, Rows


class _InstantAxis(LabelAxis):
    """For times that get a label only where there are rows: instants, and a model's windows."""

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
    if bins.name is None or (known is not None and not known.labels.size):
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
    clock = next((axis for axis in axes if isinstance(axis, CycleAxis | SpanAxis)), None)
    hour_mode = axes.index(clock) if isinstance(clock, SpanAxis) and clock.divides_hours else None
    cells = Cells(len(axes), options, request, hour_mode)
    rows, kept, summed, files = 0, 0, 0, set()
    for parsed in parser.parse(chain([first], batches)):
        origin, filled = parsed.rows.origin, parsed.filled[0]
        rows, kept = rows + len(filled), kept + int(filled.sum())
        summed += int(parsed.filled[-1].sum())
        files.add(origin.file)
        if filled.any():
            with origin.naming():
                codes = [a.codes(keys, origin) for a, keys in zip(axes, parsed.keys, strict=True)]
                hours = clock.hours if clock else None
                if request.keeps_labels:
                    codes, hours = [column[parsed.filled[-1][filled]] for column in codes], None
                if len(codes[0]):
                    cells.add(codes, hours, parsed)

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
    records = cells.row_means(tensor, numberings), cells.meaning(tensor, numberings, summed)
    labelling = Labelling(tuple(modes), value, dialect, *records)
    return SparseTensor._wrap(tensor, labelling), rows - kept
