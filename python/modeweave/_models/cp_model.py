"""What a CP model answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.frames import as_pandas, is_pandas
from .._report import listing, misfits, model_page
from .._report.axes import Axis, axes_of
from .._report.numbers import rounded, share_text
from .._tensors.labels import mode_names
from .._tensors.opening import TensorLike
from .._tensors.tensor import SparseTensor, Tensor, engine_data
from . import updating
from .cp_parts import CPParts
from .folding import with_new_rows
from .new_labels import new_tensor
from .samples import worst_sample

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class CPModel(CPParts):
    """A sum of rank-one tensors, from `cp` or `load`. It unpacks as `weights, factors`.

    >>> import modeweave as mw
    >>> model = mw.cp(np.outer([1, 2], [3, 4]), rank=1)
    >>> model.predict([[1, 1]]).round(6)
    array([8.])
    """

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    def __repr__(self) -> str:
        return f"CPModel(shape={self.shape}, rank={self.rank}, fit={self.fit:.6g})"

    def score(
        self,
        df: "pd.DataFrame | TensorLike",
        *,
        window: str | None = None,
        threads: int | None = None,
        device: str = "cpu",
    ) -> "pd.DataFrame":
        """How strange each row is: its surprise, unseen, expected and reason, with df's index.

        If the model counted rows, surprise is minus the log of the event's smoothed probability.
        Otherwise it is the value's distance from the expected one, in standard deviations. It is
        always finite. `unseen` marks a label that the model has never met, and `reason` names the
        mode that is most at odds. A tensor gets one row for each of the cells of `to_coo()`, and an
        array one for each of `ravel()`. Those of a DataArray or a wide frame are indexed by labels.

        With a window, such as "1h", it gives a row for each cell and window that has events: the
        labels, window, observed, expected, and minus the log of the chance of so many or more.
        """
        from .._tables.locating import located_cells, located_frame, result_index
        from .scoring import Scoring, label_index, located_array

        resources, given = arguments.resources(threads, device), as_pandas(df)
        is_frame = is_pandas(given)
        if window is not None:
            from .alerts import WindowedRows, by_window, windows_for

            _core.require_analysis(resources)
            windows = windows_for(self, window)
            return WindowedRows(self, windows, by_window(windows, given, threads)).bursts()
        if is_frame:
            found = located_frame(self._labelling, given, True)
            index: Any = result_index(found, given)
        elif isinstance(x := self._data(given, threads), SparseTensor):
            self._is_extended_by(x)
            found, index = located_cells(*x.to_coo()), None
        else:
            found, index = located_array(x, self), label_index(x)
        scoring = Scoring(self, resources, is_frame)
        scores = scoring(found)
        scoring.conclude()
        return scores if index is None else scores.set_axis(index)

    def alerts(
        self, df: "pd.DataFrame", window: str = "1h", *, threads: int | None = None
    ) -> "pd.DataFrame":
        """One ranked list of what is odd in new rows of a log, strangest first.

        It has a row for each cell and window with events: the labels, window, observed, surprise
        and reason. A surprise of 6 is worth a look. It joins three signs: a rare label, a burst of
        events or of distinct partners, and a combination of labels that the model finds unlikely.
        """
        from .alerts import WindowedRows, by_window, windows_for

        windows = windows_for(self, window)
        return WindowedRows(self, windows, by_window(windows, df, threads)).alerts()[0]

    def update(
        self, df: "pd.DataFrame | TensorLike", forget: float = 1.0, *, threads: int | None = None
    ) -> "CPModel":
        """A new model that has taken in df's rows, labels and time bins, without the old rows.

        It is for Gaussian and Poisson models. The past's weight is first multiplied by `forget`.
        New rows add to counts and sums, and are averaged into means. A log's floods, scans and rare
        labels weigh little, until they have recurred on five days of seven. A tensor must have
        the model's labels first, as `from_frame(df, like=model)` makes it.
        """
        updating.check_updatable(self)
        kept, x = arguments.number("forget", forget), new_tensor(self, df, threads)
        return updating.updated(self, x, kept, arguments.resources(threads, "cpu"))

    def with_rows(
        self, df: "pd.DataFrame | TensorLike", mode: int | str, *, threads: int | None = None
    ) -> "CPModel":
        """A new model with `project`'s rows for df's new labels in `mode`. The rest is frozen."""
        return with_new_rows(self, df, self._place(mode), threads)

    def to_pyttb(self) -> Any:
        """As a pyttb.ktensor."""
        import pyttb

        factors = [np.asfortranarray(factor, float) for factor in self.factors]
        return pyttb.ktensor(factors, self.weights.astype(float))

    def to_tensorly(self) -> Any:
        """As a TensorLy CPTensor."""
        import tensorly

        factors = [tensorly.tensor(factor) for factor in self.factors]
        return tensorly.cp_tensor.CPTensor((tensorly.tensor(self.weights), factors))

    def _description(self) -> list[str]:
        kind = "Non-negative" * self.nonnegative if self.loss == "gaussian" else self.loss.title()
        names = mode_names(self._labelling, len(self.factors))
        limits = [f"{names[mode]}: {', '.join(own)}" for mode, own in self.constraints.items()]
        return [f"{kind} CP of rank {self.rank}".strip(), *limits]

    def _history_name(self) -> str:
        return "Fit" if self.log_likelihood is None else "Log-likelihood"

    def _fitted_axes(self) -> list[Axis]:
        return self._axes()

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        sizes = [f"weight {rounded(weight)}" for weight in self.weights.tolist()]
        if self.loss == "poisson" and self.missing == "zero":
            sizes = [f"{events:,.0f} events" for events in self._scorer.component_sums()]
        known = self.settings.get("shares") if self.stop_reason != "updated" else None
        shares = (known or self._engine_model().shares())[:most]
        captions = [f"share {share_text(share)}, {sizes[r]}" for r, share in enumerate(shares)]
        return [model_page.profiles(axes), *model_page.by_component(axes, captions)]

    def _checks(self, x: Tensor, threads: int | None) -> tuple[list[str], list[str]]:
        on, facts = arguments.resources(threads, "cpu"), []
        data = self._prepared(x, threads)
        cells = self._engine_model(x).strangest(engine_data(data), misfits.STRANGE_CELLS, on)
        coords = np.array([cell[0] for cell in cells], np.int64).reshape(-1, len(x.shape))
        figures = np.array([cell[1:] for cell in cells], float).reshape(-1, 3)
        values = None if self._counts_rows else figures[:, 0].copy()
        reasons = self._scorer.score(
            np.where(coords < self.shape, coords, _core.UNSEEN), values, on
        )
        figures[:, :2] = self._in_own_units(coords, figures[:, :2].T).T
        axes = axes_of(x._labelling or self._labelling, self.factors)
        has_core = self.loss == "gaussian" and len(x.shape) > 2 and x.shape == self.shape
        if has_core and not np.isnan(found := self.core_consistency(x, threads=threads)):
            facts.append(f"core consistency {rounded(found) if found >= 0 else 'below 0'}")
        return facts, [
            misfits.strangest_cells(axes, coords, figures, reasons[2]),
            self._odd_samples(x, self.slice_errors, threads),
            worst_sample(self, x, threads),
        ]

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        extras = {
            "log_likelihood": "Log-likelihood {:.10g}",
            "huber_delta": "Errors past {:.6g} counted as outliers",
            "cycles_per_nonzero": "Each MTTKRP took {:.3f} simulated cycles a nonzero",
        }
        facts = {name: value for name in extras if (value := getattr(self, name)) is not None}
        lines = [extras[name].format(value) for name, value in facts.items()]
        components, listed = listing.by_component(self._axes(), self.weights.tolist())
        facts |= {"rank": self.rank, "components": components}
        return f"Rank {self.rank}", facts, lines + listed
