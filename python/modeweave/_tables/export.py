"""Tables for other programs. CSV is written so that a spreadsheet can open it safely."""

import csv
import gzip
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from .._common.paths import exported_files, extension, is_gzipped, replacing
from .readers.files import FORMATS
from .rows import as_strings

FORMULA = r"\s*[=+\-@]|[\t\r]"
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


class _TableWriter:
    def __init__(self, file: BinaryIO, path: Path, closing: ExitStack) -> None:
        self._file, self._kind, self._closing = file, extension(path), closing
        self._parquet: Any = None
        self._is_first = True

    def __call__(self, df: pd.DataFrame) -> None:
        if FORMATS.get(self._kind) == "parquet":
            self._write_parquet(df)
        elif FORMATS.get(self._kind) == "jsonl":
            lines = df.to_json(orient="records", lines=True, date_format="iso", double_precision=15)
            self._file.write(lines.encode() * bool(len(df)))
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
    if FORMATS.get(extension(path)) == "xlsx":
        raise ValueError(f"{path}: .xlsx is only read; a spreadsheet opens .csv too")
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
