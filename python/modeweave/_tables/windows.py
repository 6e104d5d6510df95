"""Rows gathered by cell and window of time, and those windows among a model's times."""

import math
import re

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._tensors.labels import CYCLES, Labelling, Mode
from .bins import BIN_SIZE, DAY, HOUR
from .calendars import bins_of, exposure, has_only_dates
from .known_labels import KnownLabels
from .request import Request

MOST_TICKS = 1024


def _unit(mode: Mode) -> int:
    """In milliseconds."""
    return bins_of(mode).milliseconds or 1000 * (HOUR if mode.bins == "hour" else DAY)


class Windows:
    """They cut the model's first column of binned times."""

    def __init__(self, labelling: Labelling, size: object) -> None:
        size = re.sub(r"\s", "", size).lower() if isinstance(size, str) else size
        if not isinstance(size, str) or not BIN_SIZE.fullmatch(size):
            raise ValueError(f"window is {size!r}, but must be a size like 30s, 15min, 1h or 1d")
        modes = self._modes = labelling.modes
        timed = [place for place, mode in enumerate(modes) if mode.has_time_bins]
        if not timed:
            raise ValueError("a window needs a model with a mode of times, such as time:hour")
        clocks = [place for place in timed if modes[place].column == modes[timed[0]].column]
        self.clocks = sorted(clocks, key=lambda place: _unit(modes[place]))
        self.others = [place for place in range(len(modes)) if place not in clocks]
        found = [exposure(modes[place]) for place in self.clocks]
        self.exposures = [seconds for seconds in found if seconds is not None]
        if len(self.exposures) < len(found):
            raise ValueError(
                "this model is from an older release, and does not know how many days it saw, "
                "which a window needs; fit it again from its table"
            )
        clock = modes[self.clocks[0]]
        self._own = Mode(
            clock.column, np.empty(0, "datetime64[s]"), size, clock.timezone, clock.time_format
        )
        self.seconds = bins_of(self._own).step
        # A zone may be a quarter of an hour out of step with UTC.
        units = [_unit(modes[place]) for place in clocks] + [1000 * HOUR // 4] * bool(
            clock.timezone
        )
        self.ticks_each = min(_unit(self._own) // math.gcd(_unit(self._own), *units), MOST_TICKS)
        like = Labelling(
            (*(modes[p] for p in self.others), self._own), labelling.value_column, labelling.dialect
        )
        self.request = Request(value=like.value_column, like=like)

    def ticks(self, starts: Array) -> Array:
        """For each tick of the windows that begin then, its index in each mode of time."""
        middles = (2 * np.arange(self.ticks_each) + 1) * _unit(self._own) // (2 * self.ticks_each)
        utc = wall = np.add.outer(starts, middles.astype("timedelta64[ms]")).ravel()
        if self._own.timezone and bins_of(self._own).follows_utc:
            wall = self.shown(utc).tz_localize(None).to_numpy()
        elif self._own.timezone:
            placed = pd.DatetimeIndex(wall).tz_localize(
                self._own.timezone, np.ones(len(wall), bool), "shift_forward"
            )
            utc = placed.tz_convert(None).to_numpy()
        columns = []
        for mode in (self._modes[place] for place in self.clocks):
            bins = bins_of(mode)
            numbers = bins.number(utc if mode.bins not in CYCLES and bins.follows_utc else wall)
            columns.append(KnownLabels(mode).places(bins.labelled(numbers)))
        return np.column_stack(columns)

    def hour_ticks(self, hours: Array) -> Array:
        """The same for hours since 1970 by the wall clock. Consecutive bins count as unknown."""
        wall = (HOUR * hours).astype("datetime64[s]")
        return np.column_stack(
            [
                bins_of(mode).number(wall) - mode.labels[0]
                if mode.bins in CYCLES
                else np.full(len(wall), -1)
                for mode in (self._modes[place] for place in self.clocks)
            ]
        )

    def grains(self) -> list[int]:
        """The hours of the windows that a watch learns from. A model of days needs days too."""
        finest = self._modes[self.clocks[0]]
        if finest.calendar is not None and has_only_dates(finest.calendar):
            return [24]
        return [1] if _unit(finest) < 1000 * DAY else [1, 24]

    def shown(self, starts: Array) -> pd.DatetimeIndex:
        times = pd.DatetimeIndex(starts)
        if self._own.timezone and bins_of(self._own).follows_utc:
            return times.tz_localize("UTC").tz_convert(self._own.timezone)
        return times
