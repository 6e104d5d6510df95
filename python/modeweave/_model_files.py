"""Models as .npz files. docs/formats.md describes them."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _core, _labels
from ._arguments import Array, PathLike
from ._factors import FactorModel
from ._model import CPModel
from ._paths import naming, replacing
from ._tucker import TuckerModel

FORMAT_VERSION = 2


def save(model: FactorModel, path: Path) -> None:
    arrays: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "order": len(model.factors),
        **{f"factor_{mode}": factor for mode, factor in enumerate(model.factors)},
        "history": model.history,
        "stop_reason": model.stop_reason,
        "labels": np.frombuffer(_labels.encode(model._labelling).encode(), np.uint8),
    }
    if isinstance(model, TuckerModel):
        arrays |= {"kind": "tucker", "core": model.core}
    elif isinstance(model, CPModel):
        arrays |= {
            "kind": "cp",
            "weights": model.weights,
            "loss": model.loss,
            "nonnegative": model.nonnegative,
            "missing": model.missing,
            "fit": model.fit,
            "noise": model._noise,
        }
    with replacing(path) as file:
        np.savez(file, **arrays)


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


def _cp_facts(stored: Any) -> dict[str, Any]:
    noise = arguments.number("noise", stored["noise"].item())
    if not 0 <= noise < np.inf:
        raise ValueError(f"its noise is {noise}")
    return {
        "loss": arguments.choice("loss", stored["loss"].item(), _core.Loss).name,
        "nonnegative": bool(stored["nonnegative"].item()),
        "missing": arguments.choice("missing", stored["missing"].item(), _core.Missing).name,
        "_fit": arguments.number("fit", stored["fit"].item()),
        "_noise": noise,
    }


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
    labelling = _labels.decode(stored["labels"].tobytes(), [len(factor) for factor in factors])
    shared = (centre, factors, history.tolist(), str(stored["stop_reason"]), labelling)
    if kind == "tucker":
        return TuckerModel(*shared)
    return CPModel(*shared, **(_cp_facts(stored) if version > 1 else {}))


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
