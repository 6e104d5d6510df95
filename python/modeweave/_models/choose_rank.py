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
from .._tensors.opening import TensorLike, opened
from .._tensors.tensor import engine_data
from .constraints import Constraints, ModeList
from .fit_options import fit_options, set_constraints, set_goal, set_search, working_precision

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
    goal: str | None = None,
    seeds: int = 3,
    loss: str = "gaussian",
    nonnegative: ModeList = False,
    constraints: Constraints | None = None,
    smoothness: float | None = None,
    missing: str = "zero",
    seed: int = 0,
    max_iters: int = 200,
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

    goal: "components" also fits halves of the samples, to see which components recur. It is the
        default for an array or a mostly stored tensor, and "prediction" is for any other.

    Agreement is the factor match score between starts, and is near 1 if they find the same
    components. Core consistency is near 100 until there are too many. The options are `cp`'s,
    but for those that belong to one fit: a given start, frozen modes and a checkpoint.

    >>> a, b, c = np.random.default_rng(0).standard_normal((3, 20, 2))
    >>> choose_rank(np.einsum("ir,jr,kr->ijk", a, b, c), ranks=[1, 2, 3]).best
    2
    """
    import pandas as pd

    resources = arguments.resources(threads, device)
    options = fit_options(seed, max_iters, tol, loss, missing, reg, l1, huber_delta)
    if not isinstance(init, str):
        raise ValueError("init must be 'random' or 'svd', since a given start has one rank")
    in_float32 = dtype is not None and working_precision(dtype, np.dtype(float)) == np.float32
    if not isinstance(ranks, Iterable):
        raise ValueError(f"ranks must be a sequence, not {ranks!r}")
    tried = sorted({arguments.integer("a rank", rank, 1, arguments.MAX_RANK) for rank in ranks})
    seeds = arguments.integer("seeds", seeds, 1, 1000)
    data = opened(x, missing, threads)
    set_constraints(options, data, nonnegative, constraints, smoothness)
    set_search(options, data, init, starts, validation, mode_order)
    set_goal(options, data, goal)
    tensor = engine_data(data)
    with reporting(progress, len(tried), "Ranks", "held-out error {:.4f}") as report:
        settings = _core.CpSettings(options, [], report)
        best, reason, rows, *both = _core.choose_rank(
            tensor, tried, seeds, in_float32, settings, resources
        )
    return RankChoice(best, pd.DataFrame(rows, columns=COLUMNS), reason, *both)
