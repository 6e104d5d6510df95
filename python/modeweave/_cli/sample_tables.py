"""A small table beside a tensor, with a row for each label of one of its modes."""

from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from .._common.paths import naming
from .._models.factor_model import FactorModel
from .._tables.columns import find_column, is_among, split_names
from .._tables.known_labels import KnownLabels
from .._tables.meanings import Reading
from .._tables.numbers import NumberColumn, has_no_value
from .._tables.readers.files import read_tables
from .._tables.request import Request
from .._tables.rows import Rows
from .._tensors.labels import Dialect, Mode
from .._tensors.tensor import Tensor


def read_small_table(path: Path, columns: list[str], args: Namespace) -> Rows:
    """It has at least those columns."""
    dialect = Dialect(sep=args.sep, decimal=args.decimal, encoding=args.encoding)
    batches = list(read_tables([path], Request(columns, dialect=dialect, all_columns=True), None))
    return replace(batches[0], frame=pd.concat([rows.frame for rows in batches]))


def in_order_of(rows: Rows, mode: Mode | None, size: int) -> pd.DataFrame:
    """By the mode's column if the table has it, and otherwise as it is. A lacking row is empty."""
    frame = rows.frame
    if mode is None or not is_among(mode.column, list(frame.columns)):
        if len(frame) != size:
            hint = f", or a column {mode.column!r}" if mode else ""
            raise ValueError(
                f"it has {len(frame)} rows, but needs one for each of {size} samples{hint}"
            )
        return frame
    keys = frame.iloc[:, find_column(mode.column, list(frame.columns))]
    places = KnownLabels(mode, Reading(sep=rows.origin.dialect.sep)).locate(keys.fillna(""))
    if (twice := pd.Index(places).duplicated() & (places >= 0)).any():
        raise ValueError(f"it has two rows for the {mode.column} {keys[twice].tolist()[0]!r}")
    return frame[places >= 0].set_axis(places[places >= 0]).reindex(range(size))


def as_numbers(rows: Rows, name: str, args: Namespace) -> Rows:
    """With that column as floats."""
    frame = rows.frame.copy()
    with rows.origin.naming():
        column = frame.iloc[:, place := find_column(name, list(frame.columns))]
        values, known = np.full(len(frame), np.nan), ~has_no_value(column)
        reader = NumberColumn(args.decimal, None)
        values[known] = reader.read(column[known], rows.origin)
        reader.conclude()
    frame.isetitem(place, values)
    return replace(rows, frame=frame)


def numbers_by_sample(
    path: Path, x: Tensor, place: int, listed: str | None, args: Namespace
) -> pd.DataFrame:
    if not listed:
        raise ValueError(f"{path}: name the columns to predict, with --targets")
    names = split_names(listed)
    rows = read_small_table(path, names, args)
    for name in names:
        rows = as_numbers(rows, name, args)
    with naming(path):
        frame = in_order_of(
            rows, x._labelling.modes[place] if x._labelling else None, x.shape[place]
        )
    return frame.iloc[:, [find_column(n, list(frame.columns)) for n in names]].reset_index(
        drop=True
    )


def colours_of(model: FactorModel, args: Namespace) -> dict[int, pd.Series]:
    """For the mode that the metadata has a column for, or else a row for each label of."""
    rows: Rows = args.metadata_rows
    with suppress(ValueError):
        rows = as_numbers(rows, args.color, args)
    names, modes = list(rows.frame.columns), model._labelling.modes if model._labelling else ()
    named = [m for m, mode in enumerate(modes) if is_among(mode.column, names)]
    place = next(
        iter(named + [m for m, size in enumerate(model.shape) if size == len(rows.frame)]), 0
    )
    with naming(args.metadata):
        frame = in_order_of(rows, modes[place] if modes else None, model.shape[place])
        column = frame.iloc[:, find_column(args.color, names)].reset_index(drop=True)
    return {place: column if column.dtype.kind == "f" else column.mask(has_no_value(column))}
