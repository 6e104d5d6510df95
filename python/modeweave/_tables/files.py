"""Table files as data frames."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from .. import _core
from .._paths import extension, naming, open_bytes
from .._tensor import SparseTensor
from .columns import RowError, find_column, split_bins
from .delimited import DelimitedFile
from .to_tensor import frame_to_tensor


def _with_integer_labels(df: pd.DataFrame, modes: Sequence[str]) -> pd.DataFrame:
    """Keys that are all plain integers become numbers, so that 2 sorts before 10. "007" is text."""
    named = [split_bins(mode, list(df.columns)) for mode in modes]
    for place in {find_column(name, list(df.columns)) for name, bins in named if bins is None}:
        column = df.iloc[:, place]
        if column.str.fullmatch(r"(?:0|-?[1-9]\d{0,17}|)").all():
            df.isetitem(place, column.mask(column == "").astype("int64[pyarrow]").array)
    return df


@contextmanager
def open_table(
    path: Path, modes: Sequence[str], value: str | None
) -> Iterator[tuple[pd.DataFrame, bool]]:
    """The rows, and whether 1.234 is a decimal by default. Errors in the block get their line."""
    with naming(path):
        if extension(path) in (".parquet", ".pq"):
            with open_bytes(path) as file:
                df = pd.read_parquet(file)
            if any(name is not None for name in df.index.names):
                df = df.reset_index()
            try:
                yield df, True
            except RowError as error:
                raise ValueError(f"row {error.row + 1}: {error}") from None
            return
        try:
            text = DelimitedFile(path, [*modes, *([value] if value else [])])
            yield _with_integer_labels(text.read(), modes), text.separator != ";"
        except RowError as error:
            raise ValueError(f"line {text.line_of(error.row)}: {error}") from None
        except UnicodeDecodeError:
            raise ValueError("this is not UTF-8 text; save it as UTF-8") from None
        except csv.Error as error:
            raise ValueError(f"this is not a table: {error}") from None


def read_table(
    path: Path, modes: Sequence[str], value: str | None, options: _core.BuildOptions
) -> tuple[SparseTensor, int, int]:
    """The tensor, how many rows were left out, and how many there were."""
    with open_table(path, modes, value) as (df, point_by_default):
        return (*frame_to_tensor(df, modes, value, options, point_by_default), len(df))
