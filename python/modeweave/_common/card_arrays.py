"""CuPy's and PyTorch's arrays on a GPU, which pass in and out through DLPack with no copy."""

import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .notes import notify

DLPACK_CUDA, DLPACK_CUDA_MANAGED = 2, 13


def library_of(a: Any) -> Any:
    """The module that makes arrays like this one. It is NumPy for all that is on the host."""
    if isinstance(a, np.ndarray):
        return np
    if hasattr(a, "is_cuda"):  # PyTorch, whose DLPack methods take as long as a small product.
        return sys.modules["torch"] if a.is_cuda else np
    kind = a.__dlpack_device__()[0] if hasattr(a, "__dlpack_device__") else None
    if kind not in (DLPACK_CUDA, DLPACK_CUDA_MANAGED):
        return np
    cupy = sys.modules.get("cupy")
    return cupy if cupy and isinstance(a, cupy.ndarray) else a.__array_namespace__()


def first_on_card(arrays: Iterable[Any]) -> Any:
    return next((a for a in arrays if library_of(a) is not np), None)


def device_of(a: Any) -> str:
    return f"cuda:{a.device.index if hasattr(a, 'is_cuda') else a.__dlpack_device__()[1]}"


def plain(a: Any) -> Any:
    """Without what PyTorch keeps beside the numbers, which DLPack cannot carry."""
    if not hasattr(a, "is_cuda") or not (a.requires_grad or a.is_conj() or a.is_neg()):
        return a
    if a.requires_grad and sys.modules["torch"].is_grad_enabled():
        notify("the array requires a gradient, but none will flow back; see modeweave.torch")
    return a.detach().resolve_conj().resolve_neg()


def dtype_name(dtype: object) -> str:
    return str(getattr(dtype, "name", dtype)).rpartition(".")[2]


def packed(a: Any, library: Any) -> Any:
    """Its numbers side by side, as a vector. CuPy's ravel may keep a stride."""
    return (a.contiguous() if hasattr(a, "contiguous") else library.ascontiguousarray(a)).ravel()


def on_host(a: Any) -> Any:
    return a if isinstance(a, np.ndarray) else a.get() if hasattr(a, "get") else a.numpy(force=True)


def exported(a: Any, library: Any) -> Any:
    return library.utils.dlpack.to_dlpack(a) if library.__name__ == "torch" else a


def imported(result: Any, library: Any) -> Any:
    return library.from_dlpack(result.__dlpack__() if library.__name__ == "torch" else result)


def pip_library_folders() -> list[str]:
    """Where NVIDIA's packages put cuBLAS and its kin."""
    spec = find_spec("nvidia")
    roots = (spec and spec.submodule_search_locations) or []
    return [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]


_core.set_cuda_library_folders(pip_library_folders())
