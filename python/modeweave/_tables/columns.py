"""Finding the column that a name means."""

import csv
import re
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._common.arguments import Array
from .._common.frames import series_of
from .._common.notes import notify, shortened
from .rows import TEXT, Rows, arrow_text


def _folded(name: Hashable) -> str:
    return str(name).strip().casefold()


@lru_cache(4096, typed=True)
def _words(name: Hashable) -> str:
    return re.sub(r"[\s_]+", " ", _folded(name))


def _matches(name: Hashable, columns: Sequence[Hashable]) -> list[int]:
    for plain in (lambda exact: exact, _folded, _words):
        sought = plain(name)
        if places := [place for place, column in enumerate(columns) if plain(column) == sought]:
            return places
    return []


def split_bins(mode: Hashable, columns: Sequence[Hashable]) -> tuple[Hashable, str | None]:
    """Splits "time:1h" at its colon, unless a column has that whole name."""
    if not isinstance(mode, str) or ":" not in mode or _matches(mode, columns):
        return mode, None
    name, bins = mode.rsplit(":", 1)
    return name, bins.strip().lower()


def is_among(name: Hashable, columns: Sequence[Hashable]) -> bool:
    return bool(_matches(name, columns))


def source_columns(name: Hashable, columns: Sequence[Hashable]) -> list[Hashable]:
    """Splits "Date+Time" at its plus signs, unless a column has that whole name."""
    if not isinstance(name, str) or not all(parts := name.split("+")) or _matches(name, columns):
        return [name]
    return list(parts)


def has_column(mode: Hashable, columns: Sequence[Hashable]) -> bool:
    parts = source_columns(split_bins(mode, columns)[0], columns)
    return all(_matches(part, columns) for part in parts)


def split_names(listed: str, columns: Sequence[Hashable] = ()) -> list[str]:
    """Splits "a,b" at its commas, but for those in quotes or in the name of one of the columns."""
    pieces, names = next(csv.reader([re.sub(r"[\r\n]", " ", listed)])), []
    while pieces:
        joined = (n for n in range(1, len(pieces) + 1) if has_column(",".join(pieces[:n]), columns))
        count = next(joined, 1)
        names.append(",".join(pieces[:count]))
        del pieces[:count]
    return names


def no_such_column(name: Hashable, columns: Sequence[Hashable]) -> str:
    listed = ", ".join(shortened(repr(column)) for column in columns[:100])
    return f"there is no column {name!r}; the columns are {listed}"


def find_column(name: Hashable, columns: Sequence[Hashable]) -> int:
    """The place of the column with this name, in any letter case."""
    places = _matches(name, columns)
    if len(places) > 1:
        raise ValueError(f"{len(places)} columns are named {name!r}; rename all but one")
    if not places:
        raise ValueError(no_such_column(name, columns))
    return places[0]


def select_column(df: pd.DataFrame, name: Hashable) -> pd.Series:
    return df.iloc[:, find_column(name, list(df.columns))]


def _time_part(column: pd.Series) -> pa.Array:
    """A date's midnight, and a duration's count of no days, are only how each is printed."""
    if column.dtype.kind == "m":
        column = (pd.Timestamp(0) + column).dt.time
    text = arrow_text(column)
    return pc.replace_substring_regex(text, r"[ T]00:00:00(\.0+)?$|^0 days ", "")


def key_column(df: pd.DataFrame, name: Hashable) -> pd.Series:
    """For "Date+Time", those columns' cells as one text. It is empty if any of them is."""
    parts = [select_column(df, part) for part in source_columns(name, list(df.columns))]
    if len(parts) == 1:
        return parts[0]
    texts = [_time_part(part) for part in parts]
    texts = [pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1") for text in texts]
    texts = [pc.if_else(pc.equal(text, ""), None, text) for text in texts]
    joined = _joined(texts[:3], " ")
    if clock := texts[3:]:  # Year, month and day are followed by hour, minute and second.
        hours = pc.replace_substring_regex(_joined(clock, ":"), r"^(\d\d?)$", r"\1:00")
        joined = _joined([joined, hours], " ")
    whole_name = "+".join(str(part.name) for part in parts)
    return pd.Series(series_of(joined).array, df.index, name=whole_name)


def _joined(texts: list[pa.Array], between: str) -> pa.Array:
    return pc.binary_join_element_wise(*texts, pa.scalar(between, pa.large_string()))


def with_first_columns(batches: Iterator[Rows]) -> Iterator[Rows]:
    """For writing as one table: later batches get the first one's columns, in its order."""
    yield (first := next(batches))
    names, left_out = list(first.frame.columns), set[Hashable]()
    for rows in batches:
        if (own := list(rows.frame.columns)) != names:
            with rows.origin.naming():
                places = [find_column(n, own) if _matches(n, own) else None for n in names]
            for name in (n for p, n in enumerate(own) if p not in places and n not in left_out):
                notify(rows.origin.say(f"column {name!r} is left out, as the first rows lack it"))
                left_out.add(name)
            empty = pd.Series(None, rows.frame.index, TEXT)
            columns = [empty if p is None else rows.frame.iloc[:, p] for p in places]
            rows = Rows(pd.concat(columns, axis=1).set_axis(names, axis=1), rows.origin)
        yield rows


def rows_of(column: pd.Series, kept: Array) -> pd.Series:
    column = column if kept.all() else column[kept]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype(column.dtype.categories.dtype)
    return column
