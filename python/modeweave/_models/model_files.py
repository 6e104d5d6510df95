"""Reads the .npz files that models save. docs/formats.md describes them."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array, PathLike
from .._common.paths import naming
from .._tensors.labels import decode
from .constraints import checked_names
from .cp_model import CPModel
from .factor_model import FORMAT_VERSION
from .tucker_model import TuckerModel


def checked_parts(centre: Any, factors: list[Any], name: str) -> tuple[Array, list[Array]]:
    """The "weights" or the "core", and factors that match."""
    arguments.integer("the order", len(factors), 1, 8)
    centre = arguments.real_array(name, centre)
    factors = [arguments.real_array("a factor", factor, ndim=2) for factor in factors]
    ranks = tuple(factor.shape[1] for factor in factors)
    if ranks != (centre.shape if name == "core" else centre.shape * len(factors)):
        raise ValueError(f"its factors' shapes do not match its {name}")
    if not all(array.size and np.isfinite(array).all() for array in [centre, *factors]):
        raise ValueError("it has an array that is empty or not finite")
    dtype = arguments.precision(centre.dtype)
    return arguments.as_dtype(centre, dtype, True), [arguments.as_dtype(f, dtype) for f in factors]


def _fit_facts(stored: Any) -> dict[str, Any]:
    return {
        "nonnegative": bool(stored["nonnegative"].item()),
        "missing": arguments.choice("missing", stored["missing"].item(), _core.Missing).name,
        "_warnings": tuple(map(str, np.ravel(stored.get("warnings", [])))),
    }


def _cp_constraints(stored: Any, order: int) -> dict[str, Any]:
    texts = list(map(str, np.ravel(stored.get("constraints", []))))
    if len(texts) not in (0, order):
        raise ValueError("its constraints do not match its modes")
    return {"_constraints": tuple(checked_names(filter(None, text.split(","))) for text in texts)}


def _cp_facts(stored: Any) -> dict[str, Any]:
    noise = arguments.number("noise", stored["noise"].item())
    if not 0 <= noise < np.inf:
        raise ValueError(f"its noise is {noise}")
    return {
        "loss": arguments.choice("loss", stored["loss"].item(), _core.Loss).name,
        "_fit": arguments.number("fit", stored["fit"].item()),
        "_noise": noise,
    }


def _cp_penalties(stored: Any, columns: int) -> dict[str, Any]:
    """Each is an array, which is empty if the model has none."""
    sizes = {"reg": 1, "l1": 1, "huber_delta": 1, "column_norms": columns}
    sizes |= {"smoothness": 1} if "smoothness" in stored else {}
    arrays = {name: arguments.real_array(name, stored[name], ndim=1) for name in sizes}
    for name, array in arrays.items():
        if array.size not in (0, sizes[name]) or not ((array >= 0) & (array < np.inf)).all():
            raise ValueError(f"its {name} is impossible")
    norms = tuple(arrays.pop("column_norms").tolist())
    return {name: float(array[0]) for name, array in arrays.items() if array.size} | {
        "_column_norms": norms
    }


def _cp_past(stored: Any, shape: list[int]) -> dict[str, Any]:
    marginals = arguments.real_array("marginals", stored["marginals"], ndim=1).astype(float)
    if marginals.size not in (0, sum(shape)) or not np.isfinite(marginals).all():
        raise ValueError("its marginals are impossible")
    by_mode = np.split(marginals, np.cumsum(shape)[:-1]) if marginals.size else []
    return {"_marginals": tuple(by_mode), "_sources": tuple(map(str, stored["sources"].ravel()))}


def _from_arrays(stored: Any) -> CPModel | TuckerModel:
    version, kind = stored["format_version"].item(), str(stored["kind"])
    if version not in range(1, FORMAT_VERSION + 1) or kind not in ("cp", "tucker"):
        raise ValueError(
            f"it holds a {kind!r} model of format version {version}, and this modeweave reads "
            f"'cp' and 'tucker' models up to version {FORMAT_VERSION}; try a newer modeweave"
        )
    order = arguments.integer("order", stored["order"].item(), 1, 8)
    name = "weights" if kind == "cp" else "core"
    centre, factors = checked_parts(
        stored[name], [stored[f"factor_{mode}"] for mode in range(order)], name
    )
    history = arguments.real_array("history", stored["history"], ndim=1)
    if not np.isfinite(history).all():
        raise ValueError("its history is not finite")
    labelling = decode(stored["labels"].tobytes(), [len(factor) for factor in factors])
    shared = (centre, factors, history.tolist(), str(stored["stop_reason"]), labelling)
    if kind == "tucker":
        return TuckerModel(*shared, **(_fit_facts(stored) if "missing" in stored else {}))
    facts = _fit_facts(stored) | _cp_facts(stored) if version > 1 else {}
    if version > 2:
        facts |= _cp_penalties(stored, order * len(centre)) | _cp_constraints(stored, order)
        facts |= _cp_past(stored, [len(factor) for factor in factors])
    return CPModel(*shared, **facts)


def load(path: PathLike) -> Any:
    """Reads the CPModel or TuckerModel that `save` wrote.

    >>> import modeweave as mw
    >>> mw.cp(np.ones((2, 3)), rank=1).save("model.npz")
    >>> load("model.npz").shape
    (2, 3)
    """
    path = Path(path)
    with naming(path), path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise ValueError("this is not a modeweave model, or it is truncated")
        file.seek(0)
        try:
            return _from_arrays(np.load(file, allow_pickle=False))
        except KeyError as error:
            raise ValueError(f"this is not a modeweave model: {error.args[0]}") from None
        except (AttributeError, NotImplementedError, OSError, RuntimeError) as error:
            raise ValueError(f"the file is corrupt: {error}") from None
