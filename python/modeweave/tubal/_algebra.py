from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from ._operands import (
    Operands,
    Options,
    Tensor,
    check_keywords,
    engine_transform,
    tube_axis,
    working_dtype,
)
from ._spectrum import apply

if TYPE_CHECKING:
    from typing_extensions import Unpack


def fft(a: Tensor, **options: Unpack[Options]) -> Tensor:
    """Each tube's whole transform, as `numpy.fft.fft` gives it.

    >>> fft([[[1, 1, 1, 1]]]).real
    array([[[4., 0., 0., 0.]]])
    """
    operands = Operands([a], options)
    return operands.result(_core.t_fft(operands.arrays[0], False, operands.settings))


def ifft(a_hat: Tensor, **options: Unpack[Options]) -> Tensor:
    """Undoes `fft`. As in NumPy, the FFT's inverse is complex.

    >>> ifft([[[4, 0, 0, 0]]]).real
    array([[[1., 1., 1., 1.]]])
    """
    operands = Operands([a_hat], options)
    return operands.result(_core.t_fft(operands.arrays[0], True, operands.settings))


def eye(n: int, n3: int, *, dtype: DTypeLike = float, **options: Unpack[Options]) -> Array:
    """The n x n x n3 tensor that t-products leave unchanged, as a NumPy array.

    >>> eye(1, 4)
    array([[[1., 0., 0., 0.]]])
    """
    check_keywords(options)
    identity = _core.t_eye(
        arguments.integer("n", n, 1),
        arguments.integer("n3", n3, 1),
        _core.Scalar[working_dtype(np.dtype(dtype))],
        engine_transform(options.get("transform", "fft")),
    )
    return np.moveaxis(np.asarray(identity), 2, tube_axis(options))


def product(a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """The t-product of (n1, n2, n3) and (n2, n4, n3), which is (n1, n4, n3).

    >>> product([[[1, 2, 3]]], [[[0, 1, 0]]]).round(6)
    array([[[3., 1., 2.]]])
    """
    return apply(_core.t_product, [a, b], options)


def transpose(a: Tensor, **options: Unpack[Options]) -> Tensor:
    """The tensor whose transformed slices are the conjugate transposes of a's.

    >>> transpose([[[1, 2, 3]]]).round(6)
    array([[[1., 3., 2.]]])
    """
    return apply(_core.t_transpose, [a], options)


def svd_options(rank: int | None, full: bool, exact: bool, seed: int) -> _core.SvdOptions:
    return _core.SvdOptions(
        0 if rank is None else arguments.integer("rank", rank, 1),
        bool(full),
        bool(exact),
        arguments.integer("seed", seed, 0, 2**64 - 1),
    )


def svd(
    a: Tensor,
    rank: int | None = None,
    full: bool = False,
    *,
    exact: bool = False,
    seed: int = 0,
    **options: Unpack[Options],
) -> tuple[Tensor, Tensor, Tensor]:
    """The t-SVD: u, s and v, with a = u * s * transpose(v), and diagonal slices in s.

    It keeps `rank` singular tubes, or by default min(n1, n2). `full` makes u and v square. A rank
    up to min(n1, n2) / 3 - 10 uses a randomised method, started from `seed`, unless `exact`.

    >>> [part.shape for part in svd(np.ones((5, 4, 3)), rank=2)]
    [(5, 2, 3), (2, 2, 3), (4, 2, 3)]
    """
    u, s, v = apply(_core.t_svd, [a], options, svd_options(rank, full, exact, seed))
    return u, s, v


def qr(a: Tensor, full: bool = False, **options: Unpack[Options]) -> tuple[Tensor, Tensor]:
    """q with orthonormal columns and r with triangular slices. `full` makes q square.

    >>> np.allclose(product(*qr(np.ones((5, 4, 3)))), 1)
    True
    """
    q, r = apply(_core.t_qr, [a], options, bool(full))
    return q, r


def normalize(a: Tensor, **options: Unpack[Options]) -> tuple[Tensor, Tensor]:
    """Splits an (n1, 1, n3) tensor into one of unit length and a tube, whose product it is.

    >>> normalize([[[3]], [[4]]])[1].round(6)
    array([[[5.]]])
    """
    unit, tube = apply(_core.t_normalize, [a], options)
    return unit, tube


def inv(a: Tensor, **options: Unpack[Options]) -> Tensor:
    """The inverse of a square tensor. One that is singular to working precision is refused.

    >>> inv([[[2, 0]]])
    array([[[0.5, 0. ]]])
    """
    return apply(_core.t_inv, [a], options)


def solve(a: Tensor, b: Tensor, **options: Unpack[Options]) -> Tensor:
    """The least-squares solution x of a * x = b. Of several, the one with the smallest norm.

    >>> solve([[[2, 0]]], [[[6, 8]]]).round(6)
    array([[[3., 4.]]])
    """
    return apply(_core.t_solve, [a, b], options)


def rank(a: Tensor, tol: float | None = None, **options: Unpack[Options]) -> int:
    """The most singular values above `tol` in any transformed slice. By default, above rounding.

    >>> rank(np.ones((5, 4, 3)))
    1
    """
    return int(apply(_core.t_rank, [a], options, arguments.optional_number("tol", tol)))


def spectral_norm(a: Tensor, **options: Unpack[Options]) -> float:
    """The largest singular value of any transformed slice.

    >>> round(spectral_norm(np.ones((2, 2, 3))), 6)
    6.0
    """
    return float(apply(_core.t_spectral_norm, [a], options))


def nuclear_norm(a: Tensor, **options: Unpack[Options]) -> float:
    """The sum of the transformed slices' singular values over l, where M^H M = l I.

    >>> round(nuclear_norm(np.ones((2, 2, 3))), 6)
    2.0
    """
    return float(apply(_core.t_nuclear_norm, [a], options))
