"""Other libraries' tensors and models. None of them is imported here."""

from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._tensors.foreign import from_coo, from_sptensor
from .._tensors.tensor import SparseTensor
from .arrays import checked_parts
from .cp_model import CPModel
from .parafac2 import from_parafac2_tensor
from .tucker_model import TuckerModel


def foreign_parts(other: Any) -> tuple[str, Array, list[Array]] | None:
    """A model's name for its core, "weights" or "core", that array, and the factors.

    It may be ours, pyttb's, TensorLy's, or a pair as TensorLy takes one.
    """
    factors = getattr(other, "factor_matrices", getattr(other, "factors", None))
    if factors is not None:
        # PARAFAC2 has weights and factors too, and a tensor train has only factors.
        if hasattr(other, "projections") or not {"weights", "core"} & set(dir(other)):
            raise ValueError(f"a {type(other).__name__} is neither a CP nor a Tucker model")
        name = "weights" if hasattr(other, "weights") else "core"
        core: Any = getattr(other, name, None)
    elif isinstance(other, tuple | list) and len(other) == 2 and _lists_matrices(other[1]):
        core, factors = other
        name = "weights" if core is None or np.ndim(core) == 1 else "core"
    else:
        return None
    if core is None:
        core = np.ones(np.shape(factors[0])[-1])
    core = core.double() if hasattr(core, "ttv") else core
    return name, *checked_parts(np.array(core), [np.array(factor) for factor in factors], name)


def _lists_matrices(items: object) -> bool:
    return isinstance(items, tuple | list) and bool(items) and np.ndim(items[0]) == 2


def _imported(name: str, core: Array, factors: list[Array]) -> CPModel | TuckerModel:
    if name == "core":
        return TuckerModel(core, factors, [], "imported", None)
    scaled = [arguments.as_dtype(f, np.float64) for f in (factors[0] * core, *factors[1:])]
    found = _core.standard_form(scaled)
    sizes, units = found["weights"], found["factors"]
    return CPModel(*checked_parts(sizes.astype(core.dtype), units, name), [], "imported", None)


def from_pyttb(other: Any) -> Any:
    """A SparseTensor from pyttb's sptensor, or a model from its ktensor or ttensor.

    >>> import pyttb
    >>> from_pyttb(pyttb.sptendiag([1.0, 2.0], (2, 2, 2))).nnz
    2
    """
    if hasattr(other, "subs"):
        return from_sptensor(other)
    if hasattr(other, "factor_matrices") and (parts := foreign_parts(other)):
        return _imported(*parts)
    raise ValueError(f"expected pyttb's sptensor, ktensor or ttensor, not {type(other).__name__}")


def from_tensorly(other: Any) -> Any:
    """A model from TensorLy's CPTensor, TuckerTensor or Parafac2Tensor. Its fit is NaN.

    >>> from tensorly.random import random_cp
    >>> from_tensorly(random_cp((4, 5, 6), 2)).rank
    2
    """
    if hasattr(other, "projections"):
        return from_parafac2_tensor(other)
    if hasattr(other, "factors") and (parts := foreign_parts(other)):
        return _imported(*parts)
    raise ValueError(
        f"expected TensorLy's CPTensor, TuckerTensor or Parafac2Tensor, not {type(other).__name__}"
    )


def from_scipy(other: Any) -> SparseTensor:
    """A SparseTensor from a coo_array of any order, or any other SciPy sparse array or matrix.

    >>> from scipy.sparse import coo_array
    >>> from_scipy(coo_array(np.eye(3))).nnz
    3
    """
    if not hasattr(other, "tocoo"):
        raise ValueError(f"expected a SciPy sparse array, not {type(other).__name__}")
    return from_coo(other.tocoo())
