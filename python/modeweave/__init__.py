"""Fast tensor decomposition for many-way data."""

from . import _engine, tubal  # noqa: F401
from ._choose_rank import RankChoice, choose_rank
from ._convert import from_pyttb, from_scipy, from_tensorly
from ._cp import cp
from ._files import read, write
from ._from_frame import from_frame
from ._model import CPModel
from ._model_files import load
from ._products import SemiSparseTensor, mttkrp, ttm, ttv
from ._tensor import SparseTensor
from ._tucker import TuckerModel, tucker

__version__ = "0.1.0"

__all__ = [
    "CPModel",
    "RankChoice",
    "SemiSparseTensor",
    "SparseTensor",
    "TuckerModel",
    "choose_rank",
    "cp",
    "from_frame",
    "from_pyttb",
    "from_scipy",
    "from_tensorly",
    "load",
    "mttkrp",
    "read",
    "ttm",
    "ttv",
    "tubal",
    "tucker",
    "write",
]
