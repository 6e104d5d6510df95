import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _arguments as arguments
from . import _core
from ._arguments import Array, PathLike
from ._factors import FactorModel
from ._labels import Labelling
from ._tensor import SparseTensor, engine_tensor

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
    """One (shape[mode], rank) matrix a mode, with columns of unit norm."""
    history: list[float]
    """The fit after each iteration or, for a Poisson model, the log-likelihood."""
    stop_reason: str
    """"converged", "max_iters", "validation" or "imported"."""
    _labelling: Labelling | None
    cycles_per_nonzero: float | None = None
    """From a fit on "fpga-sim": an MTTKRP's mean cycles over the nonzeros. It is not saved."""
    _: KW_ONLY
    loss: str = "gaussian"
    nonnegative: bool = False
    missing: str = "zero"
    _fit: float | None = None
    _noise: float = 1.0

    @property
    def fit(self) -> float:
        """1 - |X - M| / |X|, in the Frobenius norm; over stored cells if missing="unknown"."""
        return super().fit if self._fit is None else self._fit

    @property
    def log_likelihood(self) -> float | None:
        """For a Poisson model, the sum over all cells of x log(m) - m. Otherwise None."""
        if self.loss != "poisson":
            return None
        return self.history[-1] if self.history else math.nan

    @property
    def rank(self) -> int:
        """The number of components."""
        return len(self.weights)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.weights, self.factors))

    def __repr__(self) -> str:
        return f"CPModel(shape={self.shape}, rank={self.rank}, fit={self.fit:.6g})"

    def score(
        self, df: "pd.DataFrame | SparseTensor", *, threads: int | None = None, device: str = "cpu"
    ) -> "pd.DataFrame":
        """How strange each row is: a frame with df's index, and columns surprise and unseen.

        If the model counted rows, surprise is minus the log of the row's cell's share of the model.
        Otherwise it is the value's distance from the model's, in standard deviations. It is always
        finite. `unseen` marks a label that the model has never met, where it expects zero. A tensor
        gets one row for each of the cells of `to_coo()`.
        """
        from ._tables.scoring import score

        return score(self, df, arguments.resources(threads, device))

    def project(
        self, x_new: SparseTensor, mode: int, *, threads: int | None = None, device: str = "cpu"
    ) -> Array:
        """Rows for `mode` that fit x_new with the other modes frozen, such as new users' rows.

        The result is (x_new.shape[mode], rank), on the scale of `factors[mode]`. Make x_new with
        `from_frame(df, like=model)`. Its cells with a new label in another mode are passed over.
        """
        mode = arguments.integer("mode", mode, 0, len(self.factors) - 1)
        model = self._engine_model(x_new, free_mode=mode)
        rows = model.project(engine_tensor(x_new), mode, arguments.resources(threads, device))
        return arguments.as_dtype(rows, self.weights.dtype)

    def slice_errors(
        self, x: SparseTensor, mode: int, *, threads: int | None = None, device: str = "cpu"
    ) -> Array:
        """|X - M| within each slice along `mode`; over stored cells if missing="unknown"."""
        mode = arguments.integer("mode", mode, 0, len(self.factors) - 1)
        resources = arguments.resources(threads, device)
        return self._engine_model(x).slice_errors(engine_tensor(x), mode, resources)

    def report(
        self, path: PathLike, x: SparseTensor | None = None, *, threads: int | None = None
    ) -> None:
        """Writes one self-contained HTML page. Given the data, it lists the strangest cells too."""
        from ._report.page import write_report

        write_report(self, x, Path(path), arguments.resources(threads, "cpu"))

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
        return _core.predict(self.weights, self.factors, cells, resources)

    def _engine_model(
        self, x: SparseTensor | None = None, free_mode: int | None = None
    ) -> _core.Model:
        """With rows of zeros for the labels that x has appended."""
        factors = [arguments.as_dtype(factor, np.float64) for factor in self.factors]
        if x is not None and self._is_extended_by(x, free_mode):
            factors = [
                factor if mode == free_mode else np.pad(factor, [(0, size - len(factor)), (0, 0)])
                for mode, (factor, size) in enumerate(zip(factors, x.shape, strict=True))
            ]
        return _core.Model(
            arguments.as_dtype(self.weights, np.float64, contiguous=True),
            factors,
            _core.Loss[self.loss],
            self.nonnegative,
            _core.Missing[self.missing],
            self._noise,
        )
