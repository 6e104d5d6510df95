"""What a tensor's indices stand for, and how that is stored in tensor and model files."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arguments import Array

VERSION = 1


@dataclass(frozen=True, eq=False)
class Mode:
    """A table's column as a mode. `bins` is what followed the colon in "time:1h"."""

    column: str
    labels: Array
    bins: str | None = None
    timezone: str | None = None

    @property
    def name(self) -> str:
        return self.column if self.bins is None else f"{self.column}:{self.bins}"


@dataclass(frozen=True)
class Labelling:
    modes: tuple[Mode, ...]
    value_column: str | None

    def without(self, mode: int) -> "Labelling":
        return Labelling(self.modes[:mode] + self.modes[mode + 1 :], self.value_column)


def labels_of(labelling: Labelling | None) -> list[Array] | None:
    return None if labelling is None else [mode.labels for mode in labelling.modes]


def mode_names(labelling: Labelling | None, order: int) -> list[str]:
    if labelling is None:
        return [f"mode {mode}" for mode in range(order)]
    return [mode.name for mode in labelling.modes]


def fingerprint(labelling: Labelling | None) -> int:
    return zlib.crc32(encode(labelling).encode())


def _encode_mode(mode: Mode) -> dict[str, Any]:
    is_time = mode.labels.dtype.kind in "mM"
    return {
        "column": mode.column,
        "bins": mode.bins,
        "timezone": mode.timezone,
        "dtype": mode.labels.dtype.name,
        "labels": (mode.labels.astype(np.int64) if is_time else mode.labels).tolist(),
    }


def encode(labelling: Labelling | None) -> str:
    if labelling is None:
        return ""
    modes = [_encode_mode(mode) for mode in labelling.modes]
    return json.dumps({"version": VERSION, "value": labelling.value_column, "modes": modes})


def decode(text: bytes, shape: Sequence[int]) -> Labelling | None:
    if not text:
        return None
    try:
        stored = json.loads(text)
        if stored["version"] != VERSION:
            raise ValueError(f"they have version {stored['version']}; try a newer modeweave")
        modes = tuple(
            Mode(m["column"], np.array(m["labels"], m["dtype"]), m["bins"], m["timezone"])
            for m in stored["modes"]
        )
        if [mode.labels.shape for mode in modes] != [(size,) for size in shape]:
            raise ValueError("they do not match the shape")
        return Labelling(modes, stored["value"])
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"its labels cannot be read: {error}") from None
