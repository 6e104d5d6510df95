"""A model's arrays: checked when they come from outside, and as tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._common import arguments
from .._common.arguments import Array

if TYPE_CHECKING:
    import pandas as pd


def checked_parts(core: Any, factors: list[Any], name: str) -> tuple[Array, list[Array]]:
    """The "weights" or the "core", and factors that match."""
    arguments.integer("the order", len(factors), 1, 8)
    core = arguments.real_array(name, core)
    factors = [arguments.real_array("a factor", factor, ndim=2) for factor in factors]
    ranks = tuple(factor.shape[1] for factor in factors)
    if ranks != (core.shape if name == "core" else core.shape * len(factors)):
        raise ValueError(f"its factors' shapes do not match its {name}")
    if not all(array.size and np.isfinite(array).all() for array in [core, *factors]):
        raise ValueError("it has an array that is empty or not finite")
    dtype = arguments.precision(core.dtype)
    return arguments.as_dtype(core, dtype, True), [arguments.as_dtype(f, dtype) for f in factors]


def stored_array(stored: Mapping[str, Array], name: str, *shape: int, kind: type = float) -> Array:
    """It must be finite, and have this shape. A size of -1 may be any."""
    array = stored[name]
    fits = array.ndim == len(shape) and all(
        b in (a, -1) for a, b in zip(array.shape, shape, strict=True)
    )
    if not (fits and np.can_cast(array.dtype, kind, "same_kind") and np.isfinite(array).all()):
        raise ValueError(f"its array {name!r} is impossible")
    return arguments.as_dtype(array, kind, contiguous=True)


def weights_table(weights: Array) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame({"component": np.arange(len(weights)) + 1, "weight": weights})


def core_table(core: Array, modes: list[str]) -> "pd.DataFrame":
    import pandas as pd

    places = np.indices(core.shape).reshape(core.ndim, -1) + 1
    return pd.DataFrame(dict(zip(modes, places, strict=True)) | {"value": core.ravel()})
