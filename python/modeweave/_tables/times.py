"""Columns of times as bins."""

import re
import warnings

import numpy as np
import pandas as pd

from .._arguments import Array
from .._labels import Mode
from .columns import refuse_cells

CYCLES = {"hour": range(24), "weekday": range(7), "month": range(1, 13)}
SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400}
MAX_BINS = 50_000_000
DAY_AND_MONTH = r"^(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d{2})\b"
OFFSET = r":\d\d(?:\.\d+)?\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"


def _month_first(text: pd.Series) -> pd.Series:
    """Rewrites dates like 31/01/2024 as 01/31/2024, if the column shows that days come first."""
    parts = text.str.extract(DAY_AND_MONTH)
    first, second = pd.to_numeric(parts[0]), pd.to_numeric(parts[2])
    if (first > 12).any() or (parts[1] == ".").any():
        refuse_cells(text, second > 12, "has its month first, but other dates have their day first")
        return text.str.replace(DAY_AND_MONTH, r"\3/\1/\4", regex=True)
    if not (second > 12).any():
        cause = "is ambiguous: day first or month first? Write dates as YYYY-MM-DD"
        refuse_cells(text, first.notna() & (first != second), cause)
    return text


def _parse_distinct(text: pd.Series) -> pd.Series:
    # The parser would fill in a missing year or date from today's.
    dated = text.str.contains(r"\d{4}|\d[/.-]\w+[/.-]\d\d")
    refuse_cells(text, ~dated, "is not a date; write dates as YYYY-MM-DD")
    offsets = text.str.extract(OFFSET)[0]
    if offsets.notna().any():
        refuse_cells(text, offsets.isna(), "has no time zone, but other times have one")
    in_utc = offsets.nunique() > 1
    times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=in_utc)
    if times.isna().any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            times = pd.to_datetime(_month_first(text), format="mixed", errors="coerce", utc=in_utc)
    refuse_cells(text, times.isna(), "is not a date; write dates as YYYY-MM-DD")
    return times


def parse_times(column: pd.Series) -> pd.DatetimeIndex:
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    if column.dtype.kind in "biuf":
        raise ValueError(f"column {column.name!r} holds numbers, not times; convert it first")
    text = column.astype(str).str.strip()
    return pd.DatetimeIndex(_parse_distinct(text.drop_duplicates())).take(pd.factorize(text)[0])


def _seconds(column: pd.Series, bins: str) -> int:
    size = re.fullmatch(r"([1-9]\d{0,8})(s|min|h|d)", bins)
    if size is None:
        raise ValueError(
            f"'{column.name}:{bins}' names no bins: use a size like 30s, 15min, 1h or 1d, "
            "or hour, weekday or month"
        )
    return int(size[1]) * SECONDS[size[2]]


def _follows_wall_clock(column: pd.Series, bins: str | None) -> bool:
    """Bins shorter than a day follow UTC, as the clock skips and repeats hours."""
    return bins is not None and (bins in CYCLES or _seconds(column, bins) % SECONDS["d"] == 0)


def in_zone_of(mode: Mode, column: pd.Series, times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Times without a zone are on the mode's wall clock."""
    try:
        if times.tz is not None:
            return times.tz_convert(mode.timezone) if mode.timezone else times.tz_localize(None)
        if mode.timezone is None or _follows_wall_clock(column, mode.bins):
            return times
        zoned = times.tz_localize(mode.timezone, ambiguous="NaT", nonexistent="NaT")
    except KeyError:
        raise ValueError(f"the time zone of {mode.name!r}, {mode.timezone}, is unknown") from None
    refuse_cells(
        column,
        np.asarray(zoned.isna()),
        f"is ambiguous or skipped in {mode.timezone}; add its offset",
    )
    return zoned


def bin_times(column: pd.Series, times: pd.DatetimeIndex, bins: str) -> Array:
    """The label of each time's bin."""
    if bins in CYCLES:
        return np.asarray(getattr(times, bins.replace("weekday", "day_of_week")), np.int64)
    step = _seconds(column, bins)
    if times.tz is not None:
        on_wall = _follows_wall_clock(column, bins)
        times = times.tz_localize(None) if on_wall else times.tz_convert(None)
    seconds = times.to_numpy().astype("datetime64[s]").astype(np.int64)
    return (seconds // step * step).astype("datetime64[s]")


def fill_bins(column: pd.Series, keys: Array, bins: str) -> Array:
    """All the labels, with those of empty bins."""
    if bins in CYCLES:
        return np.array(CYCLES[bins], np.int64)
    step, first, last = np.timedelta64(_seconds(column, bins), "s"), keys.min(), keys.max()
    if (last - first) // step >= MAX_BINS:
        raise ValueError(
            f"column {column.name!r} runs from {first} to {last}, which is more than "
            f"the limit of {MAX_BINS:,} bins of {bins}"
        )
    return np.arange(first, last + step, step)
