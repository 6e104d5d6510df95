"""Which clock a mode of times goes by."""

from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._common.zones import offset_name, offset_seconds
from .rows import Origin, cell_error, refuse_cells


@dataclass(frozen=True)
class Times:
    column: pd.Series
    wall: Array
    """The clock as it was written."""
    utc: Array
    """NaT for a time with no zone."""
    zone: str | None = None
    """That of a typed column. Text has only offsets."""


def _zone(name: str) -> tzinfo:
    try:
        return pd.DatetimeTZDtype(tz=name).tz
    except (KeyError, OSError, TypeError, ValueError):
        raise ValueError(
            f"the time zone {name!r} is unknown; write it like Europe/Paris, UTC or +02:00"
        ) from None


def checked_zone(name: str) -> str:
    seconds = offset_seconds(name)
    _zone(name := name if seconds is None else offset_name(seconds))
    return name


def _in_zone(times: Times, name: str, needs_utc: bool) -> Times:
    """Times without a zone are on this one's wall clock."""
    if times.zone == name:
        return times
    zone, naive = _zone(name), np.isnat(times.utc)
    wall, utc = times.wall, times.utc
    if not naive.all():
        there = pd.DatetimeIndex(utc).tz_localize("UTC").tz_convert(zone).tz_localize(None)
        wall = np.where(naive, wall, there.to_numpy())
    if needs_utc and naive.any():
        placed = pd.DatetimeIndex(wall).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        utc = np.where(naive, placed.tz_convert(None).to_numpy(), utc)
        cause = f"is ambiguous or skipped in {name}; add its offset"
        refuse_cells(times.column, np.isnat(utc), cause)
    return Times(times.column, wall, utc, name)


class Clock:
    """`named` is the caller's zone, and `zone` the mode's. With neither, times stay as written."""

    def __init__(self, named: str | None, zone: str | None, is_new: bool, needs_utc: bool) -> None:
        self.zone = named if is_new else zone
        self.offsets: set[int] = set()
        """The least and greatest of each batch, in seconds, for a new mode with no zone."""
        self._named, self._is_new, self._needs_utc = named, is_new, needs_utc
        self._has_seen_zones = False
        self._first_naive: ValueError | None = None

    def show(self, times: Times, origin: Origin) -> Times:
        """The times on this clock. Where they need no zone, `utc` is the wall clock too."""
        if self._is_new and not (self.zone or self._has_seen_zones or self._first_naive):
            self.zone = times.zone
        if self._named not in (None, self.zone):
            times = _in_zone(times, self._named, self.zone is not None)
        elif self.zone is None:
            self._refuse_mixture(times, origin)
        if self.zone is not None:
            times = _in_zone(times, self.zone, self._needs_utc)
            return times if self._needs_utc else replace(times, utc=times.wall)
        if not (self._is_new and self._has_seen_zones):
            return replace(times, utc=times.wall)
        offsets = (times.wall - times.utc) // np.timedelta64(1, "s")
        self.offsets |= {int(offsets.min()), int(offsets.max())}
        return times

    def _refuse_mixture(self, times: Times, origin: Origin) -> None:
        naive = np.isnat(times.utc)
        self._has_seen_zones |= not naive.all()
        if self._first_naive is None and naive.any():
            cause = "has no time zone, but other times have one; give its zone with --timezone"
            self._first_naive = origin.locate(cell_error(times.column, int(naive.argmax()), cause))
        if self._has_seen_zones and self._first_naive:
            raise self._first_naive
