"""Products with dense operands. They are float32 if all their inputs are, and else float64."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.card_arrays import first_on_card, on_host
from .card_products import CardFibers, CardOperands
from .labels import mode_place
from .tensor import SparseTensor, engine_tensor


class SemiSparseTensor:
    """What `ttm` returns: a tensor that is dense along `mode` and sparse along the others."""

    def __init__(self, fibers: "_core.Fibers32 | _core.Fibers64 | CardFibers") -> None:
        self._fibers = fibers

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._fibers.shape)

    @property
    def mode(self) -> int:
        return self._fibers.mode

    @property
    def coords(self) -> Array:
        """One row a stored fiber: its coordinates in every mode but `mode`."""
        return self._fibers.coords

    @property
    def values(self) -> Array:
        """One row a stored fiber: its shape[mode] values."""
        return self._fibers.values

    def to_dense(self) -> Array:
        """Every cell, as one array."""
        return self._fibers.to_dense().reshape(self.shape)

    def __getstate__(self) -> tuple[list[int], int, Array, Array]:
        return list(self.shape), self.mode, on_host(self.coords), on_host(self.values)

    def __setstate__(self, state: tuple[list[int], int, Array, Array]) -> None:
        self._fibers = (_core.Fibers32 if state[3].dtype == np.float32 else _core.Fibers64)(*state)

    def __repr__(self) -> str:
        return f"SemiSparseTensor(shape={self.shape}, mode={self.mode}, fibers={len(self.values)})"


def _place(x: SparseTensor, mode: int | str) -> int:
    if isinstance(mode, str):
        return mode_place(x._labelling, len(x.shape), mode)
    return arguments.integer("mode", mode)


def _vectors(x: SparseTensor, given: Iterable[Any]) -> list[Array]:
    vectors = [arguments.real_array("vector", vector, ndim=1) for vector in given]
    dtype = arguments.precision(x.dtype, *(vector.dtype for vector in vectors))
    return [arguments.as_dtype(vector, dtype, contiguous=True) for vector in vectors]


def ttv(
    x: SparseTensor,
    vector: ArrayLike | Iterable[ArrayLike],
    mode: int | str | list[int | str] | tuple[int | str, ...] | range,
    *,
    threads: int | None = None,
    device: str = "cpu",
) -> Any:
    """Tensor times vector: sums `mode` away, weighted by `vector`. The other labels are kept.

    Given a list of vectors and a list of modes, it sums them all away in one pass. The result is a
    SparseTensor, or a float if no mode is left.

    >>> x = SparseTensor([[0, 0], [0, 1]], [1.0, 2.0])
    >>> ttv(x, [10, 100], mode=1).to_coo()[1]
    array([210.])
    >>> ttv(x, [[2], [10, 100]], [0, 1])
    420.0
    """
    tensor, is_one = engine_tensor(x), np.ndim(mode) == 0
    named: list[Any] = [mode] if is_one else arguments.items("mode", mode)
    modes = [_place(x, own) for own in named]
    vectors = [vector] if is_one else arguments.items("vector", vector)
    if first_on_card(vectors) is not None:
        result = CardOperands(x, vectors, 1, threads, device).ttv(modes)
    else:
        result = _core.ttv(
            tensor, _vectors(x, vectors), modes, arguments.resources(threads, device)
        )
    if isinstance(result, float):
        return result
    return SparseTensor._wrap(result, x._labelling and x._labelling.without(*modes))


class TTVPlan:
    """What `ttv_plan` returns. Calling it with a vector gives `ttv(x, vector, mode)`."""

    def __init__(self, x: SparseTensor, mode: int, threads: int | None) -> None:
        self._x, self._mode, self._threads = x, mode, threads
        self._plans: dict[np.dtype[Any], _core.TtvPlan32 | _core.TtvPlan64] = {}
        self._plan_for(x.dtype)

    def _plan_for(self, dtype: np.dtype[Any]) -> "_core.TtvPlan32 | _core.TtvPlan64":
        if dtype not in self._plans:
            kind = _core.TtvPlan32 if dtype == np.float32 else _core.TtvPlan64
            resources = arguments.resources(self._threads, "cpu")
            self._plans[dtype] = kind(self._x._tensor, self._mode, resources)
        return self._plans[dtype]

    def __call__(self, vector: ArrayLike) -> SparseTensor:
        (cells,) = _vectors(self._x, [vector])
        labelling = self._x._labelling and self._x._labelling.without(self._mode)
        return SparseTensor._wrap(self._plan_for(cells.dtype)(cells), labelling)

    def __reduce__(self) -> tuple[type, tuple[SparseTensor, int, int | None]]:
        return TTVPlan, (self._x, self._mode, self._threads)


def ttv_plan(x: SparseTensor, mode: int | str, *, threads: int | None = None) -> TTVPlan:
    """Prepares TTV along one mode for many vectors. The plan keeps about 20 bytes a nonzero.

    >>> plan = ttv_plan(SparseTensor([[0, 0], [0, 1]], [1.0, 2.0]), mode=1)
    >>> plan([10, 100]).to_coo()[1]
    array([210.])
    """
    engine_tensor(x)
    return TTVPlan(x, _place(x, mode), threads)


def ttm(
    x: SparseTensor,
    matrix: ArrayLike,
    mode: int | str,
    *,
    threads: int | None = None,
    device: str = "cpu",
) -> SemiSparseTensor:
    """Tensor times matrix. `matrix` is (J, shape[mode]), and the result has J along `mode`.

    >>> ttm(SparseTensor([[0, 0], [0, 1]], [1.0, 2.0]), [[1, 1], [1, -1]], mode=1).to_dense()
    array([[ 3., -1.]])
    """
    tensor, mode = engine_tensor(x), _place(x, mode)
    if first_on_card([matrix]) is not None:
        return SemiSparseTensor(CardOperands(x, [matrix], 2, threads, device).ttm(mode))
    matrix = arguments.real_array("matrix", matrix, ndim=2)
    matrix = arguments.as_dtype(matrix, arguments.precision(x.dtype, matrix.dtype))
    return SemiSparseTensor(_core.ttm(tensor, matrix, mode, arguments.resources(threads, device)))


def mttkrp(
    x: SparseTensor,
    factors: Iterable[ArrayLike | None],
    mode: int | str,
    *,
    threads: int | None = None,
    device: str = "cpu",
) -> Array:
    """The unfolding of x along `mode` times the Khatri-Rao product of the other modes' factors.

    factors[m] is (shape[m], rank), and factors[mode] is not read. Returns (shape[mode], rank).

    >>> mttkrp(SparseTensor([[0, 0], [0, 1]], [1.0, 2.0]), [None, [[10], [100]]], mode=0)
    array([[210.]])
    """
    tensor, mode = engine_tensor(x), _place(x, mode)
    given = [None if m == mode else a for m, a in enumerate(arguments.items("factors", factors))]
    if first_on_card(given) is not None:
        on_card: Array = CardOperands(x, given, 2, threads, device).mttkrp(mode)
        return on_card
    unread = np.empty((0, 0), x.dtype)
    matrices = [
        unread if m == mode else arguments.real_array(f"factor {m}", cast(Any, factor), ndim=2)
        for m, factor in enumerate(given)
    ]
    dtype = arguments.precision(x.dtype, *(matrix.dtype for matrix in matrices))
    matrices = [arguments.as_dtype(matrix, dtype) for matrix in matrices]
    return _core.mttkrp(tensor, matrices, mode, arguments.resources(threads, device))
