from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._common import arguments
from .._common.arguments import PathLike
from .._common.progress import Report, reporting
from .._tensors.files import TensorLike
from .._tensors.shares import Share, failing_as_one
from .._tensors.tensor import as_sparse
from .fit_options import fit_options, open_input, set_checkpoint, working_precision
from .tucker_model import TuckerModel


def tucker(
    x: TensorLike,
    ranks: int | Iterable[int],
    *,
    seed: int = 0,
    max_iters: int = 100,
    tol: float = 1e-5,
    dtype: DTypeLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
) -> TuckerModel:
    """Fits a Tucker model by higher-order orthogonal iteration. Cells not stored count as zeros.

    `ranks` has one rank a mode, or is one rank for all. The rest is as in `cp`.

    >>> core, factors = tucker(np.ones((2, 2, 4)), ranks=1)
    >>> core.round(6)
    array([[[4.]]])
    """
    x, threads = open_input(x, checkpoint, comm, threads)
    with failing_as_one(comm):
        resources = arguments.resources(threads, device)
        tensor = as_sparse(x, "zero", threads)
        precision = working_precision(dtype, tensor.dtype)
        listed = ranks if isinstance(ranks, Iterable) else [ranks] * len(tensor.shape)
        sizes = [arguments.integer("a rank", rank, 1) for rank in arguments.items("ranks", listed)]
        options = fit_options(seed, max_iters, tol)
        set_checkpoint(options, checkpoint, resume)
    with reporting(progress, max_iters, "Tucker", "fit {:.6f}", comm) as report:
        call = (
            tensor._tensor,
            sizes,
            precision == np.float32,
            _core.CpSettings(options, [], report),
            resources,
        )
        cells, factors, history, ending = (
            _core.tucker_of_share(tensor.comm, *call)
            if isinstance(tensor, Share)
            else _core.tucker(*call)
        )
    core = arguments.as_dtype(cells.reshape(sizes), precision)
    if not np.isfinite(core).all():
        raise ValueError("the model's core overflows float32; scale the values down")
    factors = [arguments.as_dtype(factor, precision) for factor in factors]
    return TuckerModel(core, factors, history, ending, tensor._labelling)
