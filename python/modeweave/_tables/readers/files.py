"""Table files of any format, one after another."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from ..._common.notes import notify
from ..._common.paths import STDIN, extension, naming, open_bytes, shown_name
from ..._tensors.labels import Dialect
from ..request import Request
from ..rows import Origin, RowError, Rows
from .delimited import read_delimited
from .json_lines import read_json_lines
from .layouts import as_long, file_labels

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
}


@contextmanager
def _opened(path: Path, origin: Origin) -> Iterator[BinaryIO]:
    with naming(shown_name(path)), open_bytes(path) as file:
        try:
            yield file
        except RowError as error:
            raise ValueError(f"{origin.name_row(error.row)}: {error}") from None
        except csv.Error as error:
            raise ValueError(f"this is not a table: {error}") from None


def _read_text(path: Path, kind: str, request: Request) -> Iterator[Rows]:
    encoding = request.dialect.encoding or request.saved.encoding
    origin = Origin(shown_name(path), dialect=Dialect(encoding=encoding))
    if encoding != request.dialect.encoding:
        notify(origin.say(f"read as {encoding}, like the model's table; --encoding changes that"))
    with _opened(path, origin) as file:
        yield from (read_json_lines if kind == "jsonl" else read_delimited)(file, request, origin)


def _read_binary(
    path: Path, kind: str, request: Request, constants: Mapping[str, Any]
) -> Iterator[Rows]:
    origin = Origin(shown_name(path), "row {}".format)
    with _opened(path, origin) as file:
        # Both formats have their table of contents at the end.
        whole = file if file.seekable() else io.BytesIO(file.read())
        if kind == "xlsx":
            from .workbook import read_workbook

            yield from read_workbook(whole, request, origin)
        else:
            from .parquet import read_parquet

            yield from read_parquet(whole, request, replace(origin, typed=True), constants)


def _read_table(path: Path, request: Request, kind: str | None) -> Iterator[Rows]:
    if path.is_dir():
        from .parquet import parts_of

        for part, constants in parts_of(path).items():
            yield from _read_binary(part, "parquet", request, constants)
    elif (found := kind or FORMATS.get(extension(path), "csv")) in ("csv", "jsonl"):
        yield from _read_text(path, found, request)
    else:
        yield from _read_binary(path, found, request, {})


def _samples_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if files := sorted(p for p in path.iterdir() if p.is_file() and p.name[0] not in ".~"):
        return files
    raise ValueError(f"{path}: this folder has no files")


def read_tables(paths: Sequence[Path], request: Request, kind: str | None) -> Iterator[Rows]:
    """`kind` is "csv", "jsonl", "parquet" or "xlsx". By default, each file's name tells."""
    labels: Sequence[str | None] = [None] * len(paths)
    if request.dialect.file_mode or (request.saved.file_mode and STDIN not in paths):
        labels = file_labels(paths := [sample for path in paths for sample in _samples_in(path)])
    for path, label in zip(paths, labels, strict=True):
        for rows in _read_table(path, request, kind):
            yield as_long(rows, request, label)
