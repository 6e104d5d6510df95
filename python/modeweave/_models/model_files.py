"""Reads the .npz files that models save. docs/formats.md describes them."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._common import arguments
from .._common.arguments import Array, PathLike
from .._common.paths import naming
from .._tensors.labels import decode
from .factor_model import FORMAT_VERSION, FactorModel
from .families import FAMILIES
from .preparation import stored_preparation


def _from_arrays(stored: Mapping[str, Array]) -> FactorModel:
    version, kind = stored["format_version"].item(), str(stored["kind"])
    if version not in range(1, FORMAT_VERSION + 1) or kind not in FAMILIES:
        raise ValueError(
            f"it holds a {kind!r} model of format version {version}, and this modeweave reads "
            f"{', '.join(map(repr, FAMILIES))} models up to version {FORMAT_VERSION}; "
            "try a newer modeweave"
        )
    order, model = arguments.integer("order", stored["order"].item(), 1, 32), FAMILIES[kind].model
    factors = [model._stored_factor(stored, f"factor_{m}") for m in range(order)]
    fields: dict[str, Any] = {"factors": factors} | model._stored_fields(stored, factors)
    history = arguments.real_array("history", stored["history"], ndim=1)
    if not np.isfinite(history).all():
        raise ValueError("its history is not finite")
    fields |= {
        "history": history.tolist(),
        "stop_reason": str(stored["stop_reason"]),
        "_labelling": decode(stored["labels"].tobytes(), [len(factor) for factor in factors]),
        "_warnings": tuple(map(str, np.ravel(stored.get("warnings", [])))),
        "_settings": str(stored["settings"]) if version > 3 else "{}",
    }
    if not isinstance(json.loads(fields["_settings"]), dict):
        raise ValueError("its settings are impossible")
    if version > 3:
        errors = arguments.real_array("validation", stored["validation"], ndim=1)
        if errors.size not in (0, 2):
            raise ValueError("its validation is impossible")
        fields["_validation"] = tuple(errors.tolist())
    if "missing" in stored or version > 3:
        fields["nonnegative"] = bool(stored["nonnegative"].item())
        fields["missing"] = arguments.choice(
            "missing", stored["missing"].item(), _core.Missing
        ).name
    if "prepared_modes" in stored and kind in ("cp", "tucker"):
        fields["_preparation"] = stored_preparation(stored, tuple(map(len, factors)))
    return model(**fields)


def load(path: PathLike) -> Any:
    """Reads the model, of any family, that `save` wrote.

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
