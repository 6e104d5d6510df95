"""Finds raw rows among a model's labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._tensors.labels import Labelling, require_labels
from .known_labels import KnownLabels
from .parsing import RowParser
from .readers.frames import read_frame
from .request import Request
from .rows import Origin, Rows


@dataclass(frozen=True)
class Located:
    rows: Rows
    coords: Array
    """Each row's indices, with -1 for a label that is empty or new."""
    observed: Array | None
    """NaN for a row with no value."""


def request_for(labelling: Labelling | None, with_values: bool) -> Request:
    labelling = require_labels(labelling)
    value = labelling.value_column if with_values else None
    return Request(value=value, like=labelling, all_columns=True)


def locate(batches: Iterator[Rows], request: Request) -> Iterator[Located]:
    first = next(batches)
    parser = RowParser(request, first, whole_rows=False)
    modes, known = request.like.modes if request.like else (), list[KnownLabels]()
    for parsed in parser.parse(chain([first], batches)):
        known = known or [KnownLabels(mode, parser.reading) for mode in modes]
        count, origin = len(parsed.rows.frame), parsed.rows.origin
        coords, observed = np.full((count, len(known)), -1, np.int64), None
        for place, (bins, keys) in enumerate(zip(parser.bins, parsed.keys, strict=True)):
            if (filled := parsed.filled[place]).any():
                with origin.naming():
                    labels: Any = bins.labels(cast(Any, keys), origin) if bins else keys
                coords[filled, place] = known[place].locate(labels)
        if parsed.values is not None:
            observed = np.full(count, np.nan)
            observed[parsed.filled[-1]] = parsed.values
        yield Located(parsed.rows, coords, observed)


def located_frame(labelling: Labelling | None, df: pd.DataFrame, with_values: bool) -> Located:
    request = request_for(labelling, with_values)
    (found,) = locate(read_frame(df, request), request)
    return found


def result_index(found: Located, df: pd.DataFrame) -> pd.Index:
    """The frame's own or, if it is wide, each cell's keys."""
    is_wide = found.rows.origin.dialect.wide is not None
    return pd.MultiIndex.from_frame(found.rows.frame.iloc[:, :-1]) if is_wide else df.index


def located_cells(coords: Array, values: Array, file: str | None = None) -> Located:
    """The cells of a tensor, as rows with no columns."""
    rows = Rows(pd.DataFrame(index=pd.RangeIndex(len(values))), Origin(file, "entry {}".format))
    return Located(rows, coords, values)
