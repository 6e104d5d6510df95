"""What a table's rows became in a tensor's cells. Fits, scores and updates all go by this."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _core
from .._common.arguments import Array, integer

KINDS = ("count", "sum", "mean")
# From this many rows in the average cell, a cell's sum says little of one row.
SUMMED_ROWS = 1.5


class _Unasked(str):
    """It equals its text, but can be told from the same text that a caller wrote."""


UNASKED_SUM: str = _Unasked("sum")


@dataclass(frozen=True, eq=False)
class Hourly:
    """The same events with one more mode, whose labels are hours since 1970 by the wall clock."""

    tensor: _core.Tensor
    hours: Array


@dataclass(frozen=True, eq=False)
class Meaning:
    kind: str
    rows: float
    """In all the cells. In a model, these fade with its past."""
    cells: float
    rows_by_cell: _core.Tensor | None = None
    """Kept if repeated readings were summed by default, since a fit may need their means."""
    hourly: Hourly | None = None
    is_asked: bool = True
    """False for sums by default, which a fit with unknown cells takes for readings."""
    hour_mode: int | None = None
    """Of events: a mode whose bins each lie in one hour, so that `hourly` is not needed."""

    @property
    def hides_rows(self) -> bool:
        return self.kind == "sum" and self.rows >= SUMMED_ROWS * self.cells

    def for_model(self) -> "Meaning":
        return replace(self, rows_by_cell=None, hourly=None, hour_mode=None)


def _as_text(tensor: _core.Tensor) -> str:
    return base64.b64encode(_core.to_bytes(tensor, "")).decode()


def encode_meaning(meaning: Meaning) -> dict[str, Any]:
    stored: dict[str, Any] = {"kind": meaning.kind, "rows": meaning.rows, "cells": meaning.cells}
    stored |= {"is_asked": meaning.is_asked, "hour_mode": meaning.hour_mode}
    if meaning.rows_by_cell is not None:
        stored["rows_by_cell"] = _as_text(meaning.rows_by_cell)
    if meaning.hourly is not None:
        stored |= {
            "hourly": _as_text(meaning.hourly.tensor),
            "hours": meaning.hourly.hours.tolist(),
        }
    return stored


def decode_meaning(stored: dict[str, Any], shape: Sequence[int]) -> Meaning:
    def tensor(name: str, *more: int) -> _core.Tensor:
        found: _core.Tensor = _core.from_bytes(base64.b64decode(stored[name]))
        if list(found.shape) != [*shape, *more]:
            raise ValueError("the record of its rows does not match its shape")
        return found

    meaning = Meaning(
        stored["kind"],
        float(stored["rows"]),
        float(stored["cells"]),
        is_asked=bool(stored["is_asked"]),
    )
    if meaning.kind not in KINDS or not (
        0 <= meaning.rows < np.inf and 0 <= meaning.cells < np.inf
    ):
        raise ValueError("the meaning of its cells is impossible")
    if (place := stored.get("hour_mode")) is not None:
        meaning = replace(meaning, hour_mode=integer("a mode", place, 0, len(shape) - 1))
    if "rows_by_cell" in stored:
        meaning = replace(meaning, rows_by_cell=tensor("rows_by_cell"))
    if "hourly" in stored:
        hours = np.array(stored["hours"], np.int64).ravel()
        meaning = replace(meaning, hourly=Hourly(tensor("hourly", len(hours)), hours))
    return meaning
