"""Fast tensor decomposition for many-way data."""

from . import tubal
from ._cp import cp
from ._files import read, write
from ._from_frame import from_frame
from ._model import CPModel, load
from ._products import SemiSparseTensor, mttkrp, ttm, ttv
from ._tensor import SparseTensor

__version__ = "0.1.0"

__all__ = [
    "CPModel",
    "SemiSparseTensor",
    "SparseTensor",
    "cp",
    "from_frame",
    "load",
    "mttkrp",
    "read",
    "ttm",
    "ttv",
    "tubal",
    "write",
]
