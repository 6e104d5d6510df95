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
from .columns import rows_of, select_column
from .keys import is_empty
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
        self._names, self.bins = [], list[Bins | None]()
        self._times: dict[object, TimeColumn] = {}
        self.numbers = NumberColumn(request.dialect.decimal, request.saved.decimal)
        zone = request.timezone and checked_zone(request.timezone)
        with first.origin.naming():
            for place, (name, bins) in enumerate(request.keys(list(first.frame.columns))):
                self._names.append(name)
                column, known = select_column(first.frame, name), request.known_mode(place)
                if bins is None and not (known and known.labels.dtype.kind == "M"):
                    self.bins.append(None)
                    continue
                self.bins.append(Bins(str(column.name), bins, zone, known))
                if column.dtype.kind != "M":
                    check_format(str(column.name), bins, request.time_format)
                saved = known.time_format if known else None
                self._times.setdefault(name, TimeColumn(request.time_format, saved))

    def time_format(self, place: int) -> str | None:
        return self._times[self._names[place]].format if self.bins[place] else None

    def parse(self, batches: Iterable[Rows]) -> Iterator[Parsed]:
        """Rows that could be read in two ways wait, on the disk, until a later row shows which."""
        columns: list[TimeColumn | NumberColumn] = [*self._times.values(), self.numbers]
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

    def _parse(self, rows: Rows) -> Parsed:
        with rows.origin.naming():
            columns = [select_column(rows.frame, name) for name in self._names]
            filled = [~is_empty(column) for column in columns]
            if self._request.value is not None:
                columns.append(select_column(rows.frame, self._request.value))
                filled.append(~has_no_value(columns[-1]))
            if self._whole_rows:
                filled = [reduce(np.logical_and, filled)] * len(filled)
            cells = [rows_of(*pair) for pair in zip(columns, filled, strict=True)]
            times = {
                name: column.read(cells[self._names.index(name)], rows.origin)
                for name, column in self._times.items()
            }
            keys = [
                times[name] if bins else column
                for name, bins, column in zip(self._names, self.bins, cells, strict=False)
            ]
            has_values = len(cells) > len(keys)
            values = self.numbers.read(cells[-1], rows.origin) if has_values else None
        return Parsed(rows, filled, keys, values)
