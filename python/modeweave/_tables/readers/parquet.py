"""Parquet files, alone or as the parts of a folder."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..._common.paths import decoding
from ..columns import find_column
from ..keys import PLAIN_INTEGER
from ..request import Request
from ..rows import TEXT, Origin, Rows

BATCH_ROWS = 1 << 18


def parts_of(folder: Path) -> dict[Path, dict[str, Any]]:
    """Each file, and the columns that its path sets, as in day=5/part-0.parquet."""
    steps = {path: path.relative_to(folder).parts for path in sorted(folder.rglob("*"))}
    parts = {
        path: dict(unquote(step).split("=", 1) for step in names[:-1] if "=" in step)
        for path, names in steps.items()
        if path.is_file() and not any(name[0] in "._" and "=" not in name for name in names)
    }
    if not parts:
        raise ValueError(f"{folder}: this folder has no Parquet files")
    return {
        path: {name: _path_key(text) for name, text in keys.items()} for path, keys in parts.items()
    }


def _path_key(text: str) -> Any:
    if text == "__HIVE_DEFAULT_PARTITION__":
        return None
    return int(text) if PLAIN_INTEGER.fullmatch(text) else text


def _pandas_type(kind: pa.DataType) -> Any:
    """NumPy has no integer with gaps, and float64 would run large keys together."""
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return pd.ArrowDtype(kind)
    return TEXT if pa.types.is_string(kind) or pa.types.is_large_string(kind) else None


def _series(cells: pa.Array) -> pd.Series:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.string())
    if getattr(cells.type, "extension_name", None) == "arrow.uuid":
        return pd.Series([key and str(key) for key in cells.to_pylist()], dtype=TEXT)
    series: pd.Series = cells.to_pandas(types_mapper=_pandas_type)
    return series


def read_parquet(
    file: BinaryIO, request: Request, origin: Origin, constants: Mapping[str, Any]
) -> Iterator[Rows]:
    with decoding("a Parquet file"):
        stored = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = stored.schema_arrow
        # pandas keeps an index that only counts in the metadata, and others as more columns.
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    counters = {str(i["name"]): i for i in indexes if isinstance(i, dict) and i["name"] is not None}
    own = [name for name in schema.names if not re.fullmatch(r"__index_level_\d+__", name)]
    names = own + [name for name in (*counters, *constants) if name not in own]
    wanted = {names[find_column(name, names)] for name in request.named(names)}
    names = [name for name in names if request.all_columns or name in wanted]
    batches = stored.iter_batches(
        BATCH_ROWS, columns=[n for n in names if n in own], use_threads=False
    )
    done = 0
    while done == 0 or done < stored.metadata.num_rows:
        with decoding("a Parquet file"):
            batch = next(batches) if stored.metadata.num_rows else schema.empty_table()
        places = pd.RangeIndex(done, done + batch.num_rows)
        columns = {
            name: counter["start"] + counter["step"] * places for name, counter in counters.items()
        }
        columns |= constants
        columns |= {name: _series(batch[name]).array for name in names if name in own}
        yield Rows(pd.DataFrame({name: columns[name] for name in names}, places + 1), origin)
        done += max(batch.num_rows, 1)
