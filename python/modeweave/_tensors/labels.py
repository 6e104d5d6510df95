"""What a tensor's indices stand for, and how that is stored in tensor and model files."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from .._common.arguments import Array
from .._common.zones import portable_name

VERSION = 2


@dataclass(frozen=True)
class Dialect:
    """How a table is written. What is None is not known."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    columns: Sequence[str] | None = None
    """Their names, for a file with no header."""


@dataclass(frozen=True, eq=False)
class Mode:
    """A table's column as a mode. `bins` is what followed the colon in "time:1h"."""

    column: str
    labels: Array
    bins: str | None = None
    timezone: str | None = None
    time_format: str | None = None

    @property
    def name(self) -> str:
        return self.column if self.bins is None else f"{self.column}:{self.bins}"


@dataclass(frozen=True)
class Labelling:
    modes: tuple[Mode, ...]
    value_column: str | None
    dialect: Dialect = Dialect()

    def without(self, mode: int) -> "Labelling":
        return replace(self, modes=self.modes[:mode] + self.modes[mode + 1 :])


def labels_of(labelling: Labelling | None) -> list[Array] | None:
    return None if labelling is None else [mode.labels for mode in labelling.modes]


def mode_names(labelling: Labelling | None, order: int) -> list[str]:
    if labelling is None:
        return [f"mode {mode}" for mode in range(order)]
    return [mode.name for mode in labelling.modes]


def fingerprint(labelling: Labelling | None) -> int:
    """Of the labels, however their table was written."""
    if labelling is not None:
        modes = tuple(replace(mode, time_format=None) for mode in labelling.modes)
        labelling = Labelling(modes, labelling.value_column)
    return zlib.crc32(encode(labelling).encode())


def _encode_mode(mode: Mode) -> dict[str, Any]:
    is_time = mode.labels.dtype.kind in "mM"
    return {
        "column": mode.column,
        "bins": mode.bins,
        "timezone": mode.timezone,
        "time_format": mode.time_format,
        "dtype": mode.labels.dtype.name,
        "labels": (mode.labels.astype(np.int64) if is_time else mode.labels).tolist(),
    }


def encode(labelling: Labelling | None) -> str:
    if labelling is None:
        return ""
    return json.dumps(
        {
            "version": VERSION,
            "value": labelling.value_column,
            "dialect": asdict(labelling.dialect),
            "modes": [_encode_mode(mode) for mode in labelling.modes],
        }
    )


def _text(stored: object) -> str | None:
    if stored is not None and not isinstance(stored, str):
        raise TypeError(f"{stored!r} is not text")
    return stored


def _decode_mode(stored: dict[str, Any]) -> Mode:
    zone = _text(stored["timezone"])
    return Mode(
        str(stored["column"]),
        np.array(stored["labels"], stored["dtype"]),
        _text(stored["bins"]),
        zone and portable_name(zone),
        _text(stored.get("time_format")),
    )


def _decode_dialect(columns: list[str] | None = None, **texts: Any) -> Dialect:
    checked = {name: _text(text) for name, text in texts.items()}
    return Dialect(**checked, columns=columns and [str(name) for name in columns])


def decode(text: bytes, shape: Sequence[int]) -> Labelling | None:
    if not text:
        return None
    try:
        stored = json.loads(text)
        if stored["version"] not in range(1, VERSION + 1):
            raise ValueError(f"they have version {stored['version']}; try a newer modeweave")
        modes = tuple(_decode_mode(mode) for mode in stored["modes"])
        if [mode.labels.shape for mode in modes] != [(size,) for size in shape]:
            raise ValueError("they do not match the shape")
        return Labelling(modes, stored["value"], _decode_dialect(**stored.get("dialect", {})))
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"its labels cannot be read: {error}") from None
