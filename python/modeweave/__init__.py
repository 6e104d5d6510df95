"""Fast tensor decomposition for many-way data."""

from . import _engine, _moved, tubal  # noqa: F401
from ._models.choose_rank import RankChoice, choose_rank
from ._models.convert import from_pyttb, from_scipy, from_tensorly
from ._models.cp import cp
from ._models.cp_model import CPModel
from ._models.fill import FillInfo, fill
from ._models.match import Match, match
from ._models.model_files import load
from ._models.tucker import tucker
from ._models.tucker_model import TuckerModel
from ._tables.from_frame import from_frame
from ._tensors.files import read, write
from ._tensors.products import SemiSparseTensor, TTVPlan, mttkrp, ttm, ttv, ttv_plan
from ._tensors.tensor import SparseTensor

__version__ = "0.2.0"

__all__ = [
    "CPModel",
    "FillInfo",
    "Match",
    "RankChoice",
    "SemiSparseTensor",
    "SparseTensor",
    "TTVPlan",
    "TuckerModel",
    "choose_rank",
    "cp",
    "fill",
    "from_frame",
    "from_pyttb",
    "from_scipy",
    "from_tensorly",
    "load",
    "match",
    "mttkrp",
    "read",
    "ttm",
    "ttv",
    "ttv_plan",
    "tubal",
    "tucker",
    "write",
]
