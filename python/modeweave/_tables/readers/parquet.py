"""Parquet files, alone or as the parts of a folder."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import pandas as pd
import pyarrow.parquet

from ..._common.frames import register_pandas_types, series_of
from ..._common.paths import decoding
from ..columns import find_column
from ..request import Request
from ..rows import Origin, Rows

BATCH_ROWS, BATCH_CELLS = 1 << 18, 1 << 21
NAMELESS_INDEX, NO_KEY = "__index_level_0__", "__HIVE_DEFAULT_PARTITION__"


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
        path: {name: None if text == NO_KEY else text for name, text in keys.items()}
        for path, keys in parts.items()
    }


def read_parquet(
    file: BinaryIO, request: Request, origin: Origin, constants: Mapping[str, Any]
) -> Iterator[Rows]:
    register_pandas_types()
    with decoding("a Parquet file"):
        # In nanoseconds, Spark's times would wrap round after the year 2262.
        stored = pyarrow.parquet.ParquetFile(
            file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        schema = stored.schema_arrow
        # pandas keeps an index that only counts in the metadata, and others as more columns.
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    counters = {str(i["name"]): i for i in indexes if isinstance(i, dict) and i["name"] is not None}
    own: dict[Any, str] = {
        name: name for name in schema.names if not re.fullmatch(r"__index_level_\d+__", name)
    }
    names: list[Any] = [n for n in schema.names if n in own]
    names += [name for name in (*counters, *constants) if name not in own]
    if NAMELESS_INDEX in indexes and (spare := request.name_for_row_names(names)) is not None:
        own, names = own | {spare: NAMELESS_INDEX}, [spare, *names]
    wanted = {names[find_column(name, names)] for name in request.named(names)}
    names = names if request.wants_all(names) else [name for name in names if name in wanted]
    own = {name: own[name] for name in names if name in own}
    size = min(BATCH_ROWS, BATCH_CELLS // len(names) + 1)
    batches = stored.iter_batches(size, columns=list(own.values()), use_threads=False)
    done = 0
    while done == 0 or done < stored.metadata.num_rows:
        with decoding("a Parquet file"):
            batch = next(batches) if stored.metadata.num_rows else schema.empty_table()
        places = pd.RangeIndex(done, done + batch.num_rows)
        columns = {
            name: counter["start"] + counter["step"] * places for name, counter in counters.items()
        }
        columns |= constants
        columns |= {name: series_of(batch[field]).array for name, field in own.items()}
        frame = pd.DataFrame({name: columns[name] for name in names}, places + 1)
        yield Rows(frame, replace(origin, spelt=tuple(constants)))
        done += max(batch.num_rows, 1)
