import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.frames import as_pandas, is_pandas
from .._tensors.labels import Labelling, counts_rows
from .._tensors.opening import TensorLike
from .._tensors.tensor import SparseTensor, Tensor, engine_data
from . import updating
from .constraints import ByMode, engine_constraints
from .factor_model import FactorModel

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class CPModel(FactorModel):
    """A sum of rank-one tensors, from `cp` or `load`. It unpacks as `weights, factors`.

    >>> import modeweave as mw
    >>> model = mw.cp(np.outer([1, 2], [3, 4]), rank=1)
    >>> model.predict([[1, 1]]).round(6)
    array([8.])
    """

    weights: Array
    """Largest first."""
    factors: list[Array]
    """One (shape[mode], rank) matrix a mode, with columns of unit norm, or sum 1 on a simplex."""
    history: list[float]
    """The fit after each iteration or, for Poisson, Bernoulli and gamma, the log-likelihood."""
    stop_reason: str
    """"converged", "max_iters", "validation", "imported" or "updated"."""
    _labelling: Labelling | None
    cycles_per_nonzero: float | None = None
    """From a fit on "fpga-sim": an MTTKRP's mean cycles over the nonzeros. It is not saved."""
    _: KW_ONLY
    loss: str = "gaussian"
    nonnegative: bool = False
    missing: str = "zero"
    reg: float | None = None
    l1: float = 0.0
    huber_delta: float | None = None
    """The one that was given, or else the one that the fit ended with."""
    smoothness: float | None = None
    _constraints: ByMode = ()
    _warnings: tuple[str, ...] = ()
    _column_norms: tuple[float, ...] = ()
    _fit: float | None = None
    _noise: float = 1.0
    _marginals: tuple[Array, ...] = ()
    _sources: tuple[str, ...] = ()

    @property
    def fit(self) -> float:
        """1 - |X - M| / |X|, in the Frobenius norm; over stored cells if missing="unknown"."""
        return super().fit if self._fit is None else self._fit

    @property
    def log_likelihood(self) -> float | None:
        """For Poisson, Bernoulli and gamma, without the data's own terms. Otherwise None."""
        if not _core.is_likelihood(_core.Loss[self.loss]):
            return None
        return self.history[-1] if self.history else math.nan

    @property
    def constraints(self) -> dict[int, list[str]]:
        """Those that it was fitted with, by mode number."""
        return {mode: list(names) for mode, names in enumerate(self._constraints) if names}

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    def __repr__(self) -> str:
        return f"CPModel(shape={self.shape}, rank={self.rank}, fit={self.fit:.6g})"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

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
        from .scoring import Scoring, burst_scores, label_index, located_array, windows_for

        resources, given = arguments.resources(threads, device), as_pandas(df)
        is_frame = is_pandas(given)
        if window is not None:
            from .._tables.readers.frames import read_frame
            from .._tables.to_tensor import table_to_tensor

            if not is_frame:
                raise ValueError("a window needs each row's time, so give a data frame")
            windows, options = (
                windows_for(self, window),
                arguments.build_options("sum", "auto", None, threads),
            )
            cells = table_to_tensor(read_frame(given, windows.request), windows.request, options)[0]
            return burst_scores(self, windows, cells, resources)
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

    def update(
        self, df: "pd.DataFrame | TensorLike", forget: float = 1.0, *, threads: int | None = None
    ) -> "CPModel":
        """A new model that has taken in df's rows, labels and time bins, without the old rows.

        It is for Gaussian and Poisson models. The past is first multiplied by `forget`. New values
        add to their cells or, if missing="unknown", are further observations. A tensor must have
        the model's labels first, as `from_frame(df, like=model)` makes it.
        """
        updating.check_updatable(self)
        share, x = arguments.number("forget", forget), updating.new_tensor(self, df, threads)
        return cast(CPModel, updating.updated(self, x, share, arguments.resources(threads, "cpu")))

    def with_rows(
        self, df: "pd.DataFrame | TensorLike", mode: int | str, *, threads: int | None = None
    ) -> "CPModel":
        """A new model with `project`'s rows for df's new labels in `mode`. The rest is frozen."""
        place, x = self._place(mode), updating.new_tensor(self, df, threads)
        return cast(CPModel, updating.with_new_rows(self, x, place, threads))

    def top(
        self,
        mode: int | str,
        given: "Mapping[Any, Any] | pd.DataFrame | None" = None,
        k: int = 10,
        exclude: "pd.DataFrame | TensorLike | None" = None,
        *,
        threads: int | None = None,
    ) -> "pd.DataFrame":
        """The k labels of `mode` that the model expects most of, best first, and their `expected`.

        given: labels of other modes, such as {"user": "al"}, or a frame with one query a row. The
            remaining modes are summed over or, if missing="unknown", averaged.
        exclude: a tensor or frame of known cells. A label that one of them has with the given
            labels is left out.
        """
        from .recommending import top_frame

        return top_frame(
            self,
            self._place(mode),
            as_pandas(given),
            arguments.integer("k", k, 1),
            as_pandas(exclude),
            threads,
        )

    def project(
        self, x_new: TensorLike, mode: int | str, *, threads: int | None = None, device: str = "cpu"
    ) -> Array:
        """Rows for `mode` that fit x_new with the other modes frozen, such as new users' rows.

        The result is (x_new.shape[mode], rank), on the scale of `factors[mode]`. Make x_new with
        `from_frame(df, like=model)`. Its cells with a new label in another mode are passed over.
        The model's loss, bound and penalties hold.
        """
        mode = self._place(mode)
        x = self._data(x_new, threads)
        model = self._engine_model(x, free_mode=mode)
        rows = model.project(engine_data(x), mode, arguments.resources(threads, device))
        return arguments.as_dtype(rows, self.weights.dtype)

    def slice_errors(
        self, x: TensorLike, mode: int | str, *, threads: int | None = None, device: str = "cpu"
    ) -> Array:
        """|X - M| within each slice along `mode`; over stored cells if missing="unknown"."""
        mode = self._place(mode)
        resources, data = arguments.resources(threads, device), self._data(x, threads)
        return self._engine_model(data).slice_errors(engine_data(data), mode, resources)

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

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        return _core.predict(self.weights, self.factors, _core.Loss[self.loss], cells, resources)

    def _all_values(self, resources: _core.Resources) -> Array:
        return _core.to_dense(self.weights, self.factors, _core.Loss[self.loss], resources)

    def _stored_arrays(self) -> dict[str, Any]:
        optional = {"reg": self.reg, "l1": self.l1, "huber_delta": self.huber_delta}
        optional["smoothness"] = self.smoothness
        return {
            "kind": "cp",
            "weights": self.weights,
            "loss": self.loss,
            "constraints": np.array([",".join(names) for names in self._constraints], str),
            "fit": self.fit,
            "noise": self._noise,
            "column_norms": self._column_norms,
            "marginals": np.concatenate([[], *self._marginals]),
            "sources": np.array(self._sources, str),
        } | {name: [] if number is None else [number] for name, number in optional.items()}

    def _centre_table(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        import pandas as pd

        numbers = np.arange(self.rank) + 1
        return {"weights": pd.DataFrame({"component": numbers, "weight": self.weights})}

    @property
    def _counts_rows(self) -> bool:
        return counts_rows(self._labelling)

    @cached_property
    def _scorer(self) -> _core.Scorer:
        return _core.Scorer(self._engine_model(), list(self._marginals) * (self.missing == "zero"))

    @cached_property
    def _row_scorer(self) -> _core.Scorer:
        """Of a rank-one model that holds the labelling's row means."""
        found = self._labelling and self._labelling.row_means
        assert found
        factors = [np.ones((size, 1)) for size in self.shape]
        added = self.shape[found.mode] - len(found.means)
        factors[found.mode] = np.pad(found.means, (0, added), "mean")[:, None]
        plain = CPModel(
            np.ones(1),
            factors,
            [],
            "",
            None,
            loss=self.loss,
            missing="unknown",
            _noise=found.deviation,
        )
        return plain._scorer

    def _engine_model(self, x: Tensor | None = None, free_mode: int | None = None) -> _core.Model:
        """With rows of zeros for the labels that x has appended."""
        factors = [arguments.as_dtype(factor, np.float64) for factor in self.factors]
        if x is not None and self._is_extended_by(x, free_mode):
            factors = [
                factor if mode == free_mode else np.pad(factor, [(0, size - len(factor)), (0, 0)])
                for mode, (factor, size) in enumerate(zip(factors, x.shape, strict=True))
            ]
        loss, missing = _core.Loss[self.loss], _core.Missing[self.missing]
        limits, l1 = engine_constraints(self._constraints, self._labelling, self.shape, self.l1)
        penalties = (self.reg, l1, self.huber_delta, self._column_norms, limits)
        data = _core.DataModel(loss, self.nonnegative, missing, self._noise, *penalties)
        return _core.Model(
            arguments.as_dtype(self.weights, np.float64, contiguous=True), factors, data
        )
