"""The record of a model's days that alerts, bursts and updates go by."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._tensors.labels import Labelling, Mode, meaning_of
from .._tensors.shards import Shard
from .._tensors.tensor import SparseTensor, Tensor

if TYPE_CHECKING:
    from .._tables.windows import Windows

# A window this long is more like a day than an hour.
LONG_WINDOW = 6
Counts = tuple[Array, Array, Array, Array, Array]
# By the hours of their windows.
Watches = dict[int, _core.Watch]


class HourlyEvents(NamedTuple):
    """The last column of `coords` is a place in `hours`, which are since 1970, by the clock."""

    coords: Array
    events: Array
    hours: Array


# A fit keeps one of these, since most models are never asked for alerts.
Past = Callable[[], HourlyEvents]


def _by_own_hours(parts: list[tuple[Array, Array]], place: int, mode: Mode) -> HourlyEvents:
    from .._tables.calendars import wall_hours

    coords, events = (np.concatenate(part) for part in zip(*parts, strict=True))
    # A stray date may have added any number of empty bins.
    is_used = np.bincount(coords[:, place]) > 0
    hours = wall_hours(mode, np.flatnonzero(is_used))
    places = (np.cumsum(is_used) - 1)[coords[:, place]]
    return HourlyEvents(np.column_stack([coords, places]), events, hours)


def past_of(x: Tensor) -> Past | None:
    """None unless x holds a table's events. Every process of a shard must call it."""
    meaning = meaning_of(x._labelling)
    if x._labelling is None or meaning is None:
        return None
    if (copy := meaning.hourly) is not None:
        return lambda: HourlyEvents._make([*copy.tensor.to_coo(0), copy.hours])
    if (place := meaning.hour_mode) is None or not isinstance(x, SparseTensor):
        return None
    mode = x._labelling.modes[place]
    if isinstance(x, Shard):
        tensors = list(map(_core.from_bytes, x.comm.allgather(_core.to_bytes(x._tensor, ""))))
    else:
        tensors = [x.to("cpu")._tensor]  # A model must not hold on to a card's memory.
    return lambda: _by_own_hours([tensor.to_coo(0) for tensor in tensors], place, mode)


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

    def of_hours(self, hourly: HourlyEvents, grain: int) -> Counts:
        coords, events, hours = hourly
        starts, places = np.unique(hours // grain * grain, return_inverse=True)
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


def of_past(rater: Rater, past: HourlyEvents) -> Watches:
    return {g: _core.Watch.of_past(rater.of_hours(past, g)) for g in rater.windows.grains()}


def taught(
    watches: Watches, rater: Rater, news: HourlyEvents, forget: float
) -> tuple[Watches, Array, Array, Array]:
    """The new watches, and the rows' cells, events and weights."""
    results = {g: w.taught(rater.of_hours(news, g), forget) for g, w in watches.items()}
    return (
        {g: own[0] for g, own in results.items()},
        news.coords[:, :-1],
        news.events,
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
