"""Whether a CP model's components hold up: in halves of the samples, and under the bootstrap."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array
from .._common.progress import reporting
from .._tensors.labels import Mode, mode_place
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import DenseTensor, Tensor, as_dense
from .aligning import moved
from .constraints import engine_constraints
from .cp import cp
from .cp_model import CPModel
from .fit_options import fit_options
from .match import match
from .preparation import float_cells

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

SAME = 0.95


@dataclass(frozen=True, eq=False)
class SplitHalf:
    """What `split_half` found."""

    score: float
    """The factor match score of the two models, without the samples' mode."""
    congruence: Array
    """A row for each of the first model's components, and a column for each of the other modes."""
    models: tuple[CPModel, CPModel]
    order: Array
    """For each of the first model's components, its partner in the second."""

    @property
    def passes(self) -> bool:
        """Whether every congruence is 0.95 or more."""
        return bool(self.congruence.min() >= SAME)


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """What `bootstrap` found."""

    model: CPModel
    """Of all the samples."""
    lower: list[Array]
    """For each mode, in the shape and on the scale of its factor; NaN where no cell is known."""
    upper: list[Array]
    level: float
    scores: Array
    """Each refit's factor match score with the model. A low one has found other components."""

    def plot(self, components: Iterable[int] | None = None) -> "Figure":
        """As the model's `plot`, with the bands."""
        from .._report.figure import figure_of

        axes = self.model._axes()
        for axis, *band in zip(axes, self.lower, self.upper, strict=True):
            axis.band = band
        return figure_of(axes, components)

    def to_frame(self) -> "pd.DataFrame":
        """A row for each mode, label and component, which is numbered from 1."""
        import pandas as pd

        parts = []
        for axis, *band in zip(self.model._axes(), self.lower, self.upper, strict=True):
            rows, components = np.indices(axis.factor.shape).reshape(2, -1)
            keys = {"mode": axis.name, "label": axis.texts(rows), "component": components + 1}
            figures = zip(("loading", "lower", "upper"), (axis.factor, *band), strict=True)
            parts.append(pd.DataFrame(keys | {name: own.ravel() for name, own in figures}))
        return pd.concat(parts, ignore_index=True)


def _opened(x: TensorLike, mode: int | str, options: dict[str, Any]) -> tuple[Tensor, int]:
    if given := [
        n
        for n in ("comm", "checkpoint", "frozen", "weights")
        if options.get(n) is not None and np.size(options[n])
    ]:
        raise ValueError(f"refits do not take the option {given[0]}")
    data = opened(x, options.get("missing", "zero"), options.get("threads"))
    return data, mode_place(data._labelling, len(data.shape), mode)


def split_half(x: TensorLike, rank: int, mode: int | str, **options: Any) -> SplitHalf:
    """Fits CP to the odd and to the even samples along `mode`, and compares the two models.

    Real components turn up in both. The options are `cp`'s. Each half is centred and scaled alone.

    >>> a, b, c = np.random.default_rng(0).random((3, 12, 2))
    >>> split_half(np.einsum("ir,jr,kr->ijk", a, b, c), 2, mode=0).passes
    True
    """
    data, place = _opened(x, mode, options)
    if (size := data.shape[place]) < 2:
        raise ValueError("two halves need at least 2 samples")
    whole = data._labelling.modes[place] if data._labelling else Mode("", np.arange(size))
    halves = []
    for first in (0, 1):
        places = np.where(np.arange(size) % 2 == first, np.arange(size) // 2, -1)
        halves.append(
            moved(
                data,
                place,
                places,
                Mode(whole.column, whole.labels[first::2], whole.bins, whole.timezone),
            )
        )
    threads = arguments.thread_count(options.get("threads")) or _core.default_threads()
    own: dict[str, Any] = options | {"threads": max(threads // 2, 1), "progress": False}
    if own.get("missing") == "unknown" and own.get("reg") is None and not own.get("l1"):
        # A learnt penalty splits a component into twins, which then agree.
        own |= {"reg": 0.0, "goal": "components", "validation": 0}
    with ThreadPoolExecutor(min(threads, 2)) as pool:
        a, b = pool.map(lambda half: cp(half, rank, **own), halves)
    found = match(a, b, skip=[place])
    return SplitHalf(found.score, found.congruence, (a, b), found.order)


def bootstrap(
    x: TensorLike, rank: int, mode: int | str, *, n: int = 200, level: float = 0.9, **options: Any
) -> Bootstrap:
    """Fits CP, and puts bands on its loadings by refitting to `n` resamplings of the samples.

    mode: that of the samples. Their own bands come from projecting them on each refit, with the
        signs of their residuals drawn anew.
    level: the share of the refits that a band holds.

    The options are `cp`'s. A sparse x becomes dense.

    >>> rng = np.random.default_rng(0)
    >>> found = bootstrap(np.outer(rng.random(30), [3, 4]) + rng.normal(0, 0.1, (30, 2)), 1, 0)
    >>> bool(found.lower[1][0, 0] < 0.6 < found.upper[1][0, 0])
    True
    """
    data, place = _opened(x, mode, options)
    count, dense = (
        arguments.integer("n", n, 2, 10**6),
        as_dense(data, options.get("missing", "zero")),
    )
    model = cp(dense, rank, **options)
    used = model.settings
    own = fit_options(
        used["seed"],
        used["max_iters"],
        used["tol"],
        model.loss,
        model.missing,
        model.reg,
        model.l1,
        options.get("huber_delta"),
    )
    own.nonnegative, own.smoothness = model.nonnegative, model.smoothness
    own.constraints, own.l1 = engine_constraints(
        model._constraints, model._labelling, model.shape, model.l1
    )
    prepared = model._prepared(dense, None)
    assert isinstance(prepared, DenseTensor)
    with reporting(options.get("progress", True), count, "Bootstrap", "match {:.3f}") as report:
        lower, upper, scores = _core.bootstrap(
            float_cells(prepared),
            replace(model, _scales=())._engine_model(),
            place,
            count,
            arguments.number("level", level),
            _core.CpSettings(own, [], report),
            arguments.resources(options.get("threads"), "cpu"),
        )
    for own_place, rows in used.get("empty", {}).items():
        lower[int(own_place)][rows] = upper[int(own_place)][rows] = np.nan
    return Bootstrap(model, lower, upper, float(level), scores)
