"""Batches of cells as keys, times and values, in one pass."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from tempfile import SpooledTemporaryFile

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .bins import Bins, check_format
from .clocks import Times, checked_zone
from .columns import key_column, rows_of, select_column
from .keys import is_empty, with_absent_numbers
from .meanings import Reading
from .number_bins import WIDTH, NumberBins
from .numbers import NumberColumn, has_no_value
from .request import Request
from .rows import Origin, Rows
from .times import TimeColumn

WAITING_BYTES_IN_MEMORY = 16 << 20


@dataclass(frozen=True)
class Parsed:
    rows: Rows
    filled: list[Array]
    """For each mode, and then any value, the rows that were read."""
    keys: list[pd.Series | Times]
    values: Array | None


class RowParser:
    """With `whole_rows`, a row with any empty cell is not read at all."""

    def __init__(self, request: Request, first: Rows, whole_rows: bool) -> None:
        self._request, self._whole_rows = request, whole_rows
        self.names, self.bins = [], list[Bins | NumberBins | None]()
        self._times: dict[object, TimeColumn] = {}
        self._measures: dict[object, NumberColumn] = {}
        # A model's decimal comma says nothing of a file with another separator, such as our own.
        self._sep, saved = first.origin.dialect.sep, request.saved
        is_alike = None in (self._sep, saved.sep) or self._sep == saved.sep
        marks = request.dialect.decimal, saved.decimal if is_alike else None
        self.numbers = NumberColumn(*marks)
        self._zone = request.timezone and checked_zone(request.timezone)
        with first.origin.naming():
            for place, (name, bins) in enumerate(request.keys(list(first.frame.columns))):
                self.names.append(name)
                column, known = key_column(first.frame.head(0), name), request.known_mode(place)
                if bins is None and not (known and known.labels.dtype.kind == "M"):
                    self.bins.append(None)
                elif bins and WIDTH.fullmatch(bins):
                    if column.dtype.kind in "mM":
                        raise ValueError(f"'{name}:{bins}' needs a unit, as it holds times: 10s")
                    self.bins.append(NumberBins(str(column.name), bins))
                    self._measures.setdefault(name, NumberColumn(*marks))
                else:
                    self.bins.append(Bins(str(column.name), bins, self._zone, known))
                    if column.dtype.kind != "M":
                        check_format(str(column.name), bins, request.time_format)
                    saved_format = known.time_format if known else None
                    self._times.setdefault(name, TimeColumn(request.time_format, saved_format))

    @property
    def reading(self) -> Reading:
        """By the rows so far."""
        shown = (column.decimal for column in (self.numbers, *self._measures.values()))
        decimal = next(filter(None, shown), None)
        return Reading(decimal, self._sep, self._request.time_format, self._zone)

    def time_format(self, place: int) -> str | None:
        is_timed = isinstance(self.bins[place], Bins)
        return self._times[self.names[place]].format if is_timed else None

    def parse(self, batches: Iterable[Rows]) -> Iterator[Parsed]:
        """Rows that could be read in two ways wait, on the disk, until a later row shows which."""
        columns: list[TimeColumn | NumberColumn] = [
            *self._times.values(),
            *self._measures.values(),
            self.numbers,
        ]
        origins: list[Origin] = []
        with SpooledTemporaryFile(WAITING_BYTES_IN_MEMORY) as waiting:

            def waited() -> Iterator[Parsed]:
                waiting.seek(0)
                for origin in origins:
                    yield self._parse(Rows(pickle.load(waiting), origin))
                origins.clear()
                waiting.seek(0)

            for rows in batches:
                parsed = self._parse(rows)
                if any(column.candidates.in_doubt for column in columns):
                    pickle.dump(rows.frame, waiting, pickle.HIGHEST_PROTOCOL)
                    origins.append(rows.origin)
                else:
                    yield from waited()
                    yield parsed
            for column in columns:
                column.conclude()
            yield from waited()
        for times in self._times.values():
            times.check()

    def _is_empty(self, place: int, column: pd.Series, origin: Origin) -> Array:
        if isinstance(self.bins[place], NumberBins):
            return has_no_value(column)
        empty, known = is_empty(column, origin.typed), self._request.known_mode(place)
        if origin.typed or self.bins[place] or (known and known.labels.dtype == object):
            return empty
        return with_absent_numbers(column, empty)

    def _parse(self, rows: Rows) -> Parsed:
        origin = rows.origin
        with origin.naming():
            columns = [key_column(rows.frame, name) for name in self.names]
            filled = [~self._is_empty(place, c, origin) for place, c in enumerate(columns)]
            if self._request.value is not None:
                columns.append(select_column(rows.frame, self._request.value))
                filled.append(~has_no_value(columns[-1]))
            if self._whole_rows:
                needed = filled[: len(self.names)] if self._request.keeps_labels else filled
                whole = reduce(np.logical_and, needed)
                filled = [whole] * len(needed) + [whole & own for own in filled[len(needed) :]]
            cells = [rows_of(*pair) for pair in zip(columns, filled, strict=True)]
            times = {
                name: column.read(cells[self.names.index(name)], origin)
                for name, column in self._times.items()
            }
            keys: list[pd.Series | Times] = []
            for name, bins, column in zip(self.names, self.bins, cells, strict=False):
                if isinstance(bins, NumberBins):
                    numbers = self._measures[name].read(column, origin)
                    column = pd.Series(numbers, column.index, name=column.name)
                keys.append(times[name] if isinstance(bins, Bins) else column)
            has_values = len(cells) > len(keys)
            values = self.numbers.read(cells[-1], origin) if has_values else None
        return Parsed(rows, filled, keys, values)
