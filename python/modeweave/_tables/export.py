"""Tables for other programs. CSV is written so that a spreadsheet can open it safely."""

import csv
import gzip
import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from .._common.paths import exported_files, extension, is_gzipped, replacing
from .._tensors.files import BINARY_EXTENSIONS, TEXT_EXTENSIONS
from .._tensors.labels import Labelling
from .._tensors.opening import ARRAY_EXTENSIONS
from .calendars import bins_of
from .readers.files import FORMATS
from .rows import as_strings, cell_text
from .spellings import FORMULA

NUMBER = r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?"


def _as_text(column: pd.Series) -> pd.Series:
    """An apostrophe goes before text that a spreadsheet would run as a formula."""
    if column.dtype.kind in "biufmM":
        return column
    text = as_strings(column)
    if not (runs := text.str.match(FORMULA, na=False)).any():
        return text
    return text.mask(runs & ~text.str.fullmatch(NUMBER, na=False), "'" + text)


def _write_csv(df: pd.DataFrame, file: BinaryIO, sep: str = ",", header: bool = True) -> None:
    names = _as_text(pd.Series([str(name) for name in df.columns])).tolist()
    columns = [_as_text(df.iloc[:, place]) for place in range(df.shape[1])]
    text = pd.concat(columns, axis=1).to_csv(
        sep=sep, header=header and names, index=False, quoting=csv.QUOTE_NONNUMERIC
    )
    file.write(text.encode(errors="backslashreplace"))


def json_records(df: pd.DataFrame) -> list[dict[str, Any]]:
    """With every digit. pandas's own writer keeps 15, and so would change a key."""

    def exact(cell: Any) -> Any:
        if isinstance(cell, float):
            return cell if math.isfinite(cell) else None
        if isinstance(cell, int | str):
            return cell
        return cell.isoformat() if hasattr(cell, "isoformat") else cell_text(cell)

    def cells(column: pd.Series) -> list[Any]:
        return [
            None if gap else exact(x)
            for x, gap in zip(column.tolist(), column.isna().tolist(), strict=True)
        ]

    columns = [cells(df.iloc[:, place]) for place in range(df.shape[1])]
    names = [str(name) for name in df.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def with_zones(table: pd.DataFrame, labelling: Labelling | None) -> pd.DataFrame:
    """Columns named for modes of times get their zones, and so read back as the same instants."""
    for mode in labelling.modes if labelling else ():
        name = mode.name if mode.name in table else mode.column
        is_utc = mode.timezone and mode.labels.dtype.kind == "M" and bins_of(mode).follows_utc
        if is_utc and name in table:
            table = table.assign(
                **{name: table[name].dt.tz_localize("UTC").dt.tz_convert(mode.timezone)}
            )
    return table


def check_table_name(path: Path) -> None:
    """A table under another format's name could not be read back."""
    if FORMATS.get(extension(path)) == "xlsx":
        raise ValueError(f"{path}: .xlsx is only read; a spreadsheet opens .csv too")
    if extension(path) in TEXT_EXTENSIONS + BINARY_EXTENSIONS + ARRAY_EXTENSIONS:
        raise ValueError(f"{path}: this output is a table; name a .csv, .parquet or .jsonl file")


class _TableWriter:
    def __init__(self, file: BinaryIO, path: Path, closing: ExitStack) -> None:
        self._file, self._kind, self._closing = file, extension(path), closing
        self._parquet: Any = None
        self._is_first = True

    def __call__(self, df: pd.DataFrame) -> None:
        if FORMATS.get(self._kind) == "parquet":
            self._write_parquet(df)
        elif FORMATS.get(self._kind) == "jsonl":
            self._file.write("".join(f"{json.dumps(row)}\n" for row in json_records(df)).encode())
        else:
            _write_csv(df, self._file, "\t" if self._kind == ".tsv" else ",", self._is_first)
        self._is_first = False

    def _write_parquet(self, df: pd.DataFrame) -> None:
        import pyarrow.parquet

        # The cells of a sheet or of JSON may differ in type, and a Parquet column cannot.
        mixed = {name: as_strings(df[name]) for name in df.columns if df[name].dtype == object}
        table = pyarrow.Table.from_pandas(df.assign(**mixed), preserve_index=False)
        table = table.replace_schema_metadata()
        if self._parquet is None:
            writer = pyarrow.parquet.ParquetWriter(self._file, table.schema)
            self._parquet = self._closing.enter_context(writer)
        self._parquet.write_table(table.cast(self._parquet.schema))


@contextmanager
def writing_table(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Takes batches with the same columns. The name gives the format, which is by default CSV."""
    check_table_name(path)
    with replacing(path) as file, ExitStack() as closing:
        packed: Any = is_gzipped(path) and closing.enter_context(gzip.GzipFile("", "wb", 6, file))
        yield _TableWriter(packed or file, path, closing)


def export_tables(tables: dict[str, pd.DataFrame], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    # None is renamed until all are written.
    with ExitStack() as stack:
        for name, table in tables.items():
            _write_csv(table, file := stack.enter_context(replacing(directory / f"{name}.csv")))
            file.flush()
    for path in exported_files(directory, ".csv"):
        if path.stem not in tables:  # It is an earlier model's.
            path.unlink(missing_ok=True)
