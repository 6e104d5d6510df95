"""pandas's and xarray's indexes as modes, and back, so that a result lines up with its source."""

import re
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from .._common.zones import zone_name
from .labels import Mode


def _form(index: pd.Index) -> str | None:
    if isinstance(index, pd.PeriodIndex):
        return str(index.dtype)
    if hasattr(index, "date_type") and len(index):  # xarray's index of cftime's dates.
        return f"cftime[{index[0].calendar}]"
    return index.inferred_type if index.inferred_type in ("bytes", "date") else None


def mode_of(name: str, index: pd.Index) -> Mode:
    """Numbers and times stay as they are. All else becomes text, and records what it was."""
    if isinstance(index, pd.CategoricalIndex):
        index = index.astype(index.categories.dtype)
    if isinstance(index, pd.DatetimeIndex) and index.tz:
        return Mode(name, index.tz_convert(None).to_numpy(), timezone=zone_name(index.tz))
    if index.dtype == object and index.inferred_type in ("integer", "floating", "boolean"):
        index = index.infer_objects()
    if (labels := np.array(index)).dtype.kind in "biufmM":
        return Mode(name, labels)
    if index.inferred_type == "bytes":  # No two may become one text.
        labels = np.array([label.decode(errors="surrogateescape") for label in index], object)
    mode = Mode(name, np.array([str(label) for label in labels], object))
    if isinstance(index, pd.MultiIndex):
        levels = (index.get_level_values(level) for level in range(index.nlevels))
        parts = tuple(mode_of(str(level.name or ""), level) for level in levels)
        return replace(mode, form="stacked", parts=parts)
    if isinstance(index, pd.IntervalIndex):
        ends = mode_of("left", index.left), mode_of("right", index.right)
        return replace(mode, form=f"interval[{index.closed}]", parts=ends)
    return replace(mode, form=_form(index))


def _cftime(text: str, calendar: str) -> Any:
    import cftime

    fields = re.findall(r"^-\d+|\d+", text)
    # xarray lines up only dates of one class, and this gives each calendar's own.
    kind = type(cftime.num2date(0, "days since 2000-01-01", calendar))
    return kind(*map(int, fields))


def index_of(mode: Mode) -> pd.Index:
    """The labels as they were given."""
    form, _, detail = (mode.form or "").removesuffix("]").partition("[")
    labels: Any = mode.labels
    if form == "stacked":
        names = [part.column or None for part in mode.parts]
        return pd.MultiIndex.from_arrays([index_of(part) for part in mode.parts], names=names)
    if form == "interval":
        labels = pd.IntervalIndex.from_arrays(*map(index_of, mode.parts), closed=detail)  # type: ignore[call-overload]
    elif form == "period":
        labels = pd.PeriodIndex(labels, freq=detail)
    elif form == "cftime":
        labels = [_cftime(text, detail) for text in labels]
    elif form == "bytes":
        labels = [text.encode(errors="surrogateescape") for text in labels]
    elif form == "date":
        labels = [date.fromisoformat(text) for text in labels]
    elif mode.timezone and not mode.bins and labels.dtype.kind == "M":
        labels = pd.DatetimeIndex(labels).tz_localize("UTC").tz_convert(mode.timezone)
    index: pd.Index = pd.Index(labels, name=mode.name)
    return index
