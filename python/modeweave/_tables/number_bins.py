"""Numbers as the bins of a mode. Each label is the lowest number of its bin."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._tensors.labels import Mode
from .bins import MAX_BINS
from .rows import Origin, cell_error, refuse_cells

WIDTH = re.compile(r"(?=.*[1-9])(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})")


class NumberBins:
    def __init__(self, column: str, width: str) -> None:
        self.column, self.name, self._width = column, width, Fraction(width)

    def number(self, values: pd.Series) -> Array:
        numbers: Array = values.to_numpy()
        widths = numbers.astype(float) * self._width.denominator / self._width.numerator
        refuse_cells(values, abs(widths) > 2**44, f"is too large for bins of {self.name}")
        # 0.3 is stored as a little less than three tenths, and must not fall in the bin before.
        nearest = np.round(widths)
        is_edge = self.labelled(nearest.astype(np.int64)).astype(numbers.dtype) == numbers
        return np.asarray(np.where(is_edge, nearest, np.floor(widths)), np.int64)

    def labelled(self, numbers: Array) -> Array:
        if self._width.denominator == 1:
            return numbers * self._width.numerator
        return np.asarray(numbers.astype(float) * self._width.numerator / self._width.denominator)

    def labels(self, values: pd.Series, _: Origin) -> pd.Series:
        """Each row's, in a known mode."""
        return pd.Series(self.labelled(self.number(values)), values.index, name=self.column)


class NumberAxis:
    """Consecutive bins, from the lowest to the highest."""

    def __init__(self, bins: NumberBins, known: Mode | None) -> None:
        self._bins = bins
        self._zero: int | None = None
        self._ends = (
            [] if known is None else bins.number(pd.Series(known.labels, dtype=float)).tolist()
        )

    def codes(self, values: pd.Series, origin: Origin) -> Array:
        numbers = self._bins.number(values)
        self._zero = int(numbers[0]) if self._zero is None else self._zero
        ends = [*self._ends, int(numbers.min()), int(numbers.max())]
        self._ends = [min(ends), max(ends)]
        if self._ends[1] - self._ends[0] >= MAX_BINS:
            cause = f"is so far from the others that it passes the limit of {MAX_BINS:,} bins"
            raise cell_error(values, int(abs(numbers - np.median(numbers)).argmax()), cause)
        return numbers - self._zero

    def finish(self) -> tuple[int, Array, Mode]:
        """The first code, each code's index, and the mode."""
        bins, (low, high) = self._bins, self._ends
        mode = Mode(bins.column, bins.labelled(np.arange(low, high + 1)), bins.name)
        return low - (self._zero or 0), np.arange(high - low + 1), mode
