"""How each of a model's modes is shown: as a curve along its own axis, or as labelled bars."""

from functools import cached_property

import numpy as np

from .._common.arguments import Array
from .._tensors.labels import Labelling, Mode, mode_names
from .colours import PALETTE, Colouring
from .components import label_texts, top_rows
from .numbers import digits_to_tell_apart, rounded, ticks_with_texts

WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
# A mode this short shows every label, in order. A longer one shows those that stand out.
SHORT_MODE, TOP_LABELS = 8, 6
MOST_OVERLAYS, MOST_DOTS = 24, 5000


def _follows_neighbours(ordered: Array) -> bool:
    """Whether most columns' steps are far smaller than those of a shuffle would be."""
    steps = np.abs(np.diff(ordered, axis=0)).mean(axis=0)
    shuffled = np.abs(np.diff(np.random.default_rng(0).permutation(ordered), axis=0)).mean(axis=0)
    return bool(np.mean(steps < 0.55 * shuffled) >= 0.5)


class Axis:
    def __init__(self, name: str, mode: Mode | None, factor: Array) -> None:
        self.name, self.factor = name, factor
        self.mode = mode or Mode(name, np.arange(len(factor)))
        self.empty_rows: list[int] = []  # Those with no known cell.
        self.has_samples = False  # Whether its labels are measured things, and not a log's keys.
        self.colouring: Colouring | None = None
        self.band: list[Array] = []  # The lower and upper ends of its loadings.
        # Each slice's own rows and profiles, which are drawn in place of the factor.
        self.overlays: list[tuple[Array, Array]] = []

    @cached_property
    def _curve(self) -> tuple[Array, Array] | None:
        """The rows by position, and those positions. Whole numbers may be only identifiers."""
        if (positions := self.mode.positions()) is None or len(positions) < 2:
            return None
        rows = np.argsort(positions, kind="stable")
        positions, kind = positions[rows], self.mode.labels.dtype.kind
        if self.mode.bins or kind in "mM" or (positions % 1).any():
            return rows, positions
        steps = np.diff(positions)
        is_scale = np.ptp(steps) == 0 and (steps[0] != 1 or positions[0] not in (0, 1))
        if len(rows) > SHORT_MODE and (
            is_scale or kind == "f" or _follows_neighbours(self.factor[rows[:4096]])
        ):
            return rows, positions
        return None

    @property
    def is_curve(self) -> bool:
        return self._curve is not None

    @property
    def shows_dots(self) -> bool:
        is_many = SHORT_MODE < len(self.factor) <= MOST_DOTS
        return self.colouring is not None or (self.has_samples and is_many and not self.is_curve)

    def dots(self) -> tuple[Array, Array, list[str]]:
        """The rows to draw, where each stands across the chart, and its colour."""
        rows = np.setdiff1d(
            np.arange(0, len(self.factor), len(self.factor) // (MOST_DOTS + 1) + 1), self.empty_rows
        )
        if (own := self.colouring) is None:
            return rows, rows.astype(float), [PALETTE[0]] * len(rows)
        rows = rows[~np.isnan(own.values[rows])]
        # Multiples of the golden ratio spread a group evenly.
        across = own.values[rows] + (0.7 * (rows * 0.618034 % 1 - 0.5) if own.groups else 0)
        return rows, across, np.array(own.colours())[rows].tolist()

    def medians(self, column: int) -> list[tuple[int, float]]:
        """Of each group."""
        rows, own = self.dots()[0], self.colouring
        groups = own.values[rows] if own and own.groups else np.empty(0, int)
        return [
            (g, float(np.median(self.factor[rows[groups == g], column])))
            for g in np.unique(groups).tolist()
        ]

    def order(self) -> Array:
        """The rows, by position if it is a curve."""
        return self._curve[0] if self._curve else np.arange(len(self.factor))

    def curve(self) -> tuple[Array, Array]:
        """The rising positions, and the factor's rows in that order. An empty one is NaN."""
        assert self._curve
        rows, positions = self._curve
        return positions, np.where(
            np.isin(rows, self.empty_rows)[:, None], np.nan, self.factor[rows]
        )

    def overlaid(self, column: int) -> tuple[Array, Array]:
        """The rising positions, and a column for each of some slices, with NaN where it ends."""
        assert self._curve
        shown = self.overlays[:: len(self.overlays) // MOST_OVERLAYS + 1]
        curves = np.full((len(self.factor), len(shown)), np.nan)
        for number, (rows, profiles) in enumerate(shown):
            curves[rows, number] = profiles[:, column]
        return self._curve[1], curves[self._curve[0]]

    def ticks(self, most: int = 6) -> list[tuple[float, str]]:
        assert self._curve
        rows, positions = self._curve
        if self.mode.bins != "weekday" and self.mode.labels.dtype.kind not in "mM":
            found = ticks_with_texts(positions[0], positions[-1], most, "")
            is_whole = self.mode.labels.dtype.kind != "f"
            return [tick for tick in found if not is_whole or tick[0] % 1 == 0]
        shown = np.arange(len(rows)) if self.mode.bins == "weekday" else np.array([0, -1])
        return list(zip(positions[shown].tolist(), self.texts(rows[shown]), strict=True))

    def texts(self, rows: Array) -> list[str]:
        labels = self.mode.labels[rows]
        if self.mode.bins == "weekday":
            return [WEEKDAYS[day] for day in labels]
        if labels.dtype.kind == "f":
            return [rounded(label, self._digits, "") for label in labels.tolist()]
        if labels.dtype.kind == "m":
            import pandas as pd

            return [str(pd.Timedelta(label)).removeprefix("0 days ") for label in labels]
        return label_texts(labels)

    @cached_property
    def _digits(self) -> int:
        return digits_to_tell_apart(self.mode.labels)

    @cached_property
    def top_rows(self) -> list[Array]:
        return top_rows(self.factor, TOP_LABELS)

    def peak(self, column: int) -> str:
        return "".join(self.texts(self.top_rows[column][:1]))

    def bar_rows(self, column: int) -> Array:
        rows = self.top_rows[column]
        if len(self.factor) <= SHORT_MODE:
            rows = np.arange(len(self.factor))
        elif len(rows):
            sizes = np.abs(self.factor[rows, column])
            rows = rows[sizes >= 0.005 * sizes[0]]
        return rows

    def bars(self, column: int) -> list[tuple[str, float]]:
        rows = self.bar_rows(column)
        return list(zip(self.texts(rows), self.factor[rows, column].tolist(), strict=True))


def axes_of(labelling: Labelling | None, factors: list[Array]) -> list[Axis]:
    modes = labelling.modes if labelling else [None] * len(factors)
    return list(map(Axis, mode_names(labelling, len(factors)), modes, factors))


def is_left_whole(factor: Array) -> bool:
    return factor.shape[0] == factor.shape[1] > 1 and np.array_equal(factor, np.eye(len(factor)))
