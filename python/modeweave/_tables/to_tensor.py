"""A data frame's rows as a labelled tensor."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import Array
from .._labels import Labelling, Mode
from .._tensor import SparseTensor
from .columns import RowError, find_column, split_bins
from .numbers import has_no_value, to_values
from .times import bin_times


def describe_dropped(dropped: int, rows: int) -> str:
    return f"left out {dropped:,} of {rows:,} rows, which have an empty key or value"


def _label(column: pd.Series) -> tuple[Array, Mode]:
    """Numbers and times keep their type. Anything else is labelled by its text."""
    column = column.infer_objects()
    if column.dtype.kind not in "biufmM":
        codes, texts = pd.factorize(column.astype(str), sort=True)
        return codes, Mode(str(column.name), texts.to_numpy(object))
    codes, distinct = pd.factorize(column, sort=True)
    if distinct.dtype.kind == "M" and (times := pd.DatetimeIndex(distinct)).tz is not None:
        return codes, Mode(str(column.name), times.tz_convert(None).to_numpy(), None, str(times.tz))
    return codes, Mode(
        str(column.name), distinct.to_numpy(getattr(distinct.dtype, "numpy_dtype", None))
    )


def _select(df: pd.DataFrame, name: Hashable) -> pd.Series:
    return df.iloc[:, find_column(name, list(df.columns))].reset_index(drop=True)


def _rows_of(column: pd.Series, kept: Array) -> pd.Series:
    column = column[kept]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(column.dtype.categories.dtype)
    return column


def frame_to_tensor(
    df: pd.DataFrame,
    modes: Sequence[Hashable],
    value: Hashable | None,
    options: _core.BuildOptions,
    point_by_default: bool = True,
) -> tuple[SparseTensor, int]:
    """The tensor, and how many rows were left out."""
    if not modes:
        raise ValueError("modes must name at least one column")
    named = [split_bins(mode, list(df.columns)) for mode in modes]
    keys = [_select(df, name) for name, _ in named]
    amounts = None if value is None else _select(df, value)
    dropped = np.zeros(len(df), bool) if amounts is None else has_no_value(amounts)
    for key in keys:
        dropped = dropped | key.isna().to_numpy(bool)
        if key.dtype.kind in "OU":
            dropped |= (key == "").to_numpy(bool, na_value=False)
    kept = np.flatnonzero(~dropped)
    if len(kept) == 0:
        raise ValueError("every row has an empty key or value" if len(df) else "the table is empty")

    coords = np.empty((len(kept), len(keys)), np.int64, order="F")
    labelled = []
    for place, (key, (_, bins)) in enumerate(zip(keys, named, strict=True)):
        rows = _rows_of(key, ~dropped)
        coords[:, place], mode = _label(rows) if bins is None else bin_times(rows, bins)
        labelled.append(mode)
    values = (
        np.ones(len(kept))
        if amounts is None
        else to_values(_rows_of(amounts, ~dropped), point_by_default)
    )
    try:
        tensor = _core.build(coords, values, [len(mode.labels) for mode in labelled], options)
    except ValueError as error:
        if at_entry := re.fullmatch(r"entry (\d+): (.*)", str(error)):
            raise RowError(int(kept[int(at_entry[1])]), at_entry[2]) from None
        raise
    labelling = Labelling(tuple(labelled), None if amounts is None else str(amounts.name))
    return SparseTensor._wrap(tensor, labelling), len(df) - len(kept)
