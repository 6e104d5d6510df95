"""Other libraries' tensors and models. None of them is imported here."""

from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._tensors.tensor import SparseTensor
from .cp_model import CPModel
from .model_files import checked_parts
from .tucker_model import TuckerModel


def _cp_model(weights: Any, factors: Any) -> CPModel:
    weights, (first, *others) = checked_parts(weights, list(factors), "weights")
    wide = [arguments.as_dtype(factor, np.float64) for factor in (first * weights, *others)]
    sizes, units = _core.standard_form(wide)[:2]
    return CPModel(
        *checked_parts(sizes.astype(weights.dtype), units, "weights"), [], "imported", None
    )


def _tucker_model(core: Any, factors: Any) -> TuckerModel:
    parts = checked_parts(np.array(core), [np.array(factor) for factor in factors], "core")
    return TuckerModel(*parts, [], "imported", None)


def from_pyttb(other: Any) -> Any:
    """A SparseTensor from pyttb's sptensor, or a model from its ktensor or ttensor.

    >>> import pyttb
    >>> from_pyttb(pyttb.sptendiag([1.0, 2.0], (2, 2, 2))).nnz
    2
    """
    if hasattr(other, "subs"):
        coords = np.reshape(other.subs, (-1, len(other.shape)))
        return SparseTensor(coords, np.ravel(other.vals), other.shape)
    if hasattr(other, "weights") and hasattr(other, "factor_matrices"):
        return _cp_model(other.weights, other.factor_matrices)
    if hasattr(other, "factor_matrices"):
        return _tucker_model(other.core.double(), other.factor_matrices)
    raise ValueError(f"expected pyttb's sptensor, ktensor or ttensor, not {type(other).__name__}")


def from_tensorly(other: Any) -> Any:
    """A model from TensorLy's CPTensor or TuckerTensor. A converted model's fit is NaN.

    >>> from tensorly.random import random_cp
    >>> from_tensorly(random_cp((4, 5, 6), 2)).rank
    2
    """
    if hasattr(other, "factors") and hasattr(other, "weights"):
        return _cp_model(other.weights, other.factors)
    if hasattr(other, "factors") and hasattr(other, "core"):
        return _tucker_model(other.core, other.factors)
    raise ValueError(f"expected TensorLy's CPTensor or TuckerTensor, not {type(other).__name__}")


def from_scipy(other: Any) -> SparseTensor:
    """A SparseTensor from a coo_array of any order, or any other SciPy sparse array or matrix.

    >>> from scipy.sparse import coo_array
    >>> from_scipy(coo_array(np.eye(3))).nnz
    3
    """
    if not hasattr(other, "tocoo"):
        raise ValueError(f"expected a SciPy sparse array, not {type(other).__name__}")
    coo = other.tocoo()
    columns = coo.coords if hasattr(coo, "coords") else (coo.row, coo.col)
    return SparseTensor(np.column_stack(columns), coo.data, coo.shape)
