"""How long a mode of times was watched, which turns a model's counts into rates."""

from dataclasses import replace

import numpy as np

from .._common.arguments import Array
from .._tensors.labels import CYCLES, Calendar, Mode
from .bins import DAY, HOUR, Bins


def bins_of(mode: Mode) -> Bins:
    return Bins(mode.column, mode.bins, None, mode)


def _watched_seconds(mode: Mode, calendar: Calendar) -> Array:
    """Only days with rows count, so that a stray date or a pause does not thin the rates."""
    starts = DAY * np.array(calendar.days, np.int64)
    unit = HOUR if mode.bins == "hour" else DAY
    starts = np.add.outer(starts, np.arange(0, DAY, unit)).ravel()
    starts = starts[(starts + unit > calendar.first) & (starts <= calendar.last)]
    places = bins_of(mode).number(starts.astype("datetime64[s]")) - mode.labels[0]
    return np.bincount(places, minlength=len(mode.labels)) * float(unit)


def exposure(mode: Mode) -> Array | None:
    """Each label's seconds, faded as the model is. None if an older release left no record."""
    if mode.exposure is not None:
        return mode.exposure
    if mode.bins not in CYCLES:
        return np.full(len(mode.labels), float(bins_of(mode).step))
    return _watched_seconds(mode, mode.calendar) if mode.calendar else None


def continued(old: Mode, new: Mode, forget: float) -> Mode:
    """`new` has old's labels and then more. Time that both have watched counts once."""
    seconds = exposure(old) if old.has_time_bins else None
    if seconds is None:
        return replace(new, calendar=None, exposure=None)
    if old.calendar is None or new.calendar is None:
        added = np.full(len(new.labels) - len(seconds), float(bins_of(old).step))
        return replace(new, exposure=np.append(forget * seconds, added))
    both = Calendar(
        tuple(sorted({*old.calendar.days, *new.calendar.days})),
        min(old.calendar.first, new.calendar.first),
        max(old.calendar.last, new.calendar.last),
    )
    added = _watched_seconds(old, both) - _watched_seconds(old, old.calendar)
    return replace(new, calendar=both, exposure=forget * seconds + added)
