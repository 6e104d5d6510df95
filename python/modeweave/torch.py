"""Differentiable products for PyTorch. They need `pip install modeweave[torch]`.

Gradients flow to every dense argument, and never to the sparse tensor. The work runs where the
dense arguments are, in their precision, on as many threads as PyTorch has. They must be finite.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from . import _core, tubal
from ._common import arguments, card_arrays
from ._tensors import products
from ._tensors.card_products import CardFibers
from ._tensors.labels import mode_place
from ._tensors.products import SemiSparseTensor
from ._tensors.tensor import SparseTensor, engine_tensor

__all__ = ["cp_values", "mttkrp", "ttm", "tubal_product"]

_UNFOLDINGS: WeakKeyDictionary[SparseTensor, dict[tuple[int, Any], Any]] = WeakKeyDictionary()


def _alike(name: str, given: Iterable[Any], ndim: int, is_real: bool = True) -> list[torch.Tensor]:
    arrays = list(given)
    if not arrays or not all(isinstance(a, torch.Tensor) and a.ndim == ndim for a in arrays):
        raise ValueError(f"{name} must be PyTorch tensors with {ndim} dimensions")
    kinds = [torch.float32, torch.float64] + [torch.complex64, torch.complex128] * (not is_real)
    if len({(a.dtype, a.device) for a in arrays}) > 1 or arrays[0].dtype not in kinds:
        raise ValueError(f"{name} must be on one device, and all float32 or all float64")
    return arrays


def _plain(a: torch.Tensor) -> Any:
    a = a.detach().resolve_conj().resolve_neg()
    return a if a.is_cuda else a.numpy()


def _exported(a: torch.Tensor) -> Any:
    return card_arrays.exported(_plain(a), torch if a.is_cuda else np)


def _imported(result: Any) -> torch.Tensor:
    if isinstance(result, np.ndarray):
        return torch.from_numpy(result)
    return card_arrays.imported(result, torch)


def _resources(a: torch.Tensor) -> _core.Resources:
    return arguments.resources(torch.get_num_threads(), str(a.device))


def _call(function: Callable[..., Any], *operands: Any) -> torch.Tensor:
    return torch.as_tensor(function(*operands, threads=torch.get_num_threads()))


class _Mttkrp(torch.autograd.Function):  # type: ignore[misc]
    """A factor's gradient is the MTTKRP of its own mode, with the result's gradient as a factor."""

    @staticmethod
    def forward(context: Any, x: SparseTensor, mode: int, *others: torch.Tensor) -> torch.Tensor:
        context.x, context.mode = x, mode
        context.save_for_backward(*others)
        factors = [*map(_plain, others)]
        factors.insert(mode, None)
        return _call(products.mttkrp, x, factors, mode).to(others[0].dtype)

    @staticmethod
    def backward(context: Any, slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        factors = list(context.saved_tensors)
        factors.insert(context.mode, slopes)
        modes = [m for m in range(len(factors)) if m != context.mode]
        return (
            None,
            None,
            *(
                _Mttkrp.apply(context.x, m, *factors[:m], *factors[m + 1 :]) if is_needed else None
                for m, is_needed in zip(modes, context.needs_input_grad[2:], strict=True)
            ),
        )


class _CpValues(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, tensor: _core.Tensor, *factors: torch.Tensor) -> torch.Tensor:
        context.tensor = tensor
        context.save_for_backward(*factors)
        column = _core.cell_values(tensor, [*map(_exported, factors)], _resources(factors[0]))
        return _imported(column).squeeze_(1)

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        operands = [*map(_exported, context.saved_tensors)], _exported(slopes.contiguous())
        return None, *map(
            _imported, _core.factor_gradients(context.tensor, *operands, _resources(slopes))
        )


class _TubalProduct(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(a, b)
        return _call(tubal.product, _plain(a), _plain(b))

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, slopes: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        a, b, own = map(_plain, (*context.saved_tensors, slopes))
        needs_a, needs_b = context.needs_input_grad
        return (
            _call(tubal.product, own, _plain(_call(tubal.transpose, b))) if needs_a else None,
            _call(tubal.product, _plain(_call(tubal.transpose, a)), own) if needs_b else None,
        )


def cp_values(factors: Sequence[torch.Tensor], x: SparseTensor) -> torch.Tensor:
    """A CP model's value at each of x's stored cells, in the order of `x.to_coo()`."""
    return _CpValues.apply(engine_tensor(x), *_alike("the factors", factors, 2))


def mttkrp(
    x: SparseTensor, factors: Sequence[torch.Tensor | None], mode: int | str
) -> torch.Tensor:
    """As `modeweave.mttkrp`."""
    place = mode_place(x._labelling, len(engine_tensor(x).shape), mode)
    others = (factor for m, factor in enumerate(factors) if m != place)
    return _Mttkrp.apply(x, place, *_alike("the factors", others, 2))


def ttm(x: SparseTensor, matrix: torch.Tensor, mode: int | str) -> SemiSparseTensor:
    """As `modeweave.ttm`, but the result's `values` and `to_dense()` have gradients.

    The first call for a mode unfolds x along it, and that copy is kept as long as x is.
    """
    place = mode_place(x._labelling, len(engine_tensor(x).shape), mode)
    (matrix,), kept = _alike("the matrix", [matrix], 2), _UNFOLDINGS.setdefault(x, {})
    if matrix.shape[1] != x.shape[place]:
        raise ValueError(
            f"the matrix has {matrix.shape[1]} columns, but the mode has {x.shape[place]} indices"
        )
    if (place, matrix.device) not in kept:
        kept[place, matrix.device] = _unfolded(x, place, matrix.device)
    coords, unfolding = kept[place, matrix.device]
    shape = [*x.shape[:place], len(matrix), *x.shape[place + 1 :]]
    values = _Mttkrp.apply(unfolding, 0, matrix.T)[: len(coords)]
    return SemiSparseTensor(CardFibers(shape, place, coords, values))


def _unfolded(
    x: SparseTensor, mode: int, device: torch.device
) -> tuple[torch.Tensor, SparseTensor]:
    """Each stored fiber's coordinates, and a matrix with the fibers as its rows."""
    coords, values = x.to_coo()
    fibers, rows = np.unique(np.delete(coords, mode, 1), axis=0, return_inverse=True)
    shape = max(len(fibers), 1), x.shape[mode]
    unfolding = SparseTensor(np.column_stack([rows, coords[:, mode]]), values, shape)
    return torch.as_tensor(fibers, device=device), unfolding.to(str(device))


def tubal_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """As `modeweave.tubal.product`, of real or complex tensors with their tubes last."""
    return _TubalProduct.apply(*_alike("a and b", [a, b], 3, is_real=False))
