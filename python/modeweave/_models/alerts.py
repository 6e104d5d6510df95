"""Each cell's bursts and alerts, window by window, as data frames."""

import numpy as np
import pandas as pd

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas, is_pandas
from .._common.notes import notify
from .._report.numbers import rounded
from .._tables.readers.frames import read_frame
from .._tables.to_tensor import table_to_tensor
from .._tables.windows import Windows
from .._tensors.tensor import SparseTensor
from . import watches
from .cp_parts import CPParts

# By the engine's signs.
REASONS = (
    "nothing unusual: {observed} events, against a usual {usual}",
    "new {mode}: active {observed} times a day so far, against a usual {usual}",
    "rare {mode}: active {observed} times a day, against a usual {usual}",
    "busy {mode}: {observed} events in all, against a usual {usual}",
    "{mode} with many partners: {observed}, against a usual {usual}",
    "burst: {observed} events, against a usual {usual}",
    "unlikely combination: a usual {usual} events, where labels so common would have {observed}",
)


def windows_for(model: CPParts, size: object) -> Windows:
    if model._labelling is None:
        raise ValueError("a window needs a model that was fitted to a table")
    if not model._has_rates:
        raise ValueError(
            "a window compares counts, so it needs a model that counted rows or "
            "has loss='poisson', with missing='zero'"
        )
    return Windows(model._labelling, size)


def by_window(windows: Windows, df: object, threads: int | None) -> SparseTensor:
    if not is_pandas(frame := as_pandas(df)):
        raise ValueError("a window needs each row's time, so give a data frame")
    options = arguments.build_options("sum", "auto", None, threads)
    return table_to_tensor(read_frame(frame, windows.request), windows.request, options)[0]


def _two_digits(numbers: Array) -> Array:
    unit = 10 ** np.floor(np.log10(numbers.clip(1e-9)) - 1)
    return np.array(np.rint(numbers / unit) * unit)


class WindowedRows:
    """x is from the windows' request, so its last mode is theirs."""

    def __init__(self, model: CPParts, windows: Windows, x: SparseTensor) -> None:
        assert x._labelling is not None
        self._model, self._windows, self.modes = model, windows, x._labelling.modes
        coords, events = x.to_coo()
        by_window = [len(x.shape) - 1, *range(len(x.shape) - 1)]
        coords, events = SparseTensor(
            coords, events, x.shape, traversal="lexicographic", mode_order=by_window
        ).to_coo()
        self.hours, ticks = windows.seconds / 3600, windows.ticks(self.modes[-1].labels)
        rater = watches.Rater(model._scorer, model.shape, windows)
        self._counts = rater.counts(coords[:, :-1], coords[:, -1].copy(), events, ticks, self.hours)

    def bursts(self) -> pd.DataFrame:
        if found := self._model._watches:
            grain = watches.grain_for(found, self.hours)
            surprise, expected = found[grain].bursts(self._counts, self.hours / grain)
        else:
            notify(
                "this model has no record of how much its counts vary, so they are taken to be "
                "Poisson; fit it again from its table"
            )
            expected = self._counts[3]
            surprise = _core.poisson_surprises(self._counts[2], expected)
        return self._frame({"expected": expected, "surprise": surprise})

    def alerts(self) -> tuple[pd.DataFrame, Array]:
        """The strangest come first. Beside them is the column of the label at fault, or -1."""
        if not (found := self._model._watches):
            raise ValueError(
                "this model has no record of its labels' usual hours, which alerts need; "
                "fit it again from its table"
            )
        grain = watches.grain_for(found, self.hours)
        surprise, signs, columns, *figures = found[grain].alerts(self._counts, self.hours / grain)
        order = np.argsort(-surprise, kind="stable")
        table = self._frame(
            {"surprise": surprise, "reason": self._reasons(signs, columns, figures)}
        )
        return table.take(order).reset_index(drop=True), columns[order]

    def _reasons(
        self, signs: Array, columns: Array, figures: list[Array]
    ) -> pd.api.extensions.ExtensionArray:
        """Each distinct one is written once, with its usual figure to two digits."""
        observed = np.where(np.isin(signs, (1, 2, 6)), _two_digits(figures[1]), figures[1])
        keys = pd.DataFrame(dict(enumerate((signs, columns, _two_digits(figures[0]), observed))))
        numbers = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
        texts = [
            REASONS[sign].format(
                mode=self.modes[column].name, usual=rounded(usual, 2), observed=rounded(seen, 2)
            )
            for sign, column, usual, seen in keys.drop_duplicates().itertuples(
                index=False, name=None
            )
        ]
        return pd.array(texts, str).take(numbers)

    def _frame(self, own: dict[str, object]) -> pd.DataFrame:
        labels, numbers, events = self._counts[:3]
        results: dict[str, object] = {
            "window": self._windows.shown(self.modes[-1].labels)[numbers],
            "observed": events,
        }
        results |= own
        named = {
            f"input {mode.name}" if mode.name in results else mode.name: pd.Index(mode.labels).take(
                indices
            )
            for mode, indices in zip(self.modes, labels.T, strict=False)
        }
        return pd.DataFrame(named | results)
