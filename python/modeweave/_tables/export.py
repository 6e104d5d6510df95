"""CSV files that a spreadsheet can open safely."""

import csv
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd

from .._factors import FactorModel
from .._model import CPModel
from .._paths import is_gzipped, replacing
from .._tucker import TuckerModel

FORMULA = r"\s*[=+\-@]|[\t\r]"
NUMBER = r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?"


def _as_text(column: pd.Series) -> pd.Series:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if column.dtype.kind in "biufmM":
        return column
    text = column.astype("string")
    runs = (text.str.match(FORMULA) & ~text.str.fullmatch(NUMBER)).fillna(False)
    return text.mask(runs, "'" + text)


def _write(df: pd.DataFrame, file: BinaryIO, gzipped: bool = False) -> None:
    columns = [_as_text(df.iloc[:, place]) for place in range(df.shape[1])]
    pd.concat(columns, axis=1).to_csv(
        file,
        header=_as_text(pd.Series([str(name) for name in df.columns])).tolist(),
        index=False,
        quoting=csv.QUOTE_NONNUMERIC,
        compression="gzip" if gzipped else None,
    )


def write_csv(df: pd.DataFrame, path: Path) -> None:
    with replacing(path) as file:
        _write(df, file, is_gzipped(path))


def export_model(model: FactorModel, directory: Path) -> None:
    tables = {
        f"mode{number}": frame.rename(columns=lambda r: f"component {r + 1}").reset_index(
            allow_duplicates=True
        )
        for number, frame in enumerate(model.to_frames(), 1)
    }
    if isinstance(model, CPModel):
        numbers = np.arange(model.rank) + 1
        tables["weights"] = pd.DataFrame({"component": numbers, "weight": model.weights})
    elif isinstance(model, TuckerModel):
        places = np.indices(model.ranks).reshape(len(model.ranks), -1) + 1
        columns = dict(zip(tables, places, strict=True))
        tables["core"] = pd.DataFrame(columns | {"value": model.core.ravel()})
    directory.mkdir(parents=True, exist_ok=True)
    # None is renamed until all are written.
    with ExitStack() as stack:
        for name, table in tables.items():
            _write(table, stack.enter_context(replacing(directory / f"{name}.csv")))
