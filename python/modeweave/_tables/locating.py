"""Finds raw rows among a model's labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from .._common.arguments import Array
from .._tensors.labels import Labelling, require_labels
from .clocks import Times
from .keys import KnownLabels
from .parsing import RowParser
from .request import Request
from .rows import Origin, Rows, rows_of_frame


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
    known = [KnownLabels(mode) for mode in request.like.modes] if request.like else []
    for parsed in parser.parse(chain([first], batches)):
        count, origin = len(parsed.rows.frame), parsed.rows.origin
        coords, observed = np.full((count, len(known)), -1, np.int64), None
        for place, (bins, keys) in enumerate(zip(parser.bins, parsed.keys, strict=True)):
            if (filled := parsed.filled[place]).any():
                with origin.naming():
                    labels = bins.labels(keys, origin) if bins and isinstance(keys, Times) else keys
                coords[filled, place] = known[place].locate(labels)  # type: ignore[arg-type]
        if parsed.values is not None:
            observed = np.full(count, np.nan)
            observed[parsed.filled[-1]] = parsed.values
        yield Located(parsed.rows, coords, observed)


def located_frame(labelling: Labelling | None, df: pd.DataFrame, with_values: bool) -> Located:
    (found,) = locate(iter([rows_of_frame(df)]), request_for(labelling, with_values))
    return found


def located_cells(coords: Array, values: Array, file: str | None = None) -> Located:
    """The cells of a tensor, as rows with no columns."""
    rows = Rows(pd.DataFrame(index=pd.RangeIndex(len(values))), Origin(file, "entry {}".format))
    return Located(rows, coords, values)
