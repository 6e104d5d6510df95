from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._report import model_page
from .._report.axes import Axis
from .._report.page import TIMES
from .._tensors.labels import Labelling
from .._tensors.opening import TensorLike
from .._tensors.tensor import Tensor, as_sparse
from .arrays import checked_parts, core_table
from .preparation import Preparation
from .samples import SampleModel, worst_sample

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class TuckerModel(SampleModel):
    """A core times one matrix a mode, from `tucker` or `load`. It unpacks as `core, factors`."""

    _family = "Tucker"
    core: Array
    """From `tucker`, its largest slices are first and, unless it is non-negative, orthogonal."""
    factors: list[Array]
    """One (shape[mode], ranks[mode]) matrix a mode. From `tucker`, its columns have unit norm
    and, unless they are non-negative, are orthogonal."""
    history: list[float]
    """The fit after each iteration."""
    stop_reason: str
    """"converged", "max_iters", "validation" or "imported"."""
    _labelling: Labelling | None
    _: KW_ONLY
    missing: str = "zero"
    nonnegative: bool = False
    _warnings: tuple[str, ...] = ()
    _settings: str = "{}"
    _validation: tuple[float, ...] = ()
    _preparation: Preparation | None = None

    @property
    def ranks(self) -> tuple[int, ...]:
        """The core's shape."""
        return self.core.shape

    def __iter__(self) -> Iterator[Any]:
        return iter((self.core, self.factors))

    def __repr__(self) -> str:
        return f"TuckerModel(shape={self.shape}, ranks={self.ranks}, fit={self.fit:.6g})"

    def update(self, df: object, forget: float = 1.0, *, threads: int | None = None) -> NoReturn:
        """Refuses, since only CP models can be updated."""
        raise ValueError("a Tucker model cannot be updated; only Gaussian and Poisson CP can")

    def slice_errors(self, x: TensorLike, mode: int | str, *, threads: int | None = None) -> Array:
        """|X - M| within each slice along `mode`; over stored cells if missing="unknown"."""
        tensor = as_sparse(self._prepared(x, threads), self.missing, threads)
        self._is_extended_by(tensor)
        (core, factors), missing = self._engine_parts(), _core.Missing[self.missing]
        on = arguments.resources(threads, "cpu")
        return _core.tucker_slice_errors(
            core, factors, missing, tensor._tensor, self._place(mode), on
        )

    def to_pyttb(self) -> Any:
        """As a pyttb.ttensor."""
        import pyttb

        factors = [np.asfortranarray(factor, float) for factor in self.factors]
        return pyttb.ttensor(pyttb.tensor(np.asfortranarray(self.core, float)), factors)

    def to_tensorly(self) -> Any:
        """As a TensorLy TuckerTensor."""
        import tensorly

        factors = [tensorly.tensor(factor) for factor in self.factors]
        return tensorly.tucker_tensor.TuckerTensor((tensorly.tensor(self.core), factors))

    def _engine_parts(self) -> tuple[Array, list[Array]]:
        core = arguments.as_dtype(self.core, np.float64, contiguous=True).reshape(-1)
        return core, [arguments.as_dtype(factor, np.float64) for factor in self.factors]

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        values = _core.predict_tucker(*self._engine_parts(), cells, resources)
        return arguments.as_dtype(values, self.core.dtype)

    def _all_values(self, resources: _core.Resources) -> Array:
        return arguments.as_dtype(_core.tucker_to_dense(*self._engine_parts()), self.core.dtype)

    def _stored_arrays(self) -> dict[str, Any]:
        return {"core": self.core}

    @classmethod
    def _stored_fields(cls, stored: Mapping[str, Array], factors: list[Array]) -> dict[str, Any]:
        core, factors = checked_parts(stored["core"], factors, "core")
        return {"core": core, "factors": factors}

    def _description(self) -> list[str]:
        ranks = TIMES.join(map(str, self.ranks))
        return [f"{'Non-negative ' * self.nonnegative}Tucker of ranks {ranks}"]

    def _sections(self, axes: list[Axis], most: int) -> list[str]:
        return model_page.with_core(axes, self.core, most)

    def _checks(self, x: Tensor, threads: int | None) -> tuple[list[str], list[str]]:
        return [], [
            self._odd_samples(x, self.slice_errors, threads),
            worst_sample(self, x, threads),
        ]

    def _outline(self) -> tuple[str, dict[str, Any], list[str]]:
        title = f"Ranks {' x '.join(map(str, self.ranks))}"
        return title, {"ranks": self.ranks}, super()._outline()[2]

    def _own_tables(self, modes: list[str]) -> "dict[str, pd.DataFrame]":
        return {"core": core_table(self.core, modes)}
