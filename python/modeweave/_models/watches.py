"""The record of a model's days that alerts, bursts and updates go by."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._tensors.labels import Labelling
from .._tensors.meaning import Hourly

if TYPE_CHECKING:
    from .._tables.windows import Windows

# A window this long is more like a day than an hour.
LONG_WINDOW = 6
Counts = tuple[Array, Array, Array, Array, Array]
# By the hours of their windows.
Watches = dict[int, _core.Watch]


@dataclass(frozen=True)
class Rater:
    """Gives events beside the rates that a model expects."""

    scorer: _core.Scorer
    shape: tuple[int, ...]
    windows: "Windows"

    def counts(
        self, labels: Array, numbers: Array, events: Array, ticks: Array, hours: float
    ) -> Counts:
        """`labels` has the modes that are not times, and `numbers` each row's window."""
        own = self.windows
        cells = np.full((len(labels), len(self.shape)), _core.EVERY)
        for column, place in zip(labels.T, own.others, strict=True):
            cells[:, place] = np.where(column < self.shape[place], column, _core.UNSEEN)
        each = len(ticks) // (int(numbers.max()) + 1)
        timing = own.clocks, own.exposures, ticks, each, 3600.0 * hours
        rates = self.scorer.rates(cells, numbers, *timing)
        return labels, numbers, events.astype(float, copy=False), rates[0], rates[1]

    def of_hours(self, hourly: Hourly, cells: tuple[Array, Array], grain: int) -> Counts:
        coords, events = cells
        starts, places = np.unique(hourly.hours // grain * grain, return_inverse=True)
        numbers, ticks = (
            places[coords[:, -1]],
            self.windows.hour_ticks(np.add.outer(starts, np.arange(grain)).ravel()),
        )
        labels, _, *rest = self.counts(
            coords[:, self.windows.others], numbers, events, ticks, grain
        )
        return labels, starts[numbers], rest[0], rest[1], rest[2]


def hourly_rater(scorer: _core.Scorer, shape: tuple[int, ...], labelling: Labelling) -> Rater:
    from .._tables.windows import Windows

    return Rater(scorer, shape, Windows(labelling, "1h"))


def of_past(rater: Rater, past: Hourly) -> Watches:
    cells = past.tensor.to_coo(0)
    return {g: _core.Watch.of_past(rater.of_hours(past, cells, g)) for g in rater.windows.grains()}


def taught(
    watches: Watches, rater: Rater, news: Hourly, forget: float
) -> tuple[Watches, Array, Array, Array]:
    """The new watches, and the rows' cells, events and weights."""
    coords, events = cells = news.tensor.to_coo(0)
    results = {g: w.taught(rater.of_hours(news, cells, g), forget) for g, w in watches.items()}
    return (
        {g: own[0] for g, own in results.items()},
        coords[:, :-1],
        events,
        results[min(results)][1],
    )


def grain_for(watches: Watches, hours: float) -> int:
    return max(watches) if hours >= LONG_WINDOW else min(watches)


def stored_watches(watches: Watches) -> dict[str, Array]:
    return {
        f"watch_{g}_{n}": array for g, w in watches.items() for n, array in enumerate(w.arrays())
    }


def watch_arrays(stored: Mapping[str, Array]) -> dict[str, Array]:
    """They are checked now, though they are used only later."""
    arrays = {
        n: arguments.real_array(n, stored[n], ndim=2).astype(float)
        for n in stored
        if n.startswith("watch_")
    }
    watches_from(arrays)
    return arrays


def watches_from(arrays: Mapping[str, Array]) -> Watches:
    counts = {g: sum(name.startswith(f"watch_{g}_") for name in arrays) for g in (1, 24)}
    return {
        g: _core.Watch.from_arrays([arrays[f"watch_{g}_{n}"] for n in range(max(count, 2))])
        for g, count in counts.items()
        if count
    }
