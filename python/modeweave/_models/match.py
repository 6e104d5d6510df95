from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._tensors.labels import listed_places
from .convert import foreign_parts


@dataclass(frozen=True, eq=False)
class Match:
    """What `match` found."""

    score: float
    """The mean, over the pairs, of the product of each mode's absolute cosine. 1 means the same."""
    order: Array
    """For each of a's components, its partner in b, or -1 if b has too few."""
    congruence: Array
    """Those cosines, with a row for each of a's components and a column for each mode compared."""


def _factors(name: str, model: object) -> list[Array]:
    parts = foreign_parts(model)
    if parts is None or parts[0] != "weights":
        raise ValueError(f"{name} must be a CP model, not {type(model).__name__}")
    return [arguments.as_dtype(factor, np.float64) for factor in parts[2]]


def match(a: Any, b: Any, *, skip: Iterable[int | str] = ()) -> Match:
    """Pairs the components of two CP models, whatever their order, scale and signs.

    Each is ours, TensorLy's, pyttb's, or a pair `weights, factors`. The modes in `skip` are left
    out, as the samples are when two halves of the data are compared.

    >>> factors = [np.eye(3)[:, :2], np.eye(2)]
    >>> found = match((None, factors), (None, [-factor[:, ::-1] for factor in factors]))
    >>> found.score, found.order.tolist()
    (1.0, [1, 0])
    """
    ours, theirs = _factors("a", a), _factors("b", b)
    if len(ours) != len(theirs):
        raise ValueError(f"a has {len(ours)} modes, but b has {len(theirs)}")
    first, second = (getattr(model, "_labelling", None) for model in (a, b))
    skipped = listed_places(first or second, len(ours), "skip", skip)
    kept = [mode for mode in range(len(ours)) if mode not in skipped]
    if not kept or max(skipped, default=0) >= len(ours):
        raise ValueError(f"skip must name some of the {len(ours)} modes, and not all")
    for mode in kept:
        if len(ours[mode]) != len(theirs[mode]):
            sizes = f"{len(ours[mode])} in a, but {len(theirs[mode])} in b"
            raise ValueError(f"mode {mode} has dimension {sizes}; to leave it out, give skip")
        if first and second and not first.modes[mode].has_labels(second.modes[mode].labels):
            name = first.modes[mode].name
            raise ValueError(f"a and b have other labels for {name!r}; to leave it out, give skip")
    return Match(*_core.match([ours[mode] for mode in kept], [theirs[mode] for mode in kept]))
