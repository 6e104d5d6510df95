"""Finding the column that a name means, and telling which of its cells is at fault."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd

from .._arguments import Array


class RowError(ValueError):
    """A fault in the row at this position, which the caller names as its user would."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


@contextmanager
def entries_as_rows(rows: Array) -> Iterator[None]:
    """Turns the engine's errors about entry i into ones about rows[i]."""
    try:
        yield
    except ValueError as error:
        if at_entry := re.fullmatch(r"entry (\d+): (.*)", str(error)):
            raise RowError(int(rows[int(at_entry[1])]), at_entry[2]) from None
        raise


@contextmanager
def naming_rows(df: pd.DataFrame) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise ValueError(f"row {df.index[error.row]}: {error}") from None


def refuse_cells(column: pd.Series, faulty: "pd.Series | np.ndarray", cause: str) -> None:
    """Raises for the first faulty cell, if any. The column's index holds row positions."""
    places = np.flatnonzero(faulty)
    if len(places):
        cell = str(column.iloc[places[0]])[:60]
        raise RowError(column.index[places[0]], f"{cell!r} in column {column.name!r} {cause}")


def _matches(name: Hashable, columns: Sequence[Hashable]) -> list[int]:
    exact = [place for place, column in enumerate(columns) if column == name]
    folded = str(name).strip().casefold()
    return exact or [p for p, c in enumerate(columns) if str(c).strip().casefold() == folded]


def split_bins(mode: Hashable, columns: Sequence[Hashable]) -> tuple[Hashable, str | None]:
    """Splits "time:1h" at its colon, unless a column has that whole name."""
    if not isinstance(mode, str) or ":" not in mode or _matches(mode, columns):
        return mode, None
    name, bins = mode.rsplit(":", 1)
    return name, bins.strip().lower()


def has_column(mode: Hashable, columns: Sequence[Hashable]) -> bool:
    return bool(_matches(split_bins(mode, columns)[0], columns))


def find_column(name: Hashable, columns: Sequence[Hashable]) -> int:
    """The place of the column with this name, in any letter case."""
    places = _matches(name, columns)
    if len(places) > 1:
        raise ValueError(f"{len(places)} columns are named {name!r}; rename all but one")
    if not places:
        listed = ", ".join(repr(column) for column in columns[:100])
        raise ValueError(f"there is no column {name!r}; the columns are {listed}")
    return places[0]


def select_column(df: pd.DataFrame, name: Hashable) -> pd.Series:
    return df.iloc[:, find_column(name, list(df.columns))].reset_index(drop=True)


def rows_of(column: pd.Series, kept: Array) -> pd.Series:
    column = column[kept]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(column.dtype.categories.dtype)
    return column
