"""A mode's labels as the numbers or times that they mean, whichever file or library held them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._common.zones import offset_name
from .._tensors.labels import Mode
from .clocks import Clock
from .rows import Origin, RowError, cell_error
from .spellings import NANOSECONDS, as_number, may_be_time
from .times import TimeColumn

EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Reading:
    """What the user said, or the rest of the table showed, about how keys are written."""

    decimal: str | None = None
    sep: str | None = None
    time_format: str | None = None
    timezone: str | None = None

    @property
    def marks(self) -> str:
        """Beside values with a decimal point, 1,5 is a pair and not a number."""
        return {".": ".", ",": ",."}.get(self.decimal or "", ".,")


def in_usual_type(labels: Array) -> Array:
    """Whole numbers are int64, others float64, and times microseconds, where that loses nothing."""
    kind = labels.dtype.kind
    if kind == "f" and labels.itemsize < 8:
        labels = labels.astype(str).astype(float)  # So 0.1 is 0.1.
    if kind == "f" and not (abs(labels) < EXACT_INTEGERS).all():
        return labels
    if kind not in "iufmM" or (kind == "u" and labels.max(initial=0) >= 2**63):
        return labels
    usual = labels.astype(f"{kind}8[us]" if kind in "mM" else np.int64)
    return usual if np.array_equal(usual.astype(labels.dtype), labels) else labels


def _numbers(texts: Array, mark: str) -> Array | None:
    numbers = []
    for text in texts:
        if (number := as_number(text, mark)) is None:
            return None
        numbers.append(number)
    wholes = [number for number in numbers if isinstance(number, int)]
    low, high = min(wholes, default=0), max(wholes, default=0)
    if len(wholes) < len(numbers):
        are_exact = (
            max(-low, high) <= EXACT_INTEGERS and np.isfinite(np.array(numbers, float)).all()
        )
        return in_usual_type(np.array(numbers, float)) if are_exact else None
    fitting = (
        t for t in (np.int64, np.uint64) if np.iinfo(t).min <= low <= high <= np.iinfo(t).max
    )
    return next((np.array(numbers, dtype) for dtype in fitting), None)


def spelt_numbers(mode: Mode, reading: Reading) -> tuple[Array | None, str | None]:
    """None unless every label is a number. Also the decimal mark, if the labels show it."""
    marked = any("." in text or "," in text for text in mode.labels)
    found = {mark: _numbers(mode.labels, mark) for mark in reading.marks[: 1 + marked]}
    fitting = {mark: numbers for mark, numbers in found.items() if numbers is not None}
    if len(fitting) == 2 and reading.decimal is None:
        for place in np.flatnonzero(fitting["."] != fitting[","]):
            # 1.234 is a fraction, except where semicolons suggest a decimal comma.
            if reading.sep == ";" or "," in mode.labels[place]:
                cause = "is ambiguous: is that a decimal mark, or thousands? Give --decimal"
                raise cell_error(pd.Series(mode.labels, name=mode.column), int(place), cause)
    return next(((n, mark if marked else None) for mark, n in fitting.items()), (None, None))


def spelt_times(mode: Mode, reading: Reading, origin: Origin) -> Mode | None:
    """None unless every label is a time. `origin` names the row of the label at each place."""
    if not (reading.time_format or may_be_time(mode.labels[0])):
        return None
    cells = pd.Series(mode.labels, dtype=object, name=mode.column)
    column = TimeColumn(reading.time_format, None)
    try:
        times = column.read(cells, origin)
    except RowError:
        # A named format may be meant for another column.
        unnamed = replace(reading, time_format=None)
        return spelt_times(mode, unnamed, origin) if reading.time_format else None
    if any(map(NANOSECONDS.search, mode.labels)):
        return None
    column.conclude()
    column.check()
    clock = Clock(reading.timezone, None, True, True)
    labels = clock.show(times, origin).utc
    offset = min(clock.offsets) if len(clock.offsets) == 1 else 0
    zone = offset_name(offset) if clock.offsets else clock.zone
    return replace(mode, labels=labels, timezone=zone, time_format=column.format)


def meant(mode: Mode, reading: Reading, origin: Origin) -> tuple[Mode, str | None]:
    """Labels of text as numbers, truth values or times, if all are. Also any decimal mark."""
    with origin.naming():
        numbers, mark = spelt_numbers(mode, reading)
        if numbers is not None:
            return replace(mode, labels=numbers), mark
        if all(text.lower() in ("true", "false") for text in mode.labels):
            return replace(mode, labels=np.array([t.lower() == "true" for t in mode.labels])), None
        return spelt_times(mode, reading, origin) or mode, None
