from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import _core
from .._common import arguments
from ._algebra import product, svd_options, transpose
from ._operands import Operands, Options, Tensor, tube_axis

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Compressed:
    """A truncated t-SVD, which unpacks to u, s and v. `compress` makes it.

    `error` is the relative error of `to_array()`, in the Frobenius norm. `ratio` is how many times
    more cells the tensor has than u, v and the diagonal of s.
    """

    u: Tensor
    s: Tensor
    v: Tensor
    error: float
    rank: int
    ratio: float

    def __init__(self, factors: list[Tensor], error: float, options: Options) -> None:
        self.u, self.s, self.v = factors
        self.error = error
        self._options = copy.deepcopy(options)
        rows_axis, cols_axis = (axis for axis in range(3) if axis != tube_axis(options))
        rows, cols = self.u.shape[rows_axis], self.v.shape[rows_axis]
        self.rank = self.u.shape[cols_axis]
        self.ratio = rows * cols / (self.rank * (rows + cols + 1))

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.u, self.s, self.v))

    def to_array(self) -> Tensor:
        """u * s * transpose(v)."""
        options = self._options
        return product(product(self.u, self.s, **options), transpose(self.v, **options), **options)

    def __repr__(self) -> str:
        return f"Compressed(rank={self.rank}, error={self.error:.3g}, ratio={self.ratio:.3g})"


def compress(
    a: Tensor,
    rank: int | None = None,
    *,
    error: float | None = None,
    exact: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> Compressed:
    """Truncates the t-SVD to a tubal rank, or to the smallest rank that meets a relative error.

    `exact` and `seed` are as in `svd`. The transform must have M^H M = l I.

    >>> import numpy as np
    >>> compress(np.ones((40, 30, 5)), error=1e-6).rank
    1
    """
    operands = Operands([a], options)
    factors, reached = _core.t_compress(
        operands.arrays[0],
        svd_options(rank, False, exact, seed),
        arguments.optional_number("error", error),
        operands.settings,
    )
    return Compressed([operands.result(factor) for factor in factors], reached, options)
