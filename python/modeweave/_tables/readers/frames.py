"""A pandas data frame, or any table with Arrow's stream interface."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..._common.frames import is_pandas, pandas_batches
from ..columns import is_among
from ..request import Request
from ..rows import Origin, Rows
from .layouts import as_long


def _with_index(df: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The levels of its index are columns too, as they are once it is saved."""
    columns = list(df.columns)
    lacking = [name for name in request.named(columns) if not is_among(name, columns)]
    levels = {
        name: df.index.get_level_values(level)
        for level, name in enumerate(df.index.names)
        if name is not None and is_among(name, lacking)
    }
    if not levels and (name := request.name_for_row_names(columns)) is not None:
        levels = {name: df.index.to_flat_index()}
    df = df.set_axis(pd.RangeIndex(len(df))).set_axis(df.columns.to_flat_index(), axis=1)
    return pd.concat([pd.DataFrame(levels), df], axis=1) if levels else df


def read_frame(table: Any, request: Request) -> Iterator[Rows]:
    if is_pandas(table):
        origin = Origin(None, lambda row: f"row {table.index[row]}", typed=True)
        return iter([as_long(Rows(_with_index(table, request), origin), request)])
    origin = Origin(None, "row {}".format, typed=True)
    return (as_long(Rows(frame, origin), request) for frame in pandas_batches(table))
