"""The options that `cp`, `tucker` and `choose_rank` share."""

import numpy as np

from . import _arguments as arguments
from . import _core


def fit_options(
    seed: int,
    max_iters: int,
    tol: float,
    loss: str = "gaussian",
    nonnegative: bool = False,
    missing: str = "zero",
    reg: float | None = None,
    l1: float = 0.0,
) -> _core.CpOptions:
    if not isinstance(nonnegative, bool | np.bool_):
        raise ValueError(f"nonnegative must be True or False, not {nonnegative!r}")
    options = _core.CpOptions()
    options.seed = arguments.integer("seed", seed, 0, 2**64 - 1)
    options.max_iters = arguments.integer("max_iters", max_iters, 1)
    options.tol = arguments.number("tol", tol)
    options.loss = arguments.choice("loss", loss, _core.Loss)
    options.nonnegative = bool(nonnegative)
    options.missing = arguments.choice("missing", missing, _core.Missing)
    options.reg = arguments.optional_number("reg", reg)
    options.l1 = arguments.number("l1", l1)
    return options
