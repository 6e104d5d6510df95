"""How long a mode of times was watched, which turns a model's counts into rates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._tensors.labels import CYCLES, Calendar, Mode
from .bins import DAY, HOUR, Bins
from .known_labels import KnownLabels

# A day beside a pause is cut short if other days have about an hour with rows in what it lacks.
MISSED_HOURS = 0.9


def bins_of(mode: Mode) -> Bins:
    return Bins(mode.column, mode.bins, None, mode)


def wall_hours(mode: Mode, places: Array) -> Array:
    """The hours since 1970, by the wall clock, in which those of a mode's short bins begin."""
    starts = pd.DatetimeIndex(mode.labels[places])
    if mode.timezone:
        starts = starts.tz_localize("UTC").tz_convert(mode.timezone).tz_localize(None)
    return starts.to_numpy().astype("datetime64[h]").astype(np.int64)


def _active_hours(calendar: Calendar) -> Array:
    """A row a day."""
    if calendar.hours:
        return np.array(np.array(calendar.hours)[:, None] >> np.arange(24) & 1, bool)
    starts = np.add.outer(DAY * np.array(calendar.days), np.arange(0, DAY, HOUR))
    return np.array((starts + HOUR > calendar.first) & (starts <= calendar.last))


def has_only_dates(calendar: Calendar) -> bool:
    return set(calendar.hours) == {1}


def _watched_hours(calendar: Calendar) -> tuple[Array, Array]:
    """Whether each hour of each day with rows was watched, and each hour's share of a usual day.

    So a pause, a part of a day or a stray date does not thin the rates, though quiet nights count.
    """
    active, days = _active_hours(calendar), np.array(calendar.days)
    is_alone = len(days) == 1 and not has_only_dates(calendar)
    usual = np.ones(24) if is_alone else active.mean(axis=0)
    others = (active.sum(axis=0) - active) / (len(days) - 1) if len(days) > 1 else usual[None]
    watched = np.ones(active.shape, bool)
    for step in (1, -1):
        quiet = ~np.logical_or.accumulate(active[:, ::step], axis=1)[:, ::step]
        is_cut = ~np.isin(days - step, days) & ((others * quiet).sum(axis=1) > MISSED_HOURS)
        watched &= ~(quiet & is_cut[:, None])
    return watched, usual / usual.sum()


def _watched_seconds(mode: Mode, calendar: Calendar) -> Array:
    bins, (watched, shares) = bins_of(mode), _watched_hours(calendar)
    hours = np.add.outer(24 * np.array(calendar.days), np.arange(24))
    if 0 < bins.step < HOUR:
        own = mode.labels.astype("datetime64[h]").view(np.int64)
        return np.isin(own, hours[watched]) * float(bins.step)
    is_by_day = mode.bins != "hour" and bins.step % DAY == 0
    seconds = watched * (DAY * shares if is_by_day else float(HOUR))
    labels = bins.labelled(bins.number((HOUR * hours.ravel()).astype("datetime64[s]")))
    places = KnownLabels(mode).places(labels) + 1
    return np.bincount(places, seconds.ravel(), len(mode.labels) + 1)[1:]


def _unfaded(mode: Mode) -> Array | None:
    if mode.calendar is not None:
        return _watched_seconds(mode, mode.calendar)
    return None if mode.bins in CYCLES else np.full(len(mode.labels), float(bins_of(mode).step))


def exposure(mode: Mode) -> Array | None:
    """Each label's seconds, faded as the model is. None if an older release left no record."""
    return _unfaded(mode) if mode.exposure is None else mode.exposure


def fading(mode: Mode) -> Array:
    """What updates have multiplied the weight of each label's rows by."""
    whole, faded = _unfaded(mode), exposure(mode)
    if whole is None or faded is None:
        return np.ones(len(mode.labels))
    return np.divide(faded, whole, out=np.ones(len(whole)), where=whole > 0).clip(0, 1)


def average_bin(mode: Mode, kind: str, is_faded: bool) -> Array:
    """The weights of a factor's rows that give a whole bin of late. Zero for one never watched."""
    whole, faded = _unfaded(mode), exposure(mode)
    if whole is None or faded is None or not faded.sum() > 0:
        return np.full(len(mode.labels), 1 / len(mode.labels))
    bins: Array = faded / whole.max()
    if mode.bins in CYCLES:
        return np.array((whole > 0) / np.count_nonzero(whole))
    weights = bins if kind == "mean" else (whole > 0) * (1 if is_faded else fading(mode))
    return np.array(weights / bins.sum())


def _joined(old: Calendar, new: Calendar) -> Calendar:
    days: dict[int, int] = {}
    for own in (old, new):
        for day, hours in zip(own.days, _active_hours(own) @ (1 << np.arange(24)), strict=True):
            days[day] = days.get(day, 0) | int(hours)
    days = dict(sorted(days.items()))
    return Calendar(
        tuple(days), min(old.first, new.first), max(old.last, new.last), tuple(days.values())
    )


def continued(old: Mode, new: Mode, forget: float) -> Mode:
    """`new` has old's labels and then more. Time that both have watched counts once."""
    seconds = exposure(old) if old.has_time_bins else None
    if seconds is None:
        return replace(new, calendar=None, exposure=None)
    kept = forget * np.pad(seconds, (0, len(new.labels) - len(seconds)))
    if old.calendar is None or new.calendar is None:
        added = _unfaded(new) if len(kept) > len(seconds) else None
        kept[len(seconds) :] = 0 if added is None else added[len(seconds) :]
        return replace(new, calendar=old.calendar if old.bins in CYCLES else None, exposure=kept)
    both = _joined(old.calendar, new.calendar)
    before = np.pad(_watched_seconds(old, old.calendar), (0, len(kept) - len(seconds)))
    return replace(
        new, calendar=both, exposure=(kept + _watched_seconds(new, both) - before).clip(0)
    )
