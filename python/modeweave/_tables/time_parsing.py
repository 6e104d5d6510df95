"""Text of one format as times, in microseconds. A cell of any other form becomes NaT."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._common.arguments import Array
from .time_formats import QUARTER, YEAR_DIRECTIVES, directives

TIME = np.dtype("datetime64[us]")
NOT_A_TIME = np.datetime64("NaT", "us")
ISO = re.compile(r"%Y-%m-%d(?:[ T]%H:%M(?::%S(?:\.%f)?)?([^%]*))?")
# Arrow is twenty times as fast as pandas, but knows only these.
ARROWS_DIRECTIVES = set("YymdHIMSpbBaA")
# Each unit's microseconds, and the start of its count.
EPOCHS = {
    "s": (10**6, "1970-01-01"),
    "ms": (10**3, "1970-01-01"),
    "us": (1, "1970-01-01"),
    "ns": (1e-3, "1970-01-01"),
    "excel": (86400 * 10**6, "1899-12-30"),
}
EARLIEST, LATEST = np.datetime64("1000", "us"), np.datetime64("10000", "us")


def _iso_times(text: pa.Array, zone: str) -> Array:
    if not zone:
        return np.asarray(pc.cast(text, pa.timestamp("us")))
    times, zoned = np.full(len(text), NOT_A_TIME), pc.ends_with(text, zone)
    clocks = pc.utf8_slice_codeunits(text.filter(zoned), 0, -len(zone))
    times[np.asarray(zoned)] = _iso_times(clocks, "")
    return times


def _arrow_times(text: pa.Array, time_format: str) -> Array:
    parsed = pc.strptime(text, time_format, "us", error_is_null=True)
    times = np.asarray(parsed).copy()
    # Arrow takes 24 for a year of four digits, and 30 February for a day in March.
    times[times < EARLIEST] = NOT_A_TIME
    early = np.flatnonzero(pc.fill_null(pc.less_equal(pc.day(parsed), 3), False))
    for day in ("29", "30", "31") if "%d" in time_format else ():
        spelt = pc.strptime(text.take(early), time_format.replace("%d", day), "s", True)
        times[early[np.asarray(spelt.is_valid())]] = NOT_A_TIME
    return times


def formatted_times(text: pa.Array, time_format: str) -> Array:
    if iso := ISO.fullmatch(time_format):
        with suppress(pa.ArrowInvalid):
            return _iso_times(text, iso[1] or "")
    if quarter := QUARTER.fullmatch(time_format):
        years = _arrow_times(text, time_format).astype("datetime64[M]")
        return np.asarray(years + 3 * (int(quarter[1]) - 1), TIME)
    if "%p" in time_format and pc.any(pc.match_substring(text, ".")).as_py():
        text = pc.replace_substring_regex(text, r"(?i)([ap])\.m\.", r"\1m")
    if re.fullmatch("(?:%[ymdHMS])+", time_format):  # As a number, 0830 has lost its zero.
        text = pc.ascii_lpad(text, len(time_format), "0")
    if ARROWS_DIRECTIVES.issuperset(directives(time_format)):
        return _arrow_times(text, time_format)
    if set(directives(time_format)).isdisjoint(YEAR_DIRECTIVES):
        # Python 3.15 refuses a day with no year, which earlier ones put in 1900.
        text, time_format = pc.utf8_replace_slice(text, 0, 0, "1900 "), f"%Y {time_format}"
    try:
        times = pd.to_datetime(text.to_pandas(), format=time_format, errors="coerce")
    except (re.error, ValueError) as error:
        raise ValueError(f"the time format {time_format!r} cannot be used: {error}") from None
    return np.asarray(times.to_numpy(TIME))


def counted_times(text: pa.Array, unit: str) -> Array:
    """From numbers of seconds, or of another unit, since an epoch."""
    microseconds, epoch = EPOCHS[unit]
    try:
        counts = np.asarray(pc.cast(text, pa.float64()))
    except pa.ArrowInvalid:
        counts = pd.to_numeric(text.to_pandas(), errors="coerce").to_numpy(float)
    # A fraction of a day is not exact, and must not put 10:00 in the hour before.
    elapsed = np.round(counts * microseconds, -3 if unit == "excel" else 0)
    times = np.datetime64(epoch, "us") + np.where(abs(elapsed) < 1e18, elapsed, np.nan).astype("m8")
    return np.where((times >= EARLIEST) & (times < LATEST), times, NOT_A_TIME)
