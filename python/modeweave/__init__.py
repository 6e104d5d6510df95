"""Fast tensor decomposition for many-way data."""

from . import _engine, _moved, tubal  # noqa: F401
from ._models.choose_rank import RankChoice, choose_rank
from ._models.complete import CompletionModel, complete
from ._models.complex_models import ComplexCPModel, ComplexTuckerModel
from ._models.convert import from_pyttb, from_scipy, from_tensorly
from ._models.coupled import CoupledModel, coupled
from ._models.cp import cp
from ._models.cp_model import CPModel
from ._models.fill import FillInfo, fill
from ._models.match import Match, match
from ._models.model_files import load
from ._models.npls import NPLSModel, npls
from ._models.parafac2 import Parafac2Model, parafac2
from ._models.ranker import Evaluation, RankerModel, ranker
from ._models.resampling import Bootstrap, SplitHalf, bootstrap, split_half
from ._models.scatter import mask_scatter
from ._models.tensor_train import TensorTrain, tensor_train
from ._models.tucker import tucker
from ._models.tucker_model import TuckerModel
from ._tables.from_frame import from_frame
from ._tensors.files import read, write
from ._tensors.products import SemiSparseTensor, TTVPlan, mttkrp, ttm, ttv, ttv_plan
from ._tensors.tensor import SparseTensor

__version__ = "0.2.0"

__all__ = [
    "Bootstrap",
    "CPModel",
    "CompletionModel",
    "ComplexCPModel",
    "ComplexTuckerModel",
    "CoupledModel",
    "Evaluation",
    "FillInfo",
    "Match",
    "NPLSModel",
    "Parafac2Model",
    "RankChoice",
    "RankerModel",
    "SemiSparseTensor",
    "SparseTensor",
    "SplitHalf",
    "TTVPlan",
    "TensorTrain",
    "TuckerModel",
    "bootstrap",
    "choose_rank",
    "complete",
    "coupled",
    "cp",
    "fill",
    "from_frame",
    "from_pyttb",
    "from_scipy",
    "from_tensorly",
    "load",
    "mask_scatter",
    "match",
    "mttkrp",
    "npls",
    "parafac2",
    "ranker",
    "read",
    "split_half",
    "tensor_train",
    "ttm",
    "ttv",
    "ttv_plan",
    "tubal",
    "tucker",
    "write",
]
