"""Wide tables, and one file a sample, as long rows with a column for each mode."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..._common.notes import shortened
from ..._common.paths import STDIN, is_gzipped
from ..columns import find_column, is_among
from ..keys import is_empty
from ..known_labels import KnownLabels
from ..request import Request
from ..rows import TEXT, Rows, refuse_cells
from ..spellings import as_number, may_be_time


def file_labels(paths: Sequence[Path]) -> list[str]:
    """Their names with no extension and, if two of those are the same, with their folders."""
    if STDIN in paths:
        raise ValueError("standard input has no name to be a label of --file-mode")
    bare = [(path.with_suffix("") if is_gzipped(path) else path).with_suffix("") for path in paths]
    for labels in ([path.name for path in bare], [str(path) for path in bare]):
        if len(set(labels)) == len(labels):
            return labels
    raise ValueError(f"two files would both be the label {Counter(labels).most_common(1)[0][0]!r}")


def _check_is_new(mode: str, flag: str, columns: Sequence[Hashable]) -> None:
    if is_among(mode, columns):
        raise ValueError(f"{flag} names a new mode, but there is a column {mode!r} already")


def _label_places(frame: pd.DataFrame, keys: list[int]) -> list[int]:
    """A nameless first column only numbers the rows, and a last one is a trailing separator's."""
    places = [place for place in range(frame.shape[1]) if place not in keys]
    for place in (p for p in places if p and not str(frame.columns[p])):
        column = frame.iloc[:, place].rename(place + 1)
        refuse_cells(column, ~is_empty(column), "has no name above it")
    return [place for place in places if str(frame.columns[place])]


def _check_labels(names: list[str], mode: str, request: Request) -> None:
    if not names:
        raise ValueError(f"no column is left to be a label of {mode!r}")
    if (most := Counter(names).most_common(1)[0])[1] > 1:
        raise ValueError(f"{most[1]} columns are named {most[0]!r}; rename all but one")
    words = [name for name in names if as_number(name) is None and not may_be_time(name)]
    if 0 < 2 * len(words) < len(names):
        raise ValueError(
            f"column {shortened(words[0])!r} would be a label of {mode!r}, whose others are "
            "numbers or times; name it in --modes, or remove it"
        )
    if request.like and not request.dialect.wide and len(words) == len(names):
        known = request.like.modes[find_column(mode, [m.column for m in request.like.modes])]
        if KnownLabels(known).places(np.array(names, object)).max() < 0:
            raise ValueError(
                f"there is no column {mode!r}, nor one for any of its labels; "
                f"if they are all new, give --wide {mode}"
            )


def _melted(rows: Rows, mode: str, keys: list[int], request: Request) -> Rows:
    """A row for each cell. Its number holds both its row and its column, so errors name both."""
    frame, origin = rows.frame, rows.origin
    places = _label_places(frame, keys)
    names, width = [str(frame.columns[place]) for place in places], len(places)
    _check_labels(names, mode, request)
    row, column = np.divmod(np.arange(len(frame) * width), width)
    cells = pd.concat([frame.iloc[:, place] for place in places], ignore_index=True)
    long = frame.iloc[:, keys].take(row).set_axis(frame.index.to_numpy()[row] * width + column)
    value = request.value or (request.like and request.like.value_column) or "value"
    long.insert(
        len(keys), mode, pd.Series(names, dtype=TEXT).take(column).set_axis(long.index), True
    )
    long.insert(len(keys) + 1, value, cells.array.take(column * len(frame) + row), True)

    def name_cell(number: int) -> str:
        return f"{origin.name_row(number // width)}, under {shortened(names[number % width])!r}"

    dialect = replace(origin.dialect, wide=mode)
    return Rows(long, replace(origin, name_row=name_cell, dialect=dialect))


def as_long(rows: Rows, request: Request, file_label: str | None = None) -> Rows:
    columns = list(rows.frame.columns)
    wide, file_mode = request.wide(columns), file_label and request.file_mode(columns)
    if not (wide or file_mode):
        return rows
    with rows.origin.naming():
        keys = sorted({find_column(name, columns) for name in request.key_columns(columns)})
        if file_mode:
            _check_is_new(file_mode, "--file-mode", columns)
            labels = pd.Series(file_label, rows.frame.index, TEXT, file_mode)
            origin = replace(rows.origin, dialect=replace(rows.origin.dialect, file_mode=file_mode))
            rows = Rows(pd.concat([rows.frame, labels], axis=1), origin)
            keys.insert(0, len(columns))
        if wide:
            _check_is_new(wide, "--wide", list(rows.frame.columns))
            rows = _melted(rows, wide, keys, request)
    return rows
