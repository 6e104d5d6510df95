"""The factors that a fit starts from, when the caller gives them."""

from typing import Any

import numpy as np

from .._common import arguments
from .._common.arguments import Array
from .._tensors.labels import Labelling
from .._tensors.tensor import Tensor
from .convert import foreign_parts
from .factor_model import FactorModel


def _matched_factors(
    model: FactorModel, labelling: Labelling | None, shape: tuple[int, ...], frozen: list[int]
) -> list[Array]:
    """Each label gets its row in the model, or the mean row if the model lacks it."""
    factors = list(model.factors)
    for place, (factor, size) in enumerate(zip(model.factors, shape, strict=False)):
        rows = np.where(np.arange(size) < len(factor), np.arange(size), -1)
        if labelling and model._labelling:
            from .._tables.known_labels import KnownLabels

            known, mode = model._labelling.modes[place], labelling.modes[place]
            if not known.has_labels(mode.labels):
                rows = KnownLabels(known).places(mode.labels)
            if known.bins != mode.bins or (rows.max() < 0 and mode.labels.dtype.kind != "M"):
                raise ValueError(f"the model in init has other labels for {mode.name!r}")
        elif size < len(factor):
            continue  # The engine says that the sizes differ.
        if place in frozen and rows.min() < 0:
            raise ValueError(
                f"the model in init has other labels for mode {place}, which is frozen"
            )
        if not np.array_equal(rows, np.arange(len(factor))):
            factors[place] = np.pad(factor, [(0, 1), (0, 0)], "mean")[rows]
    return factors


def _parts(init: Any, core_name: str, x: Tensor, frozen: list[int]) -> tuple[Any, list[Array]]:
    """The weights or the core, or None if init has only factors, and the factors."""
    kind, core, factors = foreign_parts(init) or (core_name, None, init)
    if kind != core_name:
        raise ValueError(
            f"init is a {'Tucker' if kind == 'core' else 'CP'} model, which is the other kind"
        )
    if isinstance(init, FactorModel):
        factors = _matched_factors(init, x._labelling, x.shape, frozen)
    if not (factors := arguments.items("init", factors)):
        raise ValueError("init has no factors")
    return core, [
        arguments.as_dtype(
            arguments.real_array(f"factor {mode} of init", factor, ndim=2), np.float64
        )
        for mode, factor in enumerate(factors)
    ]


def cp_start(init: object, x: Tensor, frozen: list[int]) -> list[Array]:
    """With any weights in the first free factor. It is empty if init is a name."""
    if isinstance(init, str):
        return []
    weights, factors = _parts(init, "weights", x, frozen)
    if weights is not None:
        free = next((mode for mode in range(len(factors)) if mode not in frozen), 0)
        factors[free] = factors[free] * weights
    return factors


def tucker_start(init: object, x: Tensor) -> tuple[list[float], list[Array]]:
    """The core's cells and the factors. Either may be empty."""
    if init is None or (isinstance(init, str) and init == "random"):
        return [], []
    core, factors = _parts(init, "core", x, [])
    return [] if core is None else core.ravel().tolist(), factors
