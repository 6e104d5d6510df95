from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._common import arguments
from .._common.arguments import PathLike
from .._common.progress import Report, reporting
from .._tensors.foreign import are_ragged
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import engine_data
from .constraints import Constraints, ModeList
from .fit_options import (
    fit_options,
    fit_settings,
    refuse_options,
    set_constraints,
    set_goal,
    set_search,
    working_precision,
)
from .parafac2 import bounds_of
from .slices import as_slices

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["rank", "fit", "held_out_error", "agreement", "core_consistency"]


@dataclass(frozen=True, eq=False)
class RankChoice:
    """What `choose_rank` found."""

    best: int
    """The rank to use: one of the two below, by the goal."""
    table: "pd.DataFrame"
    """One row a rank, with its fit, held_out_error, agreement and core_consistency."""
    reason: str = ""
    """Why it chose that rank."""
    for_components: int = 0
    """The highest rank whose components recur, or 0 if none does."""
    for_prediction: int = 0
    """The lowest rank whose held-out error is close to the best."""

    def __repr__(self) -> str:
        table = self.table.to_string(index=False)
        return f"{table}\nRecommended rank: {self.best}\n{self.reason}".rstrip()

    def report(self, path: PathLike) -> None:
        """Writes one self-contained HTML page, with a chart of each column of the table."""
        from .._report.rank_page import write_rank_report

        write_rank_report(self.table, self.best, self.reason, Path(path))


def choose_rank(
    x: TensorLike,
    ranks: Iterable[int] = range(2, 21),
    *,
    family: str | None = None,
    goal: str | None = None,
    seeds: int = 3,
    loss: str = "gaussian",
    nonnegative: ModeList = False,
    constraints: Constraints | None = None,
    smoothness: float | None = None,
    missing: str = "zero",
    seed: int = 0,
    max_iters: int | None = None,
    tol: float = 1e-6,
    reg: float | None = None,
    l1: float = 0.0,
    huber_delta: float | None = None,
    init: str = "random",
    starts: int | None = None,
    validation: float = 0.1,
    mode_order: Iterable[int | str] | None = None,
    dtype: DTypeLike | None = None,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
) -> RankChoice:
    """Fits each CP rank from `seeds` starts to part of x, and tests the best start on the rest.

    family: "cp", or "parafac2", which is the default for slices that make no array.
    max_iters: by default 200, or 2000 for PARAFAC2.
    goal: "components" also fits halves of the samples, to see which components recur. It is the
        default for an array or a mostly stored tensor, and "prediction" is for any other.

    Agreement is the factor match score between starts, and is near 1 if they find the same
    components. Core consistency is near 100 until there are too many. The options are `cp`'s,
    but for those that belong to one fit: a given start, frozen modes and a checkpoint.

    >>> a, b, c = np.random.default_rng(0).standard_normal((3, 20, 2))
    >>> choose_rank(np.einsum("ir,jr,kr->ijk", a, b, c), ranks=[1, 2, 3]).best
    2
    """
    given = dict(locals())
    import pandas as pd

    if family not in (None, "cp", "parafac2"):
        raise ValueError(f"family is {family!r}, but must be 'cp' or 'parafac2'")
    is_parafac2 = family == "parafac2" or (family is None and are_ragged(x))
    max_iters = (2000 if is_parafac2 else 200) if max_iters is None else max_iters
    resources = arguments.resources(threads, device)
    options = fit_options(seed, max_iters, tol, loss, missing, reg, l1, huber_delta)
    if not isinstance(init, str):
        raise ValueError("init must be 'random' or 'svd', since a given start has one rank")
    in_float32 = dtype is not None and working_precision(dtype, np.dtype(float)) == np.float32
    if not isinstance(ranks, Iterable):
        raise ValueError(f"ranks must be a sequence, not {ranks!r}")
    tried = sorted({arguments.integer("a rank", rank, 1, arguments.MAX_RANK) for rank in ranks})
    seeds = arguments.integer("seeds", seeds, 1, 1000)
    with reporting(progress, len(tried), "Ranks", "held-out error {:.4f}") as report:
        if is_parafac2:
            known = (
                "family seeds nonnegative missing starts seed max_iters tol progress threads device"
            )
            refuse_options("PARAFAC2", choose_rank, given, known)
            slices = as_slices(x, missing if missing == "unknown" else None, threads)
            own = bounds_of(nonnegative, slices), fit_settings(seed, max_iters, tol, starts, report)
            found = _core.choose_parafac2_rank(slices.parts, tried, seeds, *own, resources)
        else:
            data = opened(x, missing, threads)
            set_constraints(options, data, nonnegative, constraints, smoothness)
            set_search(options, data, init, starts, validation, mode_order)
            set_goal(options, data, goal)
            settings = _core.CpSettings(options, [], report)
            found = _core.choose_rank(
                engine_data(data), tried, seeds, in_float32, settings, resources
            )
    best, reason, rows, *both = found
    return RankChoice(best, pd.DataFrame(rows, columns=COLUMNS), reason, *both)
