from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _arguments as arguments
from . import _core
from ._arguments import Array
from ._factors import FactorModel
from ._fit_options import fit_options
from ._labels import Labelling
from ._progress import Report, reporting
from ._tensor import SparseTensor, as_sparse


@dataclass(frozen=True, eq=False, repr=False)
class TuckerModel(FactorModel):
    """A core times one matrix a mode, from `tucker` or `load`. It unpacks as `core, factors`."""

    core: Array
    """From `tucker`, its slices along each mode are orthogonal, and the largest is first."""
    factors: list[Array]
    """One (shape[mode], ranks[mode]) matrix a mode. From `tucker`, its columns are orthonormal."""
    history: list[float]
    """The fit after each iteration."""
    stop_reason: str
    """"converged", "max_iters" or "imported"."""
    _labelling: Labelling | None

    @property
    def ranks(self) -> tuple[int, ...]:
        """The core's shape."""
        return self.core.shape

    def __iter__(self) -> Iterator[Any]:
        return iter((self.core, self.factors))

    def __repr__(self) -> str:
        return f"TuckerModel(shape={self.shape}, ranks={self.ranks}, fit={self.fit:.6g})"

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

    def _values_at(self, cells: Array, resources: _core.Resources) -> Array:
        core = arguments.as_dtype(self.core, np.float64, contiguous=True).reshape(-1)
        factors = [arguments.as_dtype(factor, np.float64) for factor in self.factors]
        values = _core.predict_tucker(core, factors, cells, resources)
        return arguments.as_dtype(values, self.core.dtype)


def tucker(
    x: SparseTensor | ArrayLike,
    ranks: int | Iterable[int],
    *,
    seed: int = 0,
    max_iters: int = 100,
    tol: float = 1e-5,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> TuckerModel:
    """Fits a Tucker model by higher-order orthogonal iteration. Cells not stored count as zeros.

    `ranks` has one rank a mode, or is one rank for all. The rest is as in `cp`.

    >>> core, factors = tucker(np.ones((2, 2, 4)), ranks=1)
    >>> core.round(6)
    array([[[4.]]])
    """
    resources = arguments.resources(threads, device)
    tensor = as_sparse(x, "zero", threads)
    listed = ranks if isinstance(ranks, Iterable) else [ranks] * len(tensor.shape)
    sizes = [arguments.integer("a rank", rank, 1) for rank in arguments.items("ranks", listed)]
    options = fit_options(seed, max_iters, tol)
    with reporting(progress, max_iters, "Tucker", "fit {:.6f}") as report:
        settings = _core.CpSettings(options, [], report)
        cells, factors, history, ending = _core.tucker(tensor._tensor, sizes, settings, resources)
    core = arguments.as_dtype(cells.reshape(sizes), tensor.dtype)
    if not np.isfinite(core).all():
        raise ValueError("the model's core overflows float32; scale the values down")
    factors = [arguments.as_dtype(factor, tensor.dtype) for factor in factors]
    return TuckerModel(core, factors, history, ending, tensor._labelling)
