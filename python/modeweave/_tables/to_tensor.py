"""A data frame's rows as a labelled tensor."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from .. import _core
from .._labels import Labelling
from .._tensor import SparseTensor
from .columns import entries_as_rows, rows_of, select_column, split_bins
from .keys import extended_mode, is_empty, new_mode
from .numbers import has_no_value, to_values


def describe_dropped(dropped: int, rows: int) -> str:
    return f"left out {dropped:,} of {rows:,} rows, which have an empty key or value"


def frame_to_tensor(
    df: pd.DataFrame,
    modes: Sequence[Hashable],
    value: Hashable | None,
    options: _core.BuildOptions,
    point_by_default: bool = True,
    like: Labelling | None = None,
) -> tuple[SparseTensor, int]:
    """The tensor, and how many rows were left out."""
    if not modes:
        raise ValueError("modes must name at least one column")
    named = [split_bins(mode, list(df.columns)) for mode in modes]
    keys = [select_column(df, name) for name, _ in named]
    amounts = None if value is None else select_column(df, value)
    dropped = np.zeros(len(df), bool) if amounts is None else has_no_value(amounts)
    for key in keys:
        dropped = dropped | is_empty(key)
    kept = np.flatnonzero(~dropped)
    if len(kept) == 0:
        raise ValueError("every row has an empty key or value" if len(df) else "the table is empty")

    coords = np.empty((len(kept), len(keys)), np.int64, order="F")
    labelled = []
    for place, (key, (_, bins)) in enumerate(zip(keys, named, strict=True)):
        rows = rows_of(key, ~dropped)
        coords[:, place], mode = (
            new_mode(rows, bins) if like is None else extended_mode(like.modes[place], rows)
        )
        labelled.append(mode)
    values = (
        np.ones(len(kept))
        if amounts is None
        else to_values(rows_of(amounts, ~dropped), point_by_default)
    )
    with entries_as_rows(kept):
        tensor = _core.build(coords, values, [len(mode.labels) for mode in labelled], options)
    labelling = Labelling(tuple(labelled), None if amounts is None else str(amounts.name))
    return SparseTensor._wrap(tensor, labelling), len(df) - len(kept)
