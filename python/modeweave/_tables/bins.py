"""Times as the bins of a mode."""

import re

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._common.notes import notify
from .._common.zones import offset_name
from .._tensors.labels import CYCLES, Calendar, Mode
from .clocks import Clock, Times
from .rows import Origin, cell_error
from .time_formats import YEAR_DIRECTIVES, directives
from .time_parsing import EPOCHS

HOUR, DAY = 3600, 86400
MILLISECONDS = {"ms": 1, "s": 1000, "min": 60_000, "h": 1000 * HOUR, "d": 1000 * DAY}
BIN_SIZE = re.compile(r"([1-9]\d{0,8})(ms|s|min|h|d)")
MAX_BINS = 50_000_000
# In a millisecond.
TICKS = {np.dtype(f"datetime64[{unit}]"): 1000**n for n, unit in enumerate(["ms", "us", "ns"])}


def _milliseconds(column: str, bins: str) -> int:
    size = BIN_SIZE.fullmatch(bins)
    if size is None:
        raise ValueError(
            f"'{column}:{bins}' names no bins: use a size like 10ms, 30s, 15min, 1h or 1d, "
            "or hour, weekday or month, or for numbers a width like 10 or 0.5"
        )
    return int(size[1]) * MILLISECONDS[size[2]]


def _spans(times: Array, milliseconds: int) -> Array:
    """How many whole ones have passed since 1970. Dividing is far quicker than changing units."""
    if times.dtype not in TICKS:
        times = times.astype("datetime64[ms]")
    ticks = milliseconds * TICKS[times.dtype]
    # Nanoseconds span only centuries, so a longer bin holds all of them on its side of 1970.
    return np.asarray(times.view(np.int64) // min(ticks, np.iinfo(np.int64).max))


def check_format(column: str, bins: str | None, time_format: str | None) -> None:
    """A parser fills in what a format leaves out, from 1 January 1900."""
    if time_format is None or time_format in EPOCHS:
        return
    fields = set(directives(time_format))
    needs = {"hour": ["HIXcTR"], "month": ["mbBjxcFD"], "weekday": [YEAR_DIRECTIVES, "dejuwxcFD"]}
    if any(fields.isdisjoint(any_of) for any_of in needs.get(bins or "", [])):
        raise ValueError(f"'{column}:{bins}' needs more of a time than {time_format!r} gives")
    if bins not in CYCLES and fields.isdisjoint(YEAR_DIRECTIVES):
        notify(f"the format {time_format!r} has no year, so column {column!r} is put in 1900")


class Bins:
    """Cycles and whole days follow the wall clock. Shorter bins follow UTC, as that skips no hour.

    With no `bins`, each instant is a label.
    """

    def __init__(self, column: str, bins: str | None, zone: str | None, known: Mode | None) -> None:
        self.column, self.name = column, bins
        self.milliseconds = 0 if bins is None or bins in CYCLES else _milliseconds(column, bins)
        self.step = self.milliseconds / 1000
        """In seconds."""
        # Labels are in whole seconds where they can be.
        self._unit = "ms" if self.milliseconds % 1000 else "s"
        self._ticks = self.milliseconds // MILLISECONDS[self._unit]
        self.follows_utc = bins is None or self.step % DAY != 0
        self.clock = Clock(zone, known.timezone if known else None, not known, self.follows_utc)

    def number(self, times: Array) -> Array:
        if self.step:
            return _spans(times, self.milliseconds)
        if self.name == "month":
            return np.asarray(times.astype("datetime64[M]").view(np.int64) % 12 + 1)
        if self.name == "weekday":
            return np.asarray((_spans(times, 1000 * DAY) + 3) % 7)  # 1970 began on a Thursday.
        return _spans(times, 1000 * HOUR) % 24

    def labelled(self, numbers: Array) -> Array:
        return (numbers * self._ticks).astype(f"datetime64[{self._unit}]") if self.step else numbers

    def labels(self, times: Times, origin: Origin) -> pd.Series:
        """Each row's, in a known mode."""
        shown = self.clock.show(times, origin).utc
        labels = shown if self.name is None else self.labelled(self.number(shown))
        return pd.Series(labels, times.column.index, name=self.column)


class _Seen:
    """The hours that have rows."""

    def __init__(self) -> None:
        self._hours: set[int] = set()
        self._ends: list[int] = []

    def add(self, times: Array) -> Array:
        """It gives each time's hour since 1970."""
        hours = (seconds := _spans(times, 1000)) // HOUR
        # Logs are mostly in order, so this leaves few to look up.
        self._hours.update(pd.unique(hours[np.append(True, hours[1:] != hours[:-1])]).tolist())
        self._ends += [int(seconds.min()), int(seconds.max())]
        return hours

    def calendar(self) -> Calendar:
        days: dict[int, int] = {}
        for hour in sorted(self._hours):
            days[hour // 24] = days.get(hour // 24, 0) | 1 << hour % 24
        return Calendar(tuple(days), min(self._ends), max(self._ends), tuple(days.values()))


class CycleAxis:
    def __init__(self, bins: Bins) -> None:
        self._bins, self._seen = bins, _Seen()
        self.hours = np.empty(0, np.int64)
        """Of the last batch's rows, since 1970 by the wall clock."""

    def codes(self, times: Times, origin: Origin) -> Array:
        wall = self._bins.clock.show(times, origin).wall
        self.hours = self._seen.add(wall)
        return self.hours % 24 if self._bins.name == "hour" else self._bins.number(wall)

    def finish(self) -> tuple[int, Array, Mode]:
        """The first code, each code's index, and the mode."""
        bins = self._bins
        labels = np.array(CYCLES[bins.name or ""], np.int64)
        mode = Mode(bins.column, labels, bins.name, bins.clock.zone, calendar=self._seen.calendar())
        return int(labels[0]), np.arange(len(labels)), mode


class SpanAxis:
    """Consecutive bins, from the earliest to the latest.

    Whole days follow a column's offset if it has only one, and else UTC. That is not known until
    the end, so a code is three times the UTC bin, plus 0, 1 or 2 to give the wall clock's.
    """

    def __init__(self, bins: Bins, known: Mode | None) -> None:
        self._bins = bins
        self.divides_hours = 1000 * HOUR % bins.milliseconds == 0
        self._width = 1 if bins.follows_utc else 3
        self._zero: int | None = None
        # The earliest and latest bins, by UTC and by the wall clock.
        spanned = (
            []
            if known is None or not known.labels.size
            else [known.labels.min(), known.labels.max()]
        )
        self._ends = [list(bins.number(np.array(spanned, "datetime64[ms]")))] * 2
        self._extremes: list[tuple[int, str]] = []
        self._sample: list[Array] = []
        self._seen = _Seen(), _Seen()  # By UTC and by the wall clock.
        self.hours = np.empty(0, np.int64)

    def codes(self, times: Times, origin: Origin) -> Array:
        times = self._bins.clock.show(times, origin)
        utc = self._bins.number(times.utc)
        wall = utc if self._bins.follows_utc else self._bins.number(times.wall)
        self._ends = [
            [min([*ends, found.min()]), max([*ends, found.max()])]
            for ends, found in zip(self._ends, (utc, wall), strict=True)
        ]
        self._watch(utc, times.column, origin)
        self.hours = self._seen[0].add(times.utc)
        if self._width == 3 or times.wall is not times.utc:
            self.hours = self._seen[1].add(times.wall)
        self._zero = int(utc[0]) if self._zero is None else self._zero
        return utc - self._zero if self._width == 1 else 3 * (utc - self._zero) + (wall - utc + 1)

    def finish(self) -> tuple[int, Array, Mode]:
        """The first code, each code's index, and the mode."""
        bins, offsets = self._bins, self._bins.clock.offsets
        if stray := self._stray():
            notify(f"{stray}, and the mode has an empty bin for each {bins.name} between")
        zone = offset_name(min(offsets) if len(offsets) == 1 else 0) if offsets else bins.clock.zone
        (low, high), (first, last) = self._ends[0], self._ends[len(offsets) == 1]
        indices = np.arange(low, high + 1) - first
        if self._width == 3:
            shifts = np.array([-1, 0, 1]) * (len(offsets) == 1)
            indices = np.add.outer(indices, shifts).ravel()
        labels = bins.labelled(np.arange(first, last + 1))
        calendar = self._seen[self._width == 3 and len(offsets) == 1].calendar()
        mode = Mode(bins.column, labels, bins.name, zone, calendar=calendar)
        return self._width * int(low - (self._zero or 0)), indices, mode

    def _watch(self, numbers: Array, column: pd.Series, origin: Origin) -> None:
        for place in (int(numbers.argmin()), int(numbers.argmax())):
            stray = origin.locate(cell_error(column, place, "is far from the other times"))
            self._extremes.append((int(numbers[place]), str(stray)))
        self._extremes = [pick(self._extremes, key=lambda e: e[0]) for pick in (min, max)]
        self._sample.append(numbers[:: len(numbers) // 256 + 1].copy())
        low, high = self._ends[0]
        if high - low >= MAX_BINS:
            first, last = self._bins.labelled(np.array([low, high]))
            raise origin.locate(
                ValueError(
                    f"column {column.name!r} runs from {first} to {last}, which is more than the "
                    f"limit of {MAX_BINS:,} bins of {self._bins.name}. {self._stray()}".rstrip(". ")
                )
            )

    def _stray(self) -> str:
        """Names the row that lies most of a year, and many times their spread, from the others."""
        low, middle, high = np.percentile(
            np.concatenate(self._sample), [25, 50, 75], method="nearest"
        )
        number, message = max(self._extremes, key=lambda extreme: abs(extreme[0] - middle))
        far = max(20 * (high - low), 300 * DAY // self._bins.step, 100)
        return message if abs(number - middle) > far else ""
