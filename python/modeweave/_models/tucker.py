from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._common import arguments
from .._common.arguments import PathLike
from .._common.progress import Report, reporting
from .._tensors.card_tensor import CardTensor
from .._tensors.labels import for_model
from .._tensors.opening import TensorLike
from .._tensors.shards import Shard, failing_as_one
from .._tensors.tensor import DenseTensor, engine_data
from . import complex_models
from .families import family
from .fit_options import (
    fit_options,
    open_input,
    recorded,
    refuse_options,
    set_checkpoint,
    working_precision,
)
from .preparation import prepare, settings_of
from .starts import tucker_start
from .tucker_model import TuckerModel


@family(TuckerModel)
def tucker(
    x: TensorLike,
    ranks: int | Iterable[int | None],
    *,
    missing: str = "zero",
    nonnegative: bool = False,
    center: int | str | None = None,
    scale: int | str | None = None,
    init: Any = None,
    seed: int = 0,
    max_iters: int = 100,
    tol: float = 1e-5,
    validation: float = 0.1,
    dtype: DTypeLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    progress: bool | Report = True,
    threads: int | None = None,
    device: str = "cpu",
    comm: Any = None,
) -> TuckerModel:
    """Fits a Tucker model: a small core, times one matrix along each mode.

    ranks: one a mode, or one for all. None leaves a mode whole, with the identity as its factor.
    nonnegative: keeps the core and the factors at 0 or more.
    init: a list of factors, or a Tucker model: ours, TensorLy's or pyttb's.

    The rest is as in `cp`. A complex array gives a `ComplexTuckerModel`.

    >>> core, factors = tucker(np.ones((2, 2, 4)), ranks=1)
    >>> core.round(6)
    array([[[4.]]])
    """
    given = dict(locals())
    tensor, threads = open_input(x, checkpoint, comm, threads, missing)
    with failing_as_one(comm):
        options = fit_options(seed, max_iters, tol, missing=missing)
        precision = working_precision(dtype, tensor.dtype)
        listed = ranks if isinstance(ranks, Iterable) else [ranks] * len(tensor.shape)
        sizes = [
            _core.WHOLE_MODE if rank is None else arguments.integer("a rank", rank, 1)
            for rank in arguments.items("ranks", listed)
        ]
        if isinstance(tensor, DenseTensor) and tensor.is_complex:
            given["init"] = None if isinstance(init, str) and init == "random" else init
            refuse_options("complex Tucker", tucker, given, complex_models.OPTIONS)
            return cast(TuckerModel, complex_models.complex_tucker(tensor, sizes, given))
        tensor, preparation = prepare(tensor, center, scale, missing)
        if not isinstance(nonnegative, bool | np.bool_):
            raise ValueError(f"nonnegative must be True or False, not {nonnegative!r}")
        options.nonnegative = bool(nonnegative)
        is_plain = missing == "zero" and not nonnegative
        on_card = tensor if isinstance(tensor, CardTensor) and is_plain else None
        device = on_card.device_for(device) if on_card else device
        resources = arguments.resources(threads, device)
        options.validation = arguments.number("validation", validation)
        set_checkpoint(options, checkpoint, resume)
        first_core, first_factors = tucker_start(init, tensor)
    with reporting(progress, max_iters, "Tucker", "fit {:.6f}", comm) as report:
        settings = _core.CpSettings(options, first_factors, report)
        settings.core = first_core
        call = (sizes, precision == np.float32, settings, resources)
        if on_card:
            fields = _core.tucker_on_card(on_card.engine_cells(tensor.dtype), tensor.shape, *call)
        elif isinstance(tensor, Shard):
            fields = _core.tucker_of_shard(tensor.comm, tensor._tensor, *call)
        else:
            fields = _core.tucker(engine_data(tensor), *call)
    factors = [arguments.as_dtype(factor, precision) for factor in fields["factors"]]
    core = arguments.as_dtype(fields["core"].reshape([f.shape[1] for f in factors]), precision)
    if not np.isfinite(core).all():
        raise ValueError("the model's core overflows float32; scale the values down")
    fields |= {"core": core, "factors": factors}
    kind: dict[str, Any] = {"missing": missing, "nonnegative": options.nonnegative}
    fields = recorded(
        fields, options, precision, device, {"ranks": core.shape} | kind | settings_of(preparation)
    )
    return TuckerModel(
        **fields, **kind, _labelling=for_model(tensor._labelling), _preparation=preparation
    )
