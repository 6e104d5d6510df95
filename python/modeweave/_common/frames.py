"""Data frames of any library. pandas and pyarrow are slow to load, so they are imported late."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def is_pandas(value: object) -> bool:
    return hasattr(type(value), "iloc") and hasattr(type(value), "columns")


def is_frame(value: object) -> bool:
    """pandas's, or any table with Arrow's stream interface. A single column has that too."""
    streams = hasattr(value, "__arrow_c_stream__") and not hasattr(type(value), "dtype")
    return streams or is_pandas(value)


def register_pandas_types() -> None:
    """Arrow reads periods and intervals as their bare numbers until pandas has handed it one."""
    import pandas as pd
    import pyarrow as pa

    pa.array(pd.PeriodIndex([], freq="D").array)


def series_of(cells: Any) -> "pd.Series":
    """An Arrow column, with nothing lost."""
    import pandas as pd
    import pyarrow as pa

    text = pd.StringDtype("pyarrow")
    if pa.types.is_dictionary(cells.type):
        chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
        parts = [series_of(c.dictionary).array.take(_places(c), allow_fill=True) for c in chunks]
        return pd.concat(map(pd.Series, parts), ignore_index=True) if parts else pd.Series([])
    if getattr(cells.type, "extension_name", None) == "arrow.uuid":
        return pd.Series([key and str(key) for key in cells.to_pylist()], dtype=text)
    if cells.type in (pa.string(), pa.string_view()):
        cells = cells.cast(pa.large_string())
    elif pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("us"))
    # NumPy has no integer with gaps, and float64 would run large keys together.
    is_whole = pa.types.is_integer(cells.type) or pa.types.is_boolean(cells.type)
    dtype = (
        pd.ArrowDtype(cells.type) if is_whole else text if cells.type == pa.large_string() else None
    )
    series: pd.Series = cells.to_pandas(types_mapper=None if dtype is None else lambda _: dtype)
    return series


def _places(coded: Any) -> Any:
    return coded.indices.cast("int64").fill_null(-1).to_numpy()


def pandas_batches(table: Any) -> "Iterator[pd.DataFrame]":
    """A table with Arrow's stream interface, as at least one batch. The index counts its rows."""
    import pandas as pd
    import pyarrow as pa

    def frame_of(batch: Any, first: int) -> pd.DataFrame:
        columns = {place: series_of(cells).array for place, cells in enumerate(batch.columns)}
        frame = pd.DataFrame(columns, pd.RangeIndex(first, first + batch.num_rows), copy=False)
        return frame.set_axis(batch.schema.names, axis=1)

    register_pandas_types()
    done = 0
    with pa.RecordBatchReader.from_stream(table) as stream:
        for batch in stream:
            if batch.num_rows:
                yield frame_of(batch, done)
                done += batch.num_rows
        if not done:
            yield frame_of(stream.schema.empty_table(), 0)


def as_pandas(value: Any) -> Any:
    """Whatever is no table is returned as it is."""
    if is_pandas(value) or not is_frame(value):
        return value
    import pandas as pd

    return pd.concat(pandas_batches(value))
